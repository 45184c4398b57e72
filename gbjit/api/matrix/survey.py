"""The first pass of a QuantileDMatrix: count each column's values, and sketch their quantiles."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np

from gbjit.api.bins.samples import column_ranges
from gbjit.api.bins.sketch import Sketch
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.pieces import ranges_of, segments_of
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.api.matrix.entries import Entries, sort_segments
from gbjit.api.matrix.push import first_infinity, refuse_infinity
from gbjit.kernels.binning.sketch import gather_columns
from gbjit.kernels.jit.threads import balanced_blocks, threads_for

CHUNK_ROWS = 1 << 16  # sorted at a time: a column of them stays in cache


class SketchBuilder:
    """Without `max_bin` it only counts. A thread owns whole columns, so no result depends on it."""

    def __init__(
        self, n_cols: int, max_bin: int | None, n_threads: int, at_once: int = sys.maxsize
    ) -> None:
        self.counts = np.zeros(n_cols, np.int64)
        self.greatest = np.full(n_cols, -np.inf)
        self.least = np.full(n_cols, np.inf)
        self.sketch = Sketch.empty(n_cols, max_bin or 0)
        self._n_threads, self._at_once = n_threads, at_once  # the entries to sort together

    def add(self, batch: Batch, missing: np.float32, weights: Array | None) -> None:
        """A sparse batch must be canonical. `weights` has a float32 for each row."""
        if isinstance(batch, SparseBatch):
            batch = batch.to_columns()
            parts = []
            for columns in ranges_of(batch.indptr, self._at_once):
                parts += self._add_sparse(batch, missing, weights, columns)
        else:
            n_threads = threads_for(batch.n_rows * batch.n_cols // 4, self._n_threads)
            ranges = column_ranges(batch.n_cols, min(batch.n_rows, CHUNK_ROWS), n_threads)
            parts = _on_threads(
                partial(self._add_dense, batch, missing, weights), ranges, n_threads
            )
        if parts:
            self.sketch = Sketch.side_by_side(parts)

    def _add_dense(
        self, batch: DenseBatch, missing: np.float32, weights: Array | None, columns: slice
    ) -> Sketch:
        sketch = self.sketch.part(columns)
        width = columns.stop - columns.start
        room = np.empty(width * min(batch.n_rows, CHUNK_ROWS), "f4" if weights is None else "f8")
        for first in range(0, batch.n_rows, CHUNK_ROWS):
            rows = slice(first, min(first + CHUNK_ROWS, batch.n_rows))
            table = batch.block(rows, columns, np.float32)
            values = keys = room[: table.size]
            own_weights = None
            if weights is not None:
                # A float64 sorts like the float32 in its upper half, and takes a weight along.
                own_weights, values = keys.view(np.float32).reshape(-1, 2).T
                own_weights.reshape(width, -1)[:] = weights[rows]
            counts, faults = np.zeros((2, width), np.int64)
            gather_columns(table, missing, values.reshape(width, -1), counts, faults)
            if faults.any():
                row, column = divmod(first_infinity(table, missing), width)
                refuse_infinity(first + row, columns.start + column, batch.schema)
            if sketch.max_bin:
                keys.reshape(width, -1).sort()
            starts = np.arange(width) * len(table)
            sketch = self._absorb(sketch, columns, starts, starts + counts, values, own_weights)
        return sketch

    def _add_sparse(
        self, whole: SparseBatch, missing: np.float32, weights: Array | None, columns: slice
    ) -> list[Sketch]:
        batch = segments_of(whole, columns)
        first = columns.start
        values = np.where(batch.values == missing, np.nan, batch.values)
        if (is_infinite := np.isinf(values)).any():
            row, column = batch.cell(int(is_infinite.argmax()))
            refuse_infinity(row, first + column, batch.schema)
        starts, stops = batch.indptr[:-1], batch.indptr[1:]
        if (is_missing := np.isnan(values)).any():
            values[is_missing] = np.nan  # one with a sign would sort first
            stops = stops - np.diff(offsets_of(is_missing)[batch.indptr])
        entries = Entries.of(batch.indptr, batch.indices, values)
        if self.sketch.max_bin:
            entries = sort_segments(entries, self._n_threads, by_value=True)
        weighted = entries.data, None if weights is None else weights[entries.indices]

        def add_sorted(some: slice) -> Sketch:
            own = slice(first + some.start, first + some.stop)
            return self._absorb(self.sketch.part(own), own, starts[some], stops[some], *weighted)

        n_threads = threads_for(len(values), self._n_threads)
        ranges = [slice(*ends) for ends in pairwise(balanced_blocks(batch.indptr, n_threads))]
        return _on_threads(add_sorted, ranges, n_threads)

    def _absorb(
        self,
        sketch: Sketch,
        columns: slice,
        starts: Array,
        stops: Array,
        values: Array,
        weights: Array | None,
    ) -> Sketch:
        self.counts[columns] += stops - starts
        if not sketch.max_bin:
            return sketch
        greatest = self.greatest[columns]
        has_values = stops > starts
        greatest[has_values] = np.maximum(greatest[has_values], values[stops[has_values] - 1])
        least = self.least[columns]
        least[has_values] = np.minimum(least[has_values], values[starts[has_values]])
        return sketch.absorb(starts, stops, values, weights)


def _on_threads(
    add: Callable[[slice], Sketch], ranges: list[slice], n_threads: int
) -> list[Sketch]:
    if n_threads == 1:
        return list(map(add, ranges))
    # NumPy's sort beats any that Numba can compile; it and the kernels release the GIL.
    with ThreadPoolExecutor(n_threads) as pool:
        # An error from the pool's own map would keep the other tasks, and so the batch, alive.
        tasks = [pool.submit(add, some) for some in ranges]
    return [task.result() for task in tasks]
