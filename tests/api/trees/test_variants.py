"""One thread and three give the same bits, and the kernels run in the debug modes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.trees import forest
from tests.api.trees.problems import CUSTOM, GAINS, POLICIES, assert_same_tree, mean_key, problem


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("gain", GAINS)
def test_growth_and_routing_give_the_same_bits(pooled, policy, gain):
    X, _, stats = problem(n_rows=5000)
    X = np.column_stack([X, X])  # every gain ties with one in another thread's block
    ds = gb.Dataset(X, categorical_feature=[4, 5, 11, 12])
    stats = stats * np.random.default_rng(0).lognormal(size=stats.shape)

    def run(n_threads):
        grower = gb.TreeGrower(ds, grow_policy=policy, n_threads=n_threads, **GAINS[gain])
        tree, partition = grower.grow(stats), grower.partition
        routed = tree.apply(X, n_threads=n_threads), tree.predict(ds, n_threads=n_threads)
        return tree, partition.sums(stats), partition.leaf_index(), *routed

    pooled.clear()
    forest._kernel.cache_clear()  # or variants from earlier tests would run unseen
    serial = run(1)
    assert not pooled
    parallel = run(3)
    assert pooled >= {"find_splits", "place_rows", "sum_leaves", "add_leaf_values"}
    assert pooled >= {"add_raw", "add_binned"}
    assert_same_tree(parallel[0], serial[0])
    assert max(split.feature for _, split in serial[0].splits) < 7
    for ours, expected in zip(parallel[1:], serial[1:], strict=True):
        assert_array_equal(ours, expected)


@pytest.mark.debug_modes
@pytest.mark.parametrize("options", [{}, CUSTOM | {"category_key": mean_key}])
@pytest.mark.parametrize(
    ("feature", "expected"), [("x", gb.Split(0, 1, default_left=True)), ("c", gb.Split(2, [2]))]
)
def test_a_small_search_finds_the_obvious_split(small, options, feature, expected):
    hist = np.zeros((8, 2))
    hist[[1, 2, 3, 4]] = [-400, 200], [300, 100], [100, 100], [-200, 100]
    hist[5:] = [-200, 100], [-300, 300], [300, 100]
    rules = options or {"max_cat_to_onehot": 1}
    with np.errstate(all="ignore"):  # without the JIT, NumPy warns of an empty side's 0 / 0
        assert gb.find_best_split(small, hist, n_rows=500, features=[feature], **rules) == expected
