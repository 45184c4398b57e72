"""SparsePage.push of arrays."""

import numpy as np
import pytest
import xgboost

from gbjit import SparsePage
from gbjit.api.inputs import dense
from gbjit.api.matrix import push
from tests.api.matrix.pages import entries, page_of, snapshot, table
from tests.oracles import naive
from tests.oracles.naive import assert_same_entries

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(dense, "CHUNK_CELLS", 1)
    monkeypatch.setattr(dense, "MIN_CHUNK_ROWS", 7)


@pytest.mark.debug_modes
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("missing", [np.nan, 0, 0.1])
def test_entries_equal_xgboosts(layout, missing, n_threads, granted, launches):
    X = LAYOUTS[layout](table())
    page = page_of(X, missing=missing, n_threads=n_threads)
    assert_same_entries(page, xgboost.DMatrix(X, missing=missing).get_data())
    assert_same_entries(page, naive.push(X, missing))
    count = "count_values" if layout == "C" else "count_strided"
    assert launches == {count: granted, "fill_dense": granted}


@pytest.mark.debug_modes
@pytest.mark.parametrize("n_cols", [1, 7, 8, 9, 28])
@pytest.mark.parametrize("missing", [np.nan, 0, np.inf])
def test_rows_need_not_fill_whole_vectors(n_cols, missing, n_threads):
    values = np.float32([np.nan, missing, -0.0, 1e-42, 1.5, -2])
    X = np.random.default_rng(n_cols).choice(values, (90, n_cols))
    X[40:45] = X[-3:] = np.nan
    assert_same_entries(page_of(X, missing=missing, n_threads=n_threads), naive.push(X, missing))


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]
)
def test_every_numeric_dtype_rounds_as_in_xgboost(dtype):
    if np.dtype(dtype).kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        low, high = -0.1, 60000.7
    X = np.array([[low, 0, 1], [1, high, 7]], dtype)
    expected = xgboost.DMatrix(X.astype("f4") if dtype == "g" else X, missing=7).get_data()
    assert_same_entries(page_of(X, missing=7), expected)


@pytest.mark.parametrize("dtype", ["<i8", ">i8"])
def test_int64_is_rounded_once_and_not_by_way_of_float64(dtype):
    just_past_a_tie = 2**60 + 2**36 + 1
    assert page_of(np.array([[just_past_a_tie]], dtype)).data.tolist() == [2**60 + 2**37]


@pytest.mark.debug_modes
def test_blocks_with_nothing_missing_join_blocks_with_gaps(n_threads):
    X = np.arange(36, dtype=np.float32).reshape(9, 4)
    X[4, 3] = np.nan
    assert_same_entries(page_of(X, n_threads=n_threads), naive.push(X))
    assert_same_entries(page_of(X[:4], n_threads=n_threads), naive.push(X[:4]))


def test_converted_input_is_the_same_across_chunks(small_chunks, n_threads):
    X = table()
    page = page_of(X[:3])
    page.push(X[3:].astype(">f8"), missing=None, n_threads=n_threads)
    assert_same_entries(page, naive.push(X))


def test_flights_equal_xgboosts(flights):
    X = flights[0]
    expected = xgboost.DMatrix(X, enable_categorical=True, missing=0).get_data()
    page = page_of(X, missing=0, n_threads=3)
    assert 0 < page.nnz < X.size
    assert_same_entries(page, expected)
    assert_same_entries(page.get_transpose(n_threads=3), expected.tocsc())


@pytest.mark.parametrize(
    ("row", "missing", "kept"),
    [
        ([0.1 + 1e-12, 0.2], 0.1, [1]),
        ([1e-50, 1e-40, -0.0], 0, [1]),
        ([16777217, 16777218], 16777216, [1]),
        ([np.nan, 1.0, 0.0], 1, [2]),
        ([np.inf, 1e39, 1.0], np.inf, [2]),
        ([-np.inf, 1.0], -1e39, [1]),
    ],
)
def test_missing_is_compared_as_float32(row, missing, kept):
    assert page_of([row], missing=missing).indices.tolist() == kept


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("value", "missing"), [(np.inf, np.nan), (-np.inf, np.inf)])
def test_an_infinity_is_refused_by_row_and_column(layout, value, missing, n_threads):
    page, X = page_of([[1.0]]), table()
    before = snapshot(page)
    X[2, 1], X[31, 7], X[35, 0] = missing, value, value
    with pytest.raises(ValueError, match="row 31, column 7 is infinite"):
        page.push(LAYOUTS[layout](X), missing=missing, n_threads=n_threads)
    assert snapshot(page) == before


@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
def test_overflow_is_located_in_a_later_chunk(dtype, small_chunks, monkeypatch):
    monkeypatch.setattr(push, "_SEARCH_CELLS", 5)
    X = table().astype(dtype)
    X[31, 7] = 1e39
    with pytest.raises(ValueError, match="row 31, column 7 is infinite or too large for float32"):
        page_of(X)


@pytest.mark.parametrize(("shape", "width"), [((0, 3), 0), ((3, 0), 0), ((0, 0), 0), ((2, 3), 3)])
def test_a_batch_without_entries_keeps_its_shape(shape, width, n_threads):
    page = SparsePage()
    assert page.push(np.full(shape, np.nan, np.float32), n_threads=n_threads) == width
    assert_same_entries(page, entries([0] * (shape[0] + 1), [], [], shape))


def test_push_appends_whatever_the_base_row_and_the_widest_batch_sets_the_width():
    page = SparsePage()
    page.base_rowid = 100
    assert [page.push(X) for X in ([[1.0]], [[np.nan, 2.0, np.nan]], [[3.0, 4.0]])] == [1, 3, 2]
    assert_same_entries(page, entries([0, 1, 2, 4], [0, 1, 0, 1], [1, 2, 3, 4], (3, 3)))
    assert page.base_rowid == 100


@pytest.mark.parametrize("form", ["dense", "csr", "csc"])
def test_many_small_pushes_copy_each_entry_a_few_times(form):
    row = np.ones((1, 3), np.float32)
    X = row if form == "dense" else page_of(row).to_scipy().asformat(form)
    page, n_moves, n_copied = SparsePage(), 0, 0
    for _ in range(512):
        before = page.indptr, page.indices, page.data
        page.push(X)
        for old, new in zip(before, (page.indptr, page.indices, page.data), strict=True):
            if not np.shares_memory(old, new):
                n_moves, n_copied = n_moves + 1, n_copied + old.nbytes
    assert_same_entries(page, naive.push(np.ones((512, 3))))
    assert n_moves <= 3 * 11
    assert n_copied <= 2 * page.nbytes


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"missing": "NA"}, TypeError, "missing must be a number"),
        ({"missing": [0]}, TypeError, "missing must be a number"),
        ({"n_threads": 0}, ValueError, "n_threads must be between 1"),
        ({"n_threads": 1.5}, TypeError, "n_threads must be an integer"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    page = SparsePage()
    with pytest.raises(error, match=message):
        page.push([[1.0]], **options)
    assert snapshot(page) == snapshot(SparsePage())


def test_the_row_limit_counts_earlier_pushes():
    page = page_of([[1.0]])
    with pytest.raises(ValueError, match="2,147,483,648 rows exceed the limit"):
        page.push(np.empty((2**31 - 1, 0)))
    assert page.n_rows == 1
