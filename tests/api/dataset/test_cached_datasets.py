import pickle

import lightgbm as lgb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array, csr_array, issparse

import gbjit as gb
from tests.api.caches import lies_in, needs_proc
from tests.api.dataset import store_tables
from tests.api.dataset.tables import FORMS, OPTIONS, SEEDS, assert_same, random_table, raw_of
from tests.api.matrix.tables import label_of, mixed
from tests.oracles.lightgbm_kernels import PARITY

pytestmark = needs_proc

BLOCKS = st.lists(st.sampled_from(list(store_tables.BLOCKS)), min_size=1, max_size=4, unique=True)


def assert_cached_twin(ds, plain, cache_dir):
    """The same bins in the same stores, which lie in the cache, as do the raw values."""
    assert_same(ds, plain)
    assert (ds.cache_dir, ds.feature_groups) == (cache_dir, plain.feature_groups)
    for ours, theirs in zip(ds._table.stores, plain._table.stores, strict=True):
        arrays = ours.to_arrays()
        np.testing.assert_equal(arrays, theirs.to_arrays())
        assert lies_in(cache_dir, *(arrays[name] for name in arrays.keys() - {"indptr"}))
    if plain._raw is not None:
        assert_array_equal(raw_of(ds), raw_of(plain), strict=True)
        raw = ds.get_data()
        assert lies_in(cache_dir, *([raw.data, raw.indices] if issparse(raw) else [raw]))


@settings(max_examples=20)
@given(SEEDS, BLOCKS, st.sampled_from([np.array, csr_array, csc_array]), st.integers(0, 3))
def test_a_cache_changes_only_where_the_stores_lie(cache_dir, seed, names, form, n_batches):
    X = store_tables.table(seed, 300, names, shuffle=True)
    given = list(map(form, np.array_split(X, n_batches))) if n_batches else form(X)
    options = {"bin_construct_sample_cnt": 200, "free_raw_data": False}
    cached, plain = (gb.Dataset(given, cache_dir=own, **options) for own in (cache_dir, None))
    assert_cached_twin(cached, plain, cache_dir)
    rows = np.random.default_rng(seed).integers(0, 300, 350)
    assert_cached_twin(cached.subset(rows), plain.subset(rows), cache_dir)


@FORMS
def test_every_kind_of_store_is_cached_and_derived(form, cache_dir, n_threads):
    X = form(store_tables.table(0, 400))
    options = {"free_raw_data": False, "n_threads": n_threads}
    cached, plain = (gb.Dataset(X, cache_dir=own, **options) for own in (cache_dir, None))
    assert {kind for kind, _ in cached.feature_groups} == {
        "dense",
        "4-bit",
        "bundle",
        "multi-value",
    }
    assert_cached_twin(cached, plain, cache_dir)
    assert_cached_twin(cached.subset([]), plain.subset([]), cache_dir)
    other = gb.Dataset(np.arange(400.0)[:, None], free_raw_data=False)
    assert_cached_twin(cached.add_features_from(other), plain.add_features_from(other), cache_dir)
    assert_cached_twin(other.add_features_from(cached), other.add_features_from(plain), cache_dir)


def test_batches_may_differ_in_form(cache_dir):
    X = random_table(np.random.default_rng(0))
    batches = [X[:20], csr_array(X[20:340]), X[:0], X[340:].astype(np.float32)]
    options = OPTIONS | {"free_raw_data": False}
    cached, plain = (gb.Dataset(batches, cache_dir=own, **options) for own in (cache_dir, None))
    assert_cached_twin(cached, plain, cache_dir)


def test_trees_are_lightgbms(cache_dir, n_threads):
    X = store_tables.table(1, 600)
    y = label_of(X)
    params = {"objective": "binary", "num_leaves": 8, "bagging_fraction": 0.7, "bagging_freq": 1}
    ds = gb.Dataset(zip(np.split(X, 3), np.split(y, 3), strict=True), cache_dir=cache_dir)
    valid = gb.Dataset([(X[:99], y[:99])], reference=ds, cache_dir=cache_dir)
    booster = gb.train(params, ds, 5, valid_sets=valid)
    theirs = lgb.train(params | PARITY, lgb.Dataset(X, y), 5)
    assert_allclose(booster.predict(valid), theirs.predict(X[:99]), rtol=0, atol=1e-12)
    assert gb.Dataset(X, reference=ds).cache_dir is None


@pytest.mark.parametrize("make", [gb.DMatrix, gb.QuantileDMatrix])
def test_a_matrix_brings_its_folder(make, cache_dir, tmp_path):
    cached, plain = (make(np.split(mixed(), 4), cache_dir=own) for own in (cache_dir, None))
    assert_cached_twin(gb.Dataset(cached), gb.Dataset(plain), cache_dir)
    assert_cached_twin(gb.Dataset(plain, cache_dir=cache_dir), gb.Dataset(plain), cache_dir)
    assert gb.Dataset(cached, cache_dir=tmp_path).cache_dir == tmp_path.resolve()


def test_a_quantile_matrix_with_new_gaps_is_binned_again_in_blocks(cache_dir):
    X, ref = mixed(seed=1), gb.QuantileDMatrix(mixed(), max_bin=16)
    X[::3, 0] = np.nan
    reference = gb.Dataset(ref)
    later = gb.QuantileDMatrix(np.split(X, 2), ref=ref, cache_dir=cache_dir)
    assert not gb.Dataset(later).check_align(reference)
    ds = gb.Dataset(later, reference=reference)
    assert_cached_twin(ds, gb.Dataset(X, reference=reference), cache_dir)


def test_files_and_pickles_are_those_of_a_dataset_in_memory(cache_dir, tmp_path):
    X = store_tables.table(0, 400)
    cached, plain = (gb.Dataset(X, label_of(X), cache_dir=own) for own in (cache_dir, None))
    for save in gb.Dataset.save, gb.Dataset.save_binary:
        save(cached, ours := tmp_path / f"{save.__name__} cached")
        save(plain, theirs := tmp_path / f"{save.__name__} plain")
        assert ours.read_bytes() == theirs.read_bytes()
        opened, expected = gb.Dataset(ours, cache_dir=cache_dir), gb.Dataset(theirs)
        assert_cached_twin(opened.subset(range(300)), expected.subset(range(300)), cache_dir)
    assert_cached_twin(opened, expected, cache_dir)  # LightGBM's file is decoded, and ours mapped
    unpickled = pickle.loads(pickle.dumps(cached))
    assert_same(unpickled, plain)
    assert unpickled.cache_dir is None
