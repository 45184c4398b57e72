"""An edit to a grower, or to what it was given, takes effect or raises."""

import numpy as np
import pandas as pd
import pytest

import gbjit as gb
from tests.api.trees.problems import CUSTOM, NO_VETO, assert_same_tree, newton_gain


@pytest.mark.parametrize("name", ["max_depth", "gain_params", "lambda_l2", "seed", "misspelt"])
def test_an_option_cannot_be_assigned(ds, name):
    for made in gb.TreeGrower(ds), gb.GradientDiscretizer():
        with pytest.raises(AttributeError, match=f"'{name}' cannot be set.*make a new one"):
            setattr(made, name, 2)


@pytest.mark.parametrize("name", ["leaf_value", "n_leaves", "leaf_stats", "splits", "leaf_sizes"])
def test_a_tree_and_a_partition_refuse_other_attributes(ds, name):
    for made in gb.Tree(ds), gb.Partition(ds):
        with pytest.raises(AttributeError, match=name):
            setattr(made, name, [1.0])


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_gain_params_are_read_anew_for_each_tree(ds, stats, kind):
    given = kind([1.0, NO_VETO, -np.inf])
    grower = gb.TreeGrower(ds, gain=newton_gain, gain_params=given)
    earlier = grower.steps(stats)
    given[1] = vetoed = next(earlier).splits[0][1].feature
    expected = gb.TreeGrower(ds, gain=newton_gain, gain_params=(1, vetoed, -np.inf)).grow(stats)
    assert_same_tree(grower.grow(stats), expected)
    *_, first = earlier  # leaves its search behind, with the earlier numbers
    assert first.splits != expected.splits
    assert_same_tree(grower.grow(stats), expected)


def test_a_grower_refuses_a_gain_whose_constants_have_changed(ds, stats):
    def gain(left, right, parent, feature, params):
        return value

    value = 1.0
    grower = gb.TreeGrower(ds, gain=gain, num_leaves=2)
    value = 2.0
    with pytest.raises(ValueError, match=r"has changed.*gain_params, or make a new grower"):
        grower.grow(stats)
    value = 1.0
    assert grower.grow(stats).splits[0][1].gain == 1


@pytest.fixture(scope="module")
def named():
    X = np.random.default_rng(0).normal(size=(500, 3))
    return gb.Dataset(X, feature_name=["u", "v", "w"]), (np.sin(3 * X).sum(axis=1), np.ones(500))


@pytest.mark.parametrize(
    "given",
    [
        {"w": -1, "u": 1},
        pd.Series({"w": -1, "v": 0, "u": 1}),
        pd.Series({"w": -1, "u": 1}),
        pd.Series({2: -1, 1: 0, 0: 1}),
        pd.Series([1, 0, -1]),
    ],
)
def test_monotone_constraints_are_matched_by_name(named, given):
    ds, stats = named
    expected = gb.TreeGrower(ds, monotone_constraints=[1, 0, -1]).grow(stats)
    assert_same_tree(gb.TreeGrower(ds, monotone_constraints=given).grow(stats), expected)


def test_columns_that_are_named_by_numbers(named):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)), columns=[2, 0, 1])
    ds, stats = gb.Dataset(frame), named[1]
    expected = gb.TreeGrower(ds, monotone_constraints=[1, 0, -1]).grow(stats)
    given = pd.Series([1, 0, -1], frame.columns)
    assert_same_tree(gb.TreeGrower(ds, monotone_constraints=given).grow(stats), expected)
    with pytest.raises(ValueError, match="could be a position or the name of column 0"):
        gb.TreeGrower(ds, monotone_constraints={2: 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone_constraints": {"u": 1, 0: -1}}, "two values for u"),
        ({"monotone_constraints": pd.Series({"u": 1, "v": 0, "x": 0})}, "no feature is named 'x'"),
        (CUSTOM | {"gain_params": pd.Series({"u": 1, "v": 0, "x": 0})}, "'x', which is no feature"),
    ],
)
def test_names_that_do_not_fit_are_refused(named, options, message):
    with pytest.raises(ValueError, match=message):
        gb.TreeGrower(named[0], **options)


def test_gain_params_for_each_feature_are_matched_by_name(named):
    ds, stats = named
    prices = pd.Series({"w": 0, "u": 5.0, "v": NO_VETO})
    expected = gb.TreeGrower(ds, gain=newton_gain, gain_params=[5, NO_VETO, 0]).grow(stats)
    assert_same_tree(gb.TreeGrower(ds, gain=newton_gain, gain_params=prices).grow(stats), expected)


def test_oblivious_trees_refuse_to_sort_categories(ds):
    with pytest.raises(ValueError, match="one category at a time; drop max_cat_to_onehot"):
        gb.TreeGrower(ds, grow_policy="oblivious", max_cat_to_onehot=2)
