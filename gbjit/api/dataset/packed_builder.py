"""Histograms of int8 statistics, with a bin's sums packed into the narrow lanes of one vector.

That is a half or a quarter of the room of floats, so the bins stay in the first cache. Each set of
rows gets the narrowest lanes that its sums cannot overflow.
"""

from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.sweeper import Stats
from gbjit.api.common.arrays import Array, aligned_empty
from gbjit.api.dataset.histogram_builder import HistogramBuilder
from gbjit.api.dataset.statistics import extremes_of
from gbjit.kernels.objectives import quantized

LARGEST_INT8 = 128


class PackedBuilder:
    """A `Builder` of exact int64 sums; or if `scales` is set, of those times a float for each."""

    only_sweeper, uses_totals = None, False

    def __init__(
        self,
        table: BinMatrix,
        columns: list[Array],
        count: bool,
        wanted: Array | None,
        row_wise: bool,
        n_threads: int,
    ) -> None:
        self.table, self._count, self._n_threads = table, count, n_threads
        self.columns: Stats = tuple(columns)
        self.n_sums, self._plan = len(columns) + count, (wanted, row_wise, n_threads)
        self.nbytes = int(table.bin_offsets[-1]) * self.n_sums * 8
        self._scales, self._largest = np.ones(self.n_sums, np.int64), LARGEST_INT8
        self._by_lane: dict[type, tuple[HistogramBuilder, Array]] = {}
        self._scale = quantized.scale_sums.pinned(self.n_sums)

    def load(self, columns: list[Array], rows: Array | None, scales: Array | None) -> None:
        self.columns, self._largest = tuple(columns), LARGEST_INT8
        if scales is not None:  # a tree's many histograms repay a look at the values
            self._scales = np.append(scales, np.ones(int(self._count)))
            self._measure()

    def unload(self) -> None:
        self.columns = ()

    def empty(self) -> Array:
        return aligned_empty((int(self.table.bin_offsets[-1]), self.n_sums), self._scales.dtype)

    def build(self, rows: Array | None, totals: Array | None, hist: Array) -> list[Any]:
        n_rows = self.table.n_rows if rows is None else len(rows)
        if self._lane(n_rows) is np.int64 and 8 * n_rows > self.table.n_rows:
            self._measure()
        lane, columns = self._lane(n_rows), list(self.columns)
        if lane not in self._by_lane:
            made = HistogramBuilder(self.table, columns, self._count, *self._plan, np.dtype(lane))
            self._by_lane[lane] = made, made.empty()
        builder, sums = self._by_lane[lane]
        builder.load(columns, rows, None)
        total = builder.build(rows, None, sums)
        builder.unload()
        self._scale.run((lane, hist.dtype), (sums.ravel(), self.n_sums, self._scales, hist.ravel()))
        return (self._scales[: len(total)] * total).tolist()

    def _lane(self, n_rows: int) -> type:
        most = n_rows * self._largest
        return np.int16 if most < 1 << 15 else np.int32 if most < 1 << 31 else np.int64

    def _measure(self) -> None:
        ends = [end for column in self.columns for end in extremes_of(column, self._n_threads)]
        self._largest = int(max(1, *map(abs, ends)))
