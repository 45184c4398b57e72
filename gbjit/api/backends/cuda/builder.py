"""The buffers and the order of launches that build a histogram on the device."""

from typing import Any

import numpy as np

from gbjit.api.backends.cuda.matrix import PLACE_BYTES, DeviceMatrix, Launch, Tiles
from gbjit.api.backends.cuda.statistics import FixedPoint
from gbjit.api.backends.statistics import Stats, refuse_overflow
from gbjit.api.common.arrays import Array
from gbjit.kernels.cuda import histogram
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.histogram import ABSENT, DERIVED
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu


class DeviceBuilder:
    """Sums in fixed point."""

    def __init__(self, uploaded: DeviceMatrix) -> None:
        self._uploaded = uploaded
        self._n_rows = uploaded.host.n_rows
        self._purpose: Any = None

    def load(self, stats: Stats, rows: Buffer | None) -> None:
        """Take statistics that are to be summed over parts of `rows`."""
        if (purpose := (stats.n_sums, stats.feature_mask.tobytes())) != self._purpose:
            self._prepare(stats.n_sums, stats.feature_mask)
            self._purpose = purpose
        self._fixed: Any = FixedPoint(stats.columns, stats.counted, rows, self._n_rows)
        units = self._fixed.units
        if stats.scales is not None:
            units = np.append(stats.scales, np.ones(int(stats.counted)))
        self._units = Buffer.of(units)
        self._out = self._landing.view(units.dtype)
        self._landed = self._out.on_host().reshape(-1, stats.n_sums)

    def unload(self) -> bool:
        self._fixed = None
        return True

    def _prepare(self, n_sums: int, feature_mask: Array) -> None:
        uploaded, matrix = self._uploaded, self._uploaded.host
        self._launches = [each for each in uploaded.launches if feature_mask[each.features].any()]
        places = np.where(feature_mask.repeat(matrix.features["n_bins"]), uploaded.places, ABSENT)
        bins = np.flatnonzero(places == DERIVED)
        after = matrix.bin_offsets.searchsorted(bins, "right")
        derived = np.column_stack([matrix.bin_offsets[after - 1], matrix.bin_offsets[after], bins])
        self._n_derived, self._derived = len(derived), Buffer.of(derived)
        self._places = Buffer.of(np.append(places, 0))  # a last bin gets the totals
        self._sums = Buffer.empty(n_sums * uploaded.n_places, np.int64)
        self._landing = Buffer.empty(self._places.size * n_sums, np.int64, on_host=True)

    def build(self, rows: Buffer | None, needs_totals: bool, hist: Array) -> Array:
        """Fill a histogram, and return the rows' sums, which mean nothing unless needed."""
        device, n_places, sums = gpu(), self._uploaded.n_places, self._sums.clear()
        n_rows = self._n_rows if rows is None else len(rows)
        if needs_totals or self._n_derived:
            self._fixed.add_totals(rows, n_rows, 0, n_places, sums)
        for launch in self._launches:
            self._sum_store(launch, rows, n_rows)
        histogram.write_bins(
            grid_for(self._out.size), self._places, self._places.size, self._derived,
            self._n_derived, sums, n_places, hist.shape[1], self._units, self._out,
        )  # fmt: skip
        device.wait()
        hist[...] = self._landed[:-1]
        if needs_totals:
            refuse_overflow(self._landed[-1:])
        return self._landed[-1].copy()

    def _sum_store(self, launch: Launch, rows: Buffer | None, n_rows: int) -> None:
        _, stored, starts, n_parts, n_shared, spills = launch
        device, n_places = gpu(), self._uploaded.n_places
        # Each block ends by adding a whole part to the sums, so there is one for a processor.
        n_shares = min(-(-n_rows // device.block_threads), device.n_processors // n_parts or 1)
        for first, width, fixed in self._fixed.groups:
            grid = n_shares * n_parts, device.block_threads, n_shared * width * PLACE_BYTES
            sums = self._sums[first * n_places :]
            if isinstance(stored, Tiles):
                histogram.sum_tiles(
                    grid, stored.words, self._n_rows, stored.bin_bits, stored.n_lanes,
                    starts, n_parts, n_shared, spills, n_places, width, fixed, sums, rows, n_rows,
                )  # fmt: skip
            else:
                histogram.sum_entries(
                    grid, stored.bins, stored.row_ptr, stored.stride,
                    starts, n_parts, n_shared, spills, n_places, width, fixed, sums, rows, n_rows,
                )  # fmt: skip
