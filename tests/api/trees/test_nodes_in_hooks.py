"""A gain that sees its node, `choose`, and the same by hand."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats as distributions

import gbjit as gb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 6))
X[:, 5] = RNG.integers(0, 4, 1500)
Y = X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] + X[:, 0] * X[:, 2] + X[:, 4] + (X[:, 5] == 1)
X[::7, 4] = np.nan
STATS = np.column_stack([-Y, np.ones(1500)])
MONOTONE = [1, 0, -1, 0, 0, 0]


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(X, Y, categorical_feature=[5])


def rules_of(tree):
    return [(leaf, split.feature, split.threshold) for leaf, split in tree.splits]


def variance_gain(left, right, parent, feature, params):
    return left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - parent[0] ** 2 / parent[1]


def within_a_set(left, right, parent, feature, params, node):
    """params[j] is the set of feature j."""
    for j in range(len(node.path)):
        if node.path[j] and params[j] != params[feature]:
            return -np.inf
    return left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - parent[0] ** 2 / parent[1]


def at_random(left, right, parent, feature, params, node):
    return node.random * node.n_rows


def shown(left, right, parent, feature, params, node):
    facts = node.depth * 1.0, node.n_rows, node.threshold * 1.0, node.lower, node.upper
    return (*facts, node.random, node.shared_random, node.path[2] * 1.0, node.n_bins * 1.0)[
        int(params[0])
    ]


@pytest.mark.debug_modes
def test_interaction_constraints_as_a_gain_give_lightgbms_trees():
    table, params = X[:400, :4], {"num_leaves": 9, "verbose": -1, "max_bin": 15}
    theirs = params | {"interaction_constraints": [[0, 1], [2, 3]]}
    theirs = lgb.train(theirs, lgb.Dataset(table, Y[:400], params=theirs), 4)
    ds = gb.Dataset(table, Y[:400], max_bin=15)
    ours = gb.train(params, ds, 4, gain=within_a_set, gain_params=[0, 0, 1, 1])
    assert_array_equal(ours.predict(table, pred_leaf=True), theirs.predict(table, pred_leaf=True))
    assert_allclose(ours.predict(table), theirs.predict(table), atol=1e-10)
    assert abs(gb.train(params, ds, 4).predict(table) - ours.predict(table)).max() > 0.01


@pytest.mark.parametrize("policy", ["leafwise", "depthwise", "oblivious"])
def test_random_numbers_follow_the_seed_and_not_threads_or_waves(ds, policy, pooled):
    def grower(**options):
        return gb.TreeGrower(ds, gain=at_random, grow_policy=policy, min_data_in_leaf=1, **options)

    one = grower(n_threads=1)
    first, second = (rules_of(one.grow(STATS)) for _ in range(2))
    assert first != second
    assert rules_of(grower(seed=1).grow(STATS)) != first
    many = grower(n_threads=3)
    assert rules_of(many.grow(STATS)) == first
    assert rules_of(list(many.steps(STATS))[-1]) == second
    assert "find_splits" in pooled


def test_a_gain_sees_what_its_node_has(ds):
    hist, split = ds.construct_histograms(STATS), gb.Split(2, 9)
    node = gb.Node(ds).children(split, (70, 80), outputs=(1, 3), monotone=1)[1]
    node = node.children(gb.Split(0, 9), (30, 50), outputs=(4, 8), monotone=1)[0]

    def seen(field, node=node):
        gains = gb.split_gains(ds, hist, node=node, gain=shown, gain_params=[field])
        return gains[: ds.bin_offsets[1] - 1, 0]

    for field, expected in {
        0: 2,
        1: 30,
        3: 2,
        4: 6,
        6: node.random,
        7: 1,
        8: ds.bin_offsets[1],
    }.items():
        assert set(seen(field)) == {expected}
    assert_array_equal(seen(2), np.arange(len(seen(2))))
    draws = np.array([seen(5, gb.Node(ds, seed=seed)) for seed in range(200)])
    assert distributions.kstest(draws.ravel(), "uniform").pvalue > 0.01
    for earlier, later in (draws[1:], draws[:-1]), (draws[:, 1:], draws[:, :-1]):
        assert abs(np.corrcoef(earlier.ravel(), later.ravel())[0, 1]) < 0.015


def test_each_feature_of_a_node_has_a_random_number(ds):
    def gain(left, right, parent, feature, params, node):
        return node.feature_random

    gains = gb.split_gains(ds, ds.construct_histograms(STATS), gain=gain)
    drawn = [set(own[own > 0]) for own in np.split(gains, ds.bin_offsets[1:-1])]
    assert list(map(len, drawn)) == [1] * 6
    assert len(set.union(*drawn)) == 6


def test_choose_and_a_gain_see_the_same_nodes(ds):
    options = {"gain": at_random, "min_gain_to_split": 0.5}

    def choose(node, hist):
        rows = grower.partition.rows(node.leaf)
        assert len(rows) == node.n_rows
        assert_allclose(hist, ds.construct_histograms(STATS, rows=rows), atol=1e-9)
        return gb.find_best_split(ds, hist, node=node, **options)

    grower = gb.TreeGrower(ds, choose=choose, seed=5, max_depth=5)
    chosen, searched = (
        grower.grow(STATS),
        gb.TreeGrower(ds, seed=5, max_depth=5, **options).grow(STATS),
    )
    assert rules_of(chosen) == rules_of(searched)
    assert_allclose(chosen.leaf_stats, grower.partition.sums(STATS), atol=1e-9)


def test_choose_may_make_any_split_or_a_leaf(ds):
    wanted = {0: gb.Split(5, (1, 3)), 1: gb.Split(4, 20, default_left=True)}
    grower = gb.TreeGrower(ds, choose=lambda node, _: wanted.get(node.depth))
    tree = grower.grow(STATS, rows=np.arange(700), features=[4, 5])
    assert [split for _, split in tree.splits] == [wanted[0], wanted[1], wanted[1]]
    assert_allclose(tree.leaf_stats, tree.partition(ds, rows=np.arange(700)).sums(STATS))
    with pytest.raises(ValueError, match=r"choose .* feature 5, which is not among"):
        grower.grow(STATS, features=[4])


def test_a_loop_by_hand_keeps_monotone_constraints_as_the_grower_does(ds):
    partition, tree, nodes, splits = gb.Partition(ds), gb.Tree(ds), {0: gb.Node(ds)}, {}
    fresh = [0]
    while tree.n_leaves < 20:
        for leaf in fresh:
            hist = ds.construct_histograms(STATS, rows=partition.rows(leaf))
            splits[leaf] = gb.find_best_split(
                ds, hist, node=nodes[leaf], monotone_constraints=MONOTONE
            )
        leaf = max(filter(splits.get, splits), key=lambda leaf: splits[leaf].gain)
        split = splits[leaf]
        fresh = [leaf, tree.split(leaf, split)]
        partition.split(leaf, split)
        steps = [-grad / hess for grad, hess in (split.left, split.right)]
        nodes[leaf], nodes[fresh[1]] = nodes[leaf].children(
            split, partition.leaf_sizes[fresh], outputs=steps, monotone=MONOTONE[split.feature]
        )
    grown = gb.TreeGrower(ds, num_leaves=20, monotone_constraints=MONOTONE).grow(STATS)
    assert rules_of(tree) == rules_of(grown)
    assert_allclose([nodes[leaf].output for leaf in range(20)], grown.leaf_values)
    with pytest.raises(ValueError, match="need the bounds of the node"):
        gb.find_best_split(ds, hist, n_rows=100, monotone_constraints=MONOTONE)


def bounded_gain(left, right, parent, feature, params, node):
    gain = -(parent[0] ** 2) / parent[1]
    for side in left, right:
        output = min(max(-side[0] / side[1], node.lower), node.upper)
        gain -= 2 * side[0] * output + side[1] * output**2
    return gain


def test_a_gain_that_uses_its_bounds_gives_lightgbms_monotone_trees():
    """With one feature, since LightGBM gives up on any that a node's parent could not split."""
    table, params = X[:, :1], {"monotone_constraints": [1], "verbose": -1}
    label = Y + table[:, 0]
    theirs = lgb.train(params, lgb.Dataset(table, label), 3)
    ours = gb.train(params, gb.Dataset(table, label), 3, gain=bounded_gain)
    assert_allclose(ours.predict(table), theirs.predict(table), atol=1e-10)


def test_such_a_gain_equals_the_built_in_search_of_each_node():
    ds, rules = gb.Dataset(X[:, :4], Y), {"monotone_constraints": MONOTONE[:4]}

    def choose(node, hist):
        return gb.find_best_split(ds, hist, node=node, **rules)

    ours, searched = (
        gb.train(rules, ds, 3, **h) for h in ({"gain": bounded_gain}, {"choose": choose})
    )
    assert_allclose(ours.predict(ds), searched.predict(ds), atol=1e-10)


@pytest.mark.parametrize("options", [{}, {"gain": variance_gain}])
def test_each_features_best_split(ds, options):
    hist = ds.construct_histograms(STATS, features=[0, 2, 4, 5])
    found = gb.find_best_split(ds, hist, by_feature=True, **options)
    alone = [gb.find_best_split(ds, hist, features=[j], **options) for j in range(6)]
    assert found == alone
    assert [split and split.gain for split in found] == [split and split.gain for split in alone]
    assert [split is None for split in found] == [False, True, False, True, False, False]


def test_an_error_in_a_gain_that_sees_its_node_reaches_the_caller(ds):
    def gain(left, right, parent, feature, params, node):
        if node.depth == 2 and node.threshold == 5:
            raise KeyError("deep")
        return node.random

    with pytest.raises(KeyError, match="deep"):
        gb.TreeGrower(ds, gain=gain).grow(STATS)
