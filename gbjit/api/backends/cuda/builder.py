"""The buffers and the order of launches that build a wave's histograms on the device."""

from typing import Any

import numpy as np

from gbjit.api.backends.cuda.matrix import PLACE_BYTES, DeviceMatrix, Launch, Tiles
from gbjit.api.backends.cuda.statistics import FixedPoint, Shares
from gbjit.api.backends.statistics import Stats
from gbjit.api.common.arrays import Array
from gbjit.kernels.cuda import histogram
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.histogram import ABSENT, DERIVED
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu


class DeviceBuilder:
    """Histograms are in fixed point, to be multiplied by `units`. A last bin has the totals."""

    def __init__(self, uploaded: DeviceMatrix) -> None:
        self._uploaded = uploaded
        self._n_rows = uploaded.host.n_rows
        self._mask_bytes: bytes | None = None
        ptr = uploaded.host.bin_offsets
        self._owners = Buffer.sent(np.column_stack([ptr[:-1], ptr[1:]]).repeat(np.diff(ptr), 0))

    def load(self, stats: Stats, rows: Buffer | None) -> None:
        """Take statistics that are to be summed over parts of `rows`."""
        if (mask_bytes := stats.feature_mask.tobytes()) != self._mask_bytes:
            self._choose(stats.feature_mask)
            self._mask_bytes = mask_bytes
        self._fixed: Any = FixedPoint(stats.columns, stats.counted, rows, self._n_rows)
        self.units: Array = self._fixed.units
        if stats.scales is not None:
            self.units = np.append(stats.scales, np.ones(int(stats.counted)))
        self.slot_size = len(self._places) * len(self.units)

    def unload(self) -> bool:
        self._fixed = None
        return True

    def _choose(self, feature_mask: Array) -> None:
        uploaded, matrix = self._uploaded, self._uploaded.host
        self._launches = [each for each in uploaded.launches if feature_mask[each.features].any()]
        places = np.where(feature_mask.repeat(matrix.features["n_bins"]), uploaded.places, ABSENT)
        self._needs_totals = bool((places == DERIVED).any())
        self._places = Buffer.sent(np.append(places, 0))

    def build(
        self, pairs: Array, slots: Array, sizes: Array, rows: Buffer | None, spans: Buffer,
        pool: Buffer,
    ) -> None:  # fmt: skip
        """Queue the work for (node, sibling) pairs. The smaller of each has up to `sizes` rows."""
        stride, n_sums = self._uploaded.n_places, len(self.units)
        n_places = len(pairs) * stride
        jobs = np.column_stack([pairs, np.arange(0, n_places, stride)])
        sums = Buffer.empty(n_sums * n_places, np.int64).clear()
        if self._needs_totals or not pairs.item(0):
            shares = Shares.of(jobs, sizes, 2 * gpu().n_processors, rows, spans)
            self._fixed.add_totals(shares, n_places, sums)
        for launch in self._launches:
            # Each block ends by adding a whole part to the sums, so there is one for a processor.
            shares = Shares.of(jobs, sizes, gpu().n_processors // launch.n_parts, rows, spans)
            self._sum_store(launch, shares, n_places, sums)
        histogram.write_bins(
            grid_for(len(jobs) * self.slot_size), self._places, self._owners, len(self._places),
            n_sums, sums, n_places, Buffer.sent(np.hstack([jobs, slots])), len(jobs), spans, pool,
        )  # fmt: skip

    def _sum_store(self, launch: Launch, shares: Shares, n_places: int, sums: Buffer) -> None:
        _, stored, starts, n_parts, n_shared, spills = launch
        for first, width, fixed in self._fixed.groups:
            grid = shares.size * n_parts, gpu().block_threads, n_shared * width * PLACE_BYTES
            common = starts, n_parts, n_shared, spills, n_places, width, fixed
            last = sums[first * n_places :], shares.rows, shares.lines, shares.spans
            if isinstance(stored, Tiles):
                tiles = stored.words, self._n_rows, stored.bin_bits, stored.n_lanes
                histogram.sum_tiles(grid, *tiles, *common, *last)
            else:
                histogram.sum_entries(grid, *stored, *common, *last)
