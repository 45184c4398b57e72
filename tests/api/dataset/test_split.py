import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.oracles import naive


def lists(sides):
    return tuple(side.tolist() for side in sides)


@pytest.mark.debug_modes
def test_the_missing_bin_follows_default_left_whatever_the_threshold(small):
    assert lists(small.split("x", 1)) == ([0, 3], [1, 2, 4])
    assert lists(small.split("x", 0, default_left=True)) == ([4], [0, 1, 2, 3])
    assert lists(small.split("x", 4)) == ([0, 1, 2, 3], [4])


@pytest.mark.parametrize(
    ("missing_type", "by_default", "with_default_left"),
    [("zero", [0], [0, 1, 3]), ("none", [0, 1, 3], [0, 1, 3]), ("nan", [0, 1], [0, 1, 3])],
)
def test_each_missing_type(missing_type, by_default, with_default_left):
    mapper = gb.BinMapper([-0.5, 0.5], missing_type=missing_type)
    ds = gb.Dataset([[-1], [0], [1], [np.nan]], bin_mappers=[mapper])
    assert ds.split(0, 1)[0].tolist() == by_default
    assert ds.split(0, 1, default_left=True)[0].tolist() == with_default_left


@pytest.mark.parametrize("bins", [[2], (2, 2), {2}, np.array([2], "u1"), [False, False, True]])
def test_a_categorical_split_lists_bins_and_ignores_default_left(small, bins):
    assert lists(small.split("c", bins, default_left=True)) == ([1], [0, 2, 3, 4])


def test_a_categorical_missing_bin_goes_left_only_if_listed(small):
    assert lists(small.split("c", [0, 2])) == ([1, 3], [0, 2, 4])
    assert lists(small.split("c", [])) == ([], [0, 1, 2, 3, 4])


@pytest.mark.parametrize(
    "rows",
    [[4, 0, 4, 2, 3], np.array([3, 2, 4, 0, 4], "i4")[::-1], np.array([4, 0, 4, 2, 3], ">u8")],
)
def test_a_bootstrap_as_long_as_the_table_keeps_its_order_and_repeats(small, rows):
    assert lists(small.split(0, 1, rows=rows)) == ([0, 3], [4, 4, 2])


def test_a_mask_selects_rows(small):
    assert lists(small.split(0, 1, rows=[False, True, False, True, True])) == ([3], [1, 4])


@pytest.mark.debug_modes
@pytest.mark.parametrize("share_left", [0, 0.1, 0.5, 0.9, 1])
def test_every_length_around_a_whole_vector(share_left, n_threads):
    for n_rows in 0, 1, 7, 8, 9, 16, 17, 23, 24, 25, 75:
        X = np.random.default_rng(n_rows).random((n_rows, 1))
        ds = gb.Dataset(X, bin_mappers=[gb.BinMapper([share_left])], n_threads=n_threads)
        for rows in None, np.arange(n_rows)[::-1]:
            assert lists(ds.split(0, 0, rows=rows)) == lists(naive.split(ds, 0, 0, rows))


@st.composite
def splits(draw, ds):
    feature = draw(st.sampled_from([0, 1, 4, 5, 20, 39]))
    mapper = ds.bin_mappers[feature]
    bins = st.integers(0, mapper.n_bins - 1)
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return {
        "feature": feature,
        "threshold": draw(st.lists(bins) if mapper.is_categorical else bins),
        "rows": draw(st.sampled_from([rng.integers(0, ds.n_rows, rng.integers(1500)), None])),
        "default_left": draw(st.booleans()),
    }


@given(data=st.data())
def test_any_split_equals_numpy(mixed, data):
    split = data.draw(splits(mixed))
    for ours, plain in zip(mixed.split(**split), naive.split(mixed, **split), strict=True):
        assert_array_equal(ours, plain.astype(np.int32), strict=True)


@given(data=st.data())
def test_children_add_up_to_the_parent_whose_histogram_counts_the_left(mixed, data):
    split = data.draw(splits(mixed))
    # Whole numbers, so that float sums are exact.
    stats = np.column_stack([np.arange(mixed.n_rows) - 500.0, np.ones(mixed.n_rows)])
    sides = mixed.split(**split)
    parent, left, right = (
        mixed.construct_histograms(stats, rows=rows) for rows in (split["rows"], *sides)
    )
    assert_array_equal(left + right, parent)

    j, threshold = split["feature"], split["threshold"]
    mapper, counts = mixed.bin_mappers[j], parent[slice(*mixed.bin_offsets[j : j + 2]), 1]
    bins = set(threshold if mapper.is_categorical else range(threshold + 1))
    if not mapper.is_categorical and mapper.missing_bin is not None:
        missing = {mapper.missing_bin}
        bins = bins | missing if split["default_left"] else bins - missing
    assert counts[list(bins)].sum() == len(sides[0])


@pytest.mark.debug_modes
@pytest.mark.parametrize("row", [5, -1, 2**31 - 1, -(2**31)])
def test_a_row_out_of_range_is_found_wherever_it_stands(small, n_threads, row):
    for at in range(27):
        rows = np.zeros(27, np.int32)
        rows[at] = row
        with pytest.raises(IndexError, match=f"row {row} is out of range"):
            small.split("x", 1, rows=rows, n_threads=n_threads)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"feature": 3}, IndexError, "feature 3"),
        ({"feature": -1}, IndexError, "feature -1"),
        ({"feature": 0.0}, TypeError, "feature must be an integer"),
        ({"feature": "zero"}, ValueError, "'zero' has no bins"),
        ({"threshold": 5}, IndexError, "bin 5 is out of range"),
        ({"threshold": -1}, IndexError, "bin -1 is out of range"),
        ({"threshold": 1.5}, TypeError, "bin_threshold finds the bin"),
        ({"threshold": [1]}, TypeError, "number of a bin"),
        ({"threshold": True}, TypeError, "must be an integer"),
        ({"feature": "c"}, TypeError, "must list the bins"),
        ({"feature": "c", "threshold": [3]}, IndexError, "bin 3 is out of range"),
        ({"feature": "c", "threshold": [-1]}, IndexError, "bin -1 is out of range"),
        ({"rows": np.array([0, 5], "i4")}, IndexError, "row 5 is out of range"),
        ({"rows": [-1]}, IndexError, "row -1 is out of range"),
        ({"rows": np.ma.array([0, 1], mask=[0, 1])}, ValueError, "no missing values"),
        ({"default_left": None}, TypeError, "default_left must be True or False"),
    ],
)
def test_bad_input_is_named(small, arguments, error, message):
    with pytest.raises(error, match=message):
        small.split(**{"feature": 0, "threshold": 1} | arguments)
