"""A damaged model file gives a clear error, or else a booster that works."""

import base64
import json
import pickle
from collections import Counter

import numpy as np
import pytest

import gbjit as gb
from tests.api.boosting.test_model_file import CUSTOMERS, V1

ODD_VALUES = [
    None, True, -1, 0, 1, 3, 255, 2**31 - 1, 2**60, 10**400, 0.5, 1e308, np.nan, np.inf, -np.inf,
    "", "price", [], [0], [2**31 - 1], [[1, 2]], [-np.inf, np.inf], {}, {"a": 1},
]  # fmt: skip


def attempt(path, content):
    """Whether the content loads. If so, the booster must bear every use."""
    path.write_bytes(content)
    try:
        booster = gb.Booster.load(path)
    except ValueError as error:
        assert str(error).startswith(str(path))
        return "refused"
    assert repr(pickle.loads(pickle.dumps(booster))) == repr(booster)
    assert all(map(str, booster.trees))
    assert booster.feature_importance().sum() == sum(t.n_leaves - 1 for t in booster.trees)
    try:
        leaves = booster.predict(CUSTOMERS, pred_leaf=True)
    except (ValueError, TypeError) as error:  # a name or a category changed
        assert "column" in str(error)
        return "other columns"
    assert ((leaves >= 0) & (leaves < [tree.n_leaves for tree in booster.trees])).all()
    assert len(booster.predict(CUSTOMERS, raw_score=True)) == len(CUSTOMERS)
    return "works"


def mutations(node):
    """Copies of a JSON value, each with one part replaced, dropped or repeated."""
    yield from ODD_VALUES
    if isinstance(node, dict):
        for key, child in node.items():
            yield {name: value for name, value in node.items() if name != key}
            yield from (node | {key: changed} for changed in mutations(child))
    elif isinstance(node, list):
        for i, child in enumerate(node):
            yield node[:i] + node[i + 1 :]
            yield node[: i + 1] + node[i:]
            yield from ([*node[:i], changed, *node[i + 1 :]] for changed in mutations(child))


def test_every_prefix_is_refused(tmp_path):
    content = V1.read_bytes()
    assert {attempt(tmp_path / "m", content[:n]) for n in range(len(content))} == {"refused"}


def test_odd_values_in_any_field(tmp_path):
    records = list(mutations(json.loads(V1.read_bytes())))
    # The step shares no factor with the number of values, so each field gets other ones.
    outcomes = Counter(attempt(tmp_path / "m", json.dumps(r).encode()) for r in records[::13])
    assert outcomes["refused"] > outcomes["works"] > 20


def test_odd_numbers_in_the_arrays_of_the_trees(tmp_path):
    gb.Booster.load(V1).save(tmp_path / "m")
    record, outcomes = json.loads((tmp_path / "m").read_bytes()), Counter()
    for name, text in record["trees"].items():
        content = base64.b64decode(text)
        changes = [content[:-1], content * 2, content * 8]
        for at in range(0, len(content), 1 + len(content) // 12):
            changes += [
                content[:at] + bytes([byte]) + content[at + 1 :] for byte in (0, 1, 9, 127, 255)
            ]
        for changed in changes:
            trees = record["trees"] | {name: base64.b64encode(changed).decode()}
            outcomes[attempt(tmp_path / "m", json.dumps(record | {"trees": trees}).encode())] += 1
    for changed in list(mutations(record | {"binnings": 0}))[::3]:
        if isinstance(changed, dict) and changed.get("binnings") == 0:
            changed = changed | {"binnings": record["binnings"]}
            outcomes[attempt(tmp_path / "m", json.dumps(changed).encode())] += 1
    assert min(outcomes["refused"], outcomes["works"]) > 50


def test_flipped_bits(tmp_path):
    rng, outcomes = np.random.default_rng(0), Counter()
    for _ in range(300):
        content = bytearray(V1.read_bytes())
        content[rng.integers(len(content))] ^= 1 << rng.integers(8)
        outcomes[attempt(tmp_path / "m", content)] += 1
    assert outcomes["refused"] > outcomes["works"] > 10


@pytest.mark.parametrize(
    "content", [b"[" * 100_000, b"[]", b"{}", b"tree\nversion=v4\n", pickle.dumps(gb.Booster())],
    ids=["nested", "list", "object", "LightGBM", "pickle"],
)  # fmt: skip
def test_other_kinds_of_file_are_refused(tmp_path, content):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(ValueError, match=r"file from Booster\.save"):
        gb.Booster.load(tmp_path / "m")
