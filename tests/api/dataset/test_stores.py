"""Whichever store a feature lands in, it gives the same bits."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import gbjit as gb
from examples.flights import one_hot
from gbjit.api.bins.storage import choice
from tests.api.dataset.store_tables import BLOCKS, PLAIN, table
from tests.oracles import naive
from tests.oracles.lightgbm_bins import assert_same_bins
from tests.oracles.lightgbm_training import assert_same_model, lightgbm_dataset, train_both


def kinds(ds):
    return {kind for kind, _ in ds.feature_groups}


@pytest.fixture(scope="module")
def X():
    return table(0, 1500)


@pytest.fixture(scope="module")
def ds(X):
    ds = gb.Dataset(X, min_data_in_bin=1)
    assert kinds(ds) == {"dense", "4-bit", "bundle", "multi-value"} and len(ds._table.stores) == 4
    return ds


def assert_holds(ds, X, rng):
    """Bins, histograms and Split, by the methods and by the public kernels."""
    usable = [j for j, mapper in enumerate(ds.bin_mappers) if mapper.n_bins]
    assert sorted(j for _, members in ds.feature_groups for j in members) == usable
    for j, mapper in enumerate(ds.bin_mappers):
        np.testing.assert_array_equal(ds.feature_bins(j), mapper.value_to_bin(X[:, j]))
    stats = rng.normal(size=(ds.n_rows, 2)) * 10 ** rng.uniform(-8, 8, (ds.n_rows, 1))
    some_rows = rng.integers(0, ds.n_rows, rng.integers(0, 2 * ds.n_rows))
    some_features = np.flatnonzero(rng.random(ds.n_features) < 0.4)
    for rows in None, some_rows:
        for features in None, some_features:
            hist = ds.construct_histograms(stats, rows=rows, features=features)
            np.testing.assert_array_equal(hist, naive.histograms(ds, stats, rows, features))
    np.testing.assert_array_equal(
        gb.kernels.construct_histograms(ds.view, stats, some_rows, some_features[::-1].copy()), hist
    )
    for j in rng.permutation(usable)[:30].tolist():
        threshold, left = int(rng.integers(ds.bin_mappers[j].n_bins)), rng.random() < 0.5
        expected = naive.split(ds, j, threshold, some_rows, left)
        np.testing.assert_equal(ds.split(j, threshold, rows=some_rows, default_left=left), expected)
        np.testing.assert_equal(gb.kernels.split(ds.view, j, threshold, some_rows, left), expected)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.sampled_from([1, 2, 9, 150, 700]),
    names=st.lists(st.sampled_from(list(BLOCKS)), min_size=1, max_size=4),
    shuffle=st.booleans(),
    form=st.sampled_from([np.asarray, scipy.sparse.csr_array]),
    options=st.fixed_dictionaries({name: st.booleans() for name in (*PLAIN, "zero_as_missing")}),
)
def test_every_store_holds_its_features(seed, n_rows, names, shuffle, form, options, n_threads):
    X = table(seed, n_rows, names, shuffle)
    ds = gb.Dataset(form(X), min_data_in_bin=1, n_threads=n_threads, **options)
    assert_holds(ds, X, np.random.default_rng(seed))


@pytest.mark.debug_modes
def test_every_store_on_a_small_table():
    X = table(3, 60, ["4-bit", "one-hot", "signed bundle", "multi-value"])[:, :70]
    ds = gb.Dataset(X, min_data_in_bin=1)
    assert kinds(ds) >= {"4-bit", "bundle", "multi-value"}
    assert_holds(ds, X, np.random.default_rng(0))


def test_a_conflict_outside_the_sample_loses_nothing():
    X = np.zeros((5000, 2))
    X[0::4, 0], X[1::4, 1] = 1, 1
    exclusive = gb.Dataset(X, bin_construct_sample_cnt=100)
    assert exclusive.feature_groups == (("bundle", (0, 1)),)
    X[4001, 0] = 1
    for ds in gb.Dataset(X, bin_construct_sample_cnt=100), gb.Dataset(X, reference=exclusive):
        assert ds.feature_groups == (("dense", (0,)), ("dense", (1,)))
        np.testing.assert_array_equal(np.column_stack([*map(ds.feature_bins, (0, 1))]), X)


@pytest.mark.debug_modes
def test_one_hot_blocks_become_one_bundle_each_even_past_the_open_ones():
    codes = np.random.default_rng(0).integers(0, 4, (400, 70))
    ds = gb.Dataset(np.eye(4)[codes].reshape(400, -1))
    assert ds.feature_groups == tuple(("bundle", tuple(range(j, j + 4))) for j in range(0, 280, 4))


def test_a_bundle_stops_growing_when_its_cells_are_full(monkeypatch):
    monkeypatch.setattr(choice, "MAX_BUNDLE_BINS", 8)
    X = np.tile(np.eye(14), (5, 1))
    ds = gb.Dataset(X)
    assert [len(members) for _, members in ds.feature_groups] == [7, 7]
    assert_holds(ds, X, np.random.default_rng(0))


@pytest.mark.parametrize("name", ["4-bit", "one-hot", "multi-value"])
def test_each_store_saves_memory(name):
    X = table(1, 4000, [name])
    assert gb.Dataset(X).nbytes < (X.shape[1] - 1) * len(X) * 1.8  # plain columns take 2


def test_the_options_rule_stores_out(X):
    assert kinds(gb.Dataset(X, enable_bundle=False)) == {"dense", "4-bit", "multi-value"}
    assert kinds(gb.Dataset(X, is_enable_sparse=False)) == {"dense", "4-bit", "bundle"}
    assert kinds(gb.Dataset(X, **PLAIN)) == {"dense", "4-bit"}


@pytest.mark.parametrize("k", [1, 3, 9])
def test_any_number_of_statistics(ds, k):
    stats, rows = np.random.default_rng(k).normal(size=(ds.n_rows, k)), np.arange(0, ds.n_rows, 3)
    np.testing.assert_array_equal(
        ds.construct_histograms(stats, rows=rows), naive.histograms(ds, stats, rows)
    )


def assert_same_training(X, y, params, binning):
    X = scipy.sparse.csr_matrix(X)  # LightGBM warns of any other class
    ours, theirs = train_both(X, y, params, 10, binning)
    assert_same_model(ours, theirs, X)
    ds, plain = gb.Dataset(X, y, **binning), gb.Dataset(X.toarray(), y, **binning, **PLAIN)
    assert_same_bins(ds, lightgbm_dataset(X, binning))
    np.testing.assert_array_equal(ours.predict(ds), ours.predict(X))
    for tree, twin in zip(ours.trees, gb.train(params, plain, 10).trees, strict=True):
        assert tree.splits == twin.splits and tree.n_leaves > 5
        np.testing.assert_array_equal(tree.leaf_values, twin.leaf_values)
    stats, rows = np.random.default_rng(0).normal(size=(len(y), 2)), np.flatnonzero(y > y.mean())
    np.testing.assert_array_equal(*(d.construct_histograms(stats, rows=rows) for d in (ds, plain)))
    for _, split in ours.trees[0].splits:
        np.testing.assert_equal(*(d.split(split, rows=rows) for d in (ds, plain)))
    return ds


@pytest.mark.parametrize("pre_filter", [False, True])
def test_one_hot_flights_give_lightgbms_trees(flights, pre_filter, n_threads):
    X, y = one_hot(flights[0][::60]), flights[1][::60].copy()
    params = {"objective": "binary", "min_data_in_leaf": 5, "num_threads": n_threads}
    binning = {"feature_pre_filter": pre_filter, "min_data_in_leaf": 5}
    assert "bundle" in kinds(assert_same_training(X, y, params, binning))


@pytest.mark.parametrize("seed", range(6))
def test_random_sparse_data_gives_lightgbms_trees(seed, n_threads):
    rng = np.random.default_rng(seed)
    names = [list(BLOCKS), ["multi-value"] * 3, ["4-bit"]][seed % 3]
    X = table(seed, 2000, names, shuffle=seed > 2)
    y = np.nan_to_num(X, nan=1.5) @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))
    params = {"num_threads": n_threads} | (
        {"bagging_fraction": 0.7, "bagging_freq": 1} if seed % 2 else {}
    )
    assert_same_training(X, y, params | {"feature_fraction": 0.9}, {})
