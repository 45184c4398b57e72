"""Linear leaves: fitting, predicting, storing and exchanging them."""

import copy
import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb

LINEAR = {"linear_tree": True, "num_leaves": 5, "verbose": -1}


@pytest.fixture
def model(table):
    X, y = table
    X[::7, 1], X[::3, 2] = np.nan, 0
    return gb.train(LINEAR, gb.Dataset(X, y, free_raw_data=False), 5), X, y


def by_hand(booster, X):
    total = np.full(len(X), booster.base_score)
    for tree in booster.trees:
        for row, leaf in enumerate(tree.apply(X)):
            intercept, terms = tree.leaf_models[leaf]
            value = intercept + sum(c * X[row, j] for j, c in terms.items())
            total[row] += value if np.isfinite(value) else tree.leaf_values[leaf]
    return total


def test_a_leaf_is_the_ridge_fit_of_its_residuals(table):
    X, y = (part.astype("f4").astype(float) for part in table)
    ds = gb.Dataset(X, y, free_raw_data=False)
    booster = gb.train(LINEAR | {"eta": 1, "linear_lambda": 2}, ds, 2)
    residuals, tree = y - booster.predict(X, num_iteration=1), booster.trees[1]
    for leaf, (intercept, terms) in enumerate(tree.leaf_models):
        rows = tree.apply(X) == leaf
        A = np.column_stack([X[rows][:, list(terms)], np.ones(rows.sum())])
        expected = np.linalg.solve(A.T @ A + np.diag([2] * len(terms) + [0]), A.T @ residuals[rows])
        assert_allclose([*terms.values(), intercept], expected, atol=1e-6)


def test_features_that_repeat_each_other_or_are_constant_get_small_slopes():
    x = np.random.default_rng(0).normal(size=2000)
    X = np.column_stack([x > 0, x, 3 * x, x > 1]).astype(float)
    ds = gb.Dataset(X, np.sin(2 * x) + (x > 0), free_raw_data=False)
    booster = gb.train(LINEAR | {"feature_fraction_bynode": 0.3, "num_leaves": 12}, ds, 20)
    assert abs(booster.predict(X) - ds.info.label).mean() < 0.2
    assert max(abs(c) for t in booster.trees for _, m in t.leaf_models for c in m.values()) < 10


def test_every_kind_of_table_gives_the_models_values(model, tmp_path):
    booster, X, y = model
    X[5, 0] = np.inf
    expected = by_hand(booster, X)
    np.savetxt(path := tmp_path / "rows.csv", np.column_stack([y, X]), delimiter=",")
    kept = gb.Dataset(X, reference=booster, free_raw_data=False)
    for rows in X, np.asfortranarray(X), sp.csr_array(X), sp.csc_array(X), pd.DataFrame(X), kept:
        assert_allclose(booster.predict(rows), expected, atol=1e-12)
    assert_allclose(booster.predict(path, label_column=0), expected, atol=1e-12)
    assert_allclose(booster.predict(X[:1]), expected[:1], atol=1e-12)
    assert_allclose(booster.predict(np.tile(X, (300, 1)))[-400:], expected, atol=1e-12)
    assert booster.predict(X[:0]).shape == (0,)


def test_sparse_rows_train_the_same_model(model):
    booster, X, y = model
    other = gb.train(LINEAR, gb.Dataset(sp.csr_array(X), y, free_raw_data=False), 5)
    assert_allclose(other.predict(X), booster.predict(X), atol=1e-12)


def test_copies_files_and_pickles_keep_the_models(model, tmp_path):
    booster, X, _ = model
    booster.save(tmp_path / "model.json")
    twins = gb.Booster.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(booster))
    for twin in *twins, copy.copy(booster), booster[:], booster.without_stats():
        assert_array_equal(twin.predict(X), booster.predict(X))
    assert pickle.loads(pickle.dumps(booster.trees[2])).leaf_models == booster.trees[2].leaf_models


def test_lightgbm_reads_ours_and_we_read_its(model):
    booster, X, y = model
    assert_allclose(booster.to_lightgbm().predict(X), booster.predict(X), atol=1e-12)
    theirs = lgb.train(LINEAR | {"num_leaves": 9}, lgb.Dataset(X, y), 5)
    imported = gb.Booster.from_lightgbm(theirs)
    assert_allclose(imported.predict(X), theirs.predict(X), atol=1e-12)
    assert_allclose(imported.to_lightgbm().predict(X), theirs.predict(X), atol=1e-12)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("leaf_features=", "leaf_features=0 "),
        ("leaf_coeff=", "leaf_coeff=\nx="),
        ("leaf_const=", "x="),
    ],
)
def test_a_damaged_linear_model_is_refused(model, old, new):
    text = model[0][1:].to_lightgbm().model_to_string()
    with pytest.raises(ValueError, match=r"tree 0 has .* numbers for leaf_"):
        gb.Booster.from_lightgbm(text.replace(old, new).encode())


def test_a_tree_prints_its_models_and_a_value_moves_its_intercept(model):
    tree, X = model[0].trees[1], model[1]
    assert " * x[" in str(tree) and "if missing" in str(tree)
    before = tree.predict(X)
    tree.leaf_values += 2
    assert_allclose(tree.predict(X), before + 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda b, X: b.predict(X, pred_contrib=True),
        lambda b, X: b.predict(gb.Dataset(X, reference=b)),
        lambda b, X: b.pack(),
        lambda b, X: b.to_xgboost(),
        lambda b, X: b.trees[1].prune(1),
        lambda b, X: b.trees[1].split(0, gb.Split(0, 1)),
        lambda b, X: b.trees[1].make_monotone([1, 0, 0, 0]),
        lambda b, X: setattr(b.trees[1], "leaf_values", np.zeros((5, 2))),
        lambda b, X: gb.train(LINEAR, gb.Dataset(X, X[:, 0])),
        lambda b, X: gb.train(LINEAR, gb.Dataset(gb.DMatrix(X, X[:, 0]), free_raw_data=False)),
    ],
)
def test_what_would_lose_the_slopes_is_refused(model, call):
    with pytest.raises(ValueError, match="linear_tree"):
        call(*model[:2])
