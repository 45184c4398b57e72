"""sort_indices, sort_rows and is_indices_sorted."""

import numpy as np
import pytest
import scipy.sparse

from gbjit import SparsePage
from gbjit.kernels.pages.sorting import SHORT
from tests.api.matrix.pages import page_of, ragged
from tests.oracles import naive
from tests.oracles.naive import assert_same_entries

LENGTHS = [0, 1, 2, 150, SHORT - 1, SHORT, 0, SHORT + 1, 5, 90, 0]


@pytest.mark.debug_modes
@pytest.mark.parametrize("n_cols", [7, 2**31 - 1], ids=["many ties", "all four bytes"])
def test_sort_indices_is_stable_in_short_and_long_rows(n_cols, n_threads, granted, launches):
    page = page_of(ragged(LENGTHS, n_cols))
    expected = naive.sorted_segments(page, "indices")
    page.sort_indices(n_threads=n_threads)
    assert_same_entries(page, expected)
    assert launches["check_sorted"] == launches["sort_segments"] == granted
    assert page.is_indices_sorted(n_threads=n_threads)


@pytest.mark.debug_modes
@pytest.mark.parametrize("values", ["ties", "any bits"])
def test_sort_rows_is_stable_in_short_and_long_rows(values, n_threads):
    X, rng = ragged(LENGTHS, 1000), np.random.default_rng(0)
    if values == "ties":
        pool = np.float32([0.0, -0.0, 1e-45, -1e-45, 1, -1, 3.4e38, -3.4e38])
    else:
        pool = rng.integers(2**32, size=1000, dtype=np.uint32).view(np.float32)
    X.data = rng.choice(pool[np.isfinite(pool)], X.nnz)
    page = page_of(X)
    expected = naive.sorted_segments(page, "data")
    page.sort_rows(n_threads=n_threads)
    assert_same_entries(page, expected)


def test_one_row_can_hold_every_entry(n_threads):
    page = page_of(ragged([0, 300, 0], 50))
    expected = naive.sorted_segments(page, "data")
    page.sort_rows(n_threads=n_threads)
    assert_same_entries(page, expected)


def test_any_single_fall_inside_a_row_is_noticed(n_threads):
    for at in range(12):
        indices = np.int32([1, 1, 2] * 4)  # equal neighbours, and falls between rows, are fine
        indices[at] = 0
        X = scipy.sparse.csr_array((np.ones(12, "f4"), indices, np.int32([0, 3, 6, 6, 9, 12])))
        assert page_of(X).is_indices_sorted(n_threads=n_threads) is (at % 3 == 0)


@pytest.mark.parametrize("n_rows", [0, 2])
def test_a_page_without_entries_is_sorted(n_rows, n_threads):
    page = SparsePage(n_threads=n_threads)
    page.push(np.empty((n_rows, 0), np.float32))
    page.sort_rows()
    page.sort_indices()
    assert page.is_indices_sorted()
    assert page.indptr.tolist() == [0] * (n_rows + 1)


def test_sortedness_follows_later_changes():
    page = page_of([[2.0, 1.0]])
    assert page.is_indices_sorted()
    page.sort_rows()
    assert not page.is_indices_sorted()
    page.sort_indices()
    page.push(ragged([9], 5))
    assert not page.is_indices_sorted()
