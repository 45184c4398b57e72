import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from gbjit.api.backends.cuda.matrix import RowEntries, Tiles
from tests.api.dataset.store_tables import BLOCKS, table
from tests.cuda.device import N_ROWS, assert_within_bound
from tests.oracles import naive


def some_rows(rng, n_rows=N_ROWS):
    return rng.integers(0, n_rows, n_rows // 2 + 3)


@pytest.mark.parametrize("k", [1, 2, 3, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_agree_with_the_cpu(cpu, gpu, k, dtype):
    rng = np.random.default_rng(k)
    stats = (rng.normal(size=(N_ROWS, k)) * 1e4 ** np.arange(-2, k - 2)).astype(dtype)
    for rows in None, some_rows(rng):
        hist = gpu.construct_histograms(stats, rows=rows)
        assert type(hist) is np.ndarray
        assert_within_bound(hist, cpu, stats, rows)
        sizes = np.abs(stats).max(axis=0)
        assert_allclose(hist / sizes, cpu.construct_histograms(stats, rows=rows) / sizes, atol=1e-6)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.int64])
def test_integers_and_counts_are_exact(cpu, gpu, dtype):
    rng = np.random.default_rng(0)
    stats, rows = rng.integers(-(2**40), 2**40, (N_ROWS, 2)).astype(dtype), some_rows(rng)
    hists = (ds.construct_histograms(stats, rows=rows, count=True) for ds in (gpu, cpu))
    assert_array_equal(*hists, strict=True)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.sampled_from([1, 9, min(N_ROWS // 3, 20_000)]),
    names=st.lists(st.sampled_from(list(BLOCKS)), min_size=1, max_size=3),
    form=st.sampled_from([np.asarray, scipy.sparse.csr_array]),
    zero_as_missing=st.booleans(),
)
def test_any_table_sums_and_splits_as_in_numpy(seed, n_rows, names, form, zero_as_missing):
    X, options = form(table(seed, n_rows, names, True)), {"zero_as_missing": zero_as_missing}
    assert_holds(gb.Dataset(X, min_data_in_bin=1, device="cuda", **options), seed)


def test_every_store_at_once():
    ds = gb.Dataset(table(0, min(N_ROWS, 20_000)), min_data_in_bin=1, device="cuda")
    assert {kind for kind, _ in ds.feature_groups} == {"dense", "4-bit", "bundle", "multi-value"}
    assert_holds(ds, 0)


def test_more_bins_than_shared_memory_holds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(min(N_ROWS, 50_000), 60))
    X[1:, 2:] *= rng.random((len(X) - 1, 58)) < 0.15
    mappers = gb.Dataset(np.tile(X, (20, 1)) * rng.random((20 * len(X), 1)), max_bin=30_000,
        min_data_in_bin=1).bin_mappers  # fmt: skip
    ds = gb.Dataset(X, bin_mappers=mappers, device="cuda")
    launches = ds._new_backend(1).uploaded.launches
    assert {type(each.stored) for each in launches if each.spills} == {Tiles, RowEntries}
    assert_holds(ds, 0)


def assert_holds(ds, seed):
    rng = np.random.default_rng(seed)
    stats = rng.integers(-(2**40), 2**40, (ds.n_rows, 2))
    rows, features = some_rows(rng, ds.n_rows), np.flatnonzero(rng.random(ds.n_features) < 0.4)
    assert_array_equal(ds.construct_histograms(stats), naive.histograms(ds, stats))
    hist = ds.construct_histograms(stats, rows=rows, features=features)
    assert_array_equal(hist, naive.histograms(ds, stats, rows, features))
    members = [j for _, group in ds.feature_groups for j in {group[0], group[-1]}]
    for j in rng.permutation(members)[:8].tolist():
        threshold, left = int(rng.integers(ds.bin_mappers[j].n_bins)), rng.random() < 0.5
        expected = naive.split(ds, j, threshold, rows, left)
        np.testing.assert_equal(ds.split(j, threshold, rows=rows, default_left=left), expected)


def test_the_order_of_rows_changes_no_bit(gpu):
    rng = np.random.default_rng(0)
    stats = rng.normal(size=(N_ROWS, 2)) * 10 ** rng.uniform(-8, 8, (N_ROWS, 1))
    shuffled = gpu.construct_histograms(stats, rows=rng.permutation(N_ROWS))
    assert_array_equal(shuffled, gpu.construct_histograms(stats))


@pytest.mark.parametrize("value", [0, 1 - 2.0**-53, -1, 1e-280, -1e300])
def test_equal_values_neither_overflow_nor_vanish(cpu, gpu, value):
    expected = cpu.construct_histograms(np.ones(N_ROWS)) * value
    assert_allclose(gpu.construct_histograms(np.full(N_ROWS, value, float)), expected, rtol=1e-9)


def test_options_mean_what_they_do_on_the_cpu(cpu, gpu):
    stats = np.random.default_rng(0).integers(-9, 9, (N_ROWS, 2)) / 4
    for options in {"totals": [3, 5], "count": True}, {"rows": []}, {"features": []}:
        expected = cpu.construct_histograms(stats, **options)
        out = np.full_like(expected, 7)
        assert gpu.construct_histograms(stats, out=out, **options) is out
        assert_array_equal(out, expected)
    assert_array_equal(*(ds.construct_histograms((), count=True) for ds in (gpu, cpu)), strict=True)


def test_only_the_chosen_rows_must_be_finite(cpu, gpu):
    stats = np.ones((N_ROWS, 2))
    stats[7, 1] = np.nan
    assert_array_equal(*(ds.construct_histograms(stats, rows=[1, 8]) for ds in (gpu, cpu)))
    with pytest.raises(ValueError, match="row 7, column 1 is nan"):
        gpu.construct_histograms(stats)


@pytest.mark.parametrize(
    ("value", "message"), [(1e308, "overflows float64"), (2**60, "could overflow int64")]
)
def test_sums_that_would_overflow_are_refused(gpu, value, message):
    with pytest.raises(ValueError, match=message):
        gpu.construct_histograms(np.full(N_ROWS, value))


@pytest.mark.parametrize("shape", [(0, 2), (3, 0)])
def test_an_empty_dataset(shape):
    ds = gb.Dataset(np.ones(shape), bin_mappers=[gb.BinMapper([1])] * shape[1], device="cuda")
    assert_array_equal(ds.construct_histograms(np.ones(shape[0])), np.zeros((3 * shape[1], 1)))
    assert gb.Partition(ds).sums(np.ones(shape[0])).tolist() == [[shape[0]]]
