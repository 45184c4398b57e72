"""A tree built by hand: its values, its sums and its printed form."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb


def by_hand(ds):
    tree = gb.Tree(ds)
    tree.split(0, gb.Split("x", 1, default_left=True))
    tree.split(1, gb.Split("c", [0, 2]))
    return tree


def test_a_new_tree_is_one_leaf_of_zero(small):
    tree = gb.Tree(small)
    assert (tree.n_leaves, tree.splits, tree.leaf_stats, str(tree)) == (1, (), None, "leaf 0: 0")
    assert tree.predict(small).tolist() == [0] * 5


def test_both_sides_of_a_split_start_with_the_value_of_their_leaf(small):
    tree = by_hand(small)
    tree.leaf_values = [[1, 2], [3, 4], [5, 6]]
    assert [tree.split(leaf, gb.Split(0, 2)) for leaf in (1, 0)] == [3, 4]
    assert tree.leaf_values.tolist() == [[1, 2], [3, 4], [5, 6], [3, 4], [1, 2]]
    assert repr(tree) == "<Tree: 5 leaves, 2 outputs>"


@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 4)])
def test_predictions_have_the_shape_of_the_leaves(small, shape):
    tree, values = by_hand(small), np.random.default_rng(0).normal(size=shape)
    tree.leaf_values = values
    assert_array_equal(tree.predict(small), values[[0, 1, 2, 0, 0]], strict=True)
    assert tree.predict(np.empty((0, 3))).shape == (0, *shape[1:])


def test_predictions_follow_later_splits_and_changes_in_place(small):
    tree, values = by_hand(small), np.array([1.0, 2, 3])
    tree.leaf_values = values
    assert tree.predict(small).tolist() == [1, 2, 3, 1, 1]
    tree.leaf_values *= 2
    tree.split(0, gb.Split("c", [1]))
    tree.leaf_values[3] = 9
    assert tree.predict(small).tolist() == [2, 4, 6, 9, 2]
    assert values.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([1, 2], ValueError, r"must be \(3,\)"),
        (1, ValueError, "shape"),
        (np.ones((3, 0)), ValueError, "shape"),
        (np.ones((3, 1, 1)), ValueError, "shape"),
        ([[0], [np.nan], [0]], ValueError, "leaf 1 has nan"),
        (["a", "b", "c"], TypeError, "leaf_values"),
    ],
)
def test_bad_values_are_refused_and_change_nothing(small, values, error, message):
    tree = by_hand(small)
    with pytest.raises(error, match=message):
        tree.leaf_values = values
    assert tree.leaf_values.tolist() == [0, 0, 0]


def test_a_value_spoilt_in_place_is_refused_when_predicting(small):
    tree = by_hand(small)
    tree.leaf_values[2] = np.inf
    with pytest.raises(ValueError, match="leaf 2 has inf"):
        tree.predict(small)


def test_leaf_stats_are_what_the_splits_recorded(small):
    tree = gb.Tree(small)
    tree.split(0, gb.Split(0, 1, left=[1, 2], right=[3, 4]))
    tree.split(0, gb.Split(2, [1], right=[5, 6]))
    assert_array_equal(tree.leaf_stats, [[np.nan, np.nan], [3, 4], [5, 6]])
    assert not tree.leaf_stats.flags.writeable


def test_a_tree_prints_names_values_categories_and_missing_directions(small):
    tree = by_hand(small)
    tree.split(2, gb.Split("x", 0))
    tree.leaf_values = [[0.5, 1], [1 / 3, 2], [-1e9, 3], [0, 4]]
    assert str(tree).splitlines() == [
        "if x <= 1.5 or missing:",
        "    leaf 0: 0.5, 1",
        "else:",
        "    if c in {other, 3}:",
        "        leaf 1: 0.333333, 2",
        "    else:",
        "        if x <= 0 and not missing:",
        "            leaf 2: -1e+09, 3",
        "        else:",
        "            leaf 3: 0, 4",
    ]


def condition(ds, threshold):
    tree = gb.Tree(ds)
    tree.split(0, gb.Split(0, threshold))
    return str(tree).splitlines()[0]


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0.1, 0.2, "<= 0.15"),
        (-1, 0, "< 0"),
        (20180130, 20180131, "<= 20180130.5"),
        (1700000000123, 1700000000124, "<= 1700000000123.5"),
        (-1700000000124, -1700000000123, "<= -1700000000123.5"),
        (1e300, 3e300, "<= 2e+300"),
    ],
)
def test_a_printed_threshold_lies_between_the_values_that_it_divides(low, high, shown):
    ds = gb.Dataset(np.array([[low], [high]], float), min_data_in_bin=1)
    assert condition(ds, int(ds.feature_bins(0)[0])) == f"if x[0] {shown}:"


def test_the_last_thresholds_print_as_infinity(small):
    assert condition(small, 3) == condition(small, 4) == "if x <= inf and not missing:"


def test_categories_print_by_name_and_a_long_list_is_cut():
    frame = pd.DataFrame({"a\nb": pd.Categorical(list("abcdefghijkl") * 5)})
    ds = gb.Dataset(frame)
    assert condition(ds, ds.bin_mappers[0].value_to_bin(["c"])) == r"if 'a\nb' in {'c'}:"
    assert condition(ds, range(1, 12)).endswith("'h', and 3 more}:")


def test_a_very_deep_tree_prints_its_depths_as_numbers(small):
    tree = gb.Tree(small)
    for leaf in range(1100):
        tree.split(leaf, gb.Split(0, 1))
    lines = str(tree).splitlines()
    assert len(lines) == 3 * 1100 + 1
    assert max(map(len, lines)) < 170
    assert lines[3 * 32].startswith("    " * 32 + "if x <= ")
    assert lines[-2:] == ["    " * 32 + end for end in ("[1099] else:", "[1100] leaf 1100: 0")]
