"""CSCPage, SortedCSCPage and push_csc."""

import numpy as np
import pytest

from gbjit import CSCPage, SortedCSCPage, SparsePage
from tests.api.matrix.pages import entries, page_of, snapshot, table
from tests.oracles import naive
from tests.oracles.naive import assert_same_entries


def columns_of(X, base_rowid=0):
    return page_of(X, base_rowid).get_transpose()


@pytest.mark.debug_modes
def test_pushed_batches_equal_the_transpose_of_the_whole(n_threads, granted, launches):
    X, columns = table(), CSCPage(n_threads=n_threads)
    for start, stop in (0, 1), (1, 20), (20, 21), (21, 40):
        columns.push_csc(columns_of(X[start:stop], start))
    assert_same_entries(columns, page_of(X).to_scipy().tocsc())
    assert launches["merge_columns"] == granted


def test_push_csc_neither_shifts_nor_sorts_row_numbers():
    columns, other = columns_of([[1.0, 2.0]], 5), columns_of([[3.0, np.nan]])
    before = snapshot(other)
    columns.push_csc(other)
    assert_same_entries(columns, entries([0, 2, 3], [5, 0, 5], [1, 3, 2], (6, 2)))
    assert snapshot(other) == before


def test_a_batch_without_entries_leaves_the_entries_alone():
    columns = columns_of([[1.0, 2.0]])
    columns.push_csc(CSCPage())
    columns.push_csc(columns_of([[np.nan, np.nan]], 1))
    assert_same_entries(columns, entries([0, 1, 2], [0, 0], [1, 2], (2, 2)))


@pytest.mark.parametrize("ours", [1.0, np.nan])
@pytest.mark.parametrize("theirs", [1.0, np.nan])
def test_widths_must_agree_even_without_entries(ours, theirs):
    columns = columns_of([[ours] * 2])
    before = snapshot(columns)
    with pytest.raises(ValueError, match="cannot push 3 columns onto 2"):
        columns.push_csc(columns_of([[theirs] * 3], 4))
    assert snapshot(columns) == before


def test_a_page_can_be_pushed_onto_itself():
    columns = columns_of([[1.0, 2.0]])
    columns.push_csc(columns)
    assert_same_entries(columns, entries([0, 2, 4], [0] * 4, [1, 1, 2, 2], (1, 2)))


@pytest.mark.parametrize("other", [SparsePage(), np.ones((1, 1)), None])
def test_push_csc_takes_only_column_pages(other):
    with pytest.raises(TypeError, match=f"expected a CSCPage, not {type(other).__name__}"):
        CSCPage().push_csc(other)


def test_the_constructor_transposes_rows_and_copies_columns():
    original = columns_of(table(), 3)
    before = snapshot(original)
    assert snapshot(CSCPage(page_of(table(), 3))) == before
    copy = CSCPage(original)
    assert snapshot(copy) == before
    copy.sort_rows()
    copy.reindex(2)
    copy.push_csc(original)
    assert snapshot(original) == before


@pytest.mark.debug_modes
def test_a_sorted_page_stays_in_stable_order_of_value(n_threads):
    X = table(120, 4)
    expected = naive.sorted_segments(columns_of(X), "data")
    assert_same_entries(SortedCSCPage(page_of(X), n_threads=n_threads), expected)
    columns = SortedCSCPage(columns_of(X[:30]), n_threads=n_threads)
    columns.push_csc(columns_of(X[30:], 30))
    assert_same_entries(columns, expected)


def test_a_sorted_page_refuses_to_sort_by_index_but_its_copy_can():
    columns = SortedCSCPage(page_of(table()))
    before = snapshot(columns)
    with pytest.raises(TypeError, match="stays in order of value"):
        columns.sort_indices()
    copy = CSCPage(columns)
    copy.sort_indices()
    assert snapshot(copy) == snapshot(columns_of(table()))
    assert snapshot(columns) == before
