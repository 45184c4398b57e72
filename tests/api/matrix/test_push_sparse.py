"""SparsePage.push of SciPy matrices and of other pages."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgboost

from gbjit import SortedCSCPage, SparsePage
from tests.api.matrix.pages import entries, page_of, ragged, snapshot, table
from tests.oracles import naive
from tests.oracles.naive import assert_same_entries


def stored_cells(X):
    """A COO matrix that stores two thirds of the cells, zeros and NaNs among them."""
    cells = (np.random.default_rng(1).random(X.shape) < 2 / 3).nonzero()
    return sp.coo_matrix((X[cells], cells), shape=X.shape)


@pytest.mark.debug_modes
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("missing", [np.nan, 0, 2.5])
def test_entries_equal_xgboosts(form, missing, n_threads):
    X = stored_cells(table()).asformat(form)
    expected = xgboost.DMatrix(X.tocsr() if form == "coo" else X, missing=missing).get_data()
    assert_same_entries(page_of(X, missing=missing, n_threads=n_threads), expected)


@pytest.mark.debug_modes
def test_csr_keeps_its_order_and_its_duplicates(n_threads, granted, launches):
    X = ragged([0, 30, 1, 0, 12, 25, 0], 9)
    assert_same_entries(page_of(X, n_threads=n_threads), X)
    assert launches == dict.fromkeys(["index_range", "count_values", "fill_sparse"], granted)


@pytest.mark.debug_modes
def test_csc_is_appended_without_its_missing_values(path, n_threads, granted, launches):
    X, page = table(), page_of(table(3))
    everything = sp.csc_array(np.ones_like(X))
    everything.data = X.T.ravel()
    page.push(everything, missing=1, n_threads=n_threads)
    assert_same_entries(page, naive.push(np.vstack([table(3), np.where(X == 1, np.nan, X)])))
    assert launches["scatter_entries"] == granted
    assert launches.get("unpack_buckets") == (granted if path == "bucketed" else None)


def test_duplicates_are_kept_in_csr_and_csc_and_summed_in_coo():
    arrays = np.float32([1, 2]), np.int32([0, 0]), np.int32([0, 2])
    csr, csc = sp.csr_array(arrays, shape=(1, 1)), sp.csc_array(arrays, shape=(1, 1))
    coo = csr.tocoo()
    assert [page_of(X).data.tolist() for X in (csr, csc, coo)] == [[1, 2], [1, 2], [3]]
    assert coo.data.tolist() == [1, 2]


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("make", [sp.csr_array, sp.csr_matrix])
def test_every_format_keeps_trailing_empty_rows_and_columns(form, make):
    page = SparsePage()
    assert page.push(make(np.float32([[0, 5, 0], [7, 0, 0], [0, 0, 0]])).asformat(form)) == 2
    assert_same_entries(page, entries([0, 1, 2, 2], [1, 0], [5, 7], (3, 3)))


@pytest.mark.parametrize("make", [sp.csr_array, sp.csc_array])
def test_the_returned_width_counts_values_dropped_as_missing(make):
    assert SparsePage().push(make(np.float32([[1, 0, 9, 0]])), missing=9) == 3


@pytest.mark.parametrize("make", [sp.csr_array, sp.csc_array, sp.coo_array])
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 3)])
def test_a_matrix_without_entries_keeps_its_shape(make, shape, n_threads):
    page = SparsePage()
    assert page.push(make(shape, dtype=np.float32), n_threads=n_threads) == 0
    assert_same_entries(page, entries([0] * (shape[0] + 1), [], [], shape))


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("value", [-np.inf, 1e39])
def test_an_infinity_is_refused_by_row_and_column(form, value):
    X, page = np.eye(4, 6), page_of([[1.0]])
    X[0, 0], X[2, 5], before = 0, value, snapshot(page)
    with pytest.raises(ValueError, match="row 2, column 5 is infinite"):
        page.push(sp.csr_array(X).asformat(form))
    assert snapshot(page) == before


def test_the_widest_matrix_is_never_made_dense():
    last = 2**31 - 2
    X = sp.csr_array((np.float32([4]), np.int32([last]), np.int32([0, 1])), shape=(1, last + 1))
    assert_same_entries(page_of(X), X)
    assert page_of(X).to_scipy().shape == X.shape


def test_a_page_is_appended_with_its_width_and_without_its_base_row(n_threads):
    X = ragged([3, 0, 5], 4)
    X.resize(3, 10)
    page, other = page_of(X), page_of(X, base_rowid=50)
    assert page.push(other, n_threads=n_threads) == X.indices.max() + 1
    assert_same_entries(page, sp.vstack([X, X]))
    assert page.base_rowid == 0
    assert_same_entries(other, X)


def test_missing_applies_to_a_pushed_page():
    assert_same_entries(page_of(page_of(table()), missing=0), naive.push(table(), 0))


def test_column_pages_are_pushed_as_rows(n_threads):
    rows = page_of(table())
    for columns in rows.get_transpose(), SortedCSCPage(rows):
        assert_same_entries(page_of(columns, n_threads=n_threads), naive.push(table()))


def test_a_page_can_be_pushed_into_itself():
    page = page_of(table())
    for _ in range(3):
        page.push(page)
    assert_same_entries(page, naive.push(np.tile(table(), (8, 1))))


def test_pushes_from_several_python_threads_all_arrive_whole(eager_threads):
    page = SparsePage(n_threads=3)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(page.push, [np.full((5, 3), i, np.float32) for i in range(60)]))
    batches = page.data.reshape(60, 15)
    assert (batches == batches[:, :1]).all()
    assert sorted(batches[:, 0]) == list(range(60))


def frame_page(values, name="x"):
    return page_of(pd.DataFrame({name: values}))


def test_pages_from_frames_join_when_one_extends_the_others_categories():
    page = frame_page(pd.Categorical(["a", "b"]))
    page.push(frame_page(pd.Categorical(["c"], ["a", "b", "c"])))
    page.push(pd.DataFrame({"x": pd.Categorical(["bb", "c"])}))
    assert page.data.tolist() == [0, 1, 2, 3, 2]


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize(
    ("values", "name", "message"),
    [
        (pd.Categorical(["a"]), "y", "different columns"),
        (pd.Categorical(["b"]), "x", "code the categories of column 'x' differently"),
        ([1.5], "x", "column 'x' is categorical in only one"),
    ],
)
def test_pages_whose_codes_disagree_are_not_joined(values, name, message, by_column):
    pages = [frame_page(pd.Categorical(["a", "b"])), frame_page(values, name)]
    pages = [page.get_transpose() for page in pages] if by_column else pages
    before = list(map(snapshot, pages))
    for page, other in pages, pages[::-1]:
        with pytest.raises(ValueError, match=message):
            (page.push_csc if by_column else page.push)(other)
    assert list(map(snapshot, pages)) == before
