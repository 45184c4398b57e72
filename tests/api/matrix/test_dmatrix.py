import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.matrix.tables import all_fields, assert_same_matrix, mixed, towns
from tests.oracles import naive
from tests.oracles.quantiles import as_sparse, as_table

pytestmark = pytest.mark.debug_modes

BOTH = pytest.mark.parametrize("make", [gb.DMatrix, gb.QuantileDMatrix])


def assert_holds(dm, expected):
    [page] = dm.get_row_batches()
    naive.assert_same_entries(page, expected)
    assert dm.nnz == dm.info.nnz == len(expected.data)


@pytest.mark.parametrize("missing", [np.nan, 0, 2])
@pytest.mark.parametrize("form", [np.asarray, as_sparse, pd.DataFrame, "csc", "coo"])
def test_it_holds_what_xgboost_holds(form, missing, n_threads):
    X = mixed(50)
    X = as_sparse(X, sp.csr_matrix).asformat(form) if isinstance(form, str) else form(X)
    dm = gb.DMatrix(X, missing=missing, n_threads=n_threads)
    assert_holds(dm, xgb.DMatrix(X, missing=missing).get_data())
    assert (dm.n_rows, dm.n_features) == X.shape


def test_a_frame_brings_xgboosts_names_and_types():
    frame = towns("b", None, "a").assign(flag=[True, False, True], rate=[0.5, np.nan, 2])
    frame["rank"] = pd.Categorical(["low", "high", "low"], ["low", "high"], ordered=True)
    dm, theirs = gb.DMatrix(frame), xgb.DMatrix(frame, enable_categorical=True)
    assert_holds(dm, theirs.get_data())
    assert list(dm.feature_names) == theirs.feature_names
    assert list(dm.info.feature_types) == theirs.feature_types
    assert dm.levels == {1: ("a", "b"), 4: ("low", "high")} and dm.info.has_categorical


@BOTH
def test_every_frame_library_gives_the_same(make):
    frame = towns("b", None, "a", ages=pd.array([1, None, 3], "Int64"))
    table = pa.Table.from_pandas(frame)
    for other in pl.from_arrow(table), table, table.to_batches()[0]:
        assert_same_matrix(make(other), make(frame))
    assert make(frame).nnz == 4


@BOTH
@pytest.mark.parametrize(
    "X",
    [
        np.array([[1, 0], [0, 1]], ">f8"), np.eye(2, dtype="f2"), np.eye(2, dtype=bool),
        np.eye(2)[::-1, ::-1], np.asfortranarray(np.eye(2)), [[1, 0], [0, 1]],
        np.frombuffer(b"\0" + np.eye(2).tobytes(), offset=1).reshape(2, 2),
        np.ma.MaskedArray(np.eye(2)), sp.csr_array(([1, 0, 0, 1], [0, 1, 0, 1], [0, 2, 4])),
    ],
)  # fmt: skip
def test_any_layout_gives_the_plain_arrays_matrix(make, X):
    assert_same_matrix(make(X), make(np.eye(2)))


@BOTH
def test_masked_cells_are_missing(make):
    masked = np.ma.MaskedArray([[1, 2], [3, 4]], [[0, 1], [0, 0]])
    assert_same_matrix(make(masked), make([[1, np.nan], [3, 4]]))


@BOTH
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_unsorted_entries_are_sorted_and_duplicates_summed(make, dtype):
    arrays = np.array([7.0, 5, 1, 2]), np.array([1, 0, 1, 1], dtype), np.array([0, 2, 4], dtype)
    X = sp.csr_array((2, 2))
    X.data, X.indices, X.indptr = (array.copy() for array in arrays)
    matrix = make(X)
    assert_same_matrix(matrix, make([[5, 7], [np.nan, 3]]))
    assert not matrix.is_dense  # though four entries came for four cells
    for ours, before in zip((X.data, X.indices, X.indptr), arrays, strict=True):
        assert_array_equal(ours, before)


def test_a_full_csr_with_unsorted_indices_keeps_its_columns_apart():
    X = sp.csr_array(([10.0, 1, 20, 2], [1, 0, 1, 0], [0, 2, 4]))
    matrix = gb.QuantileDMatrix(X)
    assert matrix.is_dense and matrix.get_quantile_cut()[1][[1, 4]].tolist() == [2, 20]


def test_int64_rounds_to_float32_directly():
    X = np.array([[2**60 + 2**36 + 1]])
    for form in X, sp.csr_array(X), pd.DataFrame(X):
        assert gb.DMatrix(form).get_data().data == X.astype("f4")[0] != X.astype("f8").astype("f4")


@BOTH
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e39])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.csc_array, np.asfortranarray])
def test_an_infinity_is_refused_by_row_and_column(make, form, value, n_threads):
    X = np.ones((4, 3))
    X[2, 1] = value
    with pytest.raises(ValueError, match="row 2, column 1 is infinite"):
        make(form(X), n_threads=n_threads)
    with pytest.raises(ValueError, match="row 2, column 1 is infinite"):
        make(form(X), missing=-np.sign(value) * np.inf)
    assert make(form(X), missing=np.sign(value) * np.inf).nnz == 11


@BOTH
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (1, 1)])
@pytest.mark.parametrize("form", [np.ones, sp.csr_array])
def test_a_table_may_be_empty(make, form, shape):
    matrix = make(form(shape))
    assert (matrix.n_rows, matrix.n_features) == matrix.get_data().shape == shape
    assert gb.Dataset(matrix).n_rows == shape[0]


@BOTH
def test_bad_input_is_named(make):
    with pytest.raises(TypeError, match=r"column 'town' has the type .* categorical"):
        make(pd.DataFrame({"town": ["a", "b"]}))
    corrupt = sp.csr_array(np.eye(2))
    corrupt.indices[1] = 9
    with pytest.raises(ValueError, match="X is corrupt"):
        make(corrupt)
    with pytest.raises(ValueError, match=r"label has shape \(3,\), but there are 2 rows"):
        make(np.eye(2), [1, 2, 3])
    with pytest.raises(ValueError, match="one weight for each group is group_weight"):
        make(np.eye(3), group=[1, 2], weight=[1, 1])
    with pytest.raises(TypeError, match="X must be an array or a data frame, not NoneType"):
        make(None)


@BOTH
def test_fields_are_set_and_inherited(make):
    fields = all_fields()
    matrix = make(np.ones((6, 2)), **fields)
    assert matrix.info.group_ptr.tolist() == [0, 1, 3, 6]
    for name in fields.keys() - {"group"}:
        assert_array_equal(getattr(matrix.info, name), fields[name])
    dm = gb.DMatrix(np.ones((6, 2)), **fields)
    assert_same_matrix(make(dm), matrix)
    assert make(dm, np.zeros(6)).info.label.shape == (6,) and dm.info.label.shape == (6, 2)


def test_a_matrix_hands_down_its_missing_value():
    dm = gb.DMatrix([[1, -9]], missing=-9)
    assert gb.Dataset(gb.DMatrix(dm).slice([0])).bin_mappers[0].missing_value == -9
    with pytest.raises(ValueError, match=r"missing is 1\.0, but it is -9\.0"):
        gb.QuantileDMatrix(dm, missing=1)


def test_column_pages_are_the_transpose_and_its_stable_sort(n_threads):
    dm = gb.DMatrix(mixed(100), n_threads=n_threads)
    [columns], [by_value] = dm.get_column_batches(), dm.get_sorted_column_batches()
    naive.assert_same_entries(columns, dm.get_data().tocsc())
    naive.assert_same_entries(by_value, naive.sorted_segments(columns, "data"))


def test_nothing_handed_out_can_change_the_matrix():
    dm = gb.DMatrix([np.eye(2), np.eye(2), np.eye(2)])  # its buffers have room to spare
    [page], [other] = dm.get_row_batches(), dm.get_row_batches()
    page.push([[7, 7]])
    other.push([[8, 8]])
    page.reindex(1)
    assert page[6][1].tolist() == [7, 7]
    assert_holds(dm, naive.push(np.tile(np.eye(2), (3, 1))))
    with pytest.raises(ValueError, match="read-only"):
        dm.get_data().data[0] = 5


@given(st.lists(st.integers(0, 29), max_size=60))
def test_a_slice_is_those_rows(n_threads, rows):
    X, margin = mixed(30), np.arange(90).reshape(30, 3)
    fields = {"label": X[:, 0], "weight": abs(X[:, 0]), "base_margin": margin}
    taken = gb.DMatrix(X, **fields, n_threads=n_threads).slice(rows)
    expected = gb.DMatrix(X[rows], **{name: value[rows] for name, value in fields.items()})
    assert_same_matrix(taken, expected)


def test_a_slice_keeps_the_width_the_categories_and_the_split_mode():
    dm = gb.DMatrix(towns("a", "b").assign(blank=np.nan), feature_weights=[1, 2, 3])
    taken = dm.slice_col(1, 0).slice([1, 0])  # as long as the whole, yet no copy of it
    assert (taken.n_features, taken.levels, taken.info.data_split_mode) == (3, dm.levels, "col")
    assert taken.info.has_categorical and taken.info.feature_weights.tolist() == [1, 2, 3]
    assert taken.get_data().data.tolist() == [1, 1, 0, 0]


def test_a_slice_keeps_whole_groups_with_their_weights():
    dm = gb.DMatrix(np.ones((6, 2)), **all_fields())
    taken = dm.slice([3, 4, 5, 0, 0]).info
    assert (taken.group_ptr.tolist(), taken.group_weight.tolist()) == ([0, 3, 4, 5], [5, 3, 3])
    assert taken.weight.tolist() == [3.5, 4.5, 5.5, 0.5, 0.5]
    with pytest.raises(ValueError, match="the rows split group 1"):
        dm.slice([0, 1])


@pytest.mark.parametrize("row", [-1, 2, 2**32])
def test_a_slice_checks_its_rows(row):
    with pytest.raises(IndexError, match=f"row {row} is out of range"):
        gb.DMatrix(np.eye(2)).slice([row])


@pytest.mark.parametrize(("n_slices", "ends"), [(1, [0, 8]), (3, [0, 2, 4, 8]), (9, [0] * 9 + [8])])
def test_column_slices_share_out_the_columns(n_slices, ends, n_threads):
    X = mixed(40)
    dm = gb.DMatrix(X, X[:, 0], n_threads=n_threads)
    for i in range(n_slices):
        share, expected = dm.slice_col(n_slices, i), np.full_like(X, np.nan)
        expected[:, ends[i] : ends[i + 1]] = X[:, ends[i] : ends[i + 1]]
        assert_holds(share, naive.push(expected))
        assert_array_equal(as_table(share.get_data()), expected)
        assert_array_equal(share.info.label, X[:, 0])
        assert (share.info.data_split_mode, dm.info.data_split_mode) == ("col", "row")
    with pytest.raises(IndexError, match="out of range"):
        dm.slice_col(n_slices, n_slices)
    with pytest.raises(ValueError, match="n_slices must be between 1"):
        dm.slice_col(0, 0)
