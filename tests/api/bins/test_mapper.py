import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb

FINITE = st.floats(allow_nan=False, allow_infinity=False)
TINY = st.floats(-1e-295, 1e-295)
CLUSTERS = st.builds(
    lambda centre, steps: [centre + step * np.spacing(centre).item() for step in steps],
    st.floats(-1e300, 1e300),
    st.lists(st.integers(-40, 40), min_size=1, max_size=40),
)
EDGES = st.one_of(
    st.lists(FINITE | st.just(-np.inf), min_size=1, max_size=30),
    st.lists(TINY, min_size=1, max_size=30),
    st.builds(list.__add__, CLUSTERS, st.lists(FINITE, max_size=3)),
).map(np.unique)


@settings(max_examples=200)
@given(EDGES, st.lists(st.floats(allow_nan=False), max_size=5))
def test_value_to_bin_is_a_sorted_search(edges, others):
    with np.errstate(over="ignore"):
        near = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
    values = np.concatenate([edges, *near, others, [0.0, -0.0, -np.inf, np.inf]])
    assert_array_equal(gb.BinMapper(edges).value_to_bin(values), edges.searchsorted(values))


@given(st.lists(st.integers(0, 2**31 - 1) | st.integers(0, 20), min_size=1, unique=True))
def test_value_to_bin_finds_each_category_and_no_neighbour(categories):
    values = [min(category + step, 2**31 - 1) for category in categories for step in (-1, 0, 1)]
    expected = [categories.index(v) + 1 if v in categories else 0 for v in values]
    assert gb.BinMapper(categories=categories).value_to_bin(values).tolist() == expected


@pytest.mark.parametrize(("n_bins", "dtype"), [(256, "u1"), (257, "u2"), (65_535, "u2")])
def test_the_last_bin_fits_its_type(n_bins, dtype, n_threads):
    mapper = gb.BinMapper(np.arange(n_bins - 2))
    bins = mapper.value_to_bin(np.append(np.arange(n_bins - 1), np.nan), n_threads=n_threads)
    assert_array_equal(bins, np.arange(n_bins, dtype=dtype), strict=True)


@pytest.mark.parametrize(
    ("missing_type", "n_bins", "missing_bin", "nan_bin"),
    [("nan", 4, 3, 3), ("zero", 3, 1, 1), ("none", 3, None, 1)],
)
def test_where_nan_goes(missing_type, n_bins, missing_bin, nan_bin):
    mapper = gb.BinMapper([-1, 1], missing_type=missing_type)
    assert (mapper.n_bins, mapper.missing_bin) == (n_bins, missing_bin)
    assert mapper.value_to_bin(np.nan) == nan_bin


def test_value_to_bin_keeps_the_shape_and_reads_masks_and_nulls():
    mapper = gb.BinMapper([1, 2])
    assert type(mapper.value_to_bin(2)) is int
    assert mapper.value_to_bin(np.array([[1, 2], [3, 0]]).T).tolist() == [[0, 2], [1, 0]]
    assert mapper.value_to_bin(np.empty((0, 2))).shape == (0, 2)
    assert mapper.value_to_bin(np.ma.array([1, 2], mask=[1, 0])).tolist() == [3, 1]
    assert mapper.value_to_bin(pd.Series([None, 2], dtype="Int64")).tolist() == [3, 1]
    with pytest.raises(TypeError, match="real numbers"):
        mapper.value_to_bin("1")


def test_levels_are_matched_by_value():
    frame = pd.DataFrame({"c": pd.Categorical([*"abbccc", None])})
    (mapper,) = gb.Dataset(frame, min_data_in_bin=1).bin_mappers
    assert (mapper.levels, mapper.value_to_bin("a")) == (("a", "b", "c"), 3)
    assert mapper.value_to_bin(["c", "z", None]).tolist() == [1, 0, 0]
    assert mapper.value_to_bin(pd.Series(["c", "b", "d"], dtype="category")).tolist() == [1, 2, 0]


@pytest.mark.parametrize("categorical", [[], [0]])
def test_a_bin_survives_the_trip_to_its_threshold_and_back(categorical):
    column = np.append(np.random.default_rng(0).normal(0, 90, 2000).round(), np.nan)
    column = column.clip(-1) if categorical else column
    ds = gb.Dataset(column[:, None], categorical_feature=categorical)
    bins = list(range(ds.bin_mappers[0].n_bins))
    assert len(bins) > 100
    assert [ds.bin_threshold(0, ds.real_threshold(0, b)) for b in bins] == bins
    for bad in -1, len(bins):
        with pytest.raises(IndexError, match=f"bin {bad} is out of range"):
            ds.real_threshold(0, bad)


@pytest.mark.parametrize("column", [[-1, 1, 2], [-1, 1, np.nan], [0, 1, np.inf, np.nan]], ids=str)
def test_a_found_mapper_can_be_rebuilt_from_its_bounds(column):
    (found,) = gb.Dataset(np.array(column, float)[:, None], min_data_in_bin=1).bin_mappers
    rebuilt = gb.BinMapper(found.upper_bounds, missing_type=found.missing_type)
    assert (rebuilt, hash(rebuilt)) == (found, hash(found))


def test_mappers_are_equal_if_they_bin_alike():
    mapper = gb.BinMapper(categories=[4, 2])
    assert mapper == gb.BinMapper(categories=mapper.categories) != gb.BinMapper(categories=[2, 4])
    assert gb.BinMapper([0.0]) == gb.BinMapper([-0.0]) != [0.0]
    assert gb.BinMapper([1], missing_type="zero") != gb.BinMapper([1], missing_type="none")


def test_a_mapper_cannot_be_changed_through_its_arrays():
    edges = np.array([1.0, 2.0])
    mapper = gb.BinMapper(edges)
    edges[0] = -5
    assert mapper.value_to_bin(0) == 0
    for array in mapper.upper_bounds, gb.BinMapper(categories=[1]).categories:
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.setflags(write=True)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, TypeError, "either upper_bounds or categories"),
        ({"upper_bounds": [1], "categories": [1]}, TypeError, "either"),
        ({"upper_bounds": [2, 1]}, ValueError, "must increase"),
        ({"upper_bounds": [1, 1]}, ValueError, "must increase"),
        ({"upper_bounds": [np.inf, 1]}, ValueError, "must increase"),
        ({"upper_bounds": [1, np.nan]}, ValueError, "must not hold NaN"),
        ({"upper_bounds": [[1]]}, ValueError, "1 dimension"),
        ({"upper_bounds": [], "missing_type": "none"}, ValueError, "needs 2 to 65,535 bins"),
        ({"upper_bounds": range(65_534)}, ValueError, "not 65,536"),
        ({"upper_bounds": [1], "missing_type": "NaN"}, ValueError, "missing_type must be"),
        ({"categories": [1], "missing_type": "zero"}, ValueError, "bin 0 is missing"),
        ({"categories": [1, 1]}, ValueError, "distinct whole numbers"),
        ({"categories": [1.5]}, ValueError, "distinct whole numbers"),
        ({"categories": [1, -1]}, ValueError, "distinct whole numbers"),
        ({"categories": [2**31]}, ValueError, "distinct whole numbers"),
        ({"categories": ["a"]}, TypeError, "real numbers"),
    ],
)
def test_bad_mappers_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        gb.BinMapper(**arguments)
