"""The files in data/pickles/v1 must stay readable, so they are never made again."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.dataset.test_pickles import load
from tests.api.trees.problems import assert_same_tree, problem


def test_a_version_1_split_opens():
    split = load("split")
    assert (split, split.gain) == (gb.Split("town", (1, 3), default_left=True), 2.5)
    assert (split.left.tolist(), split.right.tolist()) == ([-1, 2], [3, 4.5])


def test_a_version_1_tree_opens():
    tree = load("tree")
    assert tree.splits == ((0, gb.Split(0, 1, default_left=True)), (1, gb.Split(1, [2])))
    assert [split.gain for _, split in tree.splits] == [8, None]
    assert_array_equal(tree.leaf_stats, [[-4, 2], [np.nan, np.nan], [np.nan, np.nan]])
    towns = pd.Categorical(["Rome", "Rome", "Oslo", "Bern"])
    frame = pd.DataFrame({"town": towns, "age": [np.nan, 16, 16, 16]})
    assert tree.predict(frame).tolist() == [[0.5, 1], [-2, 3], [4, 0.25], [4, 0.25]]
    assert str(tree).startswith("if age <= 15 or missing:")


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@pytest.mark.parametrize("features", [None, []])
def test_a_copy_is_equal_and_independent(clone, features):
    X, ds, stats = problem()
    tree = gb.TreeGrower(ds).grow(stats / 7, features=features)
    expected, other = tree.predict(X), clone(tree)
    assert_same_tree(other, tree)
    assert clone(tree.splits) == tree.splits
    for data in X, ds:
        assert_array_equal(other.predict(data), expected)
    other.leaf_values[:] = 0
    other.split(0, gb.Split(0, 1))
    assert_array_equal(tree.predict(X), expected)


def test_a_pickled_tree_holds_no_rows():
    trees = (gb.Tree(problem(n_rows=n_rows)[1]) for n_rows in (600, 20_000))
    few, many = (len(pickle.dumps(tree)) for tree in trees)
    assert many < few + 200


@pytest.mark.parametrize("name", ["tree", "split"])
def test_a_newer_format_asks_for_an_upgrade(name):
    original = load(name)
    with pytest.raises(ValueError, match="upgrade gbjit"):
        object.__new__(type(original)).__setstate__(original.__getstate__() | {"version": 6})


@pytest.mark.parametrize("field", ["leaf", "feature", "threshold"])
def test_a_stored_index_out_of_range_never_reaches_a_kernel(field):
    state = load("tree").__getstate__()
    state["tree"][field] = b"\x63" + state["tree"][field][1:]
    with pytest.raises(ValueError, match=r"a split (divides|has) a"):
        object.__new__(gb.Tree).__setstate__(state)


def test_a_grower_refuses_to_carry_compiled_code_to_another_process(ds):
    with pytest.raises(TypeError, match="TreeGrower cannot be pickled"):
        pickle.dumps(gb.TreeGrower(ds))
