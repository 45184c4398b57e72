"""Timing contestants in turn."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

MIN_ROUNDS, MAX_ROUNDS, ENOUGH_SECONDS = 5, 101, 3.0


@dataclass
class Contest:
    name: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    target: float
    prepare: Callable[[], object] = lambda: None  # before each round, and not timed
    group: str | None = None  # contests whose geometric mean has a target too


def run(contest: Contest) -> tuple[float, str, float]:
    """Our median time, the fastest peer, and its median time."""
    contestants = {"gbjit": contest.ours, **contest.peers}
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for n_rounds in range(MAX_ROUNDS + 1):
        contest.prepare()
        for name, call in contestants.items():
            start = time.perf_counter()
            result = call()
            times[name].append(time.perf_counter() - start)
            del result  # freeing it is not part of the call
        if n_rounds >= MIN_ROUNDS and sum(sum(t[1:]) for t in times.values()) > ENOUGH_SECONDS:
            break
    medians = {name: statistics.median(t[1:]) for name, t in times.items()}  # the first warms up
    fastest = min(contest.peers, key=medians.__getitem__)
    return medians["gbjit"], fastest, medians[fastest]
