import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

import gbjit as gb
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.mapper_table import MapperTuple
from gbjit.api.bins.stored_mappers import from_arrays, to_arrays
from gbjit.kernels.binning.bounds import ZERO


def as_tuple(mappers):
    return MapperTuple(BinMappers.of(mappers))


@pytest.fixture
def table():
    frame = pd.DataFrame(
        {"x": [1, 2, np.nan, 2], "none": 0.0, "c": pd.Categorical([*"abbb"]), "y": [-1, 0, 0, 0]}
    )
    table = gb.Dataset(frame, min_data_in_bin=1).bin_mappers
    values = [ZERO, np.nextafter(1.5, 2), np.inf, np.nan, -1, 1, 0, -ZERO, np.inf]
    assert_equal(to_arrays(table.mappers)["values"], values)
    return table


def test_it_behaves_as_the_tuple_of_its_mappers(table):
    copies = pickle.loads(pickle.dumps(tuple(table)))
    assert table == copies == as_tuple(copies) == table
    assert hash(table) == hash(copies) == hash(as_tuple(copies))
    assert table != copies[::-1] and table != list(copies)
    assert_equal(to_arrays(BinMappers.of(copies)), to_arrays(table.mappers))


def test_the_arrays_say_what_the_mappers_say(table):
    mixed = BinMappers.of([table[2], gb.BinMapper([-1, 1], missing_type="zero"), *table[::-1]])
    assert mixed.levels == {0: ("a", "b"), 3: ("a", "b")}
    for j, (mapper, feature) in enumerate(zip(mixed, mixed.features.tolist(), strict=True)):
        missing = -1 if mapper.missing_bin is None else mapper.missing_bin
        assert feature[:5] == (
            j,
            mixed.bin_offsets[j],
            mapper.n_bins,
            mapper.most_freq_bin,
            missing,
        )


@pytest.mark.parametrize(
    "other",
    [
        gb.BinMapper([2], missing_type="none"),
        gb.BinMapper([1], missing_type="zero"),
        gb.BinMapper([1]),
        gb.BinMapper(categories=[1]),
    ],
)
def test_tables_differ_where_a_mapper_does(other):
    assert as_tuple([gb.BinMapper([1], missing_type="none")]) != as_tuple([other])


def test_tables_differ_by_their_levels(table):
    assert table.mappers != from_arrays(to_arrays(table.mappers), {2: ("b", "a")})


def test_round_trips(table):
    for original in table, as_tuple([]):
        arrays = to_arrays(original.mappers)
        for copy in (
            pickle.loads(pickle.dumps(original)),
            MapperTuple(from_arrays(arrays, original.mappers.levels)),
        ):
            assert type(copy) is MapperTuple and tuple(copy) == tuple(original)
            assert_equal(to_arrays(copy.mappers), arrays)


def test_joined(table):
    other = BinMappers.of([gb.BinMapper([3])])
    joined = BinMappers.joined([other, table.mappers])
    assert tuple(joined) == (*other, *table)
    assert (joined.levels, joined.bin_offsets.tolist()) == ({3: ("a", "b")}, [0, 3, 7, 7, 10, 12])


@pytest.mark.parametrize(
    ("name", "at", "value", "message"),
    [
        ("n_bins", 0, 2**60, "does not add up"),
        ("n_bins", [0, 1], [5, -1], "does not add up"),
        ("n_bins", [0, 1, 2], [2**63 - 1, 2**63 - 1, 9], "does not add up"),
        ("n_bins", [0, 1], [3, 1], "mapper 1 is corrupt: it has one bin"),
        ("is_categorical", 2, 2, "not 0 or 1"),
        ("is_categorical", 0, 1, "mapper 0 is corrupt: categories"),
        ("missing_type", 1, 4, "missing type"),
        ("missing_type", 0, 0, "mapper 0 is corrupt: its upper bounds"),
        ("missing_type", 3, 2, "mapper 3 is corrupt: its upper bounds"),
        ("most_freq_bin", 0, 4, "most frequent bin"),
        ("most_freq_bin", 0, -1, "most frequent bin"),
        ("values", 0, 2, "upper bounds"),
        ("values", 0, np.nan, "upper bounds"),
        ("values", 2, 9, "upper bounds"),
        ("values", 3, np.inf, "upper bounds"),
        ("values", 8, 9, "mapper 3 is corrupt: its upper bounds"),
        ("values", 4, 5, "mapper 2 is corrupt: categories"),
        *(("values", 5, value, "categories") for value in (-1, 0.5, 2**31, np.nan, np.inf)),
        ("values", 5, 0, "mapper 2 is corrupt: it repeats"),
    ],
)
def test_damaged_numbers_are_refused(table, name, at, value, message):
    arrays = to_arrays(table.mappers)
    arrays[name][at] = value
    with pytest.raises(ValueError, match=message):
        from_arrays(arrays, {})


def test_damaged_arrays_are_refused(table):
    arrays = to_arrays(table.mappers)
    for name, array in arrays.items():
        for damaged in None, array[1:], array[:, None], array.astype(np.complex64):
            with pytest.raises(ValueError, match="mappers"):
                from_arrays(arrays | {name: damaged}, {})


@pytest.mark.parametrize("levels", [{4: ()}, {-1: ()}, {"2": ()}, {2: "aa"}, {2: [[]]}, {2: 7}])
def test_damaged_levels_are_refused(table, levels):
    with pytest.raises(ValueError, match=r"corrupt|a feature"):
        from_arrays(to_arrays(table.mappers), levels)
