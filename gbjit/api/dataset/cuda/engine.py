"""The `Engine` of a dataset on a GPU."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag, check_shape
from gbjit.api.dataset.cuda.builder import DeviceBuilder
from gbjit.api.dataset.cuda.splitting import DeviceSplitter
from gbjit.api.dataset.cuda.statistics import FixedPoint, device_columns
from gbjit.api.dataset.cuda.table import DeviceTable
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.dataset.statistics import refuse_overflow
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.api.inputs.devices import Device, is_on_device
from gbjit.api.inputs.selection import as_indices
from gbjit.kernels.cuda import columns, partition
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu


class CudaEngine:
    device: Device = "cuda"
    splitter_checks_rows = False

    def __init__(self, table: BinMatrix) -> None:
        self.table, self._on_device = table, DeviceTable(table)
        self.idle: dict[Hashable, Builder] = {}

    def rows(self, given: Any, n_threads: int) -> Buffer:
        n_rows = self.table.n_rows
        if isinstance(given, DeviceArray) or is_on_device(given):
            given = DeviceArray.borrowed("rows", given)
            if (rows := self._plain_rows(given)) is not None:
                gpu().wait()  # the caller may now change its array
                return rows
        return Buffer.of(as_indices("row", given, n_rows, n_threads))  # or says what is wrong

    def _plain_rows(self, given: DeviceArray) -> Buffer | None:
        n_rows = self.table.n_rows
        if given.ndim != 1 or not given.is_native:
            return None
        check_shape(len(given), 0)
        if given.dtype == bool and len(given) == n_rows:
            return self.splitter(n_rows, 1).nonzero(given.gathered(np.int8))
        if given.dtype.kind not in "iu":
            return None
        low, high = given.extremes()
        return given.gathered(np.int32) if low >= 0 and high < n_rows else None

    def columns(self, stats: Any) -> list[DeviceArray]:
        return device_columns(stats, self.table.n_rows)

    def float_columns(self, stats: Any) -> list[DeviceArray]:
        if not (found := self.columns(stats)):
            raise ValueError("stats has no columns")
        return [c if c.dtype.kind == "f" else DeviceArray.over(c.gathered(float)) for c in found]

    def builder(
        self, columns: list[DeviceArray], count: bool, wanted: Array | None, row_wise: bool,
        n_threads: int,
    ) -> DeviceBuilder:  # fmt: skip
        return DeviceBuilder(self._on_device, len(columns), count, wanted)

    def splitter(self, n_rows: int, n_threads: int) -> DeviceSplitter:
        return DeviceSplitter(self._on_device, n_rows)

    def zeros(self, size: int) -> Buffer:
        return self.empty(size).clear()

    def empty(self, size: int) -> Buffer:
        return Buffer.empty(size, np.int32)

    def number(self, out: Buffer) -> None:
        columns.gather(grid_for(out.size), None, 0, 1, out.size, out)

    def handed_out(self, vector: Buffer, on_device: Any) -> DeviceArray | Array:
        return DeviceArray.over(vector) if as_flag("on_device", on_device) else vector.read()

    def sum_leaves(self, rows: Buffer, spans: Array, stats: Any, n_threads: int) -> Array:
        leaves = [rows[start:stop] for start, stop in spans.tolist()]
        sample = self.empty(len(rows) // 2)
        for start, leaf in zip(spans[:, 0].tolist(), leaves, strict=True):
            sample[start % max(1, len(sample)) :] = leaf
        fixed = FixedPoint(self.columns(stats), False, sample, self.table.n_rows)
        sums = Buffer.empty(len(fixed.units) * len(leaves), np.int64).clear()
        for number, leaf in enumerate(leaves):
            fixed.add_totals(leaf, len(leaf), number, len(leaves), sums)
        with np.errstate(over="ignore"):
            found = np.ascontiguousarray(sums.read().reshape(-1, len(leaves)).T * fixed.units)
        refuse_overflow(found)
        return found

    def add_leaf_values(
        self, rows: Buffer, spans: Array, values: Array, out: Buffer, n_threads: int
    ) -> None:
        used = np.flatnonzero(spans[:, 1] > spans[:, 0])
        order = used[(spans[used, 0] % max(1, len(out))).argsort()]
        partition.add_leaf_values(
            grid_for(len(out)), rows, len(out), Buffer.of(spans[order, 0]), len(order),
            Buffer.of(values[order]), out,
        )  # fmt: skip
