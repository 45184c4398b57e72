"""The buffers and the kernel calls that build a wave's histograms on the CPU."""

from typing import Any, NamedTuple, Self

import numpy as np

from gbjit.api.backends.statistics import Stats, sum_dtype
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.storage.store import ROWS_PER_BIN, next_power_of_two
from gbjit.api.common.arrays import Array, aligned_empty
from gbjit.kernels.histogram.build import SUMS_START, Pass, build_histograms
from gbjit.kernels.histogram.fix import fix_histograms
from gbjit.kernels.histogram.ordering import order_stats
from gbjit.kernels.jit.compiler import Specialized
from gbjit.kernels.jit.threads import even_blocks, threads_for
from gbjit.kernels.tree.nodes import NODE, Rows

MAX_WIDTH = 8  # statistics summed at once: a cache line for each bin
# Row-wise, the rows are summed in parts. These decide the bits of the result.
MAX_PARTS = 32
PART_ROWS = 8192  # at least, and at least two for each bin: a part's histogram has to be merged


class Purpose(NamedTuple):
    """What a builder is made for."""

    stats_dtypes: tuple[np.dtype[Any], ...]
    n_sums: int
    hist_dtype: np.dtype[Any]
    lane_dtype: np.dtype[Any]  # what sums are made in
    n_threads: int
    n_ordering_threads: int

    @classmethod
    def of(cls, matrix: BinMatrix, stats: Stats, n_rows: int, n_threads: int) -> Self:
        dtypes = tuple(column.dtype for column in stats.columns)
        lane_dtype = sum_dtype(stats.columns)
        if dtypes and dtypes[0] == np.int8 and n_rows < 2**31 // 128:
            lane_dtype = np.dtype(np.int32)  # keeps more bins in the first cache
        work = n_rows * matrix.row_cost + ROWS_PER_BIN * matrix.n_bins
        return cls(
            dtypes, stats.n_sums, stats.hist_dtype, lane_dtype, threads_for(work, n_threads),
            threads_for(n_rows // 2, n_threads),
        )  # fmt: skip


class HistogramBuilder:
    def __init__(self, matrix: BinMatrix, purpose: Purpose) -> None:
        self.purpose = purpose
        self._matrix = matrix
        self._n_threads = n_threads = purpose.n_threads
        self._stores = [store.stored_bins() for store in matrix.stores]
        self._ordered = np.empty(0, (*purpose.stats_dtypes, purpose.lane_dtype)[0])
        self._units = np.ones(purpose.n_sums, purpose.hist_dtype)
        self._no_totals = np.empty((2**31, 0), purpose.lane_dtype)
        self._takes_totals = purpose.lane_dtype.kind == "f"
        self._mask_bytes: bytes | None = None
        n_bins = max((store.n_scratch_bins for store in matrix.stores), default=0)
        self._width = next_power_of_two(min(MAX_WIDTH, purpose.n_sums))
        size = (SUMS_START + n_bins * self._width) // 16 * 16 + 32  # whole cache lines
        self._scratch = aligned_empty((n_threads, size), purpose.lane_dtype)
        self._make_passes(64)

    @property
    def nbytes(self) -> int:
        return self._ordered.nbytes + self._scratch.nbytes

    def load(self, stats: Stats, feature_mask: Array, n_rows: int) -> None:
        """Sum these statistics and features from now on, in waves of up to `n_rows`."""
        self.stats = stats
        if stats.scales is not None:
            self._units[: len(stats.scales)] = stats.scales
        if (mask_bytes := feature_mask.tobytes()) != self._mask_bytes:
            self._plans = [store.plan(feature_mask) for store in self._matrix.stores]
            self._feature_mask, self._mask_bytes = feature_mask, mask_bytes
        if n_rows * self._width > len(self._ordered):  # most of it is never touched in training
            self._ordered = np.empty((n_rows + n_rows // 32) * self._width, self._ordered.dtype)
        self._is_in_order = stats.interleaved is not None and not stats.counted
        self._is_in_order &= stats.n_sums == self._width

    def build(
        self, nodes: Array, wave: Array, rows: Rows, totals: Array | None, pool: Array
    ) -> Array:
        """Fill the slots of a flat pool, and return each node's sums, which the next call reuses.

        Most frequent bins come from totals[node], or else from those sums.
        """
        if totals is None or not self._takes_totals:
            totals = self._no_totals
        if self.stats.row_wise:
            return np.array([self._sum_in_parts(nodes, i, rows, totals, pool) for i in wave])
        found = self._sum(nodes, wave, rows, totals, pool)
        return found if self._takes_totals else found * self._units

    def _sum(self, nodes: Array, wave: Array, rows: Rows, totals: Array, pool: Array) -> Array:
        if len(wave) > len(self._found):
            self._make_passes(2 * len(wave))
        n_threads = self._n_threads
        for each, order, builds in self._passes:
            if rows.are_all and self._is_in_order:
                ordered = self.stats.interleaved
            else:
                columns = self.stats.columns[each.first : each.first + MAX_WIDTH] or self._ones()
                ordered = self._ordered
                order.run(columns, nodes, wave, rows, each.width, ordered, order.n_threads)
            for s, plan in enumerate(self._plans):
                if plan is not None:
                    store, build = self._stores[s], builds[s]
                    build.run(
                        store, plan, nodes, wave, rows, ordered, each, totals, pool, n_threads
                    )
        return self._found[: len(wave)]

    def _sum_in_parts(
        self, nodes: Array, node: int, rows: Rows, totals: Array, pool: Array
    ) -> Array:
        """Sum blocks of a node's rows as if they were nodes, and add them up in order."""
        start, stop = nodes["start"].item(node), nodes["stop"].item(node)
        part_rows = max(PART_ROWS, 2 * self._matrix.n_bins)
        most = min(MAX_PARTS, min(stop - start, self._matrix.n_rows) // part_rows)
        if most < 2:
            wave = np.array([node])
            return self._sum(nodes, wave, rows, totals, pool)[0] * self._units
        n_parts = 1 << most.bit_length() - 1  # a power of two, which most pools share evenly
        bounds, wave = start + even_blocks(stop - start, n_parts), np.arange(n_parts)
        parts = np.zeros(n_parts, NODE)
        parts["start"], parts["stop"], parts["slot"] = bounds[:-1], bounds[1:], wave
        hists = aligned_empty((n_parts, pool.shape[1]), pool.dtype)
        found = self._sum(parts, wave, rows, self._no_totals, hists)
        sums = found.cumsum(axis=0)[-1] * self._units
        total = totals[node] if totals.size else sums
        hist = pool[nodes["slot"][node]]
        fix(self._matrix, self._feature_mask, total, hist, self._n_threads, hists)
        return sums

    def _make_passes(self, n_nodes: int) -> None:
        """One for every MAX_WIDTH statistics, with its kernels."""
        purpose = self.purpose
        self._found = np.zeros((n_nodes, purpose.n_sums), purpose.lane_dtype)
        self._passes: list[tuple[Pass, Specialized, list[Specialized]]] = []
        for first in range(0, purpose.n_sums, MAX_WIDTH):
            n_sums = min(MAX_WIDTH, purpose.n_sums - first)
            width = next_power_of_two(n_sums)
            each = Pass(first, n_sums, width, self._units, self._scratch, self._found)
            builds = [build_histograms.specialize(self._n_threads) for _ in self._stores]
            self._passes.append((each, order_stats.specialize(purpose.n_ordering_threads), builds))

    def _ones(self) -> tuple[Array, ...]:
        """For a pass that has only the count."""
        return (np.broadcast_to(self._ordered.dtype.type(1), self._matrix.n_rows),)


def fix(
    matrix: BinMatrix, feature_mask: Array, totals: Array, hist: Array, n_threads: int,
    parts: Array | None = None,
) -> None:  # fmt: skip
    """FixHistogram of a C-contiguous histogram, or of the sum of flat `parts`, which goes to it."""
    features = matrix.features.take(np.flatnonzero(feature_mask & matrix.is_usable))
    parts = np.empty((0, 0), hist.dtype) if parts is None else parts
    n_threads = threads_for(max(hist.size, parts.size), n_threads)
    blocks = even_blocks(len(features), n_threads)
    fix_histograms(features, blocks, parts, totals, hist.ravel(), n_threads=n_threads)
