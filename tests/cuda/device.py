"""What differs between a GPU and the simulator, and arrays as another library would give them."""

import numpy as np
import pytest

from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import IS_SIMULATED

N_ROWS = 150 if IS_SIMULATED else 600_011  # several blocks, and several rows for each thread

needs_gpu = pytest.mark.skipif(IS_SIMULATED, reason="needs a real GPU")


class Foreign:
    """A copy on the device with `__cuda_array_interface__` and nothing else. Views keep strides."""

    def __init__(self, array, **changes):
        whole = array if array.base is None else array.base
        self._memory = Buffer.of(whole.ravel("K").view(np.uint8))
        address = self._memory.address + array.ctypes.data - whole.ctypes.data
        self.__cuda_array_interface__ = {
            "version": 3, "shape": array.shape, "typestr": array.dtype.str, "stream": 1,
            "data": (address, False), "strides": array.__array_interface__["strides"],
        } | changes  # fmt: skip


def assert_within_bound(hist, cpu, stats, rows=None, **options):
    """The manual's bound, around sums that are exact: these, of floats cut into integers."""
    chosen = stats if rows is None else stats[rows]
    largest = np.abs(chosen).max(axis=0, initial=0).astype(float)
    unit = 2.0 ** (np.frexp(largest)[1] - 40)
    inside = np.clip(stats, -largest, largest) / unit
    high, low = np.rint(inside), np.rint((inside - np.rint(inside)) * 2.0**40)
    high, low, count = (
        cpu.construct_histograms(part.astype(np.int64), rows=rows, **options)
        for part in (high, low, np.ones(len(stats)))
    )
    exact = (high + low / 2.0**40) * unit
    allowed = count * len(chosen) * largest * 2.0**-61 + np.abs(exact) * 2.0**-51
    assert hist.dtype == np.float64 and hist.shape == exact.shape
    assert (np.abs(hist - exact) <= allowed).all()
