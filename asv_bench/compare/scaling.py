"""Our own times on 1, 2, 4, ... threads, and the share of a round that no thread can help with."""

import statistics
import time
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import gbjit as gb
from asv_bench.benchmarks import jobs, workloads
from asv_bench.compare.simulation import simulated_seconds
from asv_bench.compare.timing import median_seconds
from gbjit.kernels.jit import threads

MANY = 16  # threads, for which the speed-ups have targets


class Rounds(NamedTuple):
    """Of a job, without binning."""

    job: str
    n_rounds: int
    serial_target: float | None = None
    speed_up_target: float | None = None


ROUNDS = (
    Rounds("10k x 28, 63 leaves", 100, serial_target=0.1),
    Rounds("100k x 28", 50, speed_up_target=6),
    Rounds("1M x 28, 63 leaves", 20, serial_target=0.02, speed_up_target=10),
    Rounds("200k x 500", 5),
)


def _kernels():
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


def report(most_threads):
    """Print the speed-ups. For each of `ROUNDS`, return it, its serial share and those, by count.

    The serial share is the time spent outside the pool, over the whole time on one thread.
    """
    counts = [n for n in (2**k for k in range(1, 16)) if n < most_threads] + [most_threads]
    print(f"\n{'Speed-up on so many threads':38} {'ms on 1':>9}", *(f"{n:6}" for n in counts))
    for name, call in _kernels():
        _speed_ups(name, call, counts)
    found = []
    for rounds in ROUNDS:
        job, n_rounds = jobs.JOBS[rounds.job], min(rounds.n_rounds, jobs.N_ROUNDS)
        call = partial(gb.train, job.params, gb.Dataset(*job.data()[:2]), n_rounds)
        alone, speed_ups = _speed_ups(f"{n_rounds} rounds, {job.name}", call, counts)
        outside = statistics.median(_outside_pool(call, most_threads) for _ in range(3))
        if rounds.speed_up_target and most_threads < MANY:
            speed_ups[MANY] = alone / simulated_seconds(call, MANY)
        found.append((rounds, outside / alone, speed_ups))
    return found


def _speed_ups(name, call, counts):
    alone = median_seconds(partial(call, n_threads=1))
    speed_ups = {n: alone / median_seconds(partial(call, n_threads=n)) for n in counts}
    print(f"{name:38} {alone * 1e3:9.2f}", *(f"{s:6.2f}" for s in speed_ups.values()), flush=True)
    return alone, speed_ups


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
