"""The `Backend` of a dataset in this process's memory. interface.py describes its methods."""

from typing import Any

import numpy as np

from gbjit.api.backends import statistics
from gbjit.api.backends.histogram_builder import HistogramBuilder, Purpose
from gbjit.api.backends.nodes import ROOT, Nodes
from gbjit.api.backends.pool import Pool
from gbjit.api.backends.row_splitter import RowSplitter
from gbjit.api.backends.search import Criterion, SplitSearch
from gbjit.api.backends.statistics import Stats
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.scalars import as_flag
from gbjit.api.inputs.selection import as_indices
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.search.state import Gains
from gbjit.kernels.tree import leaves as leaf_kernels
from gbjit.kernels.tree.nodes import Rows

ROWS_PER_WORK = 2  # moving rows between cores costs much of what dividing them does
MAX_IDLE_BYTES = 2 << 20  # of buffers that are kept for the next of a user's small calls
NO_ROWS = np.empty(0, np.int32)
NO_STATS = Stats(())
_NO_SPANS = Rows(NO_ROWS, False, False)


class CpuBackend:
    # Set by `start` and `load`:
    nodes: Nodes
    sample: Any  # the root's rows, or None for all
    size: int  # how many those are
    stats: Stats
    search: SplitSearch
    pool: Pool
    splitter: RowSplitter

    def __init__(self, matrix: BinMatrix, n_threads: int) -> None:
        self.matrix = matrix
        self.n_threads = n_threads
        self.n_bins = matrix.n_bins
        self.buffer: Any = NO_ROWS  # the rows of all nodes but the root
        self._builder: HistogramBuilder | None = None
        self._splitters: dict[int, RowSplitter] = {}  # by their threads
        self._search_key: Any = None
        self._add_floats = leaf_kernels.add_leaf_values.specialize(
            threads_for(2 * matrix.n_rows, n_threads)
        )

    def read_rows(self, given: Any) -> Any:
        return as_indices("row", given, self.matrix.n_rows, self.n_threads)

    def read_stats(self, given: Any, as_floats: bool = False) -> Stats:
        return statistics.read_stats(given, self.matrix.n_rows, as_floats)

    def zeros(self, size: int) -> Any:
        return np.zeros(size, np.int32)

    def hand_out(self, vector: Any, on_device: Any) -> Any:
        as_flag("on_device", on_device)
        return vector

    def start(self, nodes: Nodes, rows: Any) -> None:
        self.nodes = nodes
        self.sample = rows
        self.size = self.matrix.n_rows if rows is None else len(rows)
        nodes.reset(self.size)
        self.prepare_rows()

    def load(self, stats: Stats, feature_mask: Array, criterion: Criterion | None = None) -> bool:
        self.stats = stats
        self.feature_mask = feature_mask = feature_mask & self.matrix.is_usable
        self.prepare_builder()
        if criterion is not None:
            key = len(stats.columns), stats.n_sums
            if key != self._search_key or criterion is not self.search.criterion:
                self.search = SplitSearch(self.matrix, criterion, *key, self.n_threads)
                if key != self._search_key:
                    self.pool = Pool(self.matrix.n_bins, stats.n_sums)
                self._search_key = key
            self.search.choose(feature_mask)
            self.nodes.table.feature_masks[0] = feature_mask
        self.has_features = bool(np.count_nonzero(feature_mask))
        return self.has_features

    def unload(self, keeps_buffers: bool = True) -> None:
        self.sample, self.stats, self._root_rows = None, NO_STATS, _NO_SPANS
        if not keeps_buffers:
            self.buffer, self._rows = NO_ROWS, _NO_SPANS
        if self._builder is not None:
            self._builder.stats = NO_STATS
            if not keeps_buffers and self._builder.nbytes > MAX_IDLE_BYTES:
                self._builder = None

    def partition(self, wave: Array) -> None:
        nodes = self.nodes
        is_root = nodes.n_nodes == 3
        if len(self.buffer) <= 2 * self.size:
            self.reserve_rows()
        if is_root:
            n_threads = threads_for(self.size // ROWS_PER_WORK, self.n_threads)
            if n_threads not in self._splitters:
                self._splitters[n_threads] = RowSplitter(self.matrix, n_threads)
            self.splitter = self._splitters[n_threads]
        rows = self._root_rows if is_root else self._rows
        self.splitter.mark(nodes, wave, rows, self.size)
        self.share_marks()
        self.splitter.place(nodes, wave, rows, self.buffer)

    def share_marks(self) -> None:
        """Workers that each have some of the features exchange the splitter's blocks here."""

    def build_histograms(self, wave: Array) -> None:
        nodes = self.nodes
        self.pool.reserve(nodes.n_slots, nodes.max_slots)
        is_root = nodes.n_nodes == 1
        totals = nodes.sums if self.search.criterion.inherits and not is_root else None
        sums = self.sum_rows(wave, totals, self.pool.by_slot)
        if is_root:
            nodes.sums[0] = sums[0]

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        """As `HistogramBuilder.build`."""
        assert self._builder is not None
        is_root = self.nodes.n_nodes == 1
        rows = self._root_rows if is_root else self._rows
        sums = self._builder.build(self.nodes.records, wave, rows, totals, pool)
        if is_root and self.has_features:
            statistics.check_finite(sums[0], self.stats, self.sample)
        return sums

    def find_splits(self, wave: Array) -> None:
        if len(wave):
            self.search.find(self.nodes, self.pool, wave)

    def add_gains(self, wave: Array, total: Array) -> None:
        gains = Gains(total[None], 0, self.search.criterion.rules.min_gain_to_split)
        self.search.find(self.nodes, self.pool, wave, gains)

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        self.search.force(self.nodes, self.pool, wave, at_bin, side)

    def histogram(self, node: int) -> Array:
        return self.pool.slots[self.nodes.records["slot"][node]]

    def construct_histogram(self) -> Array:
        is_whole = np.count_nonzero(self.feature_mask) == len(self.matrix.usable)
        shape = self.matrix.n_bins, self.stats.n_sums
        hist = (np.empty if is_whole else np.zeros)(shape, self.stats.hist_dtype)
        self.nodes.records["slot"][0] = 0
        self.sum_rows(ROOT, None, hist.reshape(1, hist.size))
        return hist

    def rows_of(self, node: int) -> Any:
        if node:
            records = self.nodes.records
            return self.buffer[records["start"][node] : records["stop"][node]]
        return np.arange(self.size, dtype=np.int32) if self.sample is None else self.sample

    def sum_leaves(self, leaves: Array, stats: Stats) -> Array:
        statistics.check_exact(stats.columns, self.size)
        records = self.nodes.records.take(leaves)
        sums = np.zeros((len(stats.columns), len(leaves)), statistics.sum_dtype(stats.columns))
        n_threads = threads_for(self.size, self.n_threads)
        blocks = balanced_blocks(offsets_of(records["stop"] - records["start"]), n_threads)
        rows = self.leaf_rows()
        for k, column in enumerate(stats.columns):
            leaf_kernels.sum_leaves(records, rows, column, blocks, sums[k], n_threads=n_threads)
            if not np.isfinite(sums[k]).all():
                bad_leaf = leaves[np.isfinite(sums[k]).argmin()]
                statistics.refuse_not_finite(k, column, self.rows_of(bad_leaf))
        return sums.T.copy()

    def add_leaf_values(self, values: Array, out: Any) -> None:
        records = self.nodes.records[: self.nodes.n_nodes]
        n_threads = self._add_floats.n_threads
        cursors = np.empty((n_threads, len(records) + 8), np.int64)  # a cache line apart
        add = self._add_floats
        if values.dtype.kind != "f":
            add = leaf_kernels.add_leaf_values.specialize(n_threads)
        add.run(records, self.leaf_rows(), values, cursors, out)

    def leaf_rows(self) -> Any:
        """What the spans of the nodes without children refer to."""
        return self.buffer if self.nodes.n_nodes > 1 else self.rows_of(0)

    def prepare_rows(self) -> None:
        rows = self.sample
        some = [] if rows is None else rows[:: len(rows) // 16 + 1].tolist()
        are_ascending = some == sorted(some)  # shuffled rows would miss the cache in every column
        self._root_rows = Rows(NO_ROWS if rows is None else rows, rows is None, are_ascending)
        self._rows = Rows(self.buffer, False, are_ascending)

    def reserve_rows(self) -> None:
        """The buffer gets its second half only when the root's children are split."""
        size = self.size if self.nodes.n_nodes == 3 else 2 * self.size
        if size > len(old := self.buffer) or old is NO_ROWS:
            spare = 1 if self.sample is None else size // 32 + 1  # the next sample may be larger
            self.buffer = self.empty_rows(size + spare)
            if len(old):
                self.buffer[: len(old)] = old
            self.prepare_rows()

    def empty_rows(self, size: int) -> Any:
        return np.empty(size, np.int32)

    def prepare_builder(self) -> None:
        statistics.check_exact(self.stats.columns, self.size)
        purpose = Purpose.of(self.matrix, self.stats, self.size, self.n_threads)
        if self._builder is None or self._builder.purpose != purpose:
            self._builder = HistogramBuilder(self.matrix, purpose)
        self._builder.load(self.stats, self.feature_mask, self.size)
