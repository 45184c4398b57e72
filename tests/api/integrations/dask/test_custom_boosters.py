"""The same code runs on one process's objects and on the distributed ones."""

import dask.array as da
import numpy as np
import pytest

import gbjit as gb
from gbjit.api.backends.cpu import CpuBackend
from tests.api.boosting.problems import small_set
from tests.api.integrations.dask.clusters import spread

FIELDS = small_set("regression")
X, Y = FIELDS.values()


def gain(left, right, parent, feature, params):
    means = left[:2] / left[2] - right[:2] / right[2]
    return left[2] * right[2] / parent[2] * (means**2).sum()


def by_hand(library, ds, stats):
    tree, partition = gb.Tree(ds), library.Partition(ds)
    for leaf in 0, 1, 0, 2:
        rows = partition.rows(leaf)
        hist = ds.construct_histograms(stats, rows=rows, features=[0, 1, 2, 4], count=True)
        split = gb.find_best_split(ds, hist, n_rows=len(rows), gain=gain, min_data_in_leaf=5)
        assert partition.split(leaf, split) == tree.split(leaf, split)
    tree.leaf_values = partition.sums(stats) / partition.leaf_sizes[:, None]
    return tree, partition


def test_a_tree_by_hand(client, split):
    ds = spread(client, FIELDS, **split)
    stats = np.column_stack([Y, Y**2])
    ours, partition = by_hand(gb.dask, ds, da.from_array(stats, (111, 1)))
    theirs, local = by_hand(gb, gb.Dataset(X), stats)
    assert ours.splits == theirs.splits
    np.testing.assert_allclose(ours.leaf_values, theirs.leaf_values)
    assert np.array_equal(client.compute(partition.leaf_index()).result(), local.leaf_index())
    assert np.array_equal(
        client.compute(gb.dask.predict(client, ours, ds)).result(), ours.predict(X)
    )


def test_the_root_needs_no_n_rows(client):
    ds, local = spread(client, FIELDS), gb.Dataset(X)
    hist = ds.construct_histograms(Y, count=True)
    assert gb.find_best_split(ds, hist) == gb.find_best_split(local, hist) is not None
    assert np.array_equal(gb.split_gains(ds, hist), gb.split_gains(local, hist))


def test_a_grower_with_its_own_gain(client, split):
    ds, options = spread(client, FIELDS, **split), {"gain": gain, "min_data_in_leaf": 9}
    grower, local = gb.dask.TreeGrower(ds, **options), gb.TreeGrower(gb.Dataset(X), **options)
    in_sample = np.arange(600) % 5 > 0
    for power in 2, 3:  # the workers must not keep the first statistics
        y = ds.label
        ours = grower.grow((y, y**power, da.ones_like(y)), rows=da.from_array(in_sample, 250))
        y = Y.astype(np.float32)
        theirs = local.grow((y, y**power, np.ones_like(y)), rows=in_sample)
        assert ours.n_leaves == 31
        assert np.array_equal(ours.apply(X[in_sample]), theirs.apply(X[in_sample]))
        np.testing.assert_allclose(ours.leaf_stats, theirs.leaf_stats)
        assert np.array_equal(grower.partition.leaf_sizes, local.partition.leaf_sizes)
        assert np.array_equal(client.compute(grower.partition.leaf_index()).result(), ours.apply(X))


def test_an_error_on_one_worker_leaves_all_usable(client, split):
    ds = spread(client, FIELDS, **split)
    grower, bad = gb.dask.TreeGrower(ds), np.where(np.arange(600) == 599, np.inf, Y)
    with pytest.raises(ValueError, match="stats must be finite"):
        grower.grow((bad, np.ones(600)))
    expected = gb.TreeGrower(gb.Dataset(X)).grow((Y, np.ones(600)))
    np.testing.assert_allclose(grower.grow((Y, np.ones(600))).predict(X), expected.predict(X))


def test_a_gain_that_differs_between_workers(client):
    def noise(left, right, parent, feature, params):
        return np.random.random()  # noqa: NPY002 (Numba's own, which differs by thread)

    grower = gb.dask.TreeGrower(spread(client, FIELDS), gain=noise)
    with pytest.raises(RuntimeError, match="out of step"):
        grower.grow(Y)


def test_bad_input(client):
    ds, other = spread(client, FIELDS), spread(client, FIELDS)
    partition = gb.dask.Partition(ds)
    for call, error, message in [
        (lambda: ds.construct_histograms(Y[1:]), ValueError, "stats has 599 rows, but X has 600"),
        (lambda: ds.construct_histograms(Y, rows=[1, 2]), TypeError, "boolean mask"),
        (lambda: other.construct_histograms(Y, rows=partition.rows(0)), ValueError, "another"),
        (lambda: partition.split(1, gb.Split(0, 1)), IndexError, "leaf"),
        (lambda: partition.split(0, gb.Split(5, 1)), IndexError, "feature"),
        (lambda: gb.dask.Partition(gb.Dataset(X)), TypeError, "gbjit.dask.Dataset"),
        (lambda: gb.dask.TreeGrower(ds, on_histogram=print), TypeError, "on_histogram"),
        (lambda: gb.dask.TreeGrower(ds).partition, ValueError, "no partition"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_gain_may_raise_on_one_worker_for_a_node_that_is_split_in_vain(
    client, split, monkeypatch
):
    def fussy_gain(left, right, parent, feature, params):
        if len(params) and feature == 4 and parent[2] not in params:
            raise ValueError("an unlisted node")
        return left[0] ** 2 / (left[1] + 1) + right[0] ** 2 / (right[1] + 1)

    monkeypatch.setattr(CpuBackend, "wave_share", 9.0)
    names = np.random.default_rng(0).integers(0, 2**30, len(Y))
    stats, options = np.column_stack([np.round(99 * Y), Y * 0 + 1, names]), {"num_leaves": 9}
    options |= {"gain": fussy_gain, "min_data_in_leaf": 5}
    expected = gb.TreeGrower(gb.Dataset(X), **options).grow(stats)
    searched = [
        names.sum(),
        *(sums[2] for _, s in expected.splits[:-1] for sums in (s.left, s.right)),
    ]
    ds, stats = spread(client, FIELDS, **split), da.from_array(stats, (111, 3))
    assert (
        gb.dask.TreeGrower(ds, gain_params=searched, **options).grow(stats).splits
        == expected.splits
    )
    with pytest.raises(ValueError, match="an unlisted node"):
        gb.dask.TreeGrower(ds, gain_params=searched[:1], **options).grow(stats)
