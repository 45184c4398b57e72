"""Laws that hold for any page."""

import numpy as np
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from gbjit import CSCPage, SparsePage
from tests.api.matrix.pages import page_of, ragged, snapshot
from tests.oracles import naive
from tests.oracles.naive import assert_same_entries

tables = hnp.arrays(
    np.float32,
    hnp.array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=10),
    elements=st.floats(width=32, allow_infinity=False) | st.sampled_from([np.nan, 0.0, -0.0, 1.0]),
)
matrices = st.builds(
    ragged, st.lists(st.integers(0, 70), max_size=8), st.integers(1, 80), st.integers(0, 99)
)
cuts = st.lists(st.integers(0, 10), max_size=3).map(sorted)


@given(X=tables, cuts=cuts, missing=st.sampled_from([np.nan, 0, 1]))
def test_pushing_in_pieces_equals_pushing_at_once(X, cuts, missing, n_threads):
    page = SparsePage(n_threads=n_threads)
    for piece in np.split(X, cuts):
        page.push(piece, missing=missing)
    assert_same_entries(page, naive.push(X, missing))


@given(X=matrices)
def test_transposing_twice_sorts_the_indices(X, path, n_threads):
    page = page_of(X, n_threads=n_threads)
    columns = page.get_transpose(n_threads=n_threads)
    assert_same_entries(columns, X.tocsc())
    page.sort_indices(n_threads=n_threads)
    assert snapshot(columns.get_transpose(n_threads=n_threads)) == snapshot(page)


@given(X=matrices)
def test_pushing_columns_equals_scipys_conversion_to_rows(X, path, n_threads):
    page = page_of(X.T, n_threads=n_threads)
    page.push(X.T, n_threads=n_threads)
    assert_same_entries(page, scipy.sparse.vstack([X.T.tocsr()] * 2))


@given(X=tables, cuts=cuts)
def test_merged_transposes_equal_the_transpose_of_the_whole(X, cuts, n_threads):
    columns = CSCPage(n_threads=n_threads)
    for piece in np.split(X, cuts):
        columns.push_csc(page_of(piece, base_rowid=columns.n_rows).get_transpose())
    assert snapshot(columns) == snapshot(page_of(X).get_transpose())


@given(X=tables)
def test_sorting_by_value_and_then_by_index_restores_a_page(X, n_threads):
    page = page_of(X)
    expected = naive.sorted_segments(page, "data")
    page.sort_rows(n_threads=n_threads)
    assert_same_entries(page, expected)
    page.sort_indices(n_threads=n_threads)
    assert_same_entries(page, naive.push(X))
