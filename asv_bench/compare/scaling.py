"""Our own times on 1, 2, 4, ... threads, and the share of a round that no thread can help with."""

import statistics
import time
from functools import partial
from unittest.mock import patch

import gbjit as gb
from asv_bench.benchmarks import workloads
from asv_bench.compare.timing import median_seconds
from gbjit.kernels.jit import threads

N_ROUNDS = 10
SERIAL_TARGET = 0.05


def _calls():
    """(name, a function of n_threads)"""
    X, y = workloads.labelled(2_000_000, 28)
    ds, stats = gb.Dataset(X), workloads.statistics(len(X))
    yield "Dataset, 2M x 28", partial(gb.Dataset, X)
    for share in 1, 0.02:
        rows = workloads.leaf(len(X), share)
        name = f"histograms, {share:.0%} of 2M x 28"
        yield name, partial(ds.construct_histograms, stats, rows=rows)
    yield "split, 100% of 2M", partial(ds.split, 0, 127)
    yield "predict, 2M x 28", partial(workloads.trained(X[:100_000], y[:100_000]).predict, X)
    for name, shape in workloads.TRAINING_SHAPES.items():
        ds = gb.Dataset(*workloads.labelled(*shape))
        yield f"{N_ROUNDS} rounds, {name}", partial(gb.train, workloads.TRAINING, ds, N_ROUNDS)


def report(most_threads):
    counts = [n for n in (2**k for k in range(1, 16)) if n < most_threads] + [most_threads]
    print(f"\n{'Speed-up on so many threads':38} {'ms on 1':>9}", *(f"{n:6}" for n in counts))
    for name, call in _calls():
        alone, *times = (median_seconds(partial(call, n_threads=n)) for n in (1, *counts))
        print(f"{name:38} {alone * 1e3:9.2f}", *(f"{alone / t:6.2f}" for t in times), flush=True)


def serial_shares(n_threads):
    """(name, the time that a round spends outside the pool, over a whole round on one thread)"""
    for name, shape in workloads.TRAINING_SHAPES.items():
        call = partial(
            gb.train, workloads.TRAINING, gb.Dataset(*workloads.labelled(*shape)), N_ROUNDS
        )
        alone = median_seconds(partial(call, n_threads=1))
        call(n_threads=n_threads)
        outside = statistics.median(_outside_pool(call, n_threads) for _ in range(3))
        yield f"serial share of a round, {name}", outside / alone


def _outside_pool(call, n_threads):
    inside, run_in_pool = [], threads.run_in_pool

    def timed(*arguments):
        start = time.perf_counter()
        ran = run_in_pool(*arguments)
        inside.append(time.perf_counter() - start)
        return ran

    with patch.object(threads, "run_in_pool", timed):
        start = time.perf_counter()
        call(n_threads=n_threads)
        return time.perf_counter() - start - sum(inside)
