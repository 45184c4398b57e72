"""Quantiles by leaf, and the repair of monotone constraints."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb

X = np.random.default_rng(0).normal(size=(300, 3))
STATS = X[:, 0] * X[:, 1] - X[:, 0], np.ones(300)


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(X)


@pytest.fixture(scope="module")
def tree(ds):
    return gb.TreeGrower(ds, num_leaves=12, min_data_in_leaf=5).grow(STATS)


@pytest.mark.debug_modes
@given(seed=st.integers(0, 999), n_distinct=st.sampled_from([1, 4, 10**6]), weighs=st.booleans())
def test_quantiles_equal_numpys(ds, tree, seed, n_distinct, weighs):
    rng = np.random.default_rng(seed)
    q, values = [0, 0.25, rng.random(), 1], rng.integers(0, n_distinct, (300, 4)) / 4
    weight = rng.integers(0, 4, 300) if weighs else None
    partition = tree.partition(ds, rows=rng.integers(0, 300, 100))
    expected = np.full((12, 4, 4), np.nan)
    for leaf, rows in enumerate(map(partition.rows, range(12))):
        own = np.ones(len(rows)) if weight is None else weight[rows]
        if own.sum():
            kept = values[rows[own > 0]].repeat(own[own > 0].astype(int), axis=0)
            expected[leaf] = np.quantile(kept, q, axis=0, method="inverted_cdf")
    assert_array_equal(partition.quantiles(values, q, weight), expected.diagonal(0, 1, 2))
    assert_array_equal(partition.quantiles(values[:, 0], q, weight), expected[:, :, 0])
    assert_array_equal(partition.quantiles(values[:, 1], q[2], weight), expected[:, 2, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:, 0], 1.5), "q must be a number from 0 to 1"),
        ((X[:, 0], np.nan), "q must be a number from 0 to 1"),
        ((X, [0.1, 0.9]), r"values has shape \(300, 3\)"),
        ((X[:, 0] * np.nan, 0.5), "values must be finite"),
        ((X[:, 0], 0.5, X[:, 0]), "weight must be finite and not negative"),
        ((X[:, 0], 0.5, [1, 2]), r"weight has shape \(2,\)"),
    ],
)
def test_bad_quantiles_are_refused(ds, arguments, message):
    with pytest.raises(ValueError, match=message):
        gb.Partition(ds).quantiles(*arguments)


@pytest.mark.debug_modes
@given(seed=st.integers(0, 999))
def test_any_leaves_become_monotone_and_keep_their_order(tree, seed):
    tree = copy.copy(tree)
    tree.leaf_values = np.sort(np.random.default_rng(seed).normal(size=(12, 3)))
    tree.make_monotone({0: 1, 1: -1})
    axis = np.linspace(-2.5, 2.5, 12)
    grid = np.stack(np.meshgrid(axis, axis, axis[::4], indexing="ij"), -1)
    values = tree.predict(grid.reshape(-1, 3)).reshape(12, 12, 3, 3)
    assert np.diff(values, axis=0).min() >= 0 >= np.diff(values, axis=1).max()
    assert np.diff(values, axis=3).min() >= 0
    before = tree.leaf_values.copy()
    tree.make_monotone([1, -1, 0])
    assert_array_equal(tree.leaf_values, before)
    assert np.ptp(before, axis=0).any()
