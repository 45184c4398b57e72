"""One-hot flights, quantized gradients, and what bundling saves."""

from functools import partial

import lightgbm as lgb
import numpy as np

import gbjit as gb
from asv_bench.benchmarks import workloads
from asv_bench.benchmarks.workloads import ONE_HOT
from asv_bench.compare.timing import Contest
from tests.oracles.lightgbm_kernels import LightGBMKernels, assert_same_sums


def quantized(n_threads):
    ds = gb.Dataset(workloads.dense(), n_threads=n_threads)
    stats, rows = workloads.quantized_statistics(ds.n_rows), workloads.leaf(ds.n_rows, 0.25)
    ours = partial(ds.construct_histograms, stats, rows=rows)
    floats = partial(ds.construct_histograms, tuple(np.float32(stats)), rows=rows)
    np.testing.assert_array_equal(ours(), floats())
    yield Contest("histograms, int8, 25% of 2M x 28", ours, {"our float32": floats}, 1.6)


def one_hot_histograms(n_threads):
    X, _ = workloads.one_hot_flights()
    ds = gb.Dataset(X, n_threads=n_threads, **ONE_HOT)
    stats, rows = workloads.statistics(ds.n_rows), workloads.leaf(ds.n_rows, 0.25)
    ours = partial(ds.construct_histograms, stats, rows=rows)

    def kernels(bundled, col_wise):
        params = ONE_HOT | {"enable_bundle": bundled, "num_threads": n_threads, "verbose": -1}
        theirs = lgb.Dataset(X, params=params)
        return LightGBMKernels(theirs, col_wise=col_wise, n_threads=n_threads)

    # LightGBM's bundles lose some values, so only its unbundled sums can equal ours.
    peers = {
        "LightGBM row-wise": kernels(True, False),
        "LightGBM column-wise": kernels(True, True),
        "LightGBM unbundled": kernels(False, False),
    }
    assert_same_sums(ds, ours(), peers["LightGBM unbundled"], stats, rows)
    calls = {name: partial(peer.histograms, *stats, rows) for name, peer in peers.items()}
    yield Contest("histograms, 25% of one-hot flights", ours, calls, 1.5)
    by_rows = partial(ours, force_row_wise=True)
    np.testing.assert_allclose(by_rows(), ours(), atol=1e-9)
    yield Contest("the same, with force_row_wise", by_rows, calls, None)


def bundling(n_threads):
    """No targets: the peers are our own other stores."""
    X, _ = workloads.one_hot_flights()
    stats, rows = workloads.statistics(X.shape[0]), workloads.leaf(X.shape[0], 0.25)
    datasets = {
        name: gb.Dataset(X, n_threads=n_threads, **ONE_HOT, **options)
        for name, options in workloads.STORAGES.items()
    }
    sizes = ", ".join(f"{name} {ds.nbytes / 2**20:,.1f}" for name, ds in datasets.items())
    print(f"(one-hot flights, MiB: {sizes})")
    calls = {
        name: partial(ds.construct_histograms, stats, rows=rows) for name, ds in datasets.items()
    }
    ours = calls.pop("bundled")
    for name, call in calls.items():
        np.testing.assert_array_equal(ours(), call())
        yield Contest(f"one-hot, bundled or {name}", ours, {f"our {name}": call}, None)


FAMILIES = quantized, one_hot_histograms, bundling
