"""The GPU beside this machine's CPU, and beside XGBoost's CUDA build. Training includes binning."""

from functools import partial

import numpy as np
import xgboost as xgb
from sklearn.metrics import log_loss

import gbjit as gb
from asv_bench.benchmarks import workloads
from asv_bench.benchmarks.jobs import N_ROUNDS, Data
from asv_bench.compare.peers import xgboost_model
from asv_bench.compare.timing import Contest, Race


def gpu(n_threads):
    if reason := workloads.why_no_gpu():
        print(f"(no GPU rows: {reason})")
        return
    X, y = workloads.labelled(10_000_000, 28)
    yield from _kernels(gb.Dataset(X, n_threads=n_threads))
    yield from _training("10M x 28", X, y, n_threads, 5)
    yield from _training("1M x 28", *workloads.labelled(1_000_000, 28), n_threads, None)


def _kernels(cpu):
    on_device, stats = cpu.to("cuda"), workloads.statistics(cpu.n_rows)
    for share, limit in (1, 2e-3), (0.25, None):
        rows = workloads.leaf(cpu.n_rows, share)
        ours = workloads.gpu_histograms(on_device, stats, rows)
        peer = partial(cpu.construct_histograms, stats, rows=rows)
        np.testing.assert_allclose(ours(), peer(), rtol=1e-8)
        name = f"GPU histograms, {share:.0%} of 10M x 28"
        yield Contest(name, ours, {"our CPU": peer}, None, limit=limit)
    ours, peer = workloads.gpu_split(on_device), partial(cpu.split, 0, 127)
    np.testing.assert_array_equal(ours()[0], peer()[0])
    yield Contest("GPU split, 100% of 10M", ours, {"our CPU": peer}, None)


def _training(shape, X, y, n_threads, target):
    X_test, y_test = workloads.labelled(100_000, 28, seed=1)

    def ours(device, n_rounds=N_ROUNDS):
        return workloads.trained(X, y, n_rounds, n_threads, device=device).predict

    def xgboost(n_rounds=N_ROUNDS):
        # Given NumPy arrays, XGBoost would bin on the CPU.
        data = Data(_as_cupy(X), _as_cupy(y), X_test, y_test)
        model = xgboost_model(workloads.TRAINING, data, n_threads, n_rounds, device="cuda")
        return lambda X: model.predict(xgb.DMatrix(X))

    def check(ours, peer, theirs):
        return log_loss(y_test, theirs(X_test)) / log_loss(y_test, ours(X_test))

    ours("cuda", 2), ours("cpu", 2)  # compiles
    race = partial(Race, f"GPU train, {shape}", partial(ours, "cuda"), check=check)
    yield race({"our CPU": partial(ours, "cpu")}, target, min_seconds=0)
    if xgb.build_info()["USE_CUDA"]:
        xgboost(2)
        yield race({"XGBoost, CUDA": xgboost}, None, min_seconds=0)
    else:
        print("(no XGBoost row: install xgboost-cu13 and cupy-cuda13x in place of xgboost-cpu)")


def _as_cupy(array):
    import cupy

    return cupy.asarray(array)
