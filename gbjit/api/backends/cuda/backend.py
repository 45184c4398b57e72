"""The `Backend` of a dataset on a GPU. Histograms come to the host, and are searched there."""

from typing import Any

import numpy as np

from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.backends.cuda.builder import DeviceBuilder
from gbjit.api.backends.cuda.matrix import DeviceMatrix
from gbjit.api.backends.cuda.splitting import DeviceSplitter
from gbjit.api.backends.cuda.statistics import FixedPoint, device_columns
from gbjit.api.backends.statistics import Stats, refuse_overflow
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag, check_shape
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.api.inputs.devices import is_on_device
from gbjit.kernels.cuda import columns, partition
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu


class CudaBackend(CpuBackend):
    def __init__(self, uploaded: DeviceMatrix, n_threads: int) -> None:
        super().__init__(uploaded.host, n_threads)
        self.uploaded = uploaded
        self._device_splitter = DeviceSplitter(uploaded)
        self._device_builder: DeviceBuilder | None = None

    def read_rows(self, given: Any) -> Buffer:
        if isinstance(given, DeviceArray) or is_on_device(given):
            given = DeviceArray.borrowed("rows", given)
            if (rows := self._plain_rows(given)) is not None:
                gpu().wait()  # the caller may now change its array
                return rows
        return Buffer.of(super().read_rows(given))  # or says what is wrong

    def _plain_rows(self, given: DeviceArray) -> Buffer | None:
        n_rows = self.matrix.n_rows
        if given.ndim != 1 or not given.is_native:
            return None
        check_shape(len(given), 0)
        if given.dtype == bool and len(given) == n_rows:
            return self._device_splitter.nonzero(given.gathered(np.int8))
        if given.dtype.kind not in "iu":
            return None
        low, high = given.extremes()
        return given.gathered(np.int32) if low >= 0 and high < n_rows else None

    def read_stats(self, given: Any, as_floats: bool = False) -> Stats:
        found = device_columns(given, self.matrix.n_rows)
        if as_floats and not found:
            raise ValueError("stats has no columns")
        if as_floats:
            found = [
                c if c.dtype.kind == "f" else DeviceArray.over(c.gathered(float)) for c in found
            ]
        return Stats(tuple(found))

    def zeros(self, size: int) -> Buffer:
        return Buffer.empty(size, np.int32).clear()

    def hand_out(self, vector: Buffer, on_device: Any) -> DeviceArray | Array:
        return DeviceArray.over(vector) if as_flag("on_device", on_device) else vector.read()

    def prepare_rows(self) -> None:
        """The splitter takes each node's span as it comes."""

    def prepare_builder(self) -> None:
        builder, n_sums = self._device_builder, self.stats.n_sums
        if builder is None or not builder.suits(n_sums, self.feature_mask):
            self._device_builder = builder = DeviceBuilder(self.uploaded, n_sums, self.feature_mask)
        builder.load(self.stats, self.sample)

    def unload(self, keeps_buffers: bool = True) -> None:
        super().unload(keeps_buffers)
        if self._device_builder is not None:
            self._device_builder.unload()

    def empty_rows(self, size: int) -> Buffer:
        return Buffer.empty(size, np.int32)

    def partition(self, wave: Array) -> None:
        records, splits = self.nodes.records, self.nodes.table.splits
        self.reserve_rows()
        for i in wave.tolist():
            node = records[i]
            shift = 0 if i == 0 else self.size if node["depth"] % 2 else -self.size
            start, stop = int(node["start"]) + shift, int(node["stop"]) + shift
            rows = self.rows_of(i) if i else self.sample
            middle = start + self._device_splitter.split(splits, i, rows, self.buffer[start:stop])
            children = records[node["left"] : node["left"] + 2]
            children["start"], children["stop"] = (start, middle), (middle, stop)
            children["n_rows"] = middle - start, stop - middle

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        assert self._device_builder is not None
        slots, build = self.nodes.records["slot"], self._device_builder.build
        if self.nodes.n_nodes == 1:
            return build(self.sample, True, pool[slots[0]])[None]
        for i in wave.tolist():
            build(self.rows_of(i), False, pool[slots[i]])
        return np.empty((len(wave), 0))

    def rows_of(self, node: int) -> Buffer:
        if node or self.sample is not None:
            return super().rows_of(node)
        numbers = self.empty_rows(self.size)
        columns.gather(grid_for(self.size), None, 0, 1, self.size, numbers)
        return numbers

    def sum_leaves(self, leaves: Array, stats: Stats) -> Array:
        fixed = FixedPoint(stats.columns, False, self.sample, self.matrix.n_rows)
        sums = Buffer.empty(len(fixed.units) * len(leaves), np.int64).clear()
        for place, rows in enumerate(map(self.rows_of, leaves.tolist())):
            fixed.add_totals(rows, len(rows), place, len(leaves), sums)
        with np.errstate(over="ignore"):
            found = np.ascontiguousarray(sums.read().reshape(-1, len(leaves)).T * fixed.units)
        refuse_overflow(found)
        return found

    def add_leaf_values(self, values: Array, out: Buffer) -> None:
        nodes = self.nodes.records[: self.nodes.n_nodes]
        used = nodes[(nodes["left"] == 0) & (nodes["stop"] > nodes["start"])]
        used = used[(used["start"] % max(1, len(out))).argsort()]
        partition.add_leaf_values(
            grid_for(len(out)), self.leaf_rows(), len(out), Buffer.of(used["start"]), len(used),
            Buffer.of(values[used["leaf"]]), out,
        )  # fmt: skip
