"""Offsets past 2**31, reached from a large start in files that are nearly all holes."""

import tempfile

import numpy as np
import pytest

from gbjit import SparsePage
from gbjit.api.matrix.entries import Entries
from gbjit.kernels.pages import merge, sorting, transpose
from tests.api.matrix.pages import page_of, ragged, table

START = 2**31 - 20  # so that the entries straddle the limit of int32


def hollow(dtype, tail=()):
    """An array of over 2**31 items, with `tail` at START, that takes a few pages of disk."""
    with tempfile.TemporaryFile() as file:
        array = np.asarray(np.memmap(file, dtype, "w+", shape=START + 1000))
    array[START : START + len(tail)] = tail
    return array


def after_start(array, expected):
    return array[START : START + len(expected)].tobytes() == expected.tobytes()


@pytest.mark.parametrize("missing", [np.nan, 1])
@pytest.mark.parametrize("form", ["dense", "csr", "csc"])
def test_push_appends_past_the_limit(form, missing, path, n_threads):
    X = table() if form == "dense" else page_of(table()).to_scipy().asformat(form)
    page, expected = SparsePage(n_threads=n_threads), page_of(table(), missing=missing)
    page._entries = Entries((np.int64([0, START]), hollow("i4"), hollow("f4")), 1, START)
    page.push(X, missing=missing)
    assert page.nnz == START + expected.nnz > 2**31
    assert page.indptr[1:].tolist() == (START + expected.indptr).tolist()
    assert after_start(page.indices, expected.indices)
    assert after_start(page.data, expected.data)
    assert page[40][1].tolist() == expected[39][1].tolist()


@pytest.fixture
def far():
    """A small page, and its arrays as they would be after START other entries."""
    page = page_of(ragged([10, 70, 0, 30], 9))
    return page, page.indptr + START, hollow("i4", page.indices), hollow("f4", page.data)


def test_transposing_reads_past_the_limit(far):
    page, indptr, indices, data = far
    cursors, expected = np.zeros((1, 9), np.int64), page.get_transpose()
    new = np.empty(page.nnz, np.int32), np.empty(page.nnz, np.float32)
    transpose.count_indices(indices, data, indptr[[0, -1]], None, 0, cursors)
    transpose.counts_to_cursors(cursors, 0)
    pairs = np.empty((1, 101), np.int32)
    stages = transpose.Stages(np.empty((1, 9), np.int64), pairs[:, :-1], pairs[:, 1:].view("f4"))
    source, blocks = transpose.Segments(indptr, indices, data), np.int64([0, 4])
    transpose.scatter_entries(source, blocks, None, 0, 0, cursors, stages, new[0], new[1])
    assert cursors[0].tolist() == expected.indptr[1:].tolist()
    assert [part.tolist() for part in new] == [expected.indices.tolist(), expected.data.tolist()]


def test_sorting_works_past_the_limit(far):
    page, indptr, indices, data = far
    blocks, new, is_sorted = np.int64([0, 4]), (hollow("i4"), hollow("i4")), np.empty(1, bool)
    cursors, spare = np.empty((1, sorting.N_DIGITS), np.int64), np.empty(140, np.int32)
    sorting.sort_segments(
        indptr, indices, data.view("i4"), blocks, cursors, np.int64([0, 140]), spare, new[0], new[1]
    )
    page.sort_indices()
    assert after_start(new[0], page.indices)
    assert after_start(new[1], page.data)
    for keys, expected in (indices, False), (new[0], True):
        sorting.check_sorted(indptr, keys, 0, blocks, is_sorted)
        assert is_sorted[0] == expected


def test_merging_works_past_the_limit(far):
    page, indptr, indices, _ = far
    out = hollow("i4")
    merge.merge_columns(indptr, indices, page.indptr, page.indices, np.int64([0, 4]), out)
    assert after_start(out, np.concatenate([np.tile(row, 2) for row, _ in page]))
