"""A damaged or hostile model gives a clear error, or else a booster that works."""

import json
import re
import tracemalloc
from collections import Counter

import numpy as np
import pytest

import gbjit as gb
from tests.api.boosting.imports import models
from tests.api.boosting.test_damaged_files import mutations
from tests.kernels.processes import run_script

ODD_WORDS = (
    "",
    "0",
    "1",
    "-1",
    "2",
    "-9",
    "99",
    "2147483647",
    "9" * 30,
    "0.5",
    "nan",
    "inf",
    "x",
    "1 1",
)


@pytest.fixture(scope="module")
def lightgbm():
    model, X = models.lightgbm_model("multiclass", 0)
    return model.model_to_string(num_iteration=1), X[:20]


@pytest.fixture(scope="module")
def xgboost():
    model, X = models.xgboost_model("reg:squarederror", 1, max_depth=3, gamma=0)
    return model[:1], X[:20]


def attempt(read, content, X):
    try:
        booster = read(content)
    except ValueError as error:
        assert str(error).startswith("cannot import the model: ") and len(str(error)) < 600
        return "refused"
    assert all(map(str, booster.trees)) and all(len(tree.nodes) for tree in booster.trees)
    try:
        leaves = booster.predict(X, pred_leaf=True)
    except ValueError as error:  # it now has other features
        assert "column" in str(error)
        return "other columns"
    assert ((leaves >= 0) & (leaves < [tree.n_leaves for tree in booster.trees])).all()
    if booster.n_trees and all(tree.leaf_counts is not None for tree in booster.trees):
        sums = booster.predict(X, pred_contrib=True).reshape(len(X), booster.n_outputs, -1).sum(2)
        assert sums.size == booster.predict(X, raw_score=True).size
    return "works"


def test_odd_words_in_lightgbms_text(lightgbm):
    text, X = lightgbm
    words = list(re.finditer(r"[^\s=:]+", text[: text.index("end of trees")]))
    outcomes = Counter()
    for i, word in enumerate(words * 2):
        changed = text[: word.start()] + ODD_WORDS[i * 5 % len(ODD_WORDS)] + text[word.end() :]
        outcomes[attempt(gb.Booster.from_lightgbm, changed.encode(), X)] += 1
    assert min(outcomes["refused"], outcomes["works"]) > 50


def test_a_cut_text_is_refused(lightgbm):
    text, X = lightgbm
    for n in range(0, text.index("end of trees") + 12, 7):
        assert attempt(gb.Booster.from_lightgbm, text[:n].encode(), X) == "refused"


def test_odd_values_in_xgboosts_json(xgboost):
    model, X = xgboost
    records = list(mutations(json.loads(model.save_raw("json"))))[::7]
    outcomes = Counter(attempt(gb.Booster.from_xgboost, json.dumps(r).encode(), X) for r in records)
    assert min(outcomes["refused"], outcomes["works"]) > 50


def test_cut_or_flipped_ubjson(xgboost):
    model, X = xgboost
    content, rng = model.save_raw("ubj"), np.random.default_rng(0)
    for n in range(0, len(content), 11):
        assert attempt(gb.Booster.from_xgboost, content[:n], X) == "refused"
    outcomes = Counter()
    for _ in range(600):
        changed = content.copy()
        changed[rng.integers(len(content))] ^= 1 << rng.integers(8)
        outcomes[attempt(gb.Booster.from_xgboost, changed, X)] += 1
    assert min(outcomes["refused"], outcomes["works"]) > 50


@pytest.mark.parametrize(
    "content",
    [
        b"[" * 100_000,
        b"{L" + bytes(8) + b"[" * 100_000,
        b"{L" + bytes(8) + b"[#L\x7f" + bytes(7),
        b"{}",
        b"[]",
        b"",
    ],
    ids=len,
)
def test_other_content_is_refused(content):
    for read in gb.Booster.from_lightgbm, gb.Booster.from_xgboost:
        assert attempt(read, content, None) == "refused"


def model_in(record):
    booster = record["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]  # XGBoost 3.2 nests that of DART


def test_a_cycle_is_refused(xgboost):
    record = json.loads(xgboost[0].save_raw("json"))
    model_in(record)["trees"][0]["left_children"][1] = 0
    with pytest.raises(ValueError, match="the nodes of tree 0 do not form a tree"):
        gb.Booster.from_xgboost(json.dumps(record))


def test_a_huge_width_costs_nothing(xgboost, tmp_path):
    record = json.loads(xgboost[0].save_raw("json"))
    record["learner"]["learner_model_param"]["num_feature"] = str(2**31 - 1)
    model_in(record)["cats"]["enc"] = []
    tracemalloc.start()
    gb.Booster.from_xgboost(json.dumps(record)).save(tmp_path / "m")
    booster = gb.Booster.load(tmp_path / "m")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 << 20
    with pytest.raises(ValueError, match="2,147,483,647 features"):
        booster.to_lightgbm()


@pytest.mark.slow
def test_neither_library_is_needed(lightgbm, xgboost, tmp_path):
    (tmp_path / "lightgbm.txt").write_text(lightgbm[0])
    xgboost[0].save_model(tmp_path / "xgboost.ubj")
    script = f"""
    import sys
    sys.modules["lightgbm"] = sys.modules["xgboost"] = None
    import gbjit as gb

    folder = {str(tmp_path)!r}
    first = gb.Booster.from_lightgbm(folder + "/lightgbm.txt")
    report(first.n_trees, gb.Booster.from_xgboost(folder + "/xgboost.ubj").n_trees)
    """
    assert run_script(script) == [3, 1]
