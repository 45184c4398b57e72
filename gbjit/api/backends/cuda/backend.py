"""The `Backend` of a dataset on a GPU.

With the built-in rules, histograms stay in a pool on the device, and the host waits once a wave,
for the children's sizes and their best splits together. Otherwise each wave's histograms come to
the host, and are searched there.
"""

from typing import Any

import numpy as np

from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.backends.cuda.builder import DeviceBuilder
from gbjit.api.backends.cuda.matrix import DeviceMatrix
from gbjit.api.backends.cuda.search import DeviceSearch, suits_the_device
from gbjit.api.backends.cuda.splitter import DeviceSplitter, nonzero
from gbjit.api.backends.cuda.statistics import FixedPoint, Shares, device_columns
from gbjit.api.backends.nodes import ROOT
from gbjit.api.backends.search import Criterion
from gbjit.api.backends.statistics import NO_STATS, Stats, refuse_overflow
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag, check_shape
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.api.inputs.devices import is_on_device
from gbjit.kernels.cuda import columns, partition
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu
from gbjit.kernels.tree.partition import children_start, lay_out_children


class CudaBackend(CpuBackend):
    empty = Buffer.empty
    wave_share = 1 / 3  # a wait costs more than a split in vain

    def __init__(self, uploaded: DeviceMatrix, n_threads: int) -> None:
        super().__init__(uploaded.host, n_threads)
        self.builder = DeviceBuilder(uploaded)
        self.uploaded, self._splitter = uploaded, DeviceSplitter()
        self._searcher: DeviceSearch | None = None
        self._pool = Buffer.empty(0, np.int64)

    def start(self, rows: Any, stats: Stats = NO_STATS, criterion: Criterion | None = None) -> bool:
        has_features = super().start(rows, stats, criterion)
        self._splitter.start(self.size)
        self._unsettled = ROOT[:0]  # the nodes whose children have only their parent's size
        if criterion is None or not suits_the_device(criterion, stats):
            self._searcher = None
        elif self._searcher is None or self._searcher.criterion is not criterion:
            self._searcher = DeviceSearch(self.matrix, criterion, self.nodes)
        if self._searcher is not None:
            self._searcher.start(stats.feature_mask)
        return has_features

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
            return nonzero(given.gathered(np.int8))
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
        self.settle()
        records, splits = self.nodes.records, self.nodes.table.splits
        self.reserve_rows(wave)
        targets = np.array([children_start(records, i) for i in wave.tolist()])
        read = [self.uploaded.column_of(splits, i) for i in wave.tolist()]
        stores, rows = self.uploaded.stores, self._rows_of_wave(wave)
        self._splitter.divide(records[wave], targets, read, stores, rows, self.buffer)
        self._unsettled = wave.copy()
        if self._searcher is None:
            self.settle()

    def settle(self) -> None:
        if len(self._unsettled):
            self._wait()

    def _wait(self) -> None:
        gpu().wait()
        for i, n_left in zip(self._unsettled.tolist(), self._splitter.n_lefts, strict=False):
            lay_out_children(self.nodes.records, i, n_left)
        self._unsettled = ROOT[:0]

    def build_histograms(self, wave: Array) -> None:
        if self._searcher is None:
            return super().build_histograms(wave)
        records, size = self.nodes.records, self.builder.slot_size
        others = (wave + 2 * (wave % 2) - 1).clip(0)  # left children are odd
        is_paired = records["sibling_slot"][others] == records["slot"][wave]
        pairs = np.column_stack([wave, np.where(is_paired, others, wave)])
        slots = records["slot"][pairs]
        self._pool = self._pool.with_room((int(slots.max()) + 1) * size)
        self._build(pairs, slots, self._pool)
        if not wave.item(0):
            with np.errstate(over="ignore"):  # the root has slot 1, which ends with its totals
                self.nodes.sums[0] = self._pool[: 2 * size][-2:].read() * self.builder.units
            refuse_overflow(self.nodes.sums[:1])

    def sum_rows(self, wave: Array, totals: Array | None, pool: Array) -> Array:
        landing = Buffer.empty(len(wave) * self.builder.slot_size, np.int64, on_host=True)
        self._build(np.column_stack([wave, wave]), np.indices((len(wave), 2))[0], landing)
        gpu().wait()
        with np.errstate(over="ignore"):
            found = landing.on_host().reshape(len(wave), -1, pool.shape[2]) * self.builder.units
        pool[self.nodes.records["slot"][wave]] = found[:, :-1]
        if not wave.item(0):
            refuse_overflow(found[:, -1])
        return found[:, -1]

    def _build(self, pairs: Array, slots: Array, pool: Buffer) -> None:
        own, rows = self.nodes.records[pairs[:, 0]], self._rows_of_wave(pairs[0])
        sizes = (own["stop"] - own["start"]) // (1 + (pairs[:, 0] != pairs[:, 1]))
        self.builder.build(pairs, slots, sizes, rows, self._splitter.spans, pool)

    def _rows_of_wave(self, wave: Array) -> Buffer | None:
        return self.buffer if wave.item(0) else self.sample

    def find_splits(self, wave: Array) -> None:
        if self._searcher is None:
            return super().find_splits(wave)
        if not len(wave):
            return self.settle()
        lefts = self.nodes.in_use["left"]
        divided, parents = np.flatnonzero(lefts), np.zeros(len(lefts), np.int64)
        parents[lefts[divided]] = parents[lefts[divided] + 1] = divided
        self._searcher.launch(wave, parents[wave], self.builder, self._pool, self._splitter.spans)
        self._wait()
        self._searcher.collect(wave)

    def add_gains(self, wave: Array, total: Array) -> None:
        if self._searcher is not None:  # an oblivious tree, at its root
            self._searcher = None
            self.build_histograms(wave)
        super().add_gains(wave, total)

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
        own, jobs = (
            self.nodes.records[leaves],
            np.column_stack([leaves, leaves, range(len(leaves))]),
        )
        shares = Shares.of(
            jobs, own["stop"] - own["start"], 2 * gpu().n_processors, self._rows_of_wave(leaves),
            self._splitter.spans,
        )  # fmt: skip
        fixed.add_totals(shares, len(leaves), sums)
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
            grid_for(len(out)), self.leaf_rows(), len(out), Buffer.sent(used["start"]), len(used),
            Buffer.sent(values[used["leaf"]]), out,
        )  # fmt: skip
        return out

    def hand_out(self, vector: Buffer, on_device: Any) -> DeviceArray | Array:
        return DeviceArray.over(vector) if as_flag("on_device", on_device) else vector.read()
