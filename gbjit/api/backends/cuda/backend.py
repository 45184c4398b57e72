"""The `Backend` of a dataset on a GPU. Histograms come to the host, and are searched there."""

from functools import lru_cache
from typing import Any

import numpy as np

from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.backends.cuda.builder import DeviceBuilder
from gbjit.api.backends.cuda.matrix import DeviceMatrix
from gbjit.api.backends.cuda.statistics import FixedPoint, device_columns
from gbjit.api.backends.statistics import Stats, refuse_overflow
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag, check_shape
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.api.inputs.devices import is_on_device
from gbjit.kernels.cuda import columns, partition
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import WARP, gpu
from gbjit.kernels.tree.partition import children_start, lay_out_children


class CudaBackend(CpuBackend):
    empty = Buffer.empty

    def __init__(self, uploaded: DeviceMatrix, n_threads: int) -> None:
        super().__init__(uploaded.host, n_threads)
        self.builder = DeviceBuilder(uploaded)
        self.uploaded, self._splitter = uploaded, DeviceSplitter()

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
            return self._splitter.nonzero(given.gathered(np.int8))
        if given.dtype.kind not in "iu":
            return None
        low, high = given.extremes()
        return given.gathered(np.int32) if low >= 0 and high < n_rows else None

    def read_stats(self, given: Any, as_floats: bool = False) -> Stats:
        found = device_columns(given, self.matrix.n_rows)
        if as_floats and not found:
            raise ValueError("stats has no columns")
        for k, column in enumerate(found):
            if as_floats and column.dtype.kind != "f":
                found[k] = DeviceArray.over(column.gathered(float))
        return Stats(tuple(found))

    def partition(self, wave: Array) -> None:
        records, splits = self.nodes.records, self.nodes.table.splits
        self.reserve_rows(wave)
        for i in wave.tolist():
            rows, start = self.rows_of(i) if i else self.sample, int(children_start(records, i))
            out = self.buffer[start:][: int(records["stop"][i] - records["start"][i])]
            stored, goes_left = self.uploaded.going_left(splits, i)
            lay_out_children(records, i, self._splitter.divide(stored, bytes(goes_left), rows, out))

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        for i in wave.tolist():
            hist = pool[self.nodes.records["slot"][i]]
            sums = self.builder.build(self.rows_of(i) if i else self.sample, i == 0, hist)
        return sums[None]

    def rows_of(self, node: int) -> Buffer:
        if node or self.sample is not None:
            return super().rows_of(node)
        numbers = Buffer.empty(self.size, np.int32)
        columns.gather(grid_for(self.size), None, 0, 1, self.size, numbers)
        return numbers

    def sum_leaves(self, stats: Stats) -> Array:
        leaves = self.nodes.leaves
        fixed = FixedPoint(stats.columns, False, self.sample, self.matrix.n_rows)
        sums = Buffer.empty(len(fixed.units) * len(leaves), np.int64).clear()
        for place, rows in enumerate(map(self.rows_of, leaves.tolist())):
            fixed.add_totals(rows, len(rows), place, len(leaves), sums)
        with np.errstate(over="ignore"):
            found = np.ascontiguousarray(sums.read().reshape(-1, len(leaves)).T * fixed.units)
        refuse_overflow(found)
        return found

    def add_leaf_values(self, values: Array, out: Buffer | None = None) -> Buffer:
        out = Buffer.empty(self.size, values.dtype).clear() if out is None else out
        nodes = self.nodes.in_use
        used = nodes[(nodes["left"] == 0) & (nodes["stop"] > nodes["start"])]
        used = used[(used["start"] % max(1, len(out))).argsort()]
        partition.add_leaf_values(
            grid_for(len(out)), self.leaf_rows(), len(out), Buffer.of(used["start"]), len(used),
            Buffer.of(values[used["leaf"]]), out,
        )  # fmt: skip
        return out

    def hand_out(self, vector: Buffer, on_device: Any) -> DeviceArray | Array:
        return DeviceArray.over(vector) if as_flag("on_device", on_device) else vector.read()


@lru_cache(512)
def _uploaded(flags: bytes) -> Buffer:
    """Features with as many bins share their flags, so most splits upload nothing."""
    return Buffer.of(np.frombuffer(flags, np.uint8))


class DeviceSplitter:
    """The buffers for dividing one set of rows at a time."""

    def __init__(self) -> None:
        self._n_threads = gpu().block_threads
        self._most_blocks = 2 * gpu().n_processors
        self._marks = Buffer.empty(1, np.uint32)
        self._warp_starts = Buffer.empty(self._most_blocks * self._n_threads // WARP, np.int32)
        self._counts = Buffer.empty(self._most_blocks, np.int64, on_host=True)
        self._counts_here = self._counts.on_host()

    def nonzero(self, mask: Buffer) -> Buffer:
        """The rows whose bytes are not 0."""
        out = Buffer.empty(len(mask), np.int32)
        return out[: self.divide(mask.view(np.uint8), b"\0" + b"\1" * 255, None, out)]

    def divide(self, stored: Buffer, goes_left: bytes, rows: Buffer | None, out: Buffer) -> int:
        """Write the rows whose stored bins go left and then the others, and count the former."""
        if not (n_rows := len(out)):
            return 0
        per_thread = -(-n_rows // (self._most_blocks * self._n_threads))
        n_blocks = -(-n_rows // (per_thread * self._n_threads))
        grid, span = (n_blocks, self._n_threads, partition.SHARED_BYTES), per_thread * WARP
        if n_rows // WARP >= len(self._marks):
            self._marks = Buffer.empty(n_rows // WARP + 1, np.uint32)
        marks, starts, flags = self._marks, self._warp_starts, _uploaded(goes_left)
        partition.mark_rows(grid, stored, flags, rows, n_rows, span, marks, starts, self._counts)
        gpu().wait()
        counts = self._counts_here[:n_blocks]
        n_left = counts.cumsum(out=counts).item(-1)
        partition.place_rows(grid, rows, n_rows, span, marks, starts, self._counts, n_left, out)
        return n_left
