"""The back ends of a worker: the CPU's, with an exchange where a wave needs the other workers."""

from typing import Any

import numpy as np

from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.backends.search import Criterion
from gbjit.api.backends.statistics import NO_STATS, Stats
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.integrations.dask.cluster.channel import Abandoned
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.kernels.tree.nodes import NO_SPLIT
from gbjit.kernels.tree.partition import BLOCK


class RowBackend(CpuBackend):
    """For a share of the rows. Counts and histograms are summed, and each worker searches them."""

    def __init__(self, matrix: BinMatrix, peers: Peers, n_threads: int) -> None:
        super().__init__(matrix, n_threads)
        self._peers, self._parcel = peers, np.empty(0)

    def start(self, rows: Any, stats: Stats = NO_STATS, criterion: Criterion | None = None) -> bool:
        has_features = super().start(rows, stats, criterion)
        if criterion is not None:
            self._bins = self._shares_of(stats.feature_mask.repeat(self.matrix.features["n_bins"]))
        self.nodes.records["n_rows"][0] = self._peers.allreduce(self.size)
        return has_features

    def partition(self, wave: Array) -> None:
        super().partition(wave)
        records = self.nodes.records
        children = records["left"][wave] + np.array([[0], [1]])
        ours = (wave.tolist(), self.nodes.splits[["feature", "threshold"]][wave].tolist())
        counts = records["n_rows"][children]
        records["n_rows"][children] = self._peers.reduce((ours, counts), _add_counts)[1]

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        sums = super().sum_rows(wave, None, pool)  # the totals include other workers' rows
        slots = self.nodes.records["slot"][wave].tolist()
        size = len(slots) * sum(map(len, self._bins)) * pool.shape[2]
        if size > len(self._parcel):
            self._parcel = np.empty(size)
        ends = np.cumsum([len(slots) * len(bins) * pool.shape[2] for bins in self._bins])
        shares = np.split(self._parcel[:size], ends[:-1])
        for share, bins in zip(shares, self._bins, strict=True):
            for line, slot in zip(share.reshape(len(slots), -1, pool.shape[2]), slots, strict=True):
                line[:] = pool[slot, _run_or_list(bins)]
        if (k := self._exchange(shares)) is not None:
            summed, bins = shares[k].reshape(len(slots), -1, pool.shape[2]), self._bins[k]
            for line, slot in zip(summed, slots, strict=True):
                pool[slot, _run_or_list(bins)] = line
        return sums if wave[0] else self._peers.allreduce(sums[:1])

    def _shares_of(self, is_sent: Array) -> list[Array]:
        return [np.flatnonzero(is_sent)]

    def _exchange(self, shares: list[Array]) -> int | None:
        """Returns the share that now has its sums."""
        self._peers.sum_in_place(shares[0])
        return 0

    def sum_leaves(self, stats: Stats) -> Array:
        return self._peers.allreduce(super().sum_leaves(stats))


def _add_counts(ours: tuple[Any, Array], theirs: tuple[Any, Array]) -> tuple[Any, Array]:
    if ours[0] != theirs[0]:
        raise Abandoned("the workers chose different splits")
    return ours[0], ours[1] + theirs[1]


class _SharedSearch(CpuBackend):
    """Each worker searches some features, and the best of their splits wins."""

    _peers: Peers

    def find_splits(self, wave: Array) -> None:
        try:
            super().find_splits(wave)
        except Exception as error:  # of a user's gain; all the workers must then start again
            return self._agree(wave, error)
        self._agree(wave)

    def _agree(self, wave: Array, error: Exception | None = None) -> None:
        """Give each node the best of the workers' splits, or raise the first worker's error."""
        records, sides, categories = self.nodes.table.splits
        offers = error or [
            (record, sides[i], categories[i, : record["threshold"] * record["is_categorical"]])
            for i, record in zip(wave, records[wave], strict=True)
        ]
        winners = self._peers.reduce(offers, _better)
        if isinstance(winners, Exception):
            raise winners
        for i, (record, of_sides, listed) in zip(wave.tolist(), winners, strict=True):
            self.nodes.set_split(i, 0, tuple(listed.tolist()), False)  # makes room for them
            self.nodes.splits[i] = record
            self.nodes.table.splits.sides[i] = of_sides


class WideBackend(RowBackend, _SharedSearch):
    """For a share of the rows of many features. A worker sums and searches some of those."""

    def __init__(self, matrix: BinMatrix, peers: Peers, n_threads: int) -> None:
        super().__init__(matrix, peers, n_threads)
        n_bins = matrix.features["n_bins"]
        shares = matrix.bin_offsets[:-1] * peers.n_shares // (matrix.n_bins + 1)
        self._is_own = shares == peers.share
        self._share_of_bin = shares.repeat(n_bins)

    def start(self, rows: Any, stats: Stats = NO_STATS, criterion: Criterion | None = None) -> bool:
        has_features = super().start(rows, stats, criterion)
        if criterion is not None:
            self.search.choose(stats.feature_mask & self._is_own)
        return has_features

    def _shares_of(self, is_sent: Array) -> list[Array]:
        shares = range(self._peers.n_shares)
        return [np.flatnonzero(is_sent & (self._share_of_bin == k)) for k in shares]

    def _exchange(self, shares: list[Array]) -> int | None:
        self._peers.reduce_scatter(shares)
        return self._peers.share

    def add_gains(self, wave: Array, total: Array) -> None:
        super().add_gains(wave, total)
        is_own = self._share_of_bin == self._peers.share
        _share_gains(self._peers, is_own, total[is_own], total)

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        if self._share_of_bin[at_bin] == self._peers.share:
            super().force_splits(wave, at_bin, side)
        self._agree(wave)


def _run_or_list(places: Array) -> slice | Array:
    """NumPy copies a slice several times faster."""
    is_run = len(places) and places[-1] - places[0] == len(places) - 1
    return slice(places[0], places[-1] + 1) if is_run else places


def _share_gains(peers: Peers, is_own: Array, own: Array, total: Array) -> None:
    for is_theirs, gains in peers.reduce([(is_own, own)], list.__add__):
        total[is_theirs] = gains


class ColumnBackend(_SharedSearch):
    """For a share of the columns. The worker that has a split's feature marks its rows.

    Features have their numbers in the whole, and `is_own_bin` covers a whole histogram.
    """

    def __init__(self, matrix: BinMatrix, peers: Peers, is_own_bin: Array, n_threads: int) -> None:
        super().__init__(matrix, n_threads)
        self._peers = peers
        self._is_own_bin = is_own_bin
        self.n_bins = len(is_own_bin)

    def start(self, rows: Any, stats: Stats = NO_STATS, criterion: Criterion | None = None) -> bool:
        self._has_features = super().start(rows, stats, criterion)
        return self._peers.reduce(self._has_features, max)

    def share_marks(self, wave: Array) -> None:
        records, marks = self.nodes.records[wave], self.marks
        n_blocks = -((records["start"] - records["stop"]) // BLOCK)
        own = self.matrix.is_usable[self.nodes.splits["feature"][wave]].repeat(n_blocks).nonzero()
        bits = marks.goes_left_bits.reshape(len(marks.n_left), -1)
        ours = [(own, marks.n_left[own], bits[own])]
        for theirs, n_left, their_bits in self._peers.reduce(ours, list.__add__):
            marks.n_left[theirs], bits[theirs] = n_left, their_bits

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        sums = super().sum_rows(wave, totals, pool)
        return sums if wave[0] else self._peers.broadcast(sums[:1] if self._has_features else None)

    def add_gains(self, wave: Array, total: Array) -> None:
        own = total[self._is_own_bin]
        super().add_gains(wave, own)
        _share_gains(self._peers, self._is_own_bin, own, total)

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        if self._is_own_bin[at_bin]:
            super().force_splits(wave, int(self._is_own_bin[:at_bin].sum()), side)
        self._agree(wave)


def _better(ours: Any, theirs: Any) -> Any:
    """An error; or for each node the greater gain, and of equals the lowest feature."""
    for offers in ours, theirs:
        if isinstance(offers, Exception):
            return offers

    def merit(s: np.void, *_: Array) -> tuple[Any, ...]:
        return s["feature"] != NO_SPLIT, s["net_gain"], s["gain"], -s["feature"]

    return [a if merit(*a) >= merit(*b) else b for a, b in zip(ours, theirs, strict=True)]
