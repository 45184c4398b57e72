"""The buffers and the order of kernel calls that build a histogram."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.store import next_power_of_two
from gbjit.api.bins.sweeper import Stats, Sweeper
from gbjit.api.common.arrays import Array, aligned_empty
from gbjit.api.dataset.statistics import check_exact, refuse_not_finite, sum_dtype
from gbjit.kernels.histogram import build as histogram
from gbjit.kernels.jit.threads import even_blocks, threads_for

MAX_WIDTH = 8  # statistics summed at once: a cache line for each bin
# Statistics packed at a time: enough rows to outweigh moving each histogram in and out of cache.
CHUNK_VALUES = 1 << 16
# Row-wise, the rows are summed in parts. These decide the bits of the result.
MAX_PARTS = 32
PART_ROWS = 8192  # at least, and at least two for each bin: a part's histogram has to be merged


class Builder(Protocol):
    """Builds histograms of the same features, one set of rows after another."""

    table: BinMatrix
    columns: Stats  # what `only_sweeper` reads
    uses_totals: bool  # if not, most frequent bins are the rows' own sums, whatever `totals` is
    n_sums: int
    nbytes: int  # of a histogram

    @property
    def only_sweeper(self) -> Sweeper | None:
        """The one that builds a whole histogram by itself, if there is one."""

    def load(self, columns: list[Any], rows: Any, scales: Array | None) -> None:
        """Take statistics like those that it was made for, to be summed over parts of `rows`.

        Sums of int8 are multiplied by `scales`, if those are given.
        """

    def unload(self) -> None:
        """Let go of the statistics."""

    def empty(self) -> Array:
        """Room for a histogram."""

    def build(self, rows: Any, totals: Array | None, hist: Array) -> list[Any]:
        """Fill `hist`, and return the rows' sums, unless no feature was wanted."""


class HistogramBuilder:
    """A `Builder` that sums vectors of any statistics, in `dtype` or else in their `sum_dtype`."""

    uses_totals = True

    def __init__(
        self,
        table: BinMatrix,
        columns: list[Array],
        count: bool,
        wanted: Array | None,
        row_wise: bool,
        n_threads: int,
        dtype: np.dtype[Any] | None = None,
    ) -> None:
        self.table, self.columns, self._n_threads = table, tuple(columns), n_threads
        self.n_sums, self._dtype = len(columns) + count, dtype or sum_dtype(columns)
        self._shape = int(table.bin_offsets[-1]), self.n_sums
        self.nbytes = math.prod(self._shape) * self._dtype.itemsize
        self._width = next_power_of_two(min(MAX_WIDTH, self.n_sums))
        self.stats_dtype = columns[0].dtype if columns else self._dtype
        self._packed = np.empty((1, 0), self.stats_dtype)
        self._wanted = None if wanted is None or wanted[table.usable].all() else wanted
        self._no_totals = np.empty(0, self._dtype)
        self._part_rows = max(PART_ROWS, 2 * self._shape[0])
        self._max_parts = max(1, min(MAX_PARTS, table.n_rows // self._part_rows)) if row_wise else 1

        chosen = [
            (s, None if self._wanted is None else self._wanted[s.features]) for s in table.stores
        ]
        chosen = [(s, members) for s, members in chosen if members is None or members.any()]
        self._passes: list[tuple[int, list[Sweeper]]] = []  # by their first statistic
        for first in range(0, self.n_sums if chosen else 0, MAX_WIDTH):
            n_sums = min(MAX_WIDTH, self.n_sums - first)
            rest = self._stats(first), n_sums, self._dtype, n_threads, self._max_parts
            self._passes.append((first, [Sweeper(s, members, *rest) for s, members in chosen]))

    @property
    def only_sweeper(self) -> Sweeper | None:
        sweepers = [sweeper for _, of_pass in self._passes for sweeper in of_pass]
        return sweepers[0] if len(sweepers) == 1 else None

    def load(self, columns: list[Array], rows: Array | None, scales: Array | None) -> None:
        check_exact(columns, self.table.n_rows if rows is None else len(rows))
        self.columns = tuple(columns)

    def unload(self) -> None:
        self.columns = ()

    def empty(self) -> Array:
        return np.empty(self._shape, self._dtype)

    def build(self, rows: Array | None, totals: Array | None, hist: Array) -> list[Any]:
        if self._wanted is not None:
            hist.fill(0)
        n_rows = self.table.n_rows if rows is None else len(rows)
        most = min(self._max_parts, n_rows // self._part_rows) or 1
        n_parts = 1 << most.bit_length() - 1  # a power of two, which most pools share evenly
        packed = self._packed_already() if rows is None else None
        buffers = self._buffers(rows, n_parts) if packed is None else packed[None]
        parts = hist.ravel() if n_parts == 1 else aligned_empty((n_parts * hist.size,), self._dtype)
        sums, flat, given = [], parts, self._no_totals if totals is None else totals
        for first, sweepers in self._passes:
            if first:
                given, flat = given[MAX_WIDTH:], flat[MAX_WIDTH:]
            stats, is_packed = self._stats(first), packed is not None
            for sweeper in sweepers:
                sweeper.run(
                    stats, rows, n_rows, buffers, is_packed, given, flat, self.n_sums, n_parts,
                    hist.size,
                )  # fmt: skip
                is_packed |= rows is not None  # all rows are packed in chunks, which do not last
            found = sweeper.sums
            sums += (found[0] if n_parts == 1 else found[:n_parts].cumsum(axis=0)[-1]).tolist()
        if not all(map(math.isfinite, sums)):
            k = int(np.isfinite(sums).argmin())
            refuse_not_finite(k, self.columns[k], rows)
        if n_parts > 1 and sums:
            totals = np.array(sums, self._dtype) if totals is None else totals
            fix(self.table, self._wanted, totals, hist, self._n_threads, parts.reshape(n_parts, -1))
        return sums

    def _stats(self, first: int) -> Stats:
        return self.columns[first : first + MAX_WIDTH] or (  # only the count is left
            np.broadcast_to(self.stats_dtype.type(1), self.table.n_rows),
        )

    def _packed_already(self) -> Array | None:
        """The statistics of all rows, if they lie side by side, as those of `train` do."""
        columns, size = self.columns, self.stats_dtype.itemsize
        if len(columns) != self._width or self.n_sums != self._width or not self.table.n_rows:
            return None
        first = columns[0].ctypes.data
        for k, column in enumerate(columns):
            if column.ctypes.data != first + k * size or column.strides[0] != self._width * size:
                return None
        return as_strided(columns[0], (self._width * self.table.n_rows,), (size,))

    def _buffers(self, rows: Array | None, n_parts: int) -> Array:
        if rows is None:
            # Each chunk of rows copies the bins in and out, so many bins need long chunks.
            n_rows = self.table.n_rows // n_parts + 1
            size = max(CHUNK_VALUES, self._width * self._shape[0] * self.table.is_sparse)
            shape = max(n_parts, self._n_threads), min(size, self._width * n_rows)
            return np.empty(shape, self.stats_dtype)
        if self._packed.size <= self._width * len(rows):
            self._packed = np.empty((1, self._width * (len(rows) + 1)), self.stats_dtype)
        return self._packed


def fix(
    table: BinMatrix,
    wanted: Array | None,
    totals: Array,
    hist: Array,
    n_threads: int,
    parts: Array | None = None,
) -> None:
    """FixHistogram of a C-contiguous histogram, or of the sum of flat `parts`, which goes to it."""
    chosen = table.usable if wanted is None else table.usable[wanted[table.usable]]
    features = table.features if len(chosen) == len(table.features) else table.features.take(chosen)
    parts = np.empty((0, 0), hist.dtype) if parts is None else parts
    n_threads = threads_for(max(hist.size, parts.size), n_threads)
    blocks = even_blocks(len(features), n_threads)
    histogram.fix_histograms(features, blocks, parts, totals, hist.ravel(), n_threads=n_threads)
