"""All that needs a GPU or many cores, within eight minutes and without a network."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec

import gbjit as gb
from asv_bench.benchmarks import workloads
from asv_bench.benchmarks.jobs import N_ROUNDS, Data
from gbjit.kernels.jit.threads import default_threads

SECONDS = {"tests": 230, "training": 140, "threads": 100}  # after which a step is stopped
ROUNDS_BY_ROWS = {1_000: 100, 10_000: 100, 100_000: 50, 1_000_000: 10}


def seconds_of(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def tests():
    import pytest

    spread = ["-n", str(min(8, default_threads()))] if find_spec("xdist") else []
    sys.exit(pytest.main(["-q", "-m", "not slow", *spread, "tests/cuda"]))


def training():
    if reason := workloads.why_no_gpu():
        return print(f"(skipped: {reason})")
    contestants = {
        f"gbjit, {device}": partial(workloads.trained, device=device) for device in ("cuda", "cpu")
    } | _xgboost()
    print(f"Seconds for binning and {N_ROUNDS} rounds of 63 leaves, on 28 columns")
    for n_rows in 1_000_000, 10_000_000:
        X, y = workloads.labelled(n_rows, 28)
        for name, train in contestants.items():
            train(X[:200_000], y[:200_000], 2)  # compiles
            seconds = seconds_of(partial(train, X, y, N_ROUNDS))
            print(f"{len(X):12,} rows  {name:14} {seconds:8.2f}", flush=True)


def _xgboost():
    if find_spec("xgboost") and find_spec("cupy"):
        import cupy
        import xgboost

        from asv_bench.compare.peers import xgboost_model

        def train(X, y, n_rounds):  # given NumPy arrays, XGBoost would bin on the CPU
            data = Data(cupy.asarray(X), cupy.asarray(y), None, None)
            return xgboost_model(workloads.TRAINING, data, default_threads(), n_rounds, "cuda")

        if xgboost.build_info()["USE_CUDA"]:
            return {"XGBoost, cuda": train}
    print("(XGBoost is skipped: it needs its CUDA build and CuPy)")
    return {}


def threads():
    counts = [n for n in (1, 2, 4, 8, 16) if n <= default_threads()]
    print("Milliseconds for rounds of 63 leaves on 28 binned columns, the least of three runs")
    print(f"{'rows':>10} {'rounds':>7}", *(f"{n:8}" for n in counts))
    for n_rows, n_rounds in ROUNDS_BY_ROWS.items():
        ds = gb.Dataset(*workloads.labelled(n_rows, 28))
        calls = (partial(gb.train, workloads.TRAINING, ds, n_rounds, n_threads=n) for n in counts)
        times = (min(seconds_of(call) for _ in range(3)) for call in calls)
        print(f"{ds.n_rows:10,} {n_rounds:7}", *(f"{1e3 * t:8.1f}" for t in times), flush=True)


def run_apart(step, limit):
    """Returns whether it succeeded. One that hangs or crashes does not end the others."""
    print(f"\n== {step}", flush=True)
    process = subprocess.Popen([sys.executable, "-m", __spec__.name, step], start_new_session=True)
    try:
        return process.wait(limit) == 0
    except subprocess.TimeoutExpired:
        print(f"(stopped after {limit} s)")
        return False
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        globals()[sys.argv[1]]()
    else:
        sys.exit([run_apart(*step) for step in SECONDS.items()].count(False))
