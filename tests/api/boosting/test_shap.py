"""SHAP values and interactions, beside LightGBM's and a sum over all subsets of the features."""

import math
import pickle
from itertools import combinations

import lightgbm as lgb
import numpy as np
import pytest
import scipy.sparse as sp
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from gbjit.api.trees import explaining
from tests.api.boosting.problems import OBJECTIVES, params_for, small_set
from tests.api.boosting.test_model_file import CUSTOMERS, V1
from tests.api.trees.problems import MISSING, problem, random_tree


def booster_of(*trees, **options):
    booster = gb.Booster(**options)
    for tree in trees:
        booster.append(tree)
    return booster


def expectation(nodes, goes_left, known, node=0):
    """The tree's mean value, over the features that are not known."""
    left, right = nodes.left[node], nodes.right[node]
    if left < 0:
        return nodes.value[node]
    if nodes.feature[node] in known:
        share = float(goes_left[node])
    else:
        share = nodes.n_rows[left] / nodes.n_rows[node] if nodes.n_rows[node] else 0.5
    sides = (expectation(nodes, goes_left, known, child) for child in (left, right))
    return sum(weight * side for weight, side in zip((share, 1 - share), sides, strict=True))


def by_definition(tree, ds, row):
    """SHAP values and interactions of one row."""
    n, nodes = ds.n_features, tree.nodes
    rules = (split for _, split in tree.splits)
    goes_left = [
        row in ds.split(s.feature, s.threshold, default_left=s.default_left)[0] for s in rules
    ]
    subsets = [frozenset(c) for size in range(n + 1) for c in combinations(range(n), size)]
    worth = {known: expectation(nodes, goes_left, known) for known in subsets}
    values, pairs = np.zeros(n + 1), np.zeros((n + 1, n + 1))
    for s in subsets:
        for i in set(range(n)) - s:
            values[i] += (worth[s | {i}] - worth[s]) / (n * math.comb(n - 1, len(s)))
            for k in set(range(n)) - s - {i}:
                effect = worth[s | {i, k}] - worth[s | {i}] - worth[s | {k}] + worth[s]
                pairs[i, k] += effect / (2 * (n - 1) * math.comb(n - 2, len(s)))
    values[n] = worth[frozenset()]
    return values, pairs + np.diag(values - pairs.sum(axis=1))


@pytest.mark.parametrize("missing", MISSING)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), n_leaves=st.integers(1, 14))
def test_small_trees_follow_the_definition(missing, seed, n_leaves):
    X, _, _ = problem(0, missing)
    X, rng = X[:, [0, 1, 2, -1]], np.random.default_rng(seed)
    X[:, 2] = rng.integers(0, 6, len(X))
    ds = gb.Dataset(X, categorical_feature=[2], **MISSING[missing])
    tree, partition = random_tree(ds, n_leaves, rng)  # many of its leaves are empty
    tree.leaf_values, tree.leaf_counts = rng.normal(size=n_leaves), partition.leaf_sizes
    booster = booster_of(tree)
    values, pairs = (
        booster.predict(X[:40], **{k: True}) for k in ("pred_contrib", "pred_interactions")
    )
    for row in 0, 17, 39:
        expected = by_definition(tree, ds, row)
        assert_allclose(values[row], expected[0], atol=1e-12)
        assert_allclose(pairs[row], expected[1], atol=1e-12)


@pytest.mark.debug_modes
def test_a_tree_worked_out_by_hand():
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    tree = gb.Tree(gb.Dataset(X, min_data_in_bin=1))
    tree.split(0, gb.Split(0, 0))
    tree.split(1, gb.Split(1, 0))
    tree.leaf_values, tree.leaf_counts = [0, 0, 8], [2, 1, 1]  # x0 and x1
    booster = booster_of(tree, base_score=10)
    assert_allclose(booster.predict(X[[3, 1]], pred_contrib=True), [[3, 3, 12], [-3, 1, 12]])
    assert_allclose(
        booster.predict(X[3:], pred_interactions=True),
        [[[2, 1, 0], [1, 2, 0], [0, 0, 12]]],
        atol=1e-14,
    )


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("sampling", [{}, {"bagging_fraction": 0.6, "bagging_freq": 1}])
def test_trained_models_have_lightgbms_own_values(objective, sampling):
    fields = small_set(objective, weighted=True)
    X, params = (
        fields.pop("X"),
        params_for(objective) | sampling | {"verbose": -1, "min_data_per_group": 5},
    )
    X[::7, 1] = np.nan
    ours = gb.train(params, gb.Dataset(X, **fields, categorical_feature=[4]), 8)
    exact = {"force_col_wise": True, "deterministic": True, "num_threads": 1}
    theirs = lgb.train(params | exact, lgb.Dataset(X, **fields, categorical_feature=[4]), 8)
    for options in {}, {"start_iteration": 3, "num_iteration": 2}:
        expected = theirs.predict(X, pred_contrib=True, **options)
        assert_allclose(ours.predict(X, pred_contrib=True, **options), expected, rtol=0, atol=1e-9)
    expected = theirs.predict(X, pred_contrib=True)
    assert_allclose(ours.to_lightgbm().predict(X, pred_contrib=True), expected, rtol=0, atol=1e-9)
    pairs = ours.to_xgboost().predict(xgb.DMatrix(X[:50]), pred_interactions=True)
    assert_allclose(ours.predict(X[:50], pred_interactions=True), pairs, atol=1e-5)


def test_an_unused_statistic_changes_nothing():
    fields = small_set("regression")
    X, y, ds = fields["X"], fields["label"], gb.Dataset(fields["X"])
    two = -y, 1 + (y > 0)
    boosters = [booster_of(gb.TreeGrower(ds).grow(stats)) for stats in (two, (*two, y * y))]
    expected = boosters[0].predict(X, pred_contrib=True)
    assert_allclose(boosters[1].predict(X, pred_contrib=True), expected, atol=1e-12)
    for booster in boosters:
        assert_allclose(booster.to_lightgbm().predict(X, pred_contrib=True), expected, atol=1e-9)
        found = booster.to_xgboost().predict(xgb.DMatrix(X), pred_contribs=True)
        assert_allclose(found, expected, atol=1e-5)


def test_vector_leaves_from_a_gain_of_ones_own():
    def gain(left, right, parent, feature, params):
        return left[2] * right[2] * ((left[:2] / left[2] - right[:2] / right[2]) ** 2).sum()

    X = small_set("regression")["X"]
    stats = np.column_stack([X[:, 0] * X[:, 1], X[:, 2] > 0, np.ones(len(X))])
    tree = gb.TreeGrower(gb.Dataset(X), num_leaves=12, gain=gain).grow(stats)
    tree.leaf_values = values = tree.leaf_stats[:, :2] / tree.leaf_stats[:, 2:]
    both = booster_of(tree, base_score=[1, 2])
    found = both.predict(X, pred_contrib=True).reshape(len(X), 2, -1)
    pairs = both.predict(X, pred_interactions=True)
    assert_allclose(found[0, :, -1], stats[:, :2].mean(axis=0) + np.array([1, 2]))
    for k in range(2):
        tree.leaf_values = values[:, k]
        alone = booster_of(tree, base_score=k + 1)
        assert_array_equal(found[:, k], alone.predict(X, pred_contrib=True))
        assert_array_equal(pairs[:, k], alone.predict(X, pred_interactions=True))


def chain(n_features, n_splits, rng):
    X = rng.random((400, n_features)) ** 0.01
    ds = gb.Dataset(X)
    tree = gb.Tree(ds)
    for s in range(n_splits):
        tree.split(s, gb.Split(s % n_features, s // n_features % 3))
    tree.leaf_values, tree.leaf_counts = (
        rng.normal(size=n_splits + 1),
        tree.partition(ds).leaf_sizes,
    )
    return X, tree


@pytest.mark.parametrize(("n_features", "n_splits"), [(60, 60), (60, 170), (2, 3000)])
def test_they_add_up_on_long_paths(n_features, n_splits):
    X, tree = chain(n_features, n_splits, np.random.default_rng(0))
    booster = booster_of(tree)
    assert tree.nodes.depth.max() == n_splits and tree.leaf_counts[-1] > 0
    values = booster.predict(X, pred_contrib=True)
    assert_allclose(values.sum(axis=1), tree.predict(X), rtol=0, atol=1e-11)
    assert_allclose(
        booster.predict(X[:9], pred_interactions=True).sum(axis=2), values[:9], atol=1e-11
    )


def test_a_path_past_the_limit_is_refused(monkeypatch):
    X, tree = chain(9, 9, np.random.default_rng(0))
    monkeypatch.setattr(explaining, "MAX_PATH_FEATURES", 8)
    with pytest.raises(ValueError, match="up to 8 features on a path"):
        booster_of(tree).predict(X, pred_contrib=True)


def test_they_add_up_with_the_empty_leaves_of_oblivious_trees():
    fields = small_set("regression", n_rows=60)
    params = {"grow_policy": "oblivious", "num_leaves": 256, "min_data_in_leaf": 0}
    booster, X = gb.train(params, gb.Dataset(**fields), 3), small_set("regression", 1)["X"]
    assert (booster.trees[0].leaf_counts[booster.trees[0].apply(X)] == 0).any()
    assert_allclose(
        booster.predict(X, pred_contrib=True).sum(axis=1), booster.predict(X), atol=1e-12
    )


@pytest.mark.parametrize("option", ["pred_contrib", "pred_interactions"])
def test_any_input_threads_and_length_of_call_give_the_same_bits(
    option, eager_threads, monkeypatch
):
    fields = small_set("multiclass")
    X, ds = fields["X"], gb.Dataset(**fields, categorical_feature=[4])
    booster = gb.train(params_for("multiclass"), ds, 3)
    expected = booster.predict(X, n_threads=1, **{option: True})
    monkeypatch.setattr(explaining, "CALL_COST", 5000)
    for same in X, ds, np.asfortranarray(X), sp.csc_array(X):
        found = booster.predict(same, n_threads=3, **{option: True})
        found = sp.hstack(found).toarray() if isinstance(found, list) else found
        assert_array_equal(found, expected)
    assert_array_equal(booster.predict(X[5:6], **{option: True}), expected[5:6])
    assert booster.predict(X[:0], **{option: True}).shape == (0, *expected.shape[1:])


def test_trees_with_other_bins_add_up():
    fields = small_set("regression")
    parts = [gb.train({}, gb.Dataset(**fields, max_bin=n), 2) for n in (9, 99)]
    expected = sum(part.predict(fields["X"], pred_contrib=True) for part in parts)
    both = booster_of(*parts[0].trees, *parts[1].trees, base_score=2 * parts[0].base_score)
    assert_allclose(both.predict(fields["X"], pred_contrib=True), expected, atol=1e-12)


def test_a_tree_without_counts_goes_by_its_hessians_or_raises():
    old = gb.Booster.load(V1)
    assert old.trees[0].leaf_counts is None
    found = old.predict(CUSTOMERS, pred_contrib=True)
    for tree in old.trees:
        tree.leaf_counts = tree.leaf_stats[:, 1]
    assert_array_equal(old.predict(CUSTOMERS, pred_contrib=True), found)
    assert_array_equal(pickle.loads(pickle.dumps(old)).predict(CUSTOMERS, pred_contrib=True), found)

    old.trees[0].split(0, gb.Split("price", 1))
    with pytest.raises(ValueError, match=r"set tree\.leaf_counts"):
        old.predict(CUSTOMERS, pred_contrib=True)


def test_bad_requests_are_named():
    with pytest.raises(ValueError, match="without trees"):
        gb.Booster().predict([[1.0]], pred_contrib=True)
    with pytest.raises(ValueError, match="only one of"):
        gb.Booster.load(V1).predict(CUSTOMERS, pred_contrib=True, pred_leaf=True)
