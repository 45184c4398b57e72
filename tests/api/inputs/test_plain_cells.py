"""A table whose every cell is a number or a null is read, however it is held."""

import tracemalloc
from decimal import Decimal
from fractions import Fraction

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.inputs import batches

CELLS = [[None, 1, 2.5], [True, pd.NA, Decimal("0.25")], [np.int8(3), Fraction(1, 2), np.False_]]
NUMBERS = np.array([[np.nan, 1, 2.5], [1, np.nan, 0.25], [3, 0.5, 0]])


def raw(X, **options):
    return gb.Dataset(X, free_raw_data=False, **options).get_data()


@pytest.mark.parametrize(
    "X",
    [
        CELLS,
        np.array(CELLS, object),
        np.array(CELLS, object, order="F"),
        np.ma.MaskedArray(np.nan_to_num(NUMBERS).astype(object), np.isnan(NUMBERS)),
        pd.DataFrame(CELLS, dtype=object),
        pd.DataFrame(NUMBERS).convert_dtypes().to_numpy(),
        NUMBERS.astype(str),
        [["nan", " 1", "2.5"], ["1", None, 0.25], ["3e0", ".5", "0"]],
        pd.DataFrame(NUMBERS).astype(pd.SparseDtype(float, 0)),
        pd.DataFrame(NUMBERS).astype({0: pd.SparseDtype(float), 2: pd.SparseDtype(float, 2.5)}),
        pl.LazyFrame(NUMBERS),
        pl.DataFrame(NUMBERS).cast(pl.String),
        pd.DataFrame(NUMBERS.astype(str)),
        NUMBERS.astype(bytes),
        memoryview(NUMBERS),
    ],
    ids=[
        "lists", "objects", "by column", "masked", "frame of objects", "nullable", "text",
        "text and objects", "sparse columns", "other fill values", "lazy", "polars' text",
        "pandas' text", "bytes", "buffer",
    ],
)  # fmt: skip
def test_each_form_gives_the_same_numbers(X):
    assert_array_equal(raw(X), NUMBERS)
    assert_array_equal(gb.DMatrix(X).get_data().data, NUMBERS[~np.isnan(NUMBERS)])
    tree = gb.Tree(ds := gb.Dataset(NUMBERS, min_data_in_bin=1))
    tree.split(0, gb.Split(0, ds.bin_threshold(0, 1), default_left=True))
    assert tree.apply(X).tolist() == [0, 0, 1]


def test_dummies_beside_numbers_train_as_in_lightgbm():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=300), "kind": rng.choice([*"abc"], 300)})
    y = frame["size"] + (frame["kind"] == "b")
    for X in pd.get_dummies(frame).to_numpy(), pd.get_dummies(frame, sparse=True):
        theirs = lgb.train({"verbose": -1}, lgb.Dataset(X, y), 3).predict(X)
        np.testing.assert_allclose(gb.train({}, gb.Dataset(X, y), 3).predict(X), theirs, atol=1e-7)


def test_sparse_columns_are_written_out_only_a_chunk_at_a_time():
    frame = pd.DataFrame({j: pd.arrays.SparseArray(np.arange(50_000) == j) for j in range(200)})
    gb.DMatrix(frame[:5])
    tracemalloc.start()
    try:
        batches.read_dense(frame)
        assert tracemalloc.get_traced_memory()[1] < frame.size / 5
    finally:
        tracemalloc.stop()


def test_whole_numbers_held_as_objects_keep_every_digit():
    qid = np.array([2**60, 2**60, 2**60 + 1], object)
    assert gb.DMatrix(NUMBERS, qid=qid).info.group_ptr.tolist() == [0, 2, 3]
    assert raw([[2**70], [None]])[0, 0] == 2.0**70


def test_fields_may_be_objects_but_not_null():
    label = pd.Series([1, True, Decimal(2)], dtype=object)
    assert gb.Dataset(NUMBERS, label).info.label.tolist() == [1, 1, 2]
    assert gb.Dataset(NUMBERS, pd.Series([10, 20, 10], dtype="category")).info.label[1] == 20
    with pytest.raises(ValueError, match=r"label must be finite.*row 1"):
        gb.Dataset(NUMBERS, [1, None, 2])


@pytest.mark.parametrize("kind", [pd.Series, pl.Series])
def test_a_series_is_one_column_as_in_xgboost(kind):
    series = kind([3.0, None, 1.0])
    assert gb.DMatrix(series).n_features == xgb.DMatrix(series).num_col() == 1
    assert_array_equal(raw(series), [[3], [np.nan], [1]])
    assert gb.Dataset(series).feature_names is None
    assert gb.Dataset(series.rename("age")).feature_names == ("age",)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_digits_joined_by_an_underscore_are_no_number(form):
    with pytest.raises(TypeError, match=r"real numbers|convert it to numbers"):
        gb.Dataset(form([["3_14"], ["2_71"]]))


def test_text_is_not_taken_for_the_code_of_a_category():
    frame = pd.DataFrame({"floor": pd.Categorical(["2", "0", "1x"] * 9)})
    with pytest.raises(TypeError, match="such as '2'"):
        gb.Dataset(frame[:2].to_numpy(), reference=gb.Dataset(frame))
    model = gb.sklearn.GBJitRegressor(n_estimators=1, min_child_samples=1).fit(frame, range(27))
    with pytest.raises(TypeError, match="such as '2'"):
        model.predict(frame[:2].to_numpy())


@pytest.mark.parametrize("make", [gb.Dataset, gb.QuantileDMatrix])
@pytest.mark.parametrize("wrap", [sp.csr_array, gb.DMatrix])
def test_a_width_that_is_only_declared_is_refused_before_it_takes_memory(make, wrap):
    X = wrap(sp.csr_array(([1.0, 2.0], [0, 7], [0, 1, 2]), shape=(2, 2**31 - 1)))
    with pytest.raises(ValueError, match="2,147,483,647 columns but only 2 entries"):
        make(X)
