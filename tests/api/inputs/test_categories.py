"""Categorical columns: their codes, and how later frames are matched to them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_equal

from gbjit import Dataset, SparsePage


def in_pandas(values, categories=None, ordered=False):
    return pd.DataFrame({"x": pd.Categorical(values, categories, ordered)})


def in_arrow(*chunks, ordered=False):
    """A column from (codes, dictionary) pairs."""
    arrays = [
        pa.DictionaryArray.from_arrays(pa.array(codes, pa.uint8()), values, ordered=ordered)
        for codes, values in chunks
    ]
    return pa.table({"x": pa.chunked_array(arrays)})


def on_arrow(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def codes(*frames):
    """The code that a page stores for each row of the frames, None if it stores nothing."""
    page = SparsePage()
    for frame in frames:
        page.push(frame)
    return [values[0] if len(values) else None for _, values in page]


LIBRARIES = {
    "pandas": in_pandas,
    "polars": lambda values: pl.DataFrame({"x": pl.Series(values, dtype=pl.Categorical)}),
    "Arrow": lambda values: pa.table({"x": pa.array(values).dictionary_encode()}),
}
TEXT = {
    "pandas text": lambda values: pd.DataFrame({"x": values}),
    "polars text": lambda values: pl.DataFrame({"x": values}),
    "Arrow text": lambda values: pa.table({"x": values}),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_codes_follow_the_sorted_values_and_a_null_is_missing(library):
    X = LIBRARIES[library](["b", "größe", None, "a", "b"])
    assert codes(X) == [1, 2, None, 0, 1]
    ds = Dataset(X, min_data_in_bin=1)
    mapper = ds.bin_mappers[0]
    assert (mapper.is_categorical, mapper.levels) == (True, ("a", "b", "größe"))
    assert (ds.feature_bins(0) == mapper.missing_bin).tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("first", LIBRARIES)
@pytest.mark.parametrize("second", LIBRARIES | TEXT)
def test_later_categories_are_matched_by_value(first, second):
    earlier = LIBRARIES[first](["a", "b", "c"])
    later = (LIBRARIES | TEXT)[second](["c", "b", "d", None])
    assert codes(earlier, later, later) == [0, 1, 2] + [2, 1, 3, None] * 2
    reference = Dataset(earlier, min_data_in_bin=1)
    (_, b, c), missing = reference.feature_bins(0), reference.bin_mappers[0].missing_bin
    assert len({b, c, missing}) == 3
    assert Dataset(later, reference=reference).feature_bins(0).tolist() == [c, b, missing, missing]


@pytest.mark.parametrize(
    ("X", "is_categorical"),
    [
        (in_pandas(["hi", "lo"], ["lo", "mid", "hi"]), True),
        (pl.DataFrame({"x": pl.Series(["hi", "lo"], dtype=pl.Enum(["lo", "mid", "hi"]))}), True),
        (in_pandas(["hi", "lo"], ["lo", "mid", "hi"], ordered=True), False),
        (in_arrow(([2, 0], ["lo", "mid", "hi"]), ordered=True), False),
        (on_arrow(in_arrow(([2, 0], ["lo", "mid", "hi"]), ordered=True)), False),
    ],
    ids=["pandas", "Enum", "ordered pandas", "ordered Arrow", "ordered pandas on Arrow"],
)
def test_declared_categories_keep_their_codes_and_ordered_ones_stay_numerical(X, is_categorical):
    assert codes(X) == [2, 0]
    mapper = Dataset(X, min_data_in_bin=1).bin_mappers[0]
    assert (mapper.is_categorical, mapper.levels) == (is_categorical, ("lo", "mid", "hi"))


DICTIONARIES = {
    "null value": [([0, 1, 2, 0], ["b", "a", None])],
    "repeated value": [([0, 1, None, 2], ["b", "a", "b"])],
    "one per chunk": [([0, 1], ["b", "a"]), ([None, 0], ["b"])],
    "string views": [([0, 1, None, 0], pa.array(["b", "a"], pa.string_view()))],
    "NaN value": [([0, 2, 1, 0], [2.0, np.nan, 1.0])],
}


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("case", DICTIONARIES)
def test_an_arrow_dictionary_is_read_by_value(case, ordered, read):
    X = in_arrow(*DICTIONARIES[case], ordered=ordered)
    plain = in_pandas(["b", "a", None, "b"], ["b", "a"] if ordered else None, ordered)
    assert_equal(read(X), read(plain))
    assert_equal(read(on_arrow(X)), read(plain))


@pytest.mark.parametrize("ordered", [False, True])
def test_a_dictionary_column_may_have_no_chunks(ordered):
    empty = pa.chunked_array([], pa.dictionary(pa.int8(), pa.string(), ordered))
    assert codes(pa.table({"x": empty}), in_pandas(["b", "a"])) == [1, 0]


@pytest.mark.parametrize(
    "levels",
    [
        [7, 3],
        [2**60 + 1, 2**60],
        [0.5, -1.5],
        [True, False],
        [1, "a"],
        pd.to_datetime(["2020-01-02", "2020-01-01"]),
        pd.interval_range(0, 2),
    ],
    ids=["int", "huge", "float", "bool", "mixed", "dates", "intervals"],
)
def test_pandas_categories_may_be_of_any_type(levels, read):
    X = pd.DataFrame({"x": pd.Categorical.from_codes([1, -1, 0], levels)})
    later = pd.DataFrame({"x": X["x"].cat.reorder_categories(levels[::-1])})
    assert codes(X, later) == [1, None, 0] * 2
    assert_equal(read(later, earlier=X), read(in_pandas(["b", None, "a"])))


def test_plain_numbers_are_matched_to_numeric_categories_by_value():
    later = pd.DataFrame({"x": [7.0, np.nan, 4.0, 3.0]})
    assert codes(in_pandas([3, 7]), later) == [0, 1, 1, None, 2, 0]


def test_both_zeros_are_one_new_category():
    later = pa.table({"x": [0.0, -0.0]})
    assert codes(in_pandas([3]), later, in_pandas([5])) == [0, 1, 1, 2]


def test_a_categorical_where_numbers_were_gives_its_values(read):
    numbers = pd.DataFrame({"x": [7.0, 3.0, np.nan]})
    assert_equal(read(in_pandas([7, 3, None]), earlier=numbers), read(numbers))


@pytest.mark.parametrize("later", [pd.DataFrame({"x": [np.nan]}), pa.table({"x": [None]})])
def test_a_later_column_of_nulls_may_have_any_type(later):
    assert codes(in_pandas(["a"]), later) == [0, None]


@pytest.mark.parametrize(
    ("earlier", "later", "message"),
    [
        (in_pandas(["a"]), [0], "holds values like 0, but its categories are like 'a'"),
        (in_pandas([1]), ["1"], "holds values like '1', but its categories are like 1"),
        (in_pandas([1]), [datetime.date(2020, 1, 1)], "holds values like datetime"),
        (in_pandas(["a"]), [["a"]], "holds values that cannot be categories"),
        (pd.DataFrame({"x": [1.0]}), pd.Categorical(["a"]), "is categorical, but the earlier"),
    ],
)
def test_a_column_that_changes_kind_is_refused(earlier, later, message, read):
    with pytest.raises(TypeError, match=f"column 'x' {message}"):
        read(pd.DataFrame({"x": later}), earlier)


def test_flights_are_the_same_in_every_library(flights, read):
    X = flights[0][:3000]
    X = X.apply(lambda s: s.cat.remove_unused_categories() if s.dtype == "category" else s)
    expected = repr(read(X))
    for other in pl.from_pandas(X), pa.table(X):
        assert repr(read(other)) == expected
