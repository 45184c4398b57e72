"""Columns with long runs of one cell take another sweep, which must give the same bits."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.kernels.histogram import runs
from tests.oracles import naive

N_ROWS = 3 * runs.MIN_ROWS


def table(n_sorted, n_others, n_rows=N_ROWS, n_values=None):
    X = np.random.default_rng(0).normal(size=(n_rows, n_sorted + n_others))
    for j in range(n_sorted):  # from the last column back; their runs end at different rows
        X[:, -1 - j] = np.arange(n_rows) * (n_values or 3 + j) // n_rows % (n_values or 3)
    return X


def test_only_lanes_with_long_runs_are_found():
    rng, row = np.random.default_rng(0), np.arange(N_ROWS)
    lines = [row // 4000, row // 20, rng.random(N_ROWS) < 0.05, row * 0, row < 5]
    cells = np.array(lines, np.uint8).ravel()
    find = numba.njit(lambda *args: runs.lanes_in_runs(*args))
    assert find(cells, N_ROWS, 0b11111, row, 0, N_ROWS) == 0b11001
    assert find(cells, N_ROWS, 0b01110, row, 0, N_ROWS) == 0b01000
    assert find(cells, N_ROWS, 0b00001, rng.permutation(row), 0, N_ROWS) == 0


@pytest.mark.parametrize(("n_sorted", "n_others"), [(1, 0), (1, 4), (2, 1), (3, 0), (5, 0), (4, 4)])
@pytest.mark.parametrize(("dtype", "k"), [(np.float32, 2), (np.float32, 3), (np.int8, 2)])
def test_sorted_columns_give_the_plain_sums(n_sorted, n_others, dtype, k, n_threads):
    ds, rng = gb.Dataset(table(n_sorted, n_others)), np.random.default_rng(1)
    stats = rng.uniform(-128, 128, (N_ROWS, k)).astype(dtype)
    for rows in None, np.flatnonzero(rng.random(N_ROWS) < 0.5), np.arange(N_ROWS).repeat(2):
        found = ds.construct_histograms(stats, rows=rows, n_threads=n_threads)
        assert_array_equal(found, naive.histograms(ds, stats, rows))


def test_runs_go_on_across_chunks_and_parts():
    ds = gb.Dataset(table(1, 1, 200_000, 300), max_bin=1000)
    stats = tuple(np.random.default_rng(1).normal(size=(2, ds.n_rows)))
    expected = naive.histograms(ds, np.column_stack(stats))
    assert_array_equal(ds.construct_histograms(stats), expected)
    found = ds.construct_histograms(stats, force_row_wise=True)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.debug_modes
def test_the_last_run_ends_with_the_rows():
    ds = gb.Dataset(table(3, 0, runs.MIN_ROWS))
    stats = np.random.default_rng(1).normal(size=(ds.n_rows, 2))
    for rows in None, np.arange(ds.n_rows):
        found = ds.construct_histograms(stats, rows=rows)
        assert_array_equal(found, naive.histograms(ds, stats, rows))
