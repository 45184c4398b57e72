"""What all pages offer: sizes, segments, reindex, clear and to_scipy."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from gbjit import CSCPage, SortedCSCPage, SparsePage
from tests.api.matrix.pages import entries, page_of, ragged, snapshot, table
from tests.oracles.naive import assert_same_entries

X = [[1.0, np.nan, 0.0, np.nan], [np.nan] * 4, [np.nan, 4.0, 5.0, np.nan]]


@pytest.fixture(params=[SparsePage, CSCPage, SortedCSCPage])
def page(request):
    return page_of(X) if request.param is SparsePage else request.param(page_of(X))


def test_sizes(page):
    assert (page.n_rows, page.n_cols, page.nnz) == (3, 4, 4)
    assert len(page) == (3 if type(page) is SparsePage else 4)
    assert repr(page) == f"<{type(page).__name__}: 3 rows, 4 columns, 4 entries>"


def test_nbytes_leaves_out_spare_room():
    page = page_of(X)
    page.push([[1.0]])
    assert page.nbytes == 5 * 8 + 5 * (4 + 4)


def test_segments_are_counted_from_the_pages_first():
    rows = page_of(X, base_rowid=10)
    assert [(i.tolist(), v.tolist()) for i, v in rows] == [
        ([0, 2], [1, 0]), ([], []), ([1, 2], [4, 5]),
    ]  # fmt: skip
    assert [part.tolist() for part in rows.get_transpose()[np.uint8(2)]] == [[10, 12], [0, 5]]


def test_a_bad_segment_number_is_refused(page):
    noun = "row" if type(page) is SparsePage else "column"
    for index in -1, len(page):
        with pytest.raises(IndexError, match=f"{noun} {index} is out of range"):
            page[index]
    for index in 0.0, True, slice(1):
        with pytest.raises(TypeError, match=f"{noun} must be an integer"):
            page[index]


def test_arrays_handed_out_cannot_be_made_writable(page):
    matrix = page.to_scipy()
    for array in page.indptr, page.indices, page.data, *page[0], matrix.data, matrix.indices:
        assert not array.flags.writeable
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def test_arrays_handed_out_outlive_every_change():
    page = page_of(ragged([5, 6], 9))
    changes = [lambda: page.push([[7.0]])] * 2
    changes += [page.sort_rows, page.sort_indices, lambda: page.reindex(3), page.clear]
    held = []
    for change in changes:
        held += [(array, array.copy()) for array in (page.indptr, page.indices, page.data)]
        change()
    for array, copy in held:
        np.testing.assert_array_equal(array, copy)


def test_reindex_shifts_indices_and_widens_the_page():
    page = page_of(X, base_rowid=2)
    page.reindex(10)
    assert_same_entries(page, entries([0, 2, 2, 4], [10, 12, 11, 12], [1, 0, 4, 5], (3, 14)))
    assert page.base_rowid == 2
    assert page.get_transpose()[12][0].tolist() == [2, 4]


def test_reindex_of_columns_is_a_base_row():
    columns = page_of(X).get_transpose()
    columns.reindex(np.int64(10))
    assert_same_entries(columns, page_of(X, base_rowid=10).get_transpose())
    assert columns.n_rows == 13


def test_reindex_stops_at_the_limit_and_never_wraps():
    page = page_of([[1.0, 2.0]])
    page.reindex(2**31 - 3)
    for offset in 1, -1, 2**32:
        with pytest.raises(ValueError, match="offset must be between 0 and 0"):
            page.reindex(offset)
    assert page.indices.tolist() == [2**31 - 3, 2**31 - 2]


@pytest.mark.parametrize(
    ("row", "error"), [(-1, ValueError), (2**31, ValueError), (1.0, TypeError)]
)
def test_a_bad_base_row_is_refused(row, error):
    page = page_of(X, base_rowid=5)
    with pytest.raises(error, match="base_rowid must be"):
        page.base_rowid = row
    assert page.base_rowid == 5


def test_a_cleared_page_equals_a_new_one(page):
    page.base_rowid = 4
    page.clear()
    assert snapshot(page) == snapshot(type(page)())


def test_clear_forgets_names_and_categories():
    page = page_of(pd.DataFrame({"x": pd.Categorical(["a"])}))
    page.clear()
    page.push(pd.DataFrame({"y": pd.Categorical(["b"])}))
    assert page.data.tolist() == [0]


def test_to_scipy_shares_the_pages_memory(page):
    matrix = page.to_scipy()
    by_row = type(page) is SparsePage
    assert type(matrix) is (scipy.sparse.csr_array if by_row else scipy.sparse.csc_array)
    assert_same_entries(page, matrix)
    assert np.shares_memory(matrix.data, page.data)
    assert np.shares_memory(matrix.indices, page.indices)
    assert (matrix.sum(), matrix.max(), matrix.count_nonzero()) == (10, 5, 3)
    assert (matrix @ np.ones(4)).tolist() == [1, 0, 9]


def test_scipy_may_tidy_an_unsorted_matrix_without_touching_the_page():
    source = ragged([9, 0, 9], 4)
    page = page_of(source)
    matrix = page.to_scipy()
    assert_same_entries(page, matrix)
    matrix.sum_duplicates()
    assert matrix.nnz < page.nnz
    assert_same_entries(page, source)


@pytest.mark.parametrize("make", [SparsePage, CSCPage, SortedCSCPage])
def test_a_new_page_is_an_empty_matrix(make):
    assert make().to_scipy().shape == (0, 0)
    assert list(make()) == []
    with pytest.raises(ValueError, match="n_threads must be between"):
        make(n_threads=-1)


def test_a_pages_threads_are_the_default_for_its_methods_and_its_transpose(eager_threads, launches):
    page = SparsePage(n_threads=2)
    page.push(table())
    page.get_transpose().sort_rows()
    page.is_indices_sorted(n_threads=1)
    assert [launches[k] for k in ("fill_dense", "sort_segments", "check_sorted")] == [2, 2, 1]
