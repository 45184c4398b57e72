"""What histograms, Split and partitions need from the device that holds a dataset's bins."""

from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag
from gbjit.api.dataset.histogram_builder import Builder, HistogramBuilder
from gbjit.api.dataset.packed_builder import PackedBuilder
from gbjit.api.dataset.splitting import RowSplitter, SplitInfo
from gbjit.api.dataset.statistics import (
    as_columns,
    as_float_columns,
    check_exact,
    refuse_not_finite,
    sum_dtype,
)
from gbjit.api.inputs.devices import Device
from gbjit.api.inputs.selection import as_indices
from gbjit.kernels.jit.threads import balanced_blocks, even_blocks, threads_for
from gbjit.kernels.tree import leaves

# A 1-D array in the memory of an engine's device. Those of rows can be sliced, and assigned to.
Vector = Any


class Splitter(Protocol):
    def split(self, rule: SplitInfo, rows: Vector | None, out: Vector) -> int:
        """Write the left rows and then the right ones to `out`, and return how many go left."""


class Engine(Protocol):
    """`rows` of None stands for all. `spans` has the start and stop of each leaf in `rows`."""

    device: Device
    table: BinMatrix
    idle: dict[Hashable, Builder]  # the last small call's, which costs as much to make as to run
    splitter_checks_rows: bool  # its count is then negative if one is out of range

    def rows(self, given: Any, n_threads: int) -> Vector:
        """Checked int32 row numbers, from what a user gave."""

    def columns(self, stats: Any) -> list[Vector]:
        """The columns of what a user gave."""

    def float_columns(self, stats: Any) -> list[Vector]:
        """The same as floats, of which there must be some."""

    def builder(
        self, columns: list[Vector], count: bool, wanted: Array | None, row_wise: bool,
        n_threads: int,
    ) -> Builder:  # fmt: skip
        """For statistics like these columns."""

    def splitter(self, n_rows: int, n_threads: int) -> Splitter:
        """For up to so many rows at a time."""

    def zeros(self, size: int) -> Vector:
        """Of int32."""

    def empty(self, size: int) -> Vector:
        """Of int32."""

    def number(self, out: Vector) -> None:
        """Write 0, 1, 2 and so on."""

    def handed_out(self, vector: Vector, on_device: Any) -> Any:
        """As a user gets it. It is not copied unless it has to move."""

    def sum_leaves(self, rows: Vector, spans: Array, stats: Any, n_threads: int) -> Array:
        """(n_leaves, K) sums."""

    def add_leaf_values(
        self, rows: Vector, spans: Array, values: Array, out: Vector, n_threads: int
    ) -> None:
        """out[row] += the value of its leaf. Each row must be in one leaf, once."""


def engine_for(table: BinMatrix, device: Device) -> Engine:
    if device == "cpu":
        return HostEngine(table)
    from gbjit.api.dataset.cuda.engine import CudaEngine

    return CudaEngine(table)


class HostEngine:
    device: Device = "cpu"
    splitter_checks_rows = True

    def __init__(self, table: BinMatrix) -> None:
        self.table = table
        self.idle: dict[Hashable, Builder] = {}

    def rows(self, given: Any, n_threads: int) -> Array:
        return as_indices("row", given, self.table.n_rows, n_threads)

    def columns(self, stats: Any) -> list[Array]:
        return as_columns(stats, self.table.n_rows)

    def float_columns(self, stats: Any) -> list[Array]:
        return as_float_columns(stats, self.table.n_rows)

    def builder(
        self, columns: list[Array], count: bool, wanted: Array | None, row_wise: bool,
        n_threads: int,
    ) -> Builder:  # fmt: skip
        kind = PackedBuilder if columns and columns[0].dtype == np.int8 else HistogramBuilder
        return kind(self.table, columns, count, wanted, row_wise, n_threads)

    def splitter(self, n_rows: int, n_threads: int) -> Splitter:
        return RowSplitter(self.table, n_rows, n_threads)

    def zeros(self, size: int) -> Array:
        return np.zeros(size, np.int32)

    def empty(self, size: int) -> Array:
        return np.empty(size, np.int32)

    def number(self, out: Array) -> None:
        out[:] = np.arange(len(out), dtype=np.int32)

    def handed_out(self, vector: Array, on_device: Any) -> Array:
        as_flag("on_device", on_device)
        return vector

    def sum_leaves(self, rows: Array, spans: Array, stats: Any, n_threads: int) -> Array:
        columns, size = self.columns(stats), len(rows) // 2
        check_exact(columns, size)
        sums = np.zeros((len(columns), len(spans)), sum_dtype(columns))
        n_threads = threads_for(size, n_threads)
        blocks = balanced_blocks(np.append(0, np.diff(spans).cumsum()), n_threads)
        for k, column in enumerate(columns):
            leaves.sum_leaves(rows, spans, column, blocks, sums[k], n_threads=n_threads)
            if not np.isfinite(sums[k]).all():
                refuse_not_finite(k, column, rows[slice(*spans[np.isfinite(sums[k]).argmin()])])
        return sums.T.copy()

    def add_leaf_values(
        self, rows: Array, spans: Array, values: Array, out: Array, n_threads: int
    ) -> None:
        n_threads = threads_for(len(out), n_threads)
        cursors = np.empty((n_threads, len(spans) + 8), np.int64)  # a cache line apart
        blocks = even_blocks(len(out), n_threads)
        leaves.add_leaf_values(rows, spans, values, blocks, cursors, out, n_threads=n_threads)
