"""What a grower makes of odd and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.trees.problems import CUSTOM, GAINS, PLAIN, POLICIES, assert_same_tree, mean_key


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("gain", GAINS)
@pytest.mark.parametrize(
    "sample", [{"rows": []}, {"rows": [7]}, {"features": []}, {"features": [2]}]
)
def test_with_nothing_to_split_the_tree_is_one_leaf(ds, stats, policy, gain, sample):
    grower = gb.TreeGrower(ds, grow_policy=policy, **GAINS[gain])
    assert list(grower.steps(stats, **sample)) == []
    tree = grower.grow(stats, **sample)
    grad, hess = stats[sample.get("rows", slice(None))].sum(axis=0)
    assert tree.leaf_stats.tolist() == [[grad, hess]]
    value = -grad / hess if hess and gain == "built-in" else 0
    assert_array_equal(tree.predict(ds), np.full(ds.n_rows, value), strict=False)
    assert not grower.partition.leaf_index().any()


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("gain", GAINS)
@pytest.mark.parametrize("shape", [(0, 2), (1, 2), (4, 0)])
def test_a_dataset_without_rows_or_features_gives_one_leaf(policy, gain, shape):
    ds = gb.Dataset(np.ones(shape), bin_mappers=[gb.BinMapper([1])] * shape[1])
    tree = gb.TreeGrower(ds, grow_policy=policy, **GAINS[gain]).grow(np.ones((shape[0], 2)))
    assert tree.leaf_stats.tolist() == [[shape[0]] * 2]
    assert tree.apply(ds).tolist() == tree.apply(np.ones(shape)).tolist() == [0] * shape[0]


def test_a_hook_needs_a_feature(ds, stats):
    with pytest.raises(ValueError, match="no chosen feature has bins"):
        gb.TreeGrower(ds, on_histogram=print).grow(stats, features=[2])


def test_every_form_of_statistics_grows_the_same_tree_and_is_left_alone(ds, stats):
    grower, before = gb.TreeGrower(ds), stats.copy()
    expected = grower.grow(stats)
    for given in tuple(stats.T), stats.astype(int), np.asfortranarray(stats), stats.tolist():
        assert_same_tree(grower.grow(given), expected)
    assert_array_equal(stats, before)


def test_a_growing_tree_keeps_its_own_copy_of_the_gain_params(ds, stats):
    params = np.array(PLAIN)
    grower = gb.TreeGrower(ds, **CUSTOM | {"gain_params": params})
    expected = grower.grow(stats)
    steps = grower.steps(stats)
    params[0] = 1e6
    assert_same_tree([*steps][-1], expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"num_leaves": 1}, ValueError, "num_leaves must be between 2"),
        ({"num_leafs": 4}, TypeError, "did you mean 'num_leaves'"),
        ({"max_depth": 2.5}, TypeError, "max_depth must be an integer"),
        ({"grow_policy": "depth-wise"}, ValueError, "did you mean 'depthwise'"),
        ({"histogram_pool_size": np.nan}, ValueError, "histogram_pool_size"),
        ({"n_threads": 0}, ValueError, "n_threads"),
        (CUSTOM | {"path_smooth": 1}, ValueError, "path_smooth is one of"),
        (CUSTOM | {"grow_policy": "oblivious", "category_key": mean_key}, ValueError, "oblivious"),
    ],
)
def test_a_bad_option_is_named_at_once(ds, options, error, message):
    with pytest.raises(error, match=message):
        gb.TreeGrower(ds, **options)


@pytest.mark.parametrize("method", ["grow", "steps"])
def test_a_refused_call_names_the_cause_and_leaves_the_grower_as_it_was(ds, stats, method):
    grower = gb.TreeGrower(ds)
    with pytest.raises(ValueError, match="no partition"):
        _ = grower.partition
    expected, partition = grower.grow(stats), grower.partition
    holed = stats.copy()
    holed[5, 1] = np.nan
    for given, sample, error, message in [
        (stats[1:], {}, ValueError, "600 rows"),
        (stats[:, 0], {}, ValueError, "gradients and Hessians"),
        (stats[:, :0], {}, ValueError, "no columns"),
        (list(stats.T), {}, ValueError, "as a tuple"),
        (holed, {}, ValueError, "row 5, column 1"),
        (holed, {"features": []}, ValueError, "row 5, column 1"),
        (stats, {"rows": [600]}, IndexError, "600"),
        (stats, {"rows": [-1]}, IndexError, "-1"),
        (stats, {"rows": [0.5]}, TypeError, "row"),
        (stats, {"features": [7]}, IndexError, "7"),
    ]:
        with pytest.raises(error, match=message):
            getattr(grower, method)(given, **sample)
        assert grower.partition is partition
    assert_same_tree(grower.grow(stats), expected)


@pytest.mark.parametrize("target", ["tree", "partition"])
def test_a_split_by_hand_during_growth_is_noticed(ds, stats, target):
    grower = gb.TreeGrower(ds)
    steps = grower.steps(stats)
    tree = next(steps)
    (tree if target == "tree" else grower.partition).split(0, gb.Split(0, 1))
    with pytest.raises(RuntimeError, match="split by hand"):
        next(steps)
