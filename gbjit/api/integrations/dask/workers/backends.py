"""The back ends of a worker: the CPU's, with an exchange where a wave needs the other workers."""

from typing import Any

import numpy as np

from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.backends.nodes import Nodes
from gbjit.api.backends.search import Criterion
from gbjit.api.backends.statistics import Stats
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.integrations.dask.cluster.channel import Abandoned
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.kernels.tree.nodes import NO_SPLIT


class RowBackend(CpuBackend):
    """For a share of the rows. Counts and histograms are summed, and each worker searches them."""

    def __init__(self, matrix: BinMatrix, peers: Peers, n_threads: int) -> None:
        super().__init__(matrix, n_threads)
        self._peers = peers

    def start(self, nodes: Nodes, rows: Any) -> None:
        super().start(nodes, rows)
        nodes.records["n_rows"][0] = self._peers.allreduce(self.size)

    def partition(self, wave: Array) -> None:
        super().partition(wave)
        nodes = self.nodes
        n_rows = nodes.records["n_rows"][nodes.n_nodes - 2 * len(wave) : nodes.n_nodes]
        splits = wave.tolist(), nodes.splits[["feature", "threshold"]][wave].tolist()
        n_rows[:] = self._peers.reduce((splits, n_rows.copy()), _add_counts)[1]

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        sums = super().sum_rows(wave, None, pool)  # the totals include other workers' rows
        is_sent = self.feature_mask.repeat(self.matrix.features["n_bins"])
        slots = self.nodes.records["slot"][wave]
        sent = slots if is_sent.all() else np.ix_(slots, is_sent)
        summed = self._peers.allreduce(np.concatenate([self.pool.slots[sent], sums[:, None]], 1))
        self.pool.slots[sent] = summed[:, :-1]
        return summed[:, -1]

    def sum_leaves(self, leaves: Array, stats: Stats) -> Array:
        return self._peers.allreduce(super().sum_leaves(leaves, stats))


def _add_counts(ours: tuple[Any, Array], theirs: tuple[Any, Array]) -> tuple[Any, Array]:
    if ours[0] != theirs[0]:
        raise Abandoned("the workers chose different splits")
    return ours[0], ours[1] + theirs[1]


class ColumnBackend(CpuBackend):
    """For a share of the columns. The best of the workers' splits wins, and its finder marks rows.

    Features have their numbers in the whole, and `is_own_bin` covers a whole histogram.
    """

    def __init__(self, matrix: BinMatrix, peers: Peers, is_own_bin: Array, n_threads: int) -> None:
        super().__init__(matrix, n_threads)
        self._peers = peers
        self._is_own_bin = is_own_bin
        self.n_bins = len(is_own_bin)

    def load(self, stats: Stats, feature_mask: Array, criterion: Criterion | None = None) -> bool:
        return self._peers.reduce(super().load(stats, feature_mask, criterion), max)

    def share_marks(self) -> None:
        records, bits = (array[: self.splitter.n_blocks] for array in self.splitter.blocks)
        is_own = self.matrix.is_usable[self.nodes.splits["feature"][records["node"]]]
        marks = [(is_own, records["n_left"][is_own], bits[is_own])]
        for is_theirs, n_left, their_bits in self._peers.reduce(marks, list.__add__):
            records["n_left"][is_theirs], bits[is_theirs] = n_left, their_bits

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        sums = super().sum_rows(wave, totals, pool)
        if self.nodes.n_nodes > 1:
            return sums
        return self._peers.broadcast(sums if self.has_features else None)

    def find_splits(self, wave: Array) -> None:
        try:
            super().find_splits(wave)
        except Exception as error:  # of a user's gain; all the workers must then start again
            self._agree(wave, error)
        else:
            self._agree(wave)

    def add_gains(self, wave: Array, total: Array) -> None:
        own = total[self._is_own_bin]
        super().add_gains(wave, own)
        for is_theirs, gains in self._peers.reduce([(self._is_own_bin, own)], list.__add__):
            total[is_theirs] = gains

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        if self._is_own_bin[at_bin]:
            super().force_splits(wave, int(self._is_own_bin[:at_bin].sum()), side)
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


def _better(ours: Any, theirs: Any) -> Any:
    for offers in ours, theirs:
        if isinstance(offers, Exception):
            return offers
    return [
        max(pair, key=lambda offer: _merit(offer[0])) for pair in zip(ours, theirs, strict=True)
    ]


def _merit(split: np.void) -> tuple[Any, ...]:
    """Of equal gains, the lowest feature wins, as in one process."""
    return split["feature"] != NO_SPLIT, split["net_gain"], split["gain"], -split["feature"]
