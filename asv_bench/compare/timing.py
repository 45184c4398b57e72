"""Timing contestants in turn. `run` gives our median time, the closest peer, and its median."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from asv_bench.benchmarks.workloads import SCALE

MIN_ROUNDS, MAX_ROUNDS, ENOUGH_SECONDS = 5, 101, 1.5
OUT_OF_REACH = 1.3  # times the fastest peer's first time
SHORT_SECONDS = 1 if SCALE >= 1 else 0  # one run of less is too uncertain to drop a peer by


def _timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result  # freeing the result is not part of the call


def median_seconds(call):
    call()
    times = []
    while len(times) < 3 or (sum(times) < ENOUGH_SECONDS / 5 and len(times) < MAX_ROUNDS):
        times.append(_timed(call)[0])
    return statistics.median(times)


@dataclass
class Contest:
    """Short calls. Each peer meets us alone, so both find the caches as the other left them."""

    name: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    target: float | None
    prepare: Callable[[], object] = lambda: None  # before each round, and not timed
    group: str | None = None  # contests whose geometric mean has a target too
    limit: float | None = None  # a target in seconds, in place of a ratio
    ceiling: float | None = None  # a target for our time over the peer's, which is then the ratio

    def run(self):
        duels = [(name, *self._duel(peer)) for name, peer in self.peers.items()]
        name, ours, theirs = min(duels, key=lambda duel: duel[2] / duel[1])
        return ours, name, theirs

    def _duel(self, peer):
        times = [], []
        for n_rounds in range(MAX_ROUNDS + 1):
            self.prepare()
            for call, taken in zip((self.ours, peer), times, strict=True):
                taken.append(_timed(call)[0])
            if n_rounds >= MIN_ROUNDS and sum(sum(t[1:]) for t in times) > ENOUGH_SECONDS:
                break
        return [statistics.median(t[1:]) for t in times]  # the first round warms up


@dataclass
class Race(Contest):
    """Long calls, already warm. The first round checks the results, and drops the slow peers.

    `check` gives a peer's held-out loss over ours. A peer that learns too different a model is
    still timed, and reported; but the row does not count if that peer is the fastest.
    """

    check: Callable[[object, str, object], float] | None = None
    tolerance: float = 0.01
    n_rounds: int = 3 if SCALE >= 1 else 1
    min_seconds: float = 5.0  # of our own time, so that short training gets many rounds
    max_rounds: int = 31

    def run(self):
        first, expected = _timed(self.ours)
        ours, theirs, losses = [first], {}, {}
        for name, peer in self.peers.items():
            seconds, result = _timed(peer)
            losses[name] = self.check(expected, name, result)
            theirs[name] = [seconds]
        best = {name: self._best(name, times[0]) for name, times in theirs.items()}
        reach = OUT_OF_REACH * min(best.values())
        theirs = {name: times for name, times in theirs.items() if best[name] <= reach}
        while len(ours) < self.n_rounds or (
            sum(ours) < self.min_seconds * SCALE and len(ours) < self.max_rounds
        ):
            ours.append(_timed(self.ours)[0])
            for name, times in theirs.items():
                times.append(_timed(self.peers[name])[0])
        name = min(theirs, key=lambda name: statistics.median(theirs[name]))
        for peer, loss in losses.items():
            # Scaled down, a few trees on a few rows differ by chance.
            if abs(loss - 1) > (self.tolerance if SCALE >= 1 else 1):
                note = f"{self.name}: the held-out loss of {peer} is {loss - 1:+.1%} from ours"
                assert peer != name, note
                print(f"({note})")
        return statistics.median(ours), name, statistics.median(theirs[name])

    def _best(self, peer, first):
        n_more = 2 if first < SHORT_SECONDS else 0
        return min([first, *(_timed(self.peers[peer])[0] for _ in range(n_more))])
