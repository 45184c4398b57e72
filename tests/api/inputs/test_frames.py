"""Numeric columns and column names of pandas, polars and Arrow, through both doors."""

import datetime
from decimal import Decimal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_equal

from gbjit import Dataset, SparsePage
from gbjit.api.inputs import dense, frames
from gbjit.api.inputs.batches import read_dense

NAN = np.nan
LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "Arrow": lambda table: table,
    "chunked Arrow": lambda table: pa.concat_tables([table[:1], table[1:1], table[1:]]),
    "record batch": lambda table: table.to_batches()[0],
}


@pytest.fixture(params=LIBRARIES)
def frame(request):
    return lambda columns: LIBRARIES[request.param](pa.table(columns))


def test_every_library_reads_one_table_alike(frame, read, monkeypatch):
    monkeypatch.setattr(dense, "CHUNK_CELLS", 1)
    monkeypatch.setattr(dense, "MIN_CHUNK_ROWS", 3)
    columns = {
        "int": [4, None, -2, 4],
        "float": [0.1, NAN, None, 2.0],
        "flag": [True, False, False, True],
        "null": [None] * 4,
        "kind": pa.array(["a", "b", None, "a"]).dictionary_encode(),
    }
    plain = pd.DataFrame(
        {
            "int": [4, NAN, -2, 4],
            "float": [0.1, NAN, NAN, 2.0],
            "flag": [1.0, 0, 0, 1],
            "null": [NAN] * 4,
            "kind": pd.Categorical.from_codes([0, 1, -1, 0], ["a", "b"]),
        }
    )
    assert_equal(read(frame(columns)), read(plain))


@pytest.mark.parametrize(
    "series",
    [
        *(pd.Series([1, None, 0], dtype=t) for t in ("Int64", "UInt8", "Float64", "Float32")),
        *(pd.Series([1, NAN, 0], dtype=t) for t in (np.float16, np.longdouble)),
        *(pd.Series([True, None, False], dtype=t) for t in ("boolean", "bool[pyarrow]")),
        pd.Series(np.array([1, NAN, 0], ">f8")),
        *(pl.Series([1, None, 0], dtype=t) for t in (pl.Int8, pl.Int128, pl.Float32)),
        pl.Series([True, None, False]),
        pl.Series([Decimal(1), None, Decimal(0)]),
        pa.array([True, None, False]),
        pa.array([Decimal(1), None, Decimal(0)]),
    ],
    ids=lambda s: f"{type(s).__module__.partition('.')[0]} {getattr(s, 'dtype', None) or s.type}",
)
def test_a_null_is_missing_in_every_numeric_type(series, read):
    X = pa.table({"x": series}) if isinstance(series, pa.Array) else series.to_frame("x")
    assert_equal(read(X), read([[1], [NAN], [0.0]]))


def test_a_frame_over_a_big_endian_array_reads_as_the_array(read):
    X = np.array([[1, 2], [3, 0]], ">i4")
    assert_equal(read(pd.DataFrame(X)), read(X))


def test_nullable_int64_is_rounded_to_float32_once():
    page = SparsePage()
    page.push(pd.DataFrame({"x": pd.array([2**60 + 2**36 + 1, None], "Int64")}))
    assert page.data.tolist() == [2**60 + 2**37]


def test_a_dataset_tells_apart_integers_that_float32_cannot(frame):
    ds = Dataset(frame({"day": [20180131, 20180132, None]}), min_data_in_bin=1)
    assert len(set(ds.feature_bins("day").tolist())) == 3


def test_the_callers_frame_is_left_alone(read):
    X = pd.DataFrame(
        {"n": pd.array([1, None, 2], "Int64"), "c": pd.Categorical(["b", None, "a"])}, [5, 5, 1]
    )
    before = X.copy(deep=True)
    assert_equal(read(X), read(before.reset_index(drop=True)))
    pd.testing.assert_frame_equal(X, before)


def test_later_columns_are_matched_by_name(frame, read):
    columns = {"a": [1.0, 2.0], "b": [4.0, 3.0]}
    swapped = frame(dict(reversed(columns.items())))
    assert_equal(read(swapped, earlier=pd.DataFrame(columns)), read(pd.DataFrame(columns)))


@pytest.mark.parametrize(
    ("names", "message"), [("ac", r"lacks columns.*\['b'\]"), ("abz", r"has columns.*\['z'\]")]
)
def test_a_lacking_or_extra_column_is_named(names, message, read):
    earlier = pd.DataFrame({"a": [1.0], "b": [2.0]})
    with pytest.raises(ValueError, match=message):
        read(pd.DataFrame({name: [1.0] for name in names}), earlier)


def test_any_string_is_a_column_name(frame, read):
    names = ["distance, km", "[a].[b]", "größe", " ", "*", "^a.*$"]
    for column in pa.array([1, None, 2]), pa.array(["a", None, "b"]).dictionary_encode():
        X = frame(dict.fromkeys(names, column))
        assert_equal(read(X), read(pa.table(dict.fromkeys("abcdef", column))))
        assert Dataset(X).feature_names == tuple(names)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame([[1, 2]], columns=["1", "1"]),
        pd.DataFrame([[1, 2]], columns=[1, "1"]),
        pa.table([[1], [2]], names=["1", "1"]),
    ],
)
def test_a_repeated_name_is_refused(X, read):
    with pytest.raises(ValueError, match=r"'1' (occurs )?2 times"):
        read(X)


@pytest.mark.parametrize(
    ("value", "advice"),
    [("text", "to a categorical"), (datetime.datetime(2020, 1, 1), "such as a timestamp")],
)
def test_a_text_or_date_column_is_named_with_advice(value, advice, frame, read):
    with pytest.raises(TypeError, match=f"column 'when' has the type .*{advice}"):
        read(frame({"x": [1.0], "when": [value]}))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"x": [1j]}), "column 'x' has the type complex128"),
        (pd.DataFrame({"x": pd.arrays.SparseArray(["a", None])}), "column 'x' has the type Sparse"),
        (pl.DataFrame({"x": [[1]]}), "column 'x' has the type List"),
        (nw.from_native(pd.DataFrame({"x": [1]})).lazy(), "lazy frame; collect it first"),
    ],
    ids=["complex", "sparse", "nested", "lazy"],
)
def test_other_unreadable_frames_say_why(X, message, read):
    with pytest.raises(TypeError, match=message):
        read(X)


def test_a_refused_frame_is_named_and_teaches_the_page_nothing():
    page = SparsePage()
    page.push(pd.DataFrame({"c": pd.Categorical(["a"]), "x": [1.0]}))
    with pytest.raises(ValueError, match="row 1, column 'x' is infinite"):
        page.push(pd.DataFrame({"x": [1.0, 1e39], "c": ["b", "b"]}))
    page.push(pd.DataFrame({"c": ["z"], "x": [5.0]}))
    assert page.data.tolist() == [0, 1, 1, 5]


@pytest.mark.parametrize(
    "X", [pd.DataFrame(index=range(3)), pl.DataFrame(), pd.DataFrame({"a": [], "b": []})]
)
def test_an_empty_frame_keeps_its_shape(X):
    page, ds = SparsePage(), Dataset(X)
    assert page.push(X) == 0
    assert (page.n_rows, page.n_cols) == (ds.n_rows, ds.n_features) == X.shape


@pytest.mark.parametrize("rows", [slice(None), slice(1, 2), slice(0)])
@pytest.mark.parametrize("has_reference", [False, True])
def test_plain_pandas_columns_read_as_they_do_through_narwhals(monkeypatch, rows, has_reference):
    frame = pd.DataFrame(
        {
            "float": [1.5, np.nan, 3],
            "nulls": np.nan,
            "half": np.array([1, 2, 3], "f2"),
            "int": [2**60, 1, -1],
            "bool": [True, False, True],
            "text": pd.Categorical(["b", None, "a"], ["c", "b", "a"]),
            "ranked": pd.Categorical([5, 2, None], [5, 2], ordered=True),
            "dates": pd.Categorical(pd.to_datetime(["2020-01-02", None, "2020-01-01"])),
            "empty": pd.Categorical([None] * 3),
        }
    )
    known = read_dense(frame).schema if has_reference else None
    direct = read_dense(frame[rows], known)
    monkeypatch.setattr(frames, "_read_directly", lambda *_: None)
    general = read_dense(frame[rows], known)
    assert direct.schema == general.schema
    for ours, theirs in zip(direct.source, general.source, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
