"""Histograms and growth with `by=`, against one column for each group and statistic."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import gbjit as gb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
X[:, 3] = RNG.integers(0, 7, 600)
STATS = np.column_stack([X[:, 0] * X[:, 1] + X[:, 3] % 2 + X[:, 2], RNG.random(600) + 0.5])
X[::5, 2] = np.nan
BY = RNG.choice([0, 1, 3], 600)  # group 2 is empty


def spread(stats, by):
    return (np.eye(by.max() + 1, dtype=stats.dtype)[by][:, :, None] * stats[:, None]).reshape(
        600, -1
    )


def grouped_gain(left, right, parent, feature, params):
    gain = 0.0
    for g in range(len(parent)):
        gain += left[g, 0] ** 2 / (left[g, 1] + 1) + right[g, 0] ** 2 / (right[g, 1] + 1)
        gain -= parent[g, 0] ** 2 / (parent[g, 1] + 1)
    return gain


def flat_gain(left, right, parent, feature, params):
    gain = 0.0
    for k in range(0, len(parent), 2):
        gain += left[k] ** 2 / (left[k + 1] + 1) + right[k] ** 2 / (right[k + 1] + 1)
        gain -= parent[k] ** 2 / (parent[k + 1] + 1)
    return gain


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(X, categorical_feature=[3], max_bin=20)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.int8])
@pytest.mark.parametrize("rows", [None, [], [5, 599, 5, 3]])
def test_histograms_equal_numpys(ds, is_sparse, dtype, rows):
    ds = gb.Dataset(sp.random(600, 30, 0.05, "csr", random_state=0)) if is_sparse else ds
    stats, chosen = (
        (STATS * 9).astype(dtype),
        np.arange(600) if rows is None else np.array(rows, int),
    )
    expected = np.zeros((ds.bin_offsets[-1], 4, 3))
    for j in 0, 2, 3:
        places = ds.bin_offsets[j] + ds.feature_bins(j)[chosen].astype(int), BY[chosen]
        np.add.at(expected, places, np.column_stack([stats, np.ones(600)])[chosen])
    hist = ds.construct_histograms(stats, by=BY, rows=rows, count=True, features=[0, 2, 3])
    assert hist.dtype == (np.int64 if dtype == np.int8 else float)
    assert_allclose(hist, expected, atol=1e-9)


@pytest.mark.debug_modes
@pytest.mark.parametrize("options", [{"min_data_in_leaf": 30}, {"grow_policy": "oblivious"}])
def test_growth_equals_that_on_a_column_for_each_group(ds, options):
    grower = gb.TreeGrower(ds, gain=grouped_gain, num_leaves=8, **options)
    for by in BY, BY % 2:
        tree = grower.grow(STATS, by=by, rows=np.arange(500))
        flat = gb.TreeGrower(ds, gain=flat_gain, num_leaves=8, **options)
        assert tree.splits == flat.grow(spread(STATS, by), rows=np.arange(500)).splits
        assert_allclose(tree.leaf_stats, grower.partition.sums(STATS), atol=1e-9)
        assert tree.n_leaves == 8
        by_group = grower.partition.sums(STATS, by=by).reshape(8, -1)
        assert_allclose(by_group, grower.partition.sums(spread(STATS, by)), atol=1e-9)


def test_a_search_and_choose_take_grouped_histograms(ds):
    def key(sums, params):
        return sums[:, 0].sum() / sums[:, 1].sum()

    options = {"gain": grouped_gain, "category_key": key}
    tree = gb.TreeGrower(ds, num_leaves=6, **options).grow(STATS, by=BY)
    grower = gb.TreeGrower(
        ds, num_leaves=6, choose=lambda _, hist: gb.find_best_split(ds, hist, **options)
    )
    # Sorted categories can be taken from either end, with gains that differ only by rounding.
    assert sorted(grower.grow(STATS, by=BY).leaf_counts) == sorted(tree.leaf_counts)
    hist = ds.construct_histograms(STATS, by=BY, count=True)
    split = gb.find_best_split(ds, hist, gain=grouped_gain, min_data_in_leaf=290)
    assert 290 <= len(ds.split(split)[0]) <= 310


def test_train_sums_the_groups_for_its_leaves(ds):
    def pooled_gain(left, right, parent, feature, params):
        a, b, whole = left[:, 0].sum(), right[:, 0].sum(), parent[:, 0].sum()
        return a**2 / left[:, 1].sum() + b**2 / right[:, 1].sum() - whole**2 / parent[:, 1].sum()

    ds, params = gb.Dataset(X[:, :2], STATS[:, 0]), {"num_leaves": 6}
    ours = gb.train(params, ds, 4, by=BY, gain=pooled_gain)
    assert_allclose(ours.predict(ds), gb.train(params, ds, 4).predict(ds), atol=1e-10)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        (BY[:5], r"by has shape \(5,\)"),
        (BY - 1, "by must hold whole numbers from 0"),
        (BY / 2, "by must hold whole numbers from 0"),
        (BY * 10**8, "number them from 0"),
    ],
)
def test_bad_groups_are_refused(ds, by, message):
    with pytest.raises(ValueError, match=message):
        ds.construct_histograms(STATS, by=by)
    with pytest.raises(ValueError, match=message):
        gb.TreeGrower(ds, gain=grouped_gain).grow(STATS, by=by)
