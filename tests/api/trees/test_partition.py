"""Partition, and the Split that it takes."""

import copy
import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.trees.problems import random_tree
from tests.oracles import naive


@given(
    rows=st.none() | st.lists(st.integers(0, 599), max_size=80),
    n_leaves=st.integers(1, 20),
    seed=st.integers(0, 999),
)
def test_any_splits_of_any_sample_keep_its_order_and_its_repeats(ds, stats, rows, n_leaves, seed):
    tree, _ = random_tree(ds, n_leaves, np.random.default_rng(seed))
    partition = gb.Partition(ds, rows=rows)
    leaves = [np.arange(ds.n_rows) if rows is None else np.array(rows, int)]
    for leaf, split in tree.splits:
        assert partition.split(leaf, split) == len(leaves)
        leaves[leaf], right = naive.split(
            ds, split.feature, split.threshold, leaves[leaf], split.default_left
        )
        leaves.append(right)
    for made in partition, tree.partition(ds, rows=rows):
        assert [made.rows(i).tolist() for i in range(n_leaves)] == [r.tolist() for r in leaves]
        assert made.leaf_sizes.tolist() == list(map(len, leaves))
        assert_array_equal(made.sums(stats), [stats[rows].sum(axis=0) for rows in leaves])
        assert_array_equal(made.leaf_index(), tree.apply(ds))


@pytest.mark.debug_modes
def test_a_bootstrap_is_divided_and_the_other_rows_are_routed(small):
    partition = gb.Partition(small, rows=[4, 2, 0, 2])
    assert partition.split(0, gb.Split("x", 1, default_left=True)) == 1
    assert partition.split(1, gb.Split("c", [1])) == 2
    assert [partition.rows(leaf).tolist() for leaf in range(3)] == [[4, 0], [2, 2], []]
    assert partition.leaf_index().tolist() == [0, 2, 1, 0, 0]
    assert partition.sums(np.arange(1.0, 6)).tolist() == [[6], [6], [0]]
    assert repr(partition) == "<Partition: 4 rows in 3 leaves>"


def test_leaf_index_covers_several_batches_of_rows(n_threads):
    X = np.random.default_rng(0).normal(size=(70_001, 2))
    ds = gb.Dataset(X, bin_mappers=[gb.BinMapper([-1, 0, 1])] * 2, n_threads=n_threads)
    partition = gb.Partition(ds)
    partition.split(0, gb.Split(0, 1))
    partition.split(1, gb.Split(1, 2))
    assert_array_equal(partition.leaf_index(), (X[:, 0] > 0) * (1 + (X[:, 1] > 1)))


def test_sums_of_integers_are_exact_and_of_narrow_floats_wide(small):
    partition = gb.Partition(small)
    for column, expected in [
        (np.full(5, 2**55 + 1), np.int64(5 * (2**55 + 1))),
        (np.full(5, 100, np.int8), np.int64(500)),
        (np.ones(5, bool), np.int64(5)),
        (np.array([2**24, 1, 1, 1, 0], np.float32), np.float64(2**24 + 3)),
    ]:
        assert_array_equal(partition.sums(column), [[expected]], strict=True)


def test_sums_refuse_bad_statistics_only_in_the_sample(small):
    holed = np.array([1, 1, np.nan, 1, 1])
    assert gb.Partition(small, rows=[0, 1]).sums(holed).tolist() == [[2]]
    for stats, message in [
        (holed, "row 2, column 0"),
        (np.ones(4), "5 rows"),
        (np.full(5, 2**61), "overflow int64"),
        (np.full(5, 1e308), "overflows float64"),
    ]:
        with pytest.raises(ValueError, match=message):
            gb.Partition(small).sums(stats)


def test_a_partition_shares_no_rows_with_its_caller(small):
    rows = np.array([3, 1, 0], np.int32)
    partition = gb.Partition(small, rows=rows)
    rows[:] = partition.rows(0)[:] = 99
    assert partition.rows(0).tolist() == [3, 1, 0]
    with pytest.raises(TypeError, match=r"tree\.partition"):
        copy.copy(partition)


@pytest.mark.parametrize("kind", [gb.Partition, gb.Tree])
@pytest.mark.parametrize(
    ("leaf", "split", "error", "message"),
    [
        (1, gb.Split(0, 1), IndexError, "leaf 1 is out of range"),
        (-1, gb.Split(0, 1), IndexError, "leaf -1"),
        (0.0, gb.Split(0, 1), TypeError, "leaf must be an integer"),
        (0, None, TypeError, "find_best_split gives None"),
        (0, (0, 1), TypeError, "must be a gbjit Split"),
        (0, gb.Split(3, 1), IndexError, "feature 3"),
        (0, gb.Split(-1, [1]), IndexError, "feature -1"),
        (0, gb.Split("y", 1), ValueError, "'y'"),
        (0, gb.Split("zero", 0), ValueError, "no bins"),
        (0, gb.Split("x", 5), IndexError, "bin 5"),
        (0, gb.Split("x", -1), IndexError, "bin -1"),
        (0, gb.Split("x", [1]), TypeError, "numerical"),
        (0, gb.Split("c", 1), TypeError, "categorical"),
        (0, gb.Split("c", [3, 1]), IndexError, "bin 3"),
    ],
)
def test_a_bad_split_is_refused_and_changes_nothing(small, kind, leaf, split, error, message):
    target = kind(small)
    with pytest.raises(error, match=message):
        target.split(leaf, split)
    assert target.split(0, gb.Split("x", 1)) == 1


def test_splits_are_equal_by_their_rules_alone():
    split = gb.Split(np.int8(2), np.array([3, 1, 3]), gain=1.5, left=[1, 2])
    assert (split.feature, split.threshold) == (2, (1, 3))
    assert len({split, gb.Split(2, {1, 3}), gb.Split(2, [False, True, False, True])}) == 1
    assert gb.Split(0, 1) != gb.Split(0, 1, default_left=True)
    assert gb.Split(0, 1) != gb.Split(0, [1])


def test_a_split_cannot_be_changed():
    sums = np.ones(2)
    split = gb.Split(0, 1, left=sums)
    sums[0] = 9
    assert (split.left.tolist(), split.left.flags.writeable) == ([1, 1], False)
    with pytest.raises(dataclasses.FrozenInstanceError):
        split.threshold = 99
    assert dataclasses.replace(split, threshold=2) == gb.Split(0, 2)


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"threshold": 1.5}, TypeError, "bin_threshold"),
        ({"threshold": True}, TypeError, "threshold"),
        ({"threshold": [-1]}, IndexError, "bin -1"),
        ({"feature": 0.0}, TypeError, "feature"),
        ({"default_left": "yes"}, TypeError, "default_left"),
        ({"gain": "high"}, TypeError, "gain"),
        ({"left": [[1]]}, ValueError, "left must be one sum for each"),
    ],
)
def test_a_bad_field_of_a_split_is_named(fields, error, message):
    with pytest.raises(error, match=message):
        gb.Split(**{"feature": 0, "threshold": 1} | fields)


def test_a_dataset_takes_a_split(small):
    left, right = small.split(gb.Split("x", 1, default_left=True), rows=[4, 1, 0])
    assert (left.tolist(), right.tolist()) == ([4, 0], [1])
    assert small.split(gb.Split(2, [0, 2]))[0].tolist() == [1, 3]
    with pytest.raises(TypeError, match="Split"):
        small.split(gb.Split(0, 1), 2)
