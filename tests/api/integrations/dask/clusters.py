"""Clusters on the loopback address, and data laid out on them."""

from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import gbjit as gb

SPLITS = {
    "row": {"data_split_mode": "row"},
    "col": {"data_split_mode": "col"},
    "federated": {"data_split_mode": "col", "federated": True},
}


@contextmanager
def started(n_workers, **options):
    options = {
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "protocol": "tcp",
    } | options
    options["memory_limit"] = 0  # or workers in pytest's process would pause for its memory
    options["host"] = None if options["protocol"] == "inproc" else "127.0.0.1"
    with (
        # Or Dask closes for good a worker that is restarting 15 s after its earlier death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=n_workers, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def placed(client, blocks, ranks, axis=0):
    """A Dask array of these blocks, each on the worker of that rank."""
    workers = sorted(client.nthreads())
    futures = [
        client.scatter([block], workers=[workers[rank]], hash=False)[0]
        for block, rank in zip(blocks, ranks, strict=True)
    ]
    parts = [da.from_delayed(f, b.shape, meta=b[:0]) for f, b in zip(futures, blocks, strict=True)]
    return da.concatenate(parts, axis) if len(parts) > 1 else parts[0]


def spread(client, fields, **options):
    """A set of `problems` as a distributed dataset, with other chunks for each field."""
    fields = dict(fields)
    if (sizes := fields.pop("group", None)) is not None:
        fields["qid"] = np.arange(len(sizes)).repeat(sizes)
    X = da.from_array(fields.pop("X"), chunks=(170, 2))
    chunked = {name: da.from_array(own, 90 + len(name)) for name, own in fields.items()}
    return gb.dask.Dataset(client, X, **chunked, **options)


def rules(booster):
    return [tree.splits for tree in booster.trees]


def assert_same_trees(ours, theirs, exactly=True):
    assert ours.n_trees and rules(ours) == rules(theirs)
    tolerance = 0 if exactly else 1e-6
    np.testing.assert_allclose(ours.base_score, theirs.base_score, tolerance)
    for a, b in zip(ours.trees, theirs.trees, strict=True):
        np.testing.assert_allclose(a.leaf_values, b.leaf_values, tolerance, tolerance**2)
