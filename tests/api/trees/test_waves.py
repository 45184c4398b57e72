"""Nodes are split ahead of their turn, and nothing may show it."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.trees import learner, policies
from gbjit.kernels.tree.nodes import N_SLOTS
from tests.api.trees.problems import (
    CUSTOM,
    GAINS,
    POLICIES,
    assert_same_tree,
    mean_key,
    newton_gain,
    problem,
)

OPTIONS = {
    **GAINS,
    "monotone": {"monotone_constraints": {0: 1, 3: -1}, "path_smooth": 2, "min_data_in_leaf": 3},
    "depth": {"max_depth": 5, "min_data_in_leaf": 2},
}


@pytest.fixture
def waves(monkeypatch):
    """The size of each wave that a back end divides."""
    sizes, partition = [], CpuBackend.partition
    monkeypatch.setattr(
        CpuBackend, "partition", lambda self, wave: sizes.append(len(wave)) or partition(self, wave)
    )
    return sizes


def grown(ds, stats, rows, size, share, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "MAX_WAVE", size)
        patch.setattr(CpuBackend, "wave_share", share)
        grower = gb.TreeGrower(ds, **options)
        tree = grower.grow(stats, rows=rows)
    return tree, [grower.partition.rows(leaf).tolist() for leaf in range(tree.n_leaves)]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("options", OPTIONS)
@settings(max_examples=15)
@given(
    seed=st.integers(0, 99),
    num_leaves=st.integers(2, 90),
    size=st.sampled_from([2, 3, 8, 256]),
    share=st.sampled_from([0.1, 0.5, 9.0]),
    n_threads=st.integers(1, 3),
    values=st.sampled_from(["tied", "rounded"]),
    is_sampled=st.booleans(),
)
def test_any_wave_size_and_threads_give_the_bits_of_one_node_at_a_time(
    ds, eager_threads, policy, options, seed, num_leaves, size, share, n_threads, values, is_sampled
):
    rng, stats = np.random.default_rng(seed), problem()[2]
    if values == "tied":  # many leaves then have the same gain, and some the same feature too
        stats = np.column_stack([rng.integers(0, 2, ds.n_rows), np.ones(ds.n_rows)])
    else:
        stats = stats * rng.lognormal(size=stats.shape)
    rows = rng.integers(0, ds.n_rows, 500) if is_sampled else None
    options = OPTIONS[options] | {"grow_policy": policy, "num_leaves": num_leaves}
    expected, expected_rows = grown(ds, stats, rows, 1, 0.0, n_threads=1, **options)
    tree, leaf_rows = grown(ds, stats, rows, size, share, n_threads=n_threads, **options)
    assert_same_tree(tree, expected)
    assert leaf_rows == expected_rows


@pytest.mark.debug_modes
@pytest.mark.parametrize("options", [{}, CUSTOM | {"category_key": mean_key}])
def test_waves_are_fewer_than_splits_and_some_splits_are_wasted(ds, stats, waves, options):
    options = options | {"num_leaves": 12, "min_data_in_leaf": 5}
    with np.errstate(all="ignore"):
        *_, expected = gb.TreeGrower(ds, **options).steps(stats)
        assert waves == [1] * 11
        waves.clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(CpuBackend, "wave_share", 1.0)
            tree = gb.TreeGrower(ds, **options).grow(stats)
    assert len(waves) < 11 < sum(waves)
    assert_same_tree(tree, expected)


def test_scores_follow_the_kept_leaves_though_more_were_split(monkeypatch, waves):
    X, _, stats = problem()
    ds, params = gb.Dataset(X, stats[:, 0]), {"num_leaves": 12, "min_data_in_leaf": 3}
    monkeypatch.setattr(CpuBackend, "wave_share", 9.0)
    booster = gb.train(params | {"metric": "l2"}, ds, 5, valid_sets=[ds])
    assert sum(waves) > 5 * 11
    loss = np.mean((booster.predict(X) - stats[:, 0]) ** 2)
    assert booster.evals_result["training"]["l2"][-1] == pytest.approx(loss, rel=1e-12)


def gain_for_listed_nodes(left, right, parent, feature, params):
    """It raises unless the node's third sum, which tells it from all others, is in `params`."""
    if parent[2] not in params:
        raise ValueError("an unlisted node")
    return (
        left[0] ** 2 / (left[1] + 1) + right[0] ** 2 / (right[1] + 1) - parent[0] ** 2 / parent[1]
    )


def test_a_gain_may_raise_on_nodes_that_best_first_growth_never_searches(
    ds, stats, waves, monkeypatch, n_threads
):
    def plain_gain(left, right, parent, feature, params):
        return (
            left[0] ** 2 / (left[1] + 1)
            + right[0] ** 2 / (right[1] + 1)
            - parent[0] ** 2 / parent[1]
        )

    monkeypatch.setattr(CpuBackend, "wave_share", 9.0)
    stats = np.column_stack([stats, np.random.default_rng(0).integers(0, 2**30, ds.n_rows)])
    options = {"num_leaves": 10, "n_threads": n_threads}
    expected = gb.TreeGrower(ds, gain=plain_gain, **options).grow(stats)
    searched = [stats[:, 2].sum()]
    searched += [side[2] for _, s in expected.splits[:-1] for side in (s.left, s.right)]
    waves.clear()
    grower = gb.TreeGrower(ds, gain=gain_for_listed_nodes, gain_params=searched, **options)
    assert_same_tree(grower.grow(stats), expected)
    assert max(waves) > 1 and waves[-9:] == [1] * 9  # so it did raise, and the tree was regrown

    searched[-1] = 0
    with pytest.raises(ValueError, match="an unlisted node"):
        grower.grow(stats)


def peak_bytes(call):
    call()  # compiling would count too
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_waves_hold_fewer_histograms_than_the_tree_has_leaves(monkeypatch):
    rng, slots = np.random.default_rng(0), []
    ds, build = gb.Dataset(rng.normal(size=(20_000, 3))), CpuBackend.build_histograms

    def counting(backend, wave):
        slots.append(backend.nodes.table.counts[N_SLOTS])
        build(backend, wave)

    monkeypatch.setattr(CpuBackend, "build_histograms", counting)
    stats = rng.normal(size=ds.n_rows), np.ones(ds.n_rows)
    assert gb.TreeGrower(ds, num_leaves=500, min_data_in_leaf=1).grow(stats).n_leaves == 500
    assert 100 < max(slots) < 450


@pytest.mark.parametrize("options", [{}, {"gain": newton_gain, "gain_params": (1, -1, 0)}])
def test_empty_oblivious_leaves_get_no_histogram(options, waves):
    # Each split takes one more row off the rest, so the levels go on, and almost all are empty.
    X = np.column_stack([np.arange(1000.0), np.random.default_rng(0).normal(size=1000)])
    ds, grad = gb.Dataset(X), 1.05 ** np.arange(1000.0) / 1e20
    options = options | {"grow_policy": "oblivious", "num_leaves": 2**13, "min_data_in_leaf": 1}
    trees = []

    def grow():
        grower = gb.TreeGrower(ds, **options)
        trees.append(grower.grow((grad, np.ones(1000)), features=[0]))

    assert peak_bytes(grow) < 2**12 * ds.bin_offsets[-1] * 16 / 2
    assert trees[0].n_leaves == 2**13 and len(set(trees[0].apply(ds))) == 14
    assert len(waves) < 2 * 40  # and a level takes few calls


def test_an_oblivious_tree_that_would_be_too_large_is_refused(ds, stats, monkeypatch):
    monkeypatch.setattr(policies, "MAX_OBLIVIOUS_LEAVES", 16)
    grower = gb.TreeGrower(ds, grow_policy="oblivious", num_leaves=10**9, min_data_in_leaf=1)
    with pytest.raises(ValueError, match="lower num_leaves or max_depth"):
        grower.grow(stats)
    tree = gb.TreeGrower(ds, grow_policy="oblivious", num_leaves=10**9, max_depth=4).grow(stats)
    assert tree.n_leaves == 16


def test_a_partition_is_that_of_the_grown_tree_whatever_is_done_since(ds, stats):
    grower, rows = gb.TreeGrower(ds, num_leaves=6), np.arange(0, ds.n_rows, 2, dtype=np.int32)
    tree = grower.grow(stats, rows=rows)
    expected = tree.partition(ds, rows=rows).leaf_sizes
    rows[:] = 0
    tree.split(0, gb.Split(0, 1))
    assert_array_equal(grower.partition.leaf_sizes, expected)


def noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    return X, gb.Dataset(X), [(rng.normal(size=400), np.ones(400)) for _ in range(2)]


def test_the_partition_follows_the_tree_that_advanced_last():
    X, ds, (first, second) = noise()
    grower = gb.TreeGrower(ds, num_leaves=8)

    def check(tree):
        assert_array_equal(tree.predict(X), tree.leaf_values[grower.partition.leaf_index()])

    for tree in grower.steps(first):
        check(tree)
        check(grower.grow(second))
    check(tree)


def test_a_pool_too_large_to_count_drops_nothing():
    _, ds, (stats, _) = noise()

    def n_summed(size):
        seen = []
        grower = gb.TreeGrower(ds, histogram_pool_size=size, on_histogram=lambda *_: seen.append(1))
        grower.grow(stats)
        return len(seen)

    assert n_summed(1e308) == n_summed(-1) < n_summed(0)
