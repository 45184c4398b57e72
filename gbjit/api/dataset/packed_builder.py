"""Histograms of int8 statistics, summed in one machine word for each bin.

A word is a half or a quarter of a pair of floats, so the bins stay in the first cache. Each set of
rows gets the narrowest word that its sums cannot overflow; if none will do, it gets int64 vectors.
"""

from typing import Any

import numpy as np

from gbjit.api.bins.store import Stats
from gbjit.api.bins.table import BinnedTable
from gbjit.api.dataset.histogram_builder import HistogramBuilder
from gbjit.api.dataset.statistics import extremes_of
from gbjit.api.inputs.arrays import Array, aligned_empty
from gbjit.kernels import quantized
from gbjit.kernels.threads import threads_for

LARGEST_INT8 = 128


class PackedBuilder:
    """A `Builder` of exact int64 sums; or if `scales` is set, of those times a float for each."""

    only_sweeper, uses_totals = None, False

    def __init__(
        self,
        table: BinnedTable,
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
        self._by_word: dict[type, tuple[HistogramBuilder, Array]] = {}
        self._pack = quantized.pack_words.pinned((len(columns), count))
        self._unpack = quantized.unpack_words.pinned(self.n_sums)

    def load(self, columns: list[Array], rows: Array | None, scales: Array | None) -> None:
        self.columns = tuple(columns)
        if scales is not None:  # a tree's many histograms repay a look at the values
            self._scales = np.append(scales, np.ones(int(self._count)))
            self._measure()

    def unload(self) -> None:
        self.columns = ()

    def empty(self) -> Array:
        return aligned_empty((int(self.table.bin_offsets[-1]), self.n_sums), self._scales.dtype)

    def build(self, rows: Array | None, totals: Array | None, hist: Array) -> list[Any]:
        n_rows = self.table.n_rows if rows is None else len(rows)
        if self._bits(n_rows) * self.n_sums > 64 and 8 * n_rows > self.table.n_rows:
            self._measure()
        bits = self._bits(n_rows)
        if bits * self.n_sums > 64:
            return self._build_unpacked(rows, hist)

        word = np.int32 if bits * self.n_sums <= 32 else np.int64
        words, n_threads = np.empty(n_rows + 1, word), threads_for(n_rows, self._n_threads)
        arguments = self.columns, rows, self.n_sums, bits, n_threads, words[:-1]
        self._pack.run((word, rows is None), arguments, n_threads)
        if word not in self._by_word:
            made = HistogramBuilder(self.table, [words], False, *self._plan, np.dtype(word))
            self._by_word[word] = made, made.empty()
        builder, sums = self._by_word[word]
        builder.columns = (words,)
        total = np.array(builder.build(rows, None, sums, None if rows is None else words), word)
        builder.columns = ()
        found, key = np.empty(len(total) * self.n_sums, hist.dtype), (word, hist.dtype)
        for source, out in (sums.ravel(), hist.ravel()), (total, found):
            self._unpack.run(key, (source, self.n_sums, bits, self._scales, out))
        return found.tolist()

    def _bits(self, n_rows: int) -> int:
        return (n_rows * self._largest).bit_length() + 1

    def _measure(self) -> None:
        ends = [end for column in self.columns for end in extremes_of(column, self._n_threads)]
        self._largest = int(max(1, *map(abs, ends)))

    def _build_unpacked(self, rows: Array | None, hist: Array) -> list[Any]:
        builder = HistogramBuilder(self.table, list(self.columns), self._count, *self._plan)
        sums = builder.empty()
        total = builder.build(rows, None, sums)
        np.multiply(sums, self._scales, out=hist)
        return (self._scales[: len(total)] * total).tolist()
