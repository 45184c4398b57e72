"""on_histogram."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.trees.problems import CUSTOM, GAINS, POLICIES, assert_same_tree, mean_key, problem


def do_nothing(hist, leaf):
    pass


def grow_together(shares, **options):
    """A tree from each (dataset, stats, rows), in threads that share only summed histograms."""
    barrier, posted = threading.Barrier(len(shares), timeout=120), [None] * len(shares)

    def work(rank):
        def all_reduce(hist, leaf):
            posted[rank] = leaf, hist.copy()
            barrier.wait()
            assert {number for number, _ in posted} == {leaf}
            hist[:] = sum(part for _, part in posted)
            barrier.wait()

        ds, stats, rows = shares[rank]
        try:
            return gb.TreeGrower(ds, on_histogram=all_reduce, **options).grow(stats, rows=rows)
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(len(shares)) as pool:
        return list(pool.map(work, range(len(shares))))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("options", [*GAINS.values(), CUSTOM, {"histogram_pool_size": 0}])
@pytest.mark.parametrize("halves", ["alternate", "by a feature", "one empty"])
@pytest.mark.parametrize("own_datasets", [False, True])
def test_two_halves_joined_by_a_sum_grow_the_tree_of_all_rows(
    policy, options, halves, own_datasets
):
    X, ds, stats = problem()
    first = {
        "alternate": np.arange(len(X)) % 2 == 0,
        "by a feature": X[:, 3] < 0.3,
        "one empty": np.zeros(len(X), bool),
    }[halves]
    shares = [
        (gb.Dataset(X[half], reference=ds), stats[half], None)
        if own_datasets
        else (ds, stats, half)
        for half in (first, ~first)
    ]
    options = options | {"grow_policy": policy, "num_leaves": 16}
    expected = gb.TreeGrower(ds, on_histogram=do_nothing, **options).grow(stats)
    assert expected.n_leaves == 16
    for tree in grow_together(shares, **options):
        assert_same_tree(tree, expected)


def test_two_halves_sort_categories_alike(ds, stats):
    options = CUSTOM | {"category_key": mean_key}
    expected = gb.TreeGrower(ds, **options).grow(stats)
    halves = np.array_split(np.arange(ds.n_rows), 2)
    for tree in grow_together([(ds, stats, half) for half in halves], **options):
        assert_same_tree(tree, expected)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("gain", GAINS)
def test_a_hook_that_doubles_equals_every_row_twice(ds, stats, policy, gain):
    def double(hist, leaf):
        hist *= 2

    options = GAINS[gain] | {"grow_policy": policy, "num_leaves": 8}
    tree = gb.TreeGrower(ds, on_histogram=double, **options).grow(stats)
    expected = gb.TreeGrower(ds, **options).grow(stats, rows=np.arange(ds.n_rows).repeat(2))
    assert_array_equal(tree.apply(ds), expected.apply(ds))
    assert_allclose(tree.leaf_stats, expected.leaf_stats)
    assert_allclose(tree.leaf_values, expected.leaf_values)


def test_the_hook_sees_the_root_and_each_smaller_child_as_the_partition_has_them(ds, stats):
    sizes = []

    def check(hist, leaf):
        rows = grower.partition.rows(leaf)
        assert_array_equal(hist, ds.construct_histograms(stats, rows=rows, count=True))
        sizes.append(len(rows))

    grower = gb.TreeGrower(ds, num_leaves=6, on_histogram=check)
    smaller = [
        grower.partition.leaf_sizes[[tree.splits[-1][0], -1]].min() for tree in grower.steps(stats)
    ]
    assert sizes == [ds.n_rows, *smaller[:-1]]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("gain", GAINS)
def test_a_histogram_replaced_by_noise_leaves_no_trace_of_the_rows(ds, stats, policy, gain):
    def grow(stats, rows):
        rng = np.random.default_rng(0)

        def replace(hist, leaf):
            hist[:] = rng.normal([0, 20, 20], 20, hist.shape)

        grower = gb.TreeGrower(ds, grow_policy=policy, on_histogram=replace, **GAINS[gain])
        return grower.grow(stats, rows=rows)

    tree = grow(stats, None)
    assert tree.n_leaves > 2
    assert np.isfinite(tree.leaf_values).all()
    assert_same_tree(tree, grow(stats[::-1], [1, 2, 3]))


@pytest.mark.parametrize(
    ("hook", "error", "message"),
    [
        (lambda hist, leaf: hist + 1, TypeError, "in place"),
        (lambda hist, leaf: hist.fill(np.nan), ValueError, "NaN or infinity .* leaf 0"),
        (lambda hist: None, TypeError, "argument"),
        ("noise", TypeError, "on_histogram must be a function"),
    ],
)
def test_a_wrong_hook_is_refused(ds, stats, hook, error, message):
    with pytest.raises(error, match=message):
        gb.TreeGrower(ds, on_histogram=hook).grow(stats)


@pytest.mark.parametrize("failing_leaf", [0, 3])
def test_an_interrupted_tree_leaves_the_grower_as_it_was(ds, stats, failing_leaf):
    def hook(hist, leaf):
        if is_failing and leaf >= failing_leaf:
            raise KeyboardInterrupt

    grower, is_failing = gb.TreeGrower(ds, on_histogram=hook), False
    expected, partition = grower.grow(stats), grower.partition
    is_failing = True
    with pytest.raises(KeyboardInterrupt):
        grower.grow(stats)
    assert grower.partition is partition
    is_failing = False
    assert_same_tree(grower.grow(stats), expected)


@pytest.mark.parametrize("policy", ["leafwise", "depthwise", "oblivious"])
@pytest.mark.parametrize("rules", [{}, CUSTOM], ids=["built-in", "custom"])
def test_counts_far_below_zero_leave_every_histogram_summed(ds, stats, policy, rules):
    def lower_counts(hist, leaf):
        hist[ds.bin_offsets[:-1][np.diff(ds.bin_offsets) > 0], -1] -= 50 * leaf

    grower = gb.TreeGrower(ds, grow_policy=policy, on_histogram=lower_counts, **rules)
    tree = grower.grow(stats)
    assert tree.n_leaves > 4
    np.testing.assert_allclose(tree.leaf_stats, grower.partition.sums(stats), atol=1e-9)


def test_the_last_level_of_an_oblivious_tree_drops_no_histogram():
    X, seen = np.random.default_rng(0).normal(size=(400, 4)), []
    options = {"grow_policy": "oblivious", "num_leaves": 4, "histogram_pool_size": 0}
    grower = gb.TreeGrower(gb.Dataset(X), on_histogram=lambda _, leaf: seen.append(leaf), **options)
    assert grower.grow((X.sum(axis=1), np.ones(400))).n_leaves == 4
    assert seen == [0, 1]
