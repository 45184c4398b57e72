"""Training on bins of twice the memory that the process may take, beside training in memory.

Each side has a process of its own. The capped one builds its dataset under the cap, with its
cache in the folder that TMPDIR names. It needs Linux.
"""

import multiprocessing
import re
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gbjit as gb
from asv_bench.benchmarks import workloads
from asv_bench.benchmarks.workloads import SCALE, TRAINING

TARGET = 1.5
N_BATCHES, BATCH_ROWS, N_COLS = max(1, round(150 * SCALE)), 20_000, 500
N_ROWS = N_BATCHES * BATCH_ROWS
BINS = N_ROWS * N_COLS  # bytes, for one of the two layouts that a dataset keeps
N_ROUNDS, N_RUNS = (10, 3) if SCALE >= 1 else (2, 1)
SMALL_ROOM = 400 << 20  # for scaled-down runs, where half the bins would not hold Python

_held = {}  # by a worker, from call to call


class Side(NamedTuple):
    cap: int | None
    build_seconds: float
    train_seconds: float


def _batches():
    for seed in range(N_BATCHES):
        yield workloads.labelled((BATCH_ROWS + 0.5) / SCALE, N_COLS, seed)  # fewer, not smaller


def _data_size():
    return 1024 * int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _build(cache_dir):
    """The cap, and the seconds of building, without those of making up the rows."""
    X, y = next(_batches())
    gb.train(TRAINING, gb.Dataset([(X, y)], cache_dir=cache_dir), 2)  # compiles
    del X, y
    cap = None
    if cache_dir is not None:
        cap = BINS // 2 if SCALE >= 1 else max(BINS // 2, _data_size() + SMALL_ROOM)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    making = []

    def timed_batches():
        start = time.perf_counter()
        for batch in _batches():
            making.append(time.perf_counter() - start)
            yield batch
            start = time.perf_counter()

    start = time.perf_counter()
    ds = _held["ds"] = gb.Dataset(timed_batches(), cache_dir=cache_dir)
    seconds = time.perf_counter() - start - sum(making)
    assert ds.n_rows == N_ROWS and ds.nbytes >= BINS
    return cap, seconds


def _train():
    start = time.perf_counter()
    booster = gb.train(TRAINING, _held["ds"], N_ROUNDS)
    seconds = time.perf_counter() - start
    return seconds, [(tree.splits, tree.leaf_values) for tree in booster.trees]


def measure():
    """The `Side` in memory, and the cached one. They train in turn, and must give equal trees."""
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn) as free,
        ProcessPoolExecutor(1, spawn) as capped,
    ):
        built = free.submit(_build, None).result(), capped.submit(_build, folder).result()
        times = []
        for _ in range(N_RUNS):
            runs = [pool.submit(_train).result() for pool in (free, capped)]
            seconds, (expected, trees) = zip(*runs, strict=True)
            assert len(trees) == N_ROUNDS
            np.testing.assert_equal(trees, expected)
            times.append(seconds)
    medians = map(statistics.median, zip(*times, strict=True))
    return [Side(*own, seconds) for own, seconds in zip(built, medians, strict=True)]
