"""Under the defaults an export predicts what the booster does, or is refused."""

import json
from dataclasses import replace

import numpy as np
import pytest
import xgboost
from scipy import sparse

import gbjit as gb
from gbjit.api.inputs.origin import Origin
from tests.api.boosting.export.agreement import assert_close

PARAMS = {"num_leaves": 8, "min_data_in_leaf": 5, "min_data_per_group": 5, "num_threads": 1}
N_ROWS = 400
COLUMNS = {
    "normal": lambda rng: rng.normal(size=N_ROWS),
    "prices": lambda rng: rng.integers(1, 900, N_ROWS) / 100,
    "counts": lambda rng: rng.poisson(2, N_ROWS),
    "flag": lambda rng: rng.integers(0, 2, N_ROWS),
    "last whole float32": lambda rng: 2**24 - rng.integers(0, 9, N_ROWS),
    "infinities": lambda rng: rng.choice([-np.inf, -1, 2, np.inf], N_ROWS),
    "ids": lambda rng: 2**24 + rng.integers(0, 9, N_ROWS),
    "close": lambda rng: -1 - 1e-9 * rng.integers(0, 9, N_ROWS),
    "a close pair": lambda rng: rng.choice([-7, -5 - 1e-8, -5, 1, 3, 3 + 1e-8, 8], N_ROWS),
    "huge": lambda rng: 1e50 * rng.integers(1, 5, N_ROWS),
    "tiny": lambda rng: 1e-37 * rng.integers(1, 5, N_ROWS),
}
ORDINARY = list(COLUMNS)[:5]


def target(X, rng):
    """Noise that is the same for equal values, so that a tree may split anywhere."""
    places = [np.unique(column, return_inverse=True)[1] for column in X.T]
    return sum(rng.normal(size=N_ROWS)[own] for own in places)


def predictions(booster, library, X, exact=True):
    if library == "lightgbm":
        return booster.to_lightgbm(exact=exact).predict(X, num_threads=1)
    return booster.to_xgboost(exact=exact).inplace_predict(X)


def outcome(booster, library, X):
    try:
        theirs = predictions(booster, library, X)
    except ValueError as error:
        assert "exact=False" in str(error)
        is_needless = np.allclose(
            predictions(booster, library, X, False), booster.predict(X), atol=1e-5
        )
        return "refused, though these rows agree" if is_needless else "refused"
    assert_close(theirs, booster.predict(X), 1e-5)
    return "agrees"


def random_case(seed):
    rng = np.random.default_rng(seed)
    source = [None, None, gb.DMatrix, gb.QuantileDMatrix][seed % 4]
    kinds = [kind for kind in COLUMNS if not (source and kind in ("infinities", "huge"))]
    chosen = rng.choice(kinds if rng.random() < 0.5 else ORDINARY, 2).tolist()
    X = np.column_stack([COLUMNS[kind](rng) for kind in chosen] + [rng.integers(0, 5, N_ROWS)])
    X = X.astype(float)
    for gap in 0, np.nan:
        X[rng.random(X.shape) < rng.choice([0, 0.3])] = gap
    y, is_sparse, is_categorical = target(X, rng), rng.random() < 0.5, rng.random() < 0.3
    given = sparse.csr_matrix(X) if is_sparse else X
    options = [{}, {}, {"zero_as_missing": True}, {"use_missing": False}][rng.integers(4)]
    if source:
        types = ["q", "q", "c" if is_categorical else "q"]
        matrix = source(given, y, feature_types=types, missing=rng.choice([np.nan, np.nan, 0, 1]))
        ds = gb.Dataset(matrix, **(options if source is gb.DMatrix else {}))
    else:
        ds = gb.Dataset(given, y, categorical_feature=[2] * is_categorical, **options)
    return gb.train(PARAMS, ds, 4), given, not is_sparse and set(chosen) <= set(ORDINARY)


@pytest.mark.parametrize("seed", range(60))
def test_random_data_agrees_or_is_refused(seed):
    booster, X, is_ordinary = random_case(seed)
    for library in "lightgbm", "xgboost":
        assert outcome(booster, library, X) == "agrees" or not is_ordinary


@pytest.mark.parametrize("kind", COLUMNS)
def test_only_bins_that_float32_merges_are_refused(kind):
    rng = np.random.default_rng(0)
    X = COLUMNS[kind](rng)[:, None].astype(float)
    booster = gb.train(PARAMS, gb.Dataset(X, target(X, rng)), 4)
    merges = kind in ("ids", "close", "a close pair", "huge")
    assert outcome(booster, "xgboost", X) == ("refused" if merges else "agrees")
    assert outcome(booster, "lightgbm", X) == "agrees"
    booster = gb.train(PARAMS, gb.Dataset(gb.DMatrix(X.clip(-1e9, 1e9), target(X, rng))), 4)
    assert outcome(booster, "xgboost", X.clip(-1e9, 1e9)) == "agrees"


def test_rounding_at_the_edges_of_wider_bins_is_accepted():
    seconds = 1.7e9 + np.random.default_rng(0).integers(0, 10**6, (N_ROWS, 1))
    booster = gb.train(PARAMS, gb.Dataset(seconds, np.sin(seconds[:, 0] / 1e5)), 4)
    assert outcome(booster, "xgboost", seconds.astype(np.float32)) == "agrees"


def test_bins_that_lightgbm_reads_as_zero_are_refused():
    rng = np.random.default_rng(0)
    X = COLUMNS["tiny"](rng)[:, None]
    booster = gb.train(PARAMS, gb.Dataset(gb.QuantileDMatrix(X, target(X, rng))), 4)
    assert (outcome(booster, "lightgbm", X), outcome(booster, "xgboost", X)) == (
        "refused",
        "agrees",
    )


@pytest.mark.parametrize(
    ("values", "options", "source", "refusing"),
    [
        ([0, 0, 1, 2], {}, None, None),
        ([0, 0, 1], {}, None, None),
        ([0, 0, 1, np.nan], {"zero_as_missing": True}, None, None),
        ([0, 0, 1, np.nan], {}, None, "xgboost"),
        ([0, 0, 1, 2], {"categorical_feature": [0]}, None, "xgboost"),
        ([0, 0, -1, 1], {}, gb.QuantileDMatrix, "lightgbm"),
        ([0, 0, 1], {}, gb.QuantileDMatrix, "lightgbm"),
        ([0, 0, -1, 1], {}, lambda X: gb.DMatrix(X, missing=0), None),
    ],
)
@pytest.mark.parametrize("is_recorded", [True, False])
def test_absent_entries(values, options, source, refusing, is_recorded):
    dense = np.resize(values, (N_ROWS, 1)).astype(float)
    for X in sparse.csr_matrix(dense), dense:
        ds = gb.Dataset(source(X) if source else X, dense[:, 0] == 0, **options)
        booster = gb.train(PARAMS, ds, 3)
        if X is not dense and not is_recorded:  # as in the models of earlier releases
            for tree in booster.trees:
                tree._data.binning = replace(tree._data.binning, origin=Origin())
        for library in "lightgbm", "xgboost":
            is_refused = library == refusing and X is not dense
            assert outcome(booster, library, X) == ("refused" if is_refused else "agrees")


def test_a_split_that_no_absent_entry_reaches_is_accepted():
    X = sparse.csr_matrix(np.resize([0, 1, 2, np.nan], (N_ROWS, 1)))
    ds, booster = gb.Dataset(X), gb.Booster()
    booster.append(tree := gb.Tree(ds))
    right = tree.split(0, gb.Split(0, 0, default_left=True))
    tree.split(right, gb.Split(0, 1, default_left=False))
    tree.leaf_values = [1, 2, 3]
    assert outcome(booster, "xgboost", X) == "agrees"


@pytest.mark.parametrize(
    ("text", "options"),
    [("1,-9\n0,4\n3,-20\n", {"na_values": ["?", "-9"]}), ("1 1:2\n0 2:3\n", {"indexing_mode": 1})],
)
def test_lightgbm_would_misread_the_training_file(tmp_path, text, options):
    (path := tmp_path / "rows.txt").write_text(text * 50)
    booster = gb.train(PARAMS, gb.Dataset(path, **options), 2)
    with pytest.raises(ValueError, match=f"read with .*{next(iter(options))}.*exact=False"):
        booster.to_lightgbm()
    X = np.eye(len(booster.feature_importance())) * 4
    assert_close(predictions(booster, "lightgbm", X, False), booster.predict(X), 1e-12)


def test_lightgbm_finds_the_label_in_the_file_of_a_matrix(tmp_path):
    X = np.random.default_rng(0).integers(0, 9, (N_ROWS, 2))
    np.savetxt(path := tmp_path / "rows.csv", np.c_[X, X[:, 0] ** 2], "%d", ",")
    booster = gb.train(PARAMS, gb.Dataset(gb.DMatrix(path, label_column=2)), 3)
    assert_close(booster.to_lightgbm().predict(path), booster.predict(X), 1e-12)


def strictly(text):
    def refuse(word):
        raise AssertionError(f"JSON has no {word}")

    return json.loads(text, parse_constant=refuse)


@pytest.mark.parametrize("extreme", [3, np.inf, -np.inf])
@pytest.mark.parametrize("missing", [None, np.inf])
def test_xgboosts_model_is_strict_json(tmp_path, extreme, missing):
    X = np.resize([np.nan, -1, 2, extreme, 0], (N_ROWS, 1))
    if missing:
        X[np.isinf(X)] = missing
    y = np.isnan(X[:, 0]) * 5 + (X[:, 0] == extreme)
    booster = gb.train(PARAMS, gb.Dataset(gb.DMatrix(X, missing=missing) if missing else X, y), 3)
    booster.save(path := tmp_path / "model.json", format="xgboost")
    assert len(strictly(path.read_text())["learner"]["gradient_booster"]["model"]["trees"]) == 3
    theirs = xgboost.Booster(model_file=path)
    assert [strictly(tree)["nodeid"] for tree in theirs.get_dump(dump_format="json")] == [0] * 3
    assert strictly(theirs.save_raw("json"))["version"]
    assert_close(theirs.inplace_predict(X), booster.predict(X), 1e-5)
