"""Which tree a grower finds."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.trees.problems import (
    CUSTOM,
    GAINS,
    MISSING,
    NO_VETO,
    PLAIN,
    POLICIES,
    assert_same_tree,
    depths,
    mean_key,
    newton_gain,
    problem,
    with_unit_hessians,
)
from tests.oracles.brute_force import BruteForce

every_policy = pytest.mark.parametrize("policy", POLICIES)
both_gains = pytest.mark.parametrize("gain", GAINS)


def assert_grows_as_brute_force(ds, stats, policy, options, rows=None, features=None, depth=99):
    options = CUSTOM | options
    grower = gb.TreeGrower(ds, num_leaves=9, max_depth=depth, grow_policy=policy, **options)
    tree = grower.grow(stats, rows=rows, features=features)
    brute = BruteForce(ds, stats, features=features, **options)
    splits, leaves = brute.grow(policy, 9, depth, rows)
    assert len(splits) > 2
    assert list(tree.splits) == splits
    for leaf, expected in enumerate(leaves):
        assert_array_equal(grower.partition.rows(leaf), expected)
    assert_array_equal(tree.leaf_stats, [stats[rows].sum(axis=0) for rows in leaves])
    assert not tree.leaf_values.any()


@every_policy
@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize(
    "options",
    [
        {"gain_params": (0, NO_VETO, 0)},  # an empty side gives NaN
        {"gain_params": (1, 3, -np.inf), "min_data_in_leaf": 40},
        {"min_gain_to_split": 4000},
    ],
)
def test_a_custom_gain_grows_the_brute_force_tree(policy, missing, options):
    assert_grows_as_brute_force(*problem(4, missing)[1:], policy, options)


@pytest.mark.parametrize("policy", ["leafwise", "depthwise"])
def test_sorted_categories_grow_the_brute_force_tree(ds, stats, policy):
    assert_grows_as_brute_force(ds, stats, policy, {"category_key": mean_key}, features=[0, 4, 5])


@every_policy
def test_a_bootstrap_some_features_and_a_depth_grow_the_brute_force_tree(ds, stats, policy):
    rows = np.random.default_rng(0).integers(0, ds.n_rows, 300)
    assert_grows_as_brute_force(ds, stats, policy, {}, rows, [1, 2, 5, 6], depth=2)


@every_policy
def test_a_gain_that_rewards_empty_sides_grows_the_brute_force_tree(ds, stats, policy):
    assert_grows_as_brute_force(ds, stats, policy, {"gain_params": (1, 1, 1e9)})


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("min_rows", [1, 30])
def test_built_in_oblivious_growth_equals_brute_force(missing, min_rows):
    _, ds, stats = problem(5, missing)
    stats = with_unit_hessians(stats)
    grower = gb.TreeGrower(
        ds, num_leaves=32, grow_policy="oblivious", lambda_l2=1, min_data_in_leaf=min_rows
    )
    tree = grower.grow(stats)
    brute = BruteForce(ds, stats, newton_gain, PLAIN, min_data_in_leaf=min_rows)
    leaves = brute.grow("oblivious", 32)[1]
    assert [grower.partition.rows(i).tolist() for i in range(tree.n_leaves)] == [
        rows.tolist() for rows in leaves
    ]
    grad, hess = np.transpose([stats[rows].sum(axis=0) for rows in leaves])
    assert_allclose(tree.leaf_values, -grad / (hess + 1))


def test_empty_oblivious_leaves_get_zero_despite_rounding(ds, stats):
    grower = gb.TreeGrower(
        ds, num_leaves=256, grow_policy="oblivious", min_data_in_leaf=1, min_sum_hessian_in_leaf=0
    )
    tree = grower.grow(stats / 7)
    is_empty = grower.partition.leaf_sizes == 0
    assert is_empty.sum() > 10
    assert_array_equal(tree.leaf_values[is_empty], 0)


@both_gains
def test_depthwise_growth_finishes_a_level_first_and_then_has_the_same_leaves(ds, stats, gain):
    by_depth, by_gain = (
        gb.TreeGrower(ds, num_leaves=99, max_depth=4, grow_policy=policy, **GAINS[gain]).grow(stats)
        for policy in ("depthwise", "leafwise")
    )
    assert depths(by_depth) == sorted(depths(by_gain)) != depths(by_gain)
    pairs = set(zip(by_depth.apply(ds), by_gain.apply(ds), strict=True))
    assert len(pairs) == by_depth.n_leaves


@every_policy
@pytest.mark.parametrize(
    ("num_leaves", "max_depth", "n_leaves", "n_oblivious"),
    [(2, -1, 2, 2), (7, 0, 7, 4), (8, -1, 8, 8), (99, 1, 2, 2), (99, 3, 8, 8), (3, 2, 3, 2)],
)
def test_both_limits_apply(ds, stats, policy, num_leaves, max_depth, n_leaves, n_oblivious):
    limits = {"num_leaves": num_leaves, "max_depth": max_depth, "min_data_in_leaf": 1}
    tree = gb.TreeGrower(ds, grow_policy=policy, **limits).grow(stats)
    assert tree.n_leaves == (n_oblivious if policy == "oblivious" else n_leaves)


@every_policy
@both_gains
def test_a_sample_grows_the_tree_of_that_subset(ds, stats, policy, gain):
    rows, options = np.arange(ds.n_rows) % 3 > 0, GAINS[gain] | {"grow_policy": policy}
    grower = gb.TreeGrower(ds, **options)
    tree = grower.grow(stats, rows=rows, features=[0, 3, 5])
    expected = gb.TreeGrower(gb.Dataset(problem()[0][rows], reference=ds), **options).grow(
        stats[rows], features=[0, 3, 5]
    )
    assert_same_tree(tree, expected)
    assert {3, 5} <= {split.feature for _, split in tree.splits} <= {0, 3, 5}
    assert_array_equal(grower.partition.leaf_index(), tree.apply(ds))


@every_policy
def test_further_statistics_are_summed_but_do_not_change_the_splits(ds, stats, policy):
    grower = gb.TreeGrower(ds, grow_policy=policy)
    more = np.column_stack([stats, np.arange(ds.n_rows)])
    expected, tree = grower.grow(stats), grower.grow(more)
    assert tree.splits == expected.splits
    assert_allclose(tree.leaf_stats, grower.partition.sums(more), atol=1e-9)


@every_policy
def test_steps_yield_one_tree_after_each_split_with_its_partition(ds, stats, policy):
    grower = gb.TreeGrower(ds, num_leaves=8, grow_policy=policy)
    expected, seen = grower.grow(stats), []
    for tree in grower.steps(stats):
        seen.append(tree)
        assert tree.splits == expected.splits[: len(seen)]
        assert_array_equal(tree.apply(ds), grower.partition.leaf_index())
    assert seen == [tree] * 7
    assert_same_tree(tree, expected)


@every_policy
def test_unfinished_steps_and_other_trees_do_not_disturb_each_other(ds, stats, policy):
    grower = gb.TreeGrower(ds, num_leaves=8, grow_policy=policy)
    expected, other = grower.grow(stats), grower.grow(stats[::-1])
    for tree in grower.steps(stats):
        assert_same_tree(grower.grow(stats[::-1]), other)
        assert tree.n_leaves <= 8
    assert_same_tree(tree, expected)


@every_policy
@both_gains
@pytest.mark.parametrize("n_kept", [0, 3.5, 6])
def test_a_small_pool_grows_the_same_tree(ds, stats, policy, gain, n_kept):
    options = GAINS[gain] | {"grow_policy": policy, "num_leaves": 32}
    megabytes = n_kept * ds.bin_offsets[-1] * 16 / 2**20
    tree = gb.TreeGrower(ds, histogram_pool_size=megabytes, **options).grow(stats)
    expected = gb.TreeGrower(ds, **options).grow(stats)
    assert_array_equal(tree.apply(ds), expected.apply(ds))
    assert_allclose(tree.leaf_stats, expected.leaf_stats, atol=1e-9)


@every_policy
@both_gains
def test_memory_stays_near_the_pool_size(policy, gain):
    rng = np.random.default_rng(0)
    ds = gb.Dataset(rng.normal(size=(2000, 40)), min_data_in_bin=1)
    stats = with_unit_hessians(rng.normal(size=(2000, 1)))
    options = GAINS[gain] | {"grow_policy": policy, "num_leaves": 128}

    def peak_megabytes(pool_size):
        tracemalloc.start()
        try:
            gb.TreeGrower(ds, histogram_pool_size=pool_size, **options).grow(stats)
            return tracemalloc.get_traced_memory()[1] / 2**20
        finally:
            tracemalloc.stop()

    for pool_size in 0.5, -1:  # compiling would count too
        gb.TreeGrower(ds, histogram_pool_size=pool_size, **options).grow(stats)
    assert peak_megabytes(0.5) < 2.5 < peak_megabytes(-1)


@every_policy
@pytest.mark.parametrize("rules", [{}, {"path_smooth": 5, "lambda_l1": 9}, {"max_delta_step": 9}])
@pytest.mark.parametrize("seed", range(3))
def test_monotone_predictions_are_monotone_over_a_grid(policy, rules, seed):
    X, ds, stats = problem(seed)
    stats[:, 0] += 40 * np.nan_to_num(np.sin(3 * X[:, [0, 3]])).sum(axis=1)  # rises and falls
    grid = np.repeat(X[:60, None], 25, axis=1)

    def least_rise(tree, feature, direction):
        moved = grid.copy()
        moved[:, :, feature] = np.linspace(-3, 3, 25)
        return (direction * np.diff(tree.predict(moved.reshape(-1, 7)).reshape(60, 25))).min()

    options = rules | {"grow_policy": policy, "num_leaves": 64, "min_data_in_leaf": 3}
    tree = gb.TreeGrower(ds, monotone_constraints={0: 1, 3: -1}, **options).grow(stats)
    assert least_rise(tree, 0, 1) == least_rise(tree, 3, -1) == 0
    assert least_rise(tree, 3, 1) < 0
    free = gb.TreeGrower(ds, **options).grow(stats)
    assert min(least_rise(free, 0, 1), least_rise(free, 3, -1)) < 0


@every_policy
@pytest.mark.parametrize("least", [0, 1e-3])
@pytest.mark.parametrize("shift", [-1.5, -2, -9, None])
def test_negative_and_zero_hessians_give_finite_leaves(ds, stats, policy, least, shift):
    stats[:, 1] = 0 if shift is None else stats[:, 1] + shift
    rules = {"min_sum_hessian_in_leaf": least, "min_data_in_leaf": 1, "num_leaves": 64}
    grower = gb.TreeGrower(ds, grow_policy=policy, **rules)
    tree = grower.grow(stats)
    assert np.isfinite(tree.predict(ds)).all()
    assert_allclose(tree.leaf_stats, grower.partition.sums(stats), atol=1e-9)
    if stats[:, 1].sum() <= 0:
        assert tree.n_leaves == 1
    elif policy != "oblivious":
        assert tree.n_leaves > 1
        assert tree.leaf_stats[:, 1].min() > least - 1e-9
