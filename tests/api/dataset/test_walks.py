"""The way that a histogram reads its rows never changes its bits."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.bins import dense_store
from gbjit.kernels.histogram import build as histogram
from gbjit.kernels.histogram.accumulate import AHEAD, MIN_STRETCH, TILE_LANES
from tests.oracles import naive

N_ROWS = 3000


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(np.random.default_rng(0).normal(size=(N_ROWS, 19)))


def test_tiles_and_columns_agree(ds, n_threads, monkeypatch):
    rng, found = np.random.default_rng(1), []
    stats, rows = rng.normal(size=(N_ROWS, 2)), np.flatnonzero(rng.random(N_ROWS) < 0.3)
    monkeypatch.setattr(dense_store.DenseStore, "has_whole_tiles", lambda *_: False)
    for cost, by_columns in (0, False), (128, True):
        monkeypatch.setattr(dense_store, "ROWS_PER_TILE_READ", cost)
        assert ds._table.stores[0].is_dense_sample(rows, 16) == by_columns
        found.append(ds.construct_histograms(stats, rows=rows, n_threads=n_threads))
    assert_array_equal(*found)


@pytest.mark.parametrize("n_features", [*range(8, 18), 27, 50])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_tiles_of_each_width_give_the_plain_sums(n_features, dtype, n_threads):
    rng = np.random.default_rng(n_features)
    ds = gb.Dataset(rng.normal(size=(1000, n_features)), min_data_in_bin=1)
    stats = rng.uniform(-128, 128, (ds.n_rows, 2)).astype(dtype)
    some = [rng.integers(0, ds.n_rows, n) for n in (AHEAD, AHEAD + 1, AHEAD + 2, 700)]
    for rows in None, np.arange(ds.n_rows), *some:
        for features in None, range(1, n_features), range(0, n_features, 2):
            found = ds.construct_histograms(
                stats, rows=rows, features=features, n_threads=n_threads
            )
            assert_array_equal(found, naive.histograms(ds, stats, rows, features))


@pytest.mark.debug_modes
@pytest.mark.parametrize(("n_features", "max_bin"), [(9, 255), (16, 255), (21, 15)])
def test_whole_rows_are_read_up_to_the_end_of_a_tile(n_features, max_bin, eager_threads):
    rng = np.random.default_rng(0)
    ds = gb.Dataset(rng.normal(size=(300, n_features)), max_bin=max_bin, min_data_in_bin=1)
    assert ds._table.stores[0].has_whole_tiles(1)
    stats = rng.integers(-128, 128, (ds.n_rows, 2), np.int8)
    for rows in None, np.arange(ds.n_rows)[::-1]:
        found = ds.construct_histograms(stats, rows=rows, n_threads=1)
        assert_array_equal(found, naive.histograms(ds, stats, rows))


@pytest.mark.parametrize("largest", [1, 4, 16, 17, 127])
@pytest.mark.parametrize("count", [False, True])
def test_small_int8_sums_are_widened_before_they_overflow(largest, count, n_threads):
    rng = np.random.default_rng(largest)
    ds = gb.Dataset(rng.normal(size=(70_000, 28)))
    mixed = rng.integers(-largest, largest + 1, (ds.n_rows, 2), np.int8)
    extreme = np.tile(np.int8([-largest, largest]), (ds.n_rows, 1))
    one_row = np.zeros(ds.n_rows, np.int32)  # all of it in one bin of each feature
    few = [rng.integers(0, ds.n_rows, AHEAD + MIN_STRETCH + n) for n in (-1, 0, 48)]
    for stats in mixed, extreme, np.minimum(extreme, 0), np.maximum(extreme, 0):
        for rows in None, one_row, *few:
            found = ds.construct_histograms(stats, rows=rows, count=count, n_threads=n_threads)
            summed = np.column_stack([stats, np.ones(ds.n_rows, np.int8)]) if count else stats
            assert_array_equal(found, naive.histograms(ds, summed, rows))


@pytest.mark.debug_modes
def test_stretches_of_small_int8_stay_within_the_scratch(eager_threads):
    rng = np.random.default_rng(0)
    ds = gb.Dataset(rng.normal(size=(300, 16)), min_data_in_bin=1)
    stats = rng.integers(-16, 17, (ds.n_rows, 2), np.int8)
    rows = rng.integers(0, ds.n_rows, MIN_STRETCH + 200)
    found = ds.construct_histograms(stats, rows=rows, n_threads=1)
    assert_array_equal(found, naive.histograms(ds, stats, rows))


@pytest.mark.parametrize(
    ("n_lines", "n_blocks", "is_whole"),
    [(17, 2, True), (27, 2, True), (50, 2, True), (50, 4, True), (63, 4, True), (33, 3, True),
     (40, 2, False), (49, 4, False), (85, 2, False), (113, 8, False)],
)  # fmt: skip
def test_threads_get_whole_tiles_where_that_is_even(n_lines, n_blocks, is_whole, eager_threads):
    (store,) = gb.Dataset(np.random.default_rng(0).normal(size=(300, n_lines)))._table.stores
    lines, start = store.tile_walk.lines, histogram.block_start.py_func
    *cuts, end = (start(lines, 1, b, n_blocks) for b in range(n_blocks + 1))
    assert (cuts[0], end) == (0, n_lines)
    at_edges = (lines[cuts, histogram.FIRST_CELL] % TILE_LANES == 0).all()
    assert at_edges == store.has_whole_tiles(n_blocks) == is_whole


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
