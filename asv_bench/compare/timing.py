"""Timing contestants in turn."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

MIN_ROUNDS, MAX_ROUNDS, ENOUGH_SECONDS = 5, 101, 1.5


@dataclass
class Contest:
    name: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    target: float
    prepare: Callable[[], object] = lambda: None  # before each round, and not timed
    group: str | None = None  # contests whose geometric mean has a target too


def run(contest: Contest) -> tuple[float, str, float]:
    """Our median time, the peer that comes closest, and its median time.

    Each peer meets us alone, so that both sides find the caches as the other left them.
    """
    duels = [(name, *_duel(contest, peer)) for name, peer in contest.peers.items()]
    name, ours, theirs = min(duels, key=lambda duel: duel[2] / duel[1])
    return ours, name, theirs


def _duel(contest: Contest, peer: Callable[[], object]) -> list[float]:
    times: tuple[list[float], ...] = [], []
    for n_rounds in range(MAX_ROUNDS + 1):
        contest.prepare()
        for call, taken in zip((contest.ours, peer), times, strict=True):
            start = time.perf_counter()
            result = call()
            taken.append(time.perf_counter() - start)
            del result  # freeing it is not part of the call
        if n_rounds >= MIN_ROUNDS and sum(sum(t[1:]) for t in times) > ENOUGH_SECONDS:
            break
    return [statistics.median(t[1:]) for t in times]  # the first round warms up
