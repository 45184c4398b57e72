"""The way that a histogram reads its rows never changes its bits."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.bins import dense_store

N_ROWS = 3000


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(np.random.default_rng(0).normal(size=(N_ROWS, 19)))


def test_tiles_and_columns_agree(ds, n_threads, monkeypatch):
    rng, found = np.random.default_rng(1), []
    stats, rows = rng.normal(size=(N_ROWS, 2)), np.flatnonzero(rng.random(N_ROWS) < 0.3)
    for cost, by_columns in (0, False), (128, True):
        monkeypatch.setattr(dense_store, "ROWS_PER_TILE_READ", cost)
        assert ds._table.stores[0].is_dense_sample(rows, 16) == by_columns
        found.append(ds.construct_histograms(stats, rows=rows, n_threads=n_threads))
    assert_array_equal(*found)


def test_few_or_shuffled_rows_are_read_from_tiles(ds):
    store, rows = ds._table.stores[0], np.arange(0, N_ROWS, 20)
    assert store.is_dense_sample(rows, 2) and not store.is_dense_sample(rows, 16)
    assert not store.is_dense_sample(np.random.default_rng(0).permutation(rows), 2)


@pytest.mark.debug_modes
@pytest.mark.parametrize("row_wise", [False, True])
def test_statistics_in_any_layout_give_the_same_sums(ds, n_threads, row_wise):
    stats = np.random.default_rng(2).normal(size=(N_ROWS, 2))
    stats.flags.writeable = False
    options = {"n_threads": n_threads, "force_row_wise": row_wise, "features": [0, 7]}
    expected = ds.construct_histograms(np.asfortranarray(stats), **options)
    shifted = np.append(0, stats)[:-1].reshape(-1, 2)[:, 1]  # the right stride, but elsewhere
    for same in stats, (shifted, stats[:, 1]), stats[::-1].copy()[::-1]:
        assert_array_equal(ds.construct_histograms(same, **options), expected)
    assert_array_equal(ds.construct_histograms(stats[:, ::-1], **options), expected[:, ::-1])
