"""The buffers and the order of launches that build a histogram on the device."""

import math
from typing import Any

import numpy as np

from gbjit.api.bins.sweeper import Stats
from gbjit.api.common.arrays import Array, aligned_empty
from gbjit.api.dataset.cuda.statistics import FixedPoint
from gbjit.api.dataset.cuda.table import PLACE_BYTES, DeviceTable
from gbjit.api.dataset.statistics import refuse_overflow
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.kernels.cuda import histogram
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.histogram import ABSENT, DERIVED
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu


class DeviceBuilder:
    """A `Builder` of sums in fixed point."""

    only_sweeper, uses_totals = None, False
    columns: Stats = ()

    def __init__(
        self, on_device: DeviceTable, n_columns: int, count: bool, wanted: Array | None
    ) -> None:
        self.table = table = on_device.host
        self._count, self.n_sums, self._n_places = count, n_columns + count, on_device.n_places
        self._shape = len(on_device.places), self.n_sums
        self.nbytes = math.prod(self._shape) * PLACE_BYTES
        wanted = table.is_usable if wanted is None else wanted
        self._sweeps = [sweep for sweep in on_device.sweeps if wanted[sweep.features].any()]

        places = np.where(wanted.repeat(table.features["n_bins"]), on_device.places, ABSENT)
        lines = np.flatnonzero(places == DERIVED)
        after = table.bin_offsets.searchsorted(lines, "right")
        derived = np.column_stack([table.bin_offsets[after - 1], table.bin_offsets[after], lines])
        self._n_derived, self._derived = len(derived), Buffer.of(derived)
        self._places = Buffer.of(np.append(places, 0))  # a last line gets the totals
        self._sums = Buffer.empty(self.n_sums * self._n_places, np.int64)
        self._landing = Buffer.empty(self._places.size * self.n_sums, np.int64, on_host=True)

    def load(self, columns: list[DeviceArray], rows: Buffer | None, scales: Array | None) -> None:
        self._fixed = FixedPoint(columns, self._count, rows, self.table.n_rows)
        units = self._fixed.units
        if scales is not None:
            units = np.append(scales, np.ones(int(self._count)))
        self._units, self._out = Buffer.of(units), self._landing.view(units.dtype)
        self._lines = self._out.on_host().reshape(-1, self.n_sums)

    def unload(self) -> None:
        del self._fixed

    def empty(self) -> Array:
        return aligned_empty(self._shape, self._units.dtype)

    def build(self, rows: Buffer | None, totals: Array | None, hist: Array) -> list[Any]:
        """With `totals`, nothing is returned."""
        device, n_places, sums = gpu(), self._n_places, self._sums.clear()
        n_rows = self.table.n_rows if rows is None else len(rows)
        if totals is None or self._n_derived:
            self._fixed.add_totals(rows, n_rows, 0, n_places, sums)
        for _, run, arguments, n_parts, n_shared in self._sweeps:
            # Each block ends by adding a whole part to `sums`, so there is one for a processor.
            n_shares = min(-(-n_rows // device.block_threads), device.n_processors // n_parts or 1)
            for first, width, fixed in self._fixed.groups:
                grid = n_shares * n_parts, device.block_threads, n_shared * width * PLACE_BYTES
                planes = sums[first * n_places :]
                run(grid, *arguments, n_places, width, fixed, planes, rows, n_rows)
        histogram.write_bins(
            grid_for(self._out.size), self._places, self._places.size, self._derived,
            self._n_derived, sums, n_places, self.n_sums, self._units, self._out,
        )  # fmt: skip
        device.wait()
        hist[...] = self._lines[:-1]
        if totals is not None:
            return []
        refuse_overflow(self._lines[-1:])
        return self._lines[-1].tolist()
