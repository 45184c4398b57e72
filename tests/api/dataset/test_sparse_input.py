"""A sparse matrix gives the dataset that its dense array gives, and that LightGBM builds."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal, assert_equal

import gbjit as gb
from gbjit.api.bins import samples
from gbjit.api.bins.encoding import apply_bins
from gbjit.api.bins.finding import find_bins
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.request import BinRequest
from gbjit.api.bins.stored_mappers import to_arrays
from gbjit.api.inputs.batches import read_table
from tests.oracles.lightgbm_bins import assert_same_bins
from tests.oracles.lightgbm_settings import both, random_setting

DENSE = np.array([[1, 2, 0, 0], [0, 3, -4, 0], [5, 0, 6, 0], [0, 0, 7, 0.0]])


def assert_same(ours, expected):
    assert_equal(to_arrays(ours.bin_mappers.mappers), to_arrays(expected.bin_mappers.mappers))
    for j in range(expected.n_features):
        assert_array_equal(ours.feature_bins(j), expected.feature_bins(j), strict=True)


def assert_reads_as(X, dense, **options):
    assert_same(*(gb.Dataset(each, min_data_in_bin=1, **options) for each in (X, dense)))


def scattered(n_rows, n_cols, n_entries):
    rng = np.random.default_rng(0)
    cells = rng.integers(n_rows, size=n_entries), rng.integers(n_cols, size=n_entries)
    return sp.csr_array((rng.normal(size=n_entries), cells), (n_rows, n_cols))


@pytest.mark.parametrize("seed", range(60))
def test_random_settings_match_lightgbm(seed, tmp_path):
    X, options = random_setting(seed, tmp_path)
    X[np.random.default_rng(seed).random(X.shape) < [0, 0.2, 0.5, 0.8, 0.95, 0.99]] = 0
    assert_same_bins(*both((sp.csr_matrix, sp.csc_matrix)[seed % 2](X), **options))


def test_columns_of_all_lengths_match_lightgbm(n_threads, monkeypatch):
    monkeypatch.setattr(samples, "CELLS_AT_ONCE", 64)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 200)) * (rng.random((2000, 200)) < rng.random(200) ** 6)
    X, options = sp.csr_matrix(X), {"bin_construct_sample_cnt": 1500}
    assert_same_bins(gb.Dataset(X, n_threads=n_threads, **options), both(X, **options)[1])


def test_one_hot_columns_match_lightgbm():
    levels = np.minimum(np.random.default_rng(0).zipf(1.4, (3000, 4)), 50) - 1
    columns = (levels + 50 * np.arange(4)).ravel()
    X = sp.csr_matrix((np.ones(12_000, np.float32), columns, np.arange(0, 12_001, 4)))
    assert_same_bins(*both(X))


VALUES = st.sampled_from([0.0, 0.0, -0.0, 1e-40, 1.0, 2.0, -3.0, np.nan, np.inf]) | st.floats()
OPTIONS = st.fixed_dictionaries(
    {"feature_pre_filter": st.booleans()},
    optional={
        "max_bin": st.integers(2, 6),
        "use_missing": st.booleans(),
        "zero_as_missing": st.booleans(),
        "min_data_in_leaf": st.integers(0, 3),
        "bin_construct_sample_cnt": st.integers(1, 9),
        "forced_bins": st.just({0: [1.5, -1]}),
        "bin_mappers": st.just({0: gb.BinMapper([-1, 1])}),
    },
).filter(lambda options: not {"forced_bins", "bin_mappers"} <= options.keys())


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=VALUES),
    OPTIONS,
    st.sampled_from(["csr", "csc"]),
    st.integers(1, 5),
)
def test_sparse_equals_dense(X, options, form, step):
    stored = (X != 0) | (np.arange(X.size).reshape(X.shape) % step == 0)  # some zeros too
    matrix = sp.coo_array((X[stored], stored.nonzero()), X.shape).asformat(form)
    assert_reads_as(matrix, X, **options)
    assert_reads_as(matrix, X, reference=gb.Dataset(X[::2] + 1, min_data_in_bin=1))


@pytest.mark.debug_modes
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix])
def test_each_format_and_a_last_column_that_is_empty(form, kind):
    assert_reads_as(kind(DENSE).asformat(form), DENSE, categorical_feature=[1, 3])


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", ">i4", "f2", "f4", ">f8", "g"])
@pytest.mark.parametrize("index_dtype", ["i4", "i8", "u1"])
def test_any_type_of_value_and_index(dtype, index_dtype):
    X = sp.csr_array(DENSE)
    X.data = X.data.astype(dtype)
    X.indptr, X.indices = X.indptr.astype(index_dtype), X.indices.astype(index_dtype)
    assert_reads_as(X, DENSE.astype(dtype))


def test_integers_that_float32_would_merge_stay_apart():
    X = sp.csr_array([[20180131], [20180132], [0]])
    assert gb.Dataset(X, min_data_in_bin=1).feature_bins(0).tolist() == [1, 2, 0]


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("dtype", [float, bool])
def test_duplicates_are_summed_and_the_callers_order_is_kept(kind, dtype):
    given = np.array([1, 9, 2, 3, 4, -4], dtype), [1, 0, 1, 1, 2, 2], [0, 3, 4, 6]
    X = kind(given, (3, 3), copy=True)
    dense = X.toarray()
    X.has_canonical_format = True  # as if the arrays were changed afterwards
    assert_reads_as(X, dense)
    assert_equal((X.data, X.indices, X.indptr), given)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (3, 3)])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
def test_a_matrix_without_entries(shape, kind):
    assert_reads_as(kind(shape), np.zeros(shape))
    assert_reads_as(kind(shape), np.zeros(shape), bin_mappers=[gb.BinMapper([1])] * shape[1])


@pytest.mark.parametrize("others", [0.0, 1.0, np.nan], ids=["entries", "column", "unusable"])
def test_a_value_that_is_no_category_is_named(others, n_threads):
    X = np.ones((10, 3)) * [1, 0, others]
    X[0, 2] = np.nan if np.isnan(others) else 2
    reference = gb.Dataset(X, categorical_feature=[2], min_data_in_bin=1)
    X[7, 2] = 2.5
    with pytest.raises(ValueError, match=r"row 7, column 2 holds 2\.5"):
        gb.Dataset(sp.csr_array(X), reference=reference, n_threads=n_threads)


def test_the_width_must_be_the_references():
    with pytest.raises(ValueError, match="3 columns, but the reference has 4"):
        gb.Dataset(sp.csr_array(DENSE[:, :3]), reference=gb.Dataset(DENSE))


def test_only_rows_outside_the_most_frequent_bin_become_entries(pooled):
    X = sp.csc_array(([5.0, 0, np.nan, 1, 1, 1, 7], [0, 1, 3, 0, 1, 2, 2], [0, 3, 3, 6, 7]))
    mappers = gb.Dataset(X, min_data_in_bin=1).bin_mappers.mappers
    for n_threads in 1, 3:
        pooled.clear()
        _, columns, entries = apply_bins(read_table(X), mappers, n_threads)
        assert_equal(columns, [([2], [[1, 1, 1, 0]])])
        assert_equal(tuple(entries), ([0, 3], [0, 2, 3], [0, 3, 2], [1, 2, 1]))
        assert not np.shares_memory(entries.rows, X.indices)
    assert pooled == {"encode_columns", "encode_entries"}


def test_python_threads_can_share_mappers(eager_threads):
    X = scattered(800, 30, 5000)
    batches = [read_table(X[start : start + 100]) for start in range(0, 800, 100)]
    shared, own = (gb.Dataset(X).bin_mappers.mappers for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda batch: apply_bins(batch, shared, 3), batches))
    assert_equal(together, [apply_bins(batch, own, 1) for batch in batches])


def test_a_million_columns_take_memory_for_their_entries_alone():
    def binned(X):
        options = BinningOptions(min_data_in_bin=1)
        batch = read_table(X).to_columns()
        mappers = find_bins(batch, BinRequest.of(batch, None, options, "auto", None), 1)
        return mappers, apply_bins(batch, mappers, 1)

    X = scattered(200_000, 1_000_000, 300_000)
    binned(X[:99, :99])  # compiles
    tracemalloc.start()
    try:
        mappers, (_, columns, entries) = binned(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 400e6
    assert not columns
    assert_array_equal(entries.features, np.unique(X.indices))
    assert_array_equal(entries.rows, X.tocsc().indices)
    some = entries.features[::20_000]
    dense = gb.Dataset(X[:, some].toarray(), min_data_in_bin=1)
    assert tuple(mappers[j] for j in some) == dense.bin_mappers


def test_a_million_columns_train():
    signal = (np.arange(50_000) % 2).astype(float)
    X = sp.hstack([scattered(50_000, 999_999, 300_000), sp.csr_array(signal[:, None])], "csr")
    ds = gb.Dataset(X, signal)
    booster = gb.train({"objective": "regression", "learning_rate": 0.5, "num_leaves": 2}, ds, 2)
    assert booster.feature_importance()[-1] == 2
    np.testing.assert_allclose(booster.predict(X), 0.125 + 0.75 * signal)
    assert_array_equal(booster.predict(ds), booster.predict(X))
