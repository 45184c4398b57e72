"""The `Backend` of a dataset in this process's memory. interface.py describes its methods."""

import math
from typing import Any

import numpy as np

from gbjit.api.backends import statistics
from gbjit.api.backends.choosing import ChosenSplits
from gbjit.api.backends.histogram_builder import HistogramBuilder
from gbjit.api.backends.nodes import ROOT, Nodes
from gbjit.api.backends.offers import OfferSearch
from gbjit.api.backends.search import Criterion, Layout, SplitSearch
from gbjit.api.backends.statistics import NO_STATS, Stats
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.scalars import as_flag
from gbjit.api.inputs.selection import as_indices
from gbjit.kernels.jit.compiler import variants
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.tree import leaves as leaf_kernels
from gbjit.kernels.tree.partition import BLOCK, Marks, mark_rows, place_rows

ROWS_PER_WORK = 2  # moving rows between cores costs much of what dividing them does
NO_ROWS = np.empty(0, np.int32)


class CpuBackend:
    empty: Any = staticmethod(np.empty)
    wave_share = 1 / 6

    def __init__(self, matrix: BinMatrix, n_threads: int) -> None:
        self.matrix = matrix
        self.n_threads = n_threads
        self.n_bins = matrix.n_bins
        self.nodes = Nodes()
        self.builder: Any = HistogramBuilder(matrix, n_threads)
        self.search: Any = None  # a SplitSearch, once there is a criterion
        self.buffer: Any = NO_ROWS  # the rows of all nodes but the root
        self.marks = Marks(*[NO_ROWS] * 5)
        self._kernel = variants()

    def read_rows(self, given: Any) -> Any:
        return as_indices("row", given, self.matrix.n_rows, self.n_threads)

    def read_stats(self, given: Any, as_floats: bool = False) -> Stats:
        return statistics.read_stats(given, self.matrix.n_rows, as_floats)

    def start(self, rows: Any, stats: Stats = NO_STATS, criterion: Criterion | None = None) -> bool:
        self.sample, self.stats = rows, stats
        self.size = self.matrix.n_rows if rows is None else len(rows)
        self._root_rows = NO_ROWS if rows is None else rows
        n_threads = threads_for(self.size // ROWS_PER_WORK, self.n_threads)
        self._mark, self._place = (self._kernel(k, n_threads) for k in (mark_rows, place_rows))
        if stats.n_sums:
            self.builder.load(stats, rows)
        if criterion is not None:
            is_resized = stats.n_sums != self.nodes.sums.shape[1]
            if is_resized:
                self.nodes = criterion.new_nodes(self.matrix, stats.n_sums)
            layout = Layout(len(stats.columns), stats.n_groups * (stats.by is not None))
            if is_resized or self.search is None or not self.search.adopt(criterion, layout):
                kind = OfferSearch if criterion.by_offers else SplitSearch
                kind = kind if criterion.choose is None else ChosenSplits
                self.search = kind(self.matrix, criterion, self.nodes, layout, self.n_threads)
            self.search.choose(stats.feature_mask)
        self.nodes.reset(self.size)
        return bool(np.count_nonzero(stats.feature_mask))

    def finish(self, keeps_buffers: bool = True) -> None:
        self.sample, self._root_rows, self.stats = None, NO_ROWS, NO_STATS
        if not (self.builder.unload() or keeps_buffers):
            self.builder = HistogramBuilder(self.matrix, self.n_threads)
        if not keeps_buffers:
            self.buffer = NO_ROWS

    def partition(self, wave: Array) -> None:
        if 2 * self.size >= len(self.buffer):
            self.reserve_rows(wave)
        if (n_blocks := self.size // BLOCK + len(wave)) > len(self.marks.n_left):
            self.marks = _new_marks(self.matrix, n_blocks + n_blocks // 8 + 64, self.n_threads)
        table, rows = self.nodes.table, self.buffer if wave.item(0) else self._root_rows
        self._mark.run(self.matrix.stored_columns, table, wave, rows, self.marks)
        self.share_marks(wave)
        self._place.run(table.nodes, wave, rows, self.marks, self.buffer)

    def settle(self) -> None:
        """The CPU counts at once."""

    def share_marks(self, wave: Array) -> None:
        """Workers that each have some of the features exchange their `marks` here."""

    def reserve_rows(self, wave: Array) -> None:
        """The buffer gets its second half only when the root's children are split."""
        if (size := self.size * (2 if wave[0] else 1)) >= len(old := self.buffer):
            spare = 1 if self.sample is None else size // 32 + 1  # the next sample may be larger
            self.buffer = self.empty(size + spare, np.int32)
            if len(old):
                self.buffer[: len(old)] = old

    def build_histograms(self, wave: Array) -> None:
        nodes = self.nodes
        if wave.item(0):
            self.sum_rows(wave, nodes.sums if self.search.criterion.inherits else None, nodes.pool)
        else:
            nodes.sums[0] = self.sum_rows(wave, None, nodes.pool)[0]

    def construct_histogram(self) -> Array:
        is_whole = np.count_nonzero(self.stats.feature_mask) == len(self.matrix.usable)
        shape = self.matrix.n_bins, self.stats.n_sums
        hist = (np.empty if is_whole else np.zeros)(shape, self.stats.hist_dtype)
        self.nodes.records["slot"][0] = 0
        self.sum_rows(ROOT, None, hist[None])
        return hist

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        """As `HistogramBuilder.build`."""
        if wave.item(0):
            return self.builder.build(self.nodes.records, wave, self.buffer, totals, pool)
        sums = self.builder.build(self.nodes.records, wave, self._root_rows, totals, pool)
        for at, total in enumerate(sums[0].tolist()):
            if not math.isfinite(total):
                k = at % len(self.stats.columns)
                statistics.refuse_not_finite(k, self.stats.columns[k], self.sample)
        return sums

    def find_splits(self, wave: Array) -> None:
        self.search.find(wave)

    def add_gains(self, wave: Array, total: Array) -> None:
        self.search.add_gains(wave, total, self.search.criterion.rules.min_gain_to_split)

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        self.search.force(wave, at_bin, side)

    def rows_of(self, node: int) -> Any:
        if node:
            records = self.nodes.records
            return self.buffer[records["start"][node] : records["stop"][node]]
        return np.arange(self.size, dtype=np.int32) if self.sample is None else self.sample

    def sum_leaves(self, stats: Stats) -> Array:
        statistics.check_exact(stats.columns, self.size)
        leaves, rows = self.nodes.records.take(self.nodes.leaves), self.leaf_rows()
        sums = np.zeros((len(stats.columns), len(leaves)), statistics.sum_dtype(stats.columns))
        n_threads = threads_for(self.size, self.n_threads)
        blocks = balanced_blocks(offsets_of(leaves["stop"] - leaves["start"]), n_threads)
        for k, column in enumerate(stats.columns):
            leaf_kernels.sum_leaves(leaves, rows, column, blocks, sums[k], n_threads=n_threads)
            for leaf in self.nodes.leaves[~np.isfinite(sums[k])]:
                statistics.refuse_not_finite(k, column, self.rows_of(leaf))
        return sums.T.copy()

    def add_leaf_values(self, values: Array, out: Any = None) -> Any:
        out = np.zeros(self.size, values.dtype) if out is None else out
        nodes, n_threads = self.nodes.in_use, threads_for(2 * self.size, self.n_threads)
        cursors = np.empty((n_threads, len(nodes) + 8), np.int64)  # a cache line apart
        add = self._kernel(leaf_kernels.add_leaf_values, n_threads, values.dtype, out.dtype)
        add.run(nodes, self.leaf_rows(), values, cursors, out)
        return out

    def hand_out(self, vector: Any, on_device: Any) -> Any:
        as_flag("on_device", on_device)
        return vector

    def leaf_rows(self) -> Any:
        return self.buffer if self.nodes.n_leaves > 1 else self.rows_of(0)


def _new_marks(matrix: BinMatrix, n_blocks: int, n_threads: int) -> Marks:
    columns = matrix.stored_columns
    n_bins = max(256, columns.places["n_group_bins"].max(initial=0)) + 64  # a cache line apart
    by_bin, by_stored_bin = np.empty((2, n_threads, n_bins), np.uint8)
    by_row = np.zeros((n_threads, matrix.n_rows if len(columns.indptr) > 1 else 0), np.uint8)
    bits = np.empty(n_blocks * BLOCK // 8, np.uint8)
    return Marks(bits, np.empty(n_blocks, np.int64), by_bin, by_stored_bin, by_row)
