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
        self._peers = peers

    def start(self, rows: Any, stats: Stats = NO_STATS, criterion: Criterion | None = None) -> bool:
        has_features = super().start(rows, stats, criterion)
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
        is_sent = self.stats.feature_mask.repeat(self.matrix.features["n_bins"])
        slots = self.nodes.records["slot"][wave]
        sent = slots if is_sent.all() else np.ix_(slots, is_sent)
        summed = self._peers.allreduce(np.concatenate([pool[sent], sums[wave, None]], 1))
        pool[sent], sums[wave] = summed[:, :-1], summed[:, -1]
        return sums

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
            is_sent = stats.feature_mask.repeat(self.matrix.features["n_bins"])
            shares = range(self._peers.n_shares)
            self._bins = [_run_or_list(is_sent & (self._share_of_bin == k)) for k in shares]
        return has_features

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        sums = CpuBackend.sum_rows(self, wave, None, pool)
        slots = self.nodes.records["slot"][wave]
        places = [(slots if isinstance(b, slice) else slots[:, None], b) for b in self._bins]
        summed = self._peers.reduce_scatter([pool[place] for place in places])
        if (share := self._peers.share) is not None:
            pool[places[share]] = summed
        return sums if wave[0] else self._peers.allreduce(sums[:1])

    def add_gains(self, wave: Array, total: Array) -> None:
        super().add_gains(wave, total)
        is_own = self._share_of_bin == self._peers.share
        _share_gains(self._peers, is_own, total[is_own], total)

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        if self._share_of_bin[at_bin] == self._peers.share:
            super().force_splits(wave, at_bin, side)
        self._agree(wave)


def _run_or_list(mask: Array) -> slice | Array:
    """NumPy copies a slice several times faster."""
    places = np.flatnonzero(mask)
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
