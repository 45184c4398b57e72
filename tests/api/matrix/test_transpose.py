"""get_transpose, by one scatter and through buckets."""

import numpy as np
import pytest

from gbjit import CSCPage, SparsePage
from gbjit.api.matrix import transposing
from tests.api.matrix.pages import entries, page_of, ragged, snapshot
from tests.oracles.naive import assert_same_entries

LENGTHS = [0, 40, 3, 0, 25, 1, 60, 17, 30, 0]


@pytest.mark.debug_modes
@pytest.mark.parametrize("n_cols", [5, 31, 32, 33])
def test_columns_equal_scipys(n_cols, path, n_threads, granted, launches):
    X = ragged(LENGTHS, n_cols)
    page = page_of(X)
    columns = page.get_transpose(n_threads=n_threads)
    assert type(columns) is CSCPage
    assert_same_entries(columns, X.tocsc())
    assert_same_entries(page, X)
    assert launches["count_indices"] == launches["scatter_entries"] == granted
    assert launches.get("unpack_buckets") == (granted if path == "bucketed" else None)


def test_a_wide_page_goes_through_buckets_by_default(launches):
    X = ragged([100] * 1000, 3 * transposing.MAX_DIRECT + 1)
    assert_same_entries(page_of(X).get_transpose(n_threads=3), X.tocsc())
    assert launches["unpack_buckets"] > 1


def test_a_large_page_of_a_thousand_columns_goes_through_stages():
    X = ragged([100] * 4000, 1000)
    assert transposing._stages(3, 1000, X.nnz // 12).indices.size
    assert_same_entries(page_of(X).get_transpose(n_threads=3), X.tocsc())


def test_a_wide_page_with_a_hot_column_is_scattered_directly(launches):
    X = ragged([100] * 100, 3 * transposing.MAX_DIRECT)
    X.indices[::2] = 77
    assert_same_entries(page_of(X).get_transpose(n_threads=3), X.tocsc())
    assert "unpack_buckets" not in launches


def test_threads_are_dropped_when_their_cursors_would_outweigh_the_page(eager_threads, launches):
    X = ragged(LENGTHS, 1000)
    assert_same_entries(page_of(X).get_transpose(n_threads=3), X.tocsc())
    assert launches["scatter_entries"] == 1


@pytest.mark.parametrize("base", [7, 2**28, 2**29 - 5, 2**30 - 12, 2**30, 2**31 - 1 - len(LENGTHS)])
def test_row_numbers_start_at_the_base_row(base, path, n_threads):
    # Buckets keep column bits under the row number, so large bases leave them less room.
    X = ragged(LENGTHS, 33)
    columns, csc = page_of(X, base).get_transpose(n_threads=n_threads), X.tocsc()
    shape = base + len(LENGTHS), 33
    assert_same_entries(columns, entries(csc.indptr, csc.indices + base, csc.data, shape))
    assert columns.base_rowid == 0


def test_row_numbers_past_the_limit_are_refused():
    with pytest.raises(ValueError, match="2,147,483,648 rows exceed the limit"):
        page_of([[1.0], [2.0]], base_rowid=2**31 - 2).get_transpose()


@pytest.mark.parametrize("n_cols", [9, 12, 70])
def test_the_result_has_exactly_the_columns_asked_for(n_cols, path, n_threads):
    X = ragged(LENGTHS, 9)
    X.resize(len(LENGTHS), 12)
    columns = page_of(X).get_transpose(n_cols, n_threads=n_threads)
    X.resize(len(LENGTHS), n_cols)
    assert_same_entries(columns, X.tocsc())


@pytest.mark.parametrize(
    ("n_cols", "error", "message"),
    [
        (2, ValueError, "n_cols is 2, but the page holds the index 2"),
        (-1, ValueError, "n_cols must be between"),
        (2**31, ValueError, "n_cols must be between"),
        (3.0, TypeError, "n_cols must be an integer"),
    ],
)
def test_a_bad_width_is_refused(n_cols, error, message):
    with pytest.raises(error, match=message):
        page_of([[1.0, 2.0, 3.0]]).get_transpose(n_cols)


@pytest.mark.debug_modes
@pytest.mark.parametrize("shape", [(0, 0), (0, 9), (9, 0), (2, 9)])
def test_a_page_without_entries_keeps_its_shape(shape, path, n_threads):
    page = page_of(np.full(shape, np.nan, np.float32))
    columns = page.get_transpose(n_threads=n_threads)
    assert_same_entries(columns, entries([0] * (shape[1] + 1), [], [], shape))
    assert snapshot(columns.get_transpose(n_threads=n_threads)) == snapshot(page)


def test_columns_turn_back_into_rows_counted_from_zero():
    columns = page_of([[1.0, 2.0]], base_rowid=2).get_transpose()
    rows = columns.get_transpose(4)
    assert type(rows) is SparsePage
    assert_same_entries(rows, entries([0, 0, 0, 2, 2], [0, 1], [1, 2], (4, 2)))
    with pytest.raises(ValueError, match="n_rows is 2, but the page holds the index 2"):
        columns.get_transpose(2)


def test_a_transpose_is_never_stale():
    page = page_of([[1.0]])
    first = page.get_transpose()
    page.push([[2.0]])
    assert (first.data.tolist(), page.get_transpose().data.tolist()) == ([1], [1, 2])
