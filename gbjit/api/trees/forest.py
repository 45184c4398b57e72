"""Trees with the same bins, packed into arrays, and sending raw or binned rows down them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.encoding import SparseEncoder, encode_dense
from gbjit.api.bins.mapper import bin_dtype
from gbjit.api.common.arrays import Array, aligned_empty, offsets_of
from gbjit.api.dataset.binning import Binning
from gbjit.api.inputs.batches import Batch, is_sparse
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.trees.split_list import joined_records
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.jit.compiler import variants
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.prediction import packing, routing
from gbjit.kernels.prediction.packing import LINE_BINS, LINE_BITS
from gbjit.kernels.prediction.routing import BLOCK
from gbjit.kernels.prediction.sparse_rows import spread_rows

MAX_SWEPT = 255  # splits, so that a leaf fits a byte
# About the nanoseconds for one row: to find a bin, to sweep a split, and to walk down one level.
BIN_COST, SWEEP_COST, LEVEL_COST = 3, 0.02, 4
CALL_COST = 100_000_000  # of one kernel call on each thread: Ctrl-C is noticed only between calls
# Rows that are not dense are spread out into so many bins at a time, but never too few for vectors.
CHUNK_CELLS, MIN_CHUNK_ROWS = 1 << 23, 64
MAX_IDLE_BYTES = 8 << 20  # of scratch that is kept for the next call

Chunk = tuple[int, Array, Array]  # a first row, bins from there on, and each input's row of those

_FLOATS, _INDICES = (np.dtype("f8"), np.dtype("f4")), (np.dtype("i4"), np.dtype("i8"))
_kernel = variants()
_pack_trees = packing.pack_trees.specialize()
_idle: list[routing.Scratch] = []


class Forest:
    """The values of its trees are not part of it: calls take them, tree after tree and flat."""

    def __init__(self, trees: Sequence[TreeData], outputs: Sequence[int], widths: Sequence[int]):
        """Tree t has widths[t] values a leaf, which go to the outputs from outputs[t] on."""
        self.binning: Binning = trees[0].binning
        tables = [tree.splits.table() for tree in trees]
        splits, n_splits = joined_records(tables), np.array([len(t.records) for t in tables])
        self.trees = records = np.empty(len(trees), packing.TREE)
        records["n_splits"], records["first_split"] = n_splits, offsets_of(n_splits)[:-1]
        records["is_swept"] = is_swept = n_splits <= MAX_SWEPT
        records["first_output"], records["n_outputs"] = outputs, widths
        records["first_value"] = offsets_of((n_splits + 1) * widths)[:-1]

        self.features, input_of = np.unique(splits["feature"].astype(np.int64), return_inverse=True)
        self.places = self.binning.places(self.features)
        inputs, mappers = np.zeros(len(self.features), packing.INPUT), self.binning.kept
        inputs["n_bins"] = n_bins = mappers.n_bins[self.places]
        inputs["missing_bin"] = mappers.missing_bin[self.places]
        slot_ptr = offsets_of(2 * (n_bins // LINE_BINS + 1))
        inputs["first_slot"] = slot_ptr[:-1]
        n_tables = -(
            -np.bincount(input_of[splits["is_categorical"]], minlength=len(inputs)) // LINE_BITS
        )
        routes, steps, lines = (
            np.empty(len(splits), t) for t in (packing.ROUTE, packing.STEP, packing.LINE)
        )
        category_tables = np.zeros(1 + n_tables @ n_bins, np.int8)
        n_lines = _pack_trees.run(
            records, splits, np.concatenate([table.categories for table in tables]), input_of,
            inputs, np.full(slot_ptr[-1], -1), np.empty(n_splits.max() + 1, np.int64), routes,
            steps, lines, category_tables,
        )  # fmt: skip
        self.packed = packing.Forest(routes, steps, lines[:n_lines].copy(), category_tables)
        self._n_lines, self._width = n_lines, self.binning.n_features
        # A walked tree may be one long chain.
        by_tree = np.where(is_swept, SWEEP_COST * n_splits, LEVEL_COST * np.sqrt(n_splits))
        self._row_cost = 1 + int(by_tree.sum() + sum(widths) + BIN_COST * len(inputs) + n_lines)

    @cached_property
    def _inputs(self) -> routing.Inputs:
        numbers = np.arange(len(self.features))
        return routing.Inputs(self.features, self.places, self.binning.kept.grids, numbers)

    def add(
        self, source: BinMatrix | Batch, values: Array, first_row: int, out: Array, n_threads: int
    ) -> None:
        """Add to the columns of a C-contiguous (n_outputs, n_rows) array, from `first_row` on."""
        if isinstance(source, DenseBatch):
            # An int64 must round to float32 directly, not by way of float64.
            for first, table in source.chunks(
                np.float32 if self.binning.kept.all_rounded else None
            ):
                if not self.add_table(table, values, first_row + first, out, n_threads):
                    self.refuse_categories(source)
        else:
            for first, bins, rows_of in self.chunks(source, n_threads):
                kernel, n_rows = routing.add_binned, bins.shape[1]
                self._run(kernel, bins, rows_of, n_rows, values, first_row + first, out, n_threads)

    def add_table(
        self, table: Array, values: Array, first_row: int, out: Array, n_threads: int
    ) -> bool:
        """For an array that kernels can read. Returns False if some value cannot be a category."""
        kernel = routing.add_raw
        return self._run(kernel, table, self._inputs, len(table), values, first_row, out, n_threads)

    def add_few(self, X: Any, values: Array, start: Array) -> Array | None:
        """`start` plus the trees, for a few rows of floats: `read` would take longer than they do.

        Returns None for any other input, and for any that has something wrong with it.
        """
        is_array = type(X) is np.ndarray
        if not (is_array or (is_sparse(X) and X.format == "csr")) or X.ndim != 2:
            return None
        n_rows, width = X.shape
        is_plain = width == self._width and self.binning.takes_arrays_as_they_are
        if n_rows > BLOCK or not is_plain or X.dtype not in _FLOATS:
            return None
        out = start.repeat(n_rows, 1)
        if is_array:
            return out if X.flags.aligned and self.add_table(X, values, 0, out, 1) else None
        arrays, (inputs, absent) = (X.indptr, X.indices, X.data), self._spread_inputs
        if not all(type(a) is np.ndarray and a.ndim == 1 and a.flags.carray for a in arrays):
            return None
        if X.indptr.dtype != X.indices.dtype or X.indices.dtype not in _INDICES:
            return None
        table = np.empty((n_rows, len(absent)))
        spread = _kernel(spread_rows, 1, X.indices.dtype, X.data.dtype)
        is_sound = spread.run(X.indptr, X.indices, X.data, width, self.features, absent, table)
        is_added = is_sound and self._run(routing.add_raw, table, inputs, n_rows, values, 0, out, 1)
        return out if is_added else None

    @cached_property
    def _spread_inputs(self) -> tuple[routing.Inputs, Array]:
        """For a table of the inputs alone; and what an absent entry of each is."""
        absent = np.where(self.binning.kept.is_rounded[self.places], np.nan, 0.0)
        return replace(self._inputs, columns=self._inputs.numbers), absent

    def refuse_categories(self, source: DenseBatch) -> None:
        """Binning says which value it was."""
        for _ in self.chunks(source, 1):
            pass

    def _run(
        self, kernel: Any, table: Array, inputs: Any, n_rows: int, values: Array, first_row: int,
        out: Array, n_threads: int,
    ) -> bool:  # fmt: skip
        n_threads = threads_for(n_rows * self._row_cost // 4, n_threads) if n_rows > BLOCK else 1
        try:
            scratch = _idle.pop()
        except IndexError:
            scratch = _new_scratch(n_threads, len(self.features), self._n_lines)
        most_threads, most_inputs, _ = scratch.bins.shape
        if (
            n_threads > most_threads
            or len(self.features) > most_inputs
            or self._n_lines * BLOCK > scratch.codes.shape[1]
        ):
            scratch = _new_scratch(max(n_threads, most_threads), len(self.features), self._n_lines)
        flags = table.flags
        add = _kernel(kernel, n_threads, table.dtype, flags.c_contiguous, flags.fnc, out.dtype)
        step = (CALL_COST // (self._row_cost * BLOCK) + 1) * BLOCK * n_threads
        for start in range(0, n_rows, step):
            stop = min(start + step, n_rows)
            add.run(
                table, inputs, start, stop, self.packed, self.trees, values, scratch, first_row, out
            )
            if scratch.faults.item():
                return False
        if scratch.bins.nbytes + scratch.codes.nbytes <= MAX_IDLE_BYTES:
            _idle.append(scratch)
        return True

    def chunks(self, source: BinMatrix | Batch, n_threads: int) -> Iterator[Chunk]:
        """The bins of the inputs. Each chunk is C-contiguous."""
        features, mappers, numbers = self.features, self.binning.kept, np.arange(len(self.features))
        step = max(MIN_CHUNK_ROWS, CHUNK_CELLS // max(1, len(features)))
        ranges = [slice(a, min(a + step, source.n_rows)) for a in range(0, source.n_rows, step)]
        dtype = bin_dtype(mappers.n_bins[self.places].max(initial=0))
        if not len(features):
            yield 0, np.empty((0, source.n_rows), dtype), numbers
        elif isinstance(source, BinMatrix):
            for rows in [slice(None)] if source.has_matrix(features.tolist()) else ranges:
                yield rows.start or 0, *source.matrix_of(features.tolist(), rows)
        elif isinstance(source, DenseBatch):
            bins = np.empty((len(features), source.n_rows), dtype)
            encode_dense(source, mappers, features, bins, n_threads, self.places)
            yield 0, bins, numbers
        else:
            encoder = SparseEncoder(source, mappers, features, n_threads, self.places)
            for rows in ranges:
                bins = np.empty((len(features), rows.stop - rows.start), dtype)
                encoder.fill(rows.start, bins)
                yield rows.start, bins, numbers


def _new_scratch(n_threads: int, n_inputs: int, n_lines: int) -> routing.Scratch:
    def each(dtype: Any, *shape: int) -> Array:
        return aligned_empty((n_threads, *shape), dtype)

    # With some room to spare, and so that one row's bins do not compete for one cache set.
    bins, codes = each(np.int32, n_inputs + 32, BLOCK + 16), each(np.int8, (n_lines + 64) * BLOCK)
    return routing.Scratch(
        bins, codes, each(np.uint8, routing.TOGETHER, BLOCK), each(np.int32, 3, BLOCK),
        each(np.float64, BLOCK), each(np.int64, BLOCK), np.zeros(1, np.int64),
    )  # fmt: skip
