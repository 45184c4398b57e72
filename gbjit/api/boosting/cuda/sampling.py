"""Bagging and GOSS on the device."""

from typing import Any

import numpy as np

from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import RowSampler
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.kernels.cuda import sampling
from gbjit.kernels.cuda.compiler import Grid, grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import WARP


class DeviceSampler(RowSampler):
    """Bags are the CPU's. GOSS keeps the same top rows, and draws the others stream by stream."""

    def __init__(self, ds: Dataset, parameters: Parameters) -> None:
        super().__init__(ds.n_rows, parameters)
        self._streams = Buffer.of(self._states)
        self._offsets = np.random.default_rng(parameters.bagging_seed % 2**32)
        self._by_stream: Grid = -(-len(self._states) // WARP), WARP, 0  # few, so spread them out

    def _new_bag(self) -> DeviceArray:
        in_bag, chance = Buffer.empty(self._n_rows, np.uint8), self.parameters.bagging_fraction
        sampling.flip_coins(self._by_stream, chance, self._n_rows, self._streams, in_bag)
        return DeviceArray.over(in_bag.view(bool))

    def _goss(self, stats: Any, n_top: int, n_others: int, factor: float) -> DeviceArray:
        n_rows, n_outputs = self._n_rows, self.parameters.num_class
        sizes, picked = Buffer.empty(n_rows, np.float32), Buffer.empty(n_rows, np.uint8)
        sampling.measure_rows(grid_for(n_rows), stats, n_rows, n_outputs, sizes)
        keys = sizes.view(np.uint32)  # none is negative, so their bits sort as they do
        least_top = _nth_greatest(keys, n_top)
        sampling.pick_goss(
            self._by_stream, keys, n_rows, least_top, min(1.0, n_others / max(1, n_rows - n_top)),
            self._offsets.random(), n_outputs, factor, self._streams, stats, picked,
        )  # fmt: skip
        return DeviceArray.over(picked.view(bool))


def _nth_greatest(keys: Buffer, n: int) -> int:
    """Counting from 1. It is found a byte at a time."""
    prefix, counts = 0, Buffer.empty(256, np.int32)
    grid = *grid_for(keys.size)[:2], counts.nbytes
    for shift in 24, 16, 8, 0:
        sampling.count_digits(grid, keys, keys.size, prefix, shift, counts.clear())
        above = np.append(0, counts.read()[::-1].cumsum())  # above each digit, from the greatest
        passed = int(above.searchsorted(n)) - 1
        prefix, n = prefix << 8 | 255 - passed, n - int(above[passed])
    return prefix
