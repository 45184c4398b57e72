"""Sums, broadcasts and gathers among workers, all by recursive doubling.

Six workers take two steps, after the two that a power of two has no room for hand in their values:

    hand in    0 < 1    2 < 3    4    5
    step 1     0 = 2             4 = 5
    step 2     0 = 4    2 = 5
    hand back  0 > 1    2 > 3
"""

import operator
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.integrations.dask.cluster.channel import Abandoned, Channel
from gbjit.api.integrations.dask.cluster.socket_channel import SocketChannel

Value = TypeVar("Value")


def partners(rank: int, size: int) -> tuple[int | None, list[int]]:
    """The worker with which one hands in and back, if any; and its partner in each step."""
    n_steps = size.bit_length() - 1
    n_pairs = size - 2**n_steps
    is_paired = rank < 2 * n_pairs
    if is_paired and rank % 2:
        return rank - 1, []
    place = rank // 2 if is_paired else rank - n_pairs
    others = (place ^ 1 << step for step in range(n_steps))
    return rank + 1 if is_paired else None, [other + min(other, n_pairs) for other in others]


class Peers:
    """The workers of one call. Each must use these methods in the same order."""

    def __init__(
        self, rank: int, size: int, channels: Mapping[int, Channel | SocketChannel]
    ) -> None:
        self.rank, self.size, self._channels = rank, size, channels
        self._mate, self._partners = partners(rank, size)
        self.call = 0
        self.bytes_sent = 0

    def reduce(self, value: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """All the values, combined in the order of ranks. Each worker gets the same bits."""
        mate = self._mate
        if mate is not None:
            if mate < self.rank:
                self._send(mate, value)
                return self._receive(mate)
            value = combine(value, self._receive(mate))
        for other in self._partners:
            self._send(other, value)
            theirs = self._receive(other)
            value = combine(value, theirs) if self.rank < other else combine(theirs, value)
        if mate is not None:
            self._send(mate, value)
        return value

    def allreduce(self, numbers: Any) -> Array:
        return self.reduce(np.asarray(numbers), operator.add)

    @property
    def n_shares(self) -> int:
        """Of `reduce_scatter`. A worker that hands in its values has none."""
        return 1 << self.size.bit_length() - 1

    @property
    def share(self) -> int | None:
        if self._mate is None:
            return self.rank - (self.size - self.n_shares)
        return None if self._mate < self.rank else self.rank // 2

    def sum_in_place(self, floats: Array) -> None:
        """As `allreduce`, without a copy. `floats` is flat float64."""
        if self.share is None:
            self._send_parts(self.rank - 1, [floats])
            floats[:] = self._receive_floats(self.rank - 1, len(floats))
            return
        if self._mate is not None:
            self._add_received(self._mate, [floats])
        for other in self._partners:
            self._send_parts(other, [floats])
            self._add_received(other, [floats])
        if self._mate is not None:
            self._send_parts(self._mate, [floats])

    def reduce_scatter(self, shares: list[Array]) -> None:
        """The same, for this worker's share alone. Each step sends half of what is left."""
        if (own := self.share) is None:
            return self._send_parts(self.rank - 1, shares)
        if self._mate is not None:
            self._add_received(self._mate, shares)
        for step, other in enumerate(self._partners):
            side = own >> step & 1
            self._send_parts(other, shares[1 - side :: 2])
            self._add_received(other, shares := shares[side::2])

    def broadcast(self, value: Value | None) -> Any:
        """The value of the first worker whose value is not None."""
        return self.reduce(value, lambda lower, higher: higher if lower is None else lower)

    def gather(self, value: Value) -> list[Value]:
        """All the values on the first worker, and none on the others."""
        values = [value]
        for other in self._partners if self._mate is None else [self._mate, *self._partners]:
            if other < self.rank:
                self._send(other, values)
                return []
            values += self._receive(other)
        return values

    def leave(self) -> None:
        """Whoever still waits for this worker in this call then fails, rather than hangs."""
        for channel in self._channels.values():
            channel.send(self.call, [])

    def _send(self, other: int, value: Any) -> None:
        self._send_parts(other, [memoryview(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))])

    def _send_parts(self, other: int, parts: Sequence[Any]) -> None:
        self.bytes_sent += sum(part.nbytes for part in parts)
        self._channels[other].send(self.call, parts)

    def _receive_floats(self, other: int, size: int) -> Array:
        content = self._channels[other].receive(self.call)
        if len(content) != 8 * size:
            raise Abandoned("the workers sum different histograms")
        return np.frombuffer(content)

    def _add_received(self, other: int, parts: Sequence[Array]) -> None:
        theirs = self._receive_floats(other, sum(map(len, parts)))
        for part in parts:
            part += theirs[: len(part)]
            theirs = theirs[len(part) :]

    def _receive(self, other: int) -> Any:
        return pickle.loads(self._channels[other].receive(self.call))
