"""The way that a histogram reads its rows never changes its bits."""

import inspect

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.kernels.histogram import accumulate, layout
from gbjit.kernels.histogram.accumulate import AHEAD, FEW_LANES, Node
from gbjit.kernels.jit.vectors import as_lanes
from tests.oracles import naive

N_ROWS = 3000


@pytest.fixture
def ds(eager_threads):
    return gb.Dataset(np.random.default_rng(0).normal(size=(N_ROWS, 19)))


def chosen_layout(ds, n_groups, rows):
    (store,) = ds._table.stores
    groups = store.plan(ds._table.is_usable).groups[:n_groups]
    node = Node(rows, 0, len(rows), None)
    return inspect.unwrap(layout.choose_layout)(store.stored_bins, groups, node)


def test_each_layout_is_chosen_and_gives_the_plain_sums(ds, n_threads):
    rng = np.random.default_rng(1)
    stats = rng.normal(size=(N_ROWS, 2))
    dense, scattered = np.arange(0, N_ROWS, 3), np.arange(0, N_ROWS, 100)
    for n_groups, rows, expected in [
        (4, dense, layout.BY_COLUMN),
        (4, scattered, layout.BY_TILE),
        (4, rng.permutation(dense), layout.BY_TILE),
        (10, dense, layout.WHOLE_TILE),
    ]:
        assert chosen_layout(ds, n_groups, rows) == expected
        features = range(n_groups)
        found = ds.construct_histograms(stats, rows=rows, features=features, n_threads=n_threads)
        assert_array_equal(found, naive.histograms(ds, stats, rows, features))


def test_the_tuned_loops_equal_the_plain_one():
    @numba.njit
    def run(tile, columns, rows, ordered, plain, lanes, words):
        node = Node(rows, np.int64(0), len(rows), ordered)
        for g in range(len(columns)):
            accumulate.accumulate_column(columns[g], 0, node, 2, plain[g])
        starts = as_lanes(np.arange(FEW_LANES) * columns.shape[1], FEW_LANES)
        accumulate.accumulate_lanes(
            columns.ravel(), starts, 1, FEW_LANES, 0, 256, node, 2, lanes.ravel()
        )
        accumulate.accumulate_tile(tile.ravel(), 16, 0, 256, node, 2, words.ravel())

    rng = np.random.default_rng(0)
    tile, rows = rng.integers(0, 256, (500, 16), np.uint8), rng.integers(0, 500, 2000, np.int32)
    plain, lanes, words = np.zeros((3, 16, 512))
    run(tile, tile.T.copy(), rows, rng.lognormal(0, 8, 4000), plain, lanes, words)
    assert plain.any(axis=1).all()
    assert_array_equal(words, plain)
    assert_array_equal(lanes[:FEW_LANES], plain[:FEW_LANES])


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
    assert chosen_layout(ds, 16, np.arange(ds.n_rows)) == layout.WHOLE_TILE
    stats = rng.integers(-128, 128, (ds.n_rows, 2), np.int8)
    for rows in None, np.arange(ds.n_rows)[::-1]:
        found = ds.construct_histograms(stats, rows=rows, n_threads=1)
        assert_array_equal(found, naive.histograms(ds, stats, rows))


@pytest.mark.parametrize("largest", [1, 127])
@pytest.mark.parametrize("count", [False, True])
def test_int8_sums_do_not_overflow(largest, count, n_threads):
    rng = np.random.default_rng(largest)
    ds = gb.Dataset(rng.normal(size=(70_000, 28)))
    mixed = rng.integers(-largest, largest + 1, (ds.n_rows, 2), np.int8)
    extreme = np.tile(np.int8([-largest, largest]), (ds.n_rows, 1))
    one_row = np.zeros(ds.n_rows, np.int32)  # all of it in one bin of each feature
    few = [rng.integers(0, ds.n_rows, 2000)]
    for stats in mixed, extreme, np.minimum(extreme, 0), np.maximum(extreme, 0):
        for rows in None, one_row, *few:
            found = ds.construct_histograms(stats, rows=rows, count=count, n_threads=n_threads)
            summed = np.column_stack([stats, np.ones(ds.n_rows, np.int8)]) if count else stats
            assert_array_equal(found, naive.histograms(ds, summed, rows))


@pytest.mark.parametrize(("n_sorted", "n_others"), [(1, 0), (2, 1), (5, 0), (4, 4)])
def test_sorted_columns_give_the_plain_sums(n_sorted, n_others, n_threads):
    n_rows, rng = 12_000, np.random.default_rng(1)
    X = rng.normal(size=(n_rows, n_sorted + n_others))
    for j in range(n_sorted):
        X[:, -1 - j] = np.arange(n_rows) * (3 + j) // n_rows % 3
    ds, stats = gb.Dataset(X), rng.uniform(-128, 128, (n_rows, 2)).astype(np.float32)
    for rows in None, np.flatnonzero(rng.random(n_rows) < 0.5), np.arange(n_rows).repeat(2):
        found = ds.construct_histograms(stats, rows=rows, n_threads=n_threads)
        assert_array_equal(found, naive.histograms(ds, stats, rows))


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
