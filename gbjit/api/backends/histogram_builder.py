"""The buffers and the kernel calls that build a wave's histograms on the CPU."""

from functools import partial
from typing import Any

import numpy as np

from gbjit.api.backends.statistics import NO_STATS, Stats, check_exact, sum_dtype
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.storage.store import ROWS_PER_BIN, next_power_of_two
from gbjit.api.common.arrays import Array, aligned_empty, per_thread
from gbjit.kernels.histogram.build import Pass, build_histograms
from gbjit.kernels.histogram.fix import fix_histograms
from gbjit.kernels.histogram.ordering import order_stats
from gbjit.kernels.jit.compiler import variants
from gbjit.kernels.jit.threads import even_blocks, threads_for
from gbjit.kernels.tree.nodes import NODE

MAX_WIDTH = 8  # statistics summed at once: a cache line for each bin
MAX_IDLE_BYTES = 2 << 20  # of buffers that are kept for the next of a user's small calls
# Row-wise, the rows are summed in parts. These decide the bits of the result.
MAX_PARTS = 32
PART_ROWS = 8192  # at least, and at least two for each bin: a part's histogram has to be merged


class HistogramBuilder:
    def __init__(self, matrix: BinMatrix, n_threads: int) -> None:
        self._matrix = matrix
        self._max_threads = n_threads
        self._passes: list[Pass] = []
        self._ordered = np.empty(0)
        self._purpose: Any = None
        self._planned: Any = None

    def load(self, stats: Stats, rows: Array | None) -> None:
        """Sum these statistics from now on, over parts of these rows."""
        matrix, self._stats = self._matrix, stats
        n_rows = matrix.n_rows if rows is None else len(rows)
        check_exact(stats.columns, n_rows)
        work = n_rows * matrix.row_cost + ROWS_PER_BIN * matrix.n_bins
        self._n_threads = threads_for(work, self._max_threads)
        dtype = stats.columns[0].dtype if stats.columns else np.int64
        # int32 keeps more bins in the first cache.
        lane_dtype = np.int32 if dtype == np.int8 and n_rows < 2**24 else sum_dtype(stats.columns)
        purpose = dtype, lane_dtype, stats.hist_dtype, len(stats.columns), stats.counted
        if purpose != self._purpose:
            self._prepare(dtype, lane_dtype)
            self._purpose = purpose
        if stats.scales is not None:
            self._passes[0].units[: len(stats.scales)] = stats.scales
        threads = threads_for(n_rows // 2, self._max_threads), self._n_threads
        if (key := (stats.feature_mask.tobytes(), threads)) != self._planned:
            self._plan(*threads)
            self._planned = key
        if (size := n_rows * self._passes[0].width) > len(self._ordered):
            self._ordered = np.empty(size + size // 32, dtype)  # training touches only half of it

    def unload(self) -> bool:
        """Let go of the statistics, and say whether the buffers are small."""
        self._stats = NO_STATS
        return self._ordered.nbytes + sum(p.scratch.nbytes for p in self._passes) < MAX_IDLE_BYTES

    def build(
        self, nodes: Array, wave: Array, rows: Array, totals: Array | None, pool: Array
    ) -> Array:
        """Fill the nodes' slots. Most frequent bins come from totals[node].

        Without totals, or if the statistics are integers, each node's sums are found and returned.
        """
        has_totals = totals is not None and self._stats.scales is None
        if totals is None or not has_totals:
            totals = np.zeros((len(nodes), self._stats.n_sums), pool.dtype)
        if not self._stats.row_wise:
            self._sum(nodes, wave, rows, has_totals, totals, pool)
            return totals
        for k, node in enumerate(wave):
            start, stop = nodes["start"].item(node), nodes["stop"].item(node)
            part_rows = max(PART_ROWS, 2 * self._matrix.n_bins)
            most = min(MAX_PARTS, min(stop - start, self._matrix.n_rows) // part_rows)
            if most < 2:
                self._sum(nodes, wave[k : k + 1], rows, has_totals, totals, pool)
                continue
            # Blocks of its rows are summed as if they were nodes, and added up in order.
            parts = np.zeros(1 << most.bit_length() - 1, NODE)  # most pools share a power of two
            bounds, slots = start + even_blocks(stop - start, len(parts)), np.arange(len(parts))
            parts["start"], parts["stop"], parts["slot"] = bounds[:-1], bounds[1:], slots
            hists = aligned_empty((len(parts), *pool.shape[1:]), pool.dtype)
            sums = np.zeros((len(parts), pool.shape[2]), pool.dtype)
            self._sum(parts, slots, rows, False, sums, hists)
            totals[node] = totals[node] if has_totals else sums.cumsum(axis=0)[-1]
            mask, hist = self._stats.feature_mask, pool[nodes["slot"][node]]
            fix(self._matrix, mask, totals[node], hist, self._n_threads, hists)
        return totals

    def _sum(
        self, nodes: Array, wave: Array, rows: Array, has_totals: bool, totals: Array, pool: Array
    ) -> None:
        stats, pool = self._stats, pool.reshape(len(pool), pool.size // len(pool))
        for each, order, builds in self._calls:
            ordered = stats.interleaved
            if len(rows) or ordered is None or stats.counted or stats.n_sums != each.width:
                columns = stats.columns[each.first : each.first + MAX_WIDTH] or self._ones
                order.run(columns, nodes, wave, rows, each.width, ordered := self._ordered)
            for build, bins, plan in builds:
                build.run(bins, plan, nodes, wave, rows, ordered, each, has_totals, totals, pool)

    def _plan(self, n_ordering_threads: int, n_threads: int) -> None:
        """For each pass, list its kernels, and what they are to sum of each store."""
        plans = [(s.stored_bins, s.plan(self._stats.feature_mask)) for s in self._matrix.stores]
        self._calls = []
        for each in self._passes:
            build = partial(self._kernel, build_histograms, n_threads, each)
            builds = [(build(bins), bins, plan) for bins, plan in plans if plan is not None]
            self._calls.append((each, self._kernel(order_stats, n_ordering_threads, each), builds))

    def _prepare(self, dtype: Any, lane_dtype: Any) -> None:
        """Make a pass for every MAX_WIDTH statistics."""
        units = np.ones(self._stats.n_sums, self._stats.hist_dtype)
        n_bins = max((store.n_scratch_bins for store in self._matrix.stores), default=0) + 1
        size = n_bins * next_power_of_two(min(MAX_WIDTH, len(units)))
        scratch, self._passes = per_thread(self._max_threads, size, lane_dtype), []
        for first in range(0, len(units), MAX_WIDTH):
            n_sums = min(MAX_WIDTH, len(units) - first)
            self._passes.append(Pass(first, n_sums, next_power_of_two(n_sums), units, scratch))
        self._ordered = np.empty(0, dtype)
        self._ones = (np.broadcast_to(np.ones(1, dtype), self._matrix.n_rows),)  # for a lone count
        self._kernel, self._planned = variants(), None


def fix(
    matrix: BinMatrix, feature_mask: Array, totals: Array, hist: Array, n_threads: int,
    parts: Array | None = None,
) -> None:  # fmt: skip
    """FixHistogram of a C-contiguous histogram, or of the sum of `parts`, which goes to it."""
    features = matrix.features.take(np.flatnonzero(feature_mask))
    parts = np.empty((0, 0), hist.dtype) if parts is None else parts.reshape(len(parts), -1)
    n_threads = threads_for(max(hist.size, parts.size), n_threads)
    fix_histograms(features, parts, totals, hist.ravel(), n_threads=n_threads)
