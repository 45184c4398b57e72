"""Split on the device."""

from functools import lru_cache

import numpy as np

from gbjit.api.backends.cuda.matrix import DeviceMatrix
from gbjit.kernels.cuda import partition
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import WARP, gpu
from gbjit.kernels.tree.nodes import Splits


@lru_cache(512)
def _uploaded(flags: bytes) -> Buffer:
    """Features with as many bins share their flags, so most splits upload nothing."""
    return Buffer.of(np.frombuffer(flags, np.uint8))


class DeviceSplitter:
    """The buffers for dividing one set of rows at a time."""

    def __init__(self, uploaded: DeviceMatrix) -> None:
        self._uploaded = uploaded
        self._n_threads = gpu().block_threads
        self._most_blocks = 2 * gpu().n_processors
        self._marks = Buffer.empty(1, np.uint32)
        self._warp_starts = Buffer.empty(self._most_blocks * self._n_threads // WARP, np.int32)
        self._counts = Buffer.empty(self._most_blocks, np.int64, on_host=True)
        self._counts_here = self._counts.on_host()

    def split(self, splits: Splits, i: int, rows: Buffer | None, out: Buffer) -> int:
        """Write the rows that split i sends left and then the others, and count the former."""
        stored, goes_left = self._uploaded.going_left(splits, i)
        return self._divide(stored, _uploaded(goes_left.tobytes()), rows, out)

    def nonzero(self, mask: Buffer) -> Buffer:
        """The rows whose bytes are not 0."""
        out, flags = Buffer.empty(len(mask), np.int32), _uploaded(b"\0" + b"\1" * 255)
        return out[: self._divide(mask.view(np.uint8), flags, None, out)]

    def _divide(self, stored: Buffer, goes_left: Buffer, rows: Buffer | None, out: Buffer) -> int:
        if not (n_rows := len(out)):
            return 0
        per_thread = -(-n_rows // (self._most_blocks * self._n_threads))
        n_blocks = -(-n_rows // (per_thread * self._n_threads))
        grid, span = (n_blocks, self._n_threads, partition.SHARED_BYTES), per_thread * WARP
        if n_rows // WARP >= len(self._marks):
            self._marks = Buffer.empty(n_rows // WARP + 1, np.uint32)
        marks, starts, block_counts = self._marks, self._warp_starts, self._counts
        partition.mark_rows(
            grid, stored, goes_left, rows, n_rows, span, marks, starts, block_counts
        )
        gpu().wait()
        counts = self._counts_here[:n_blocks]
        n_left = counts.cumsum(out=counts).item(-1)
        partition.place_rows(grid, rows, n_rows, span, marks, starts, block_counts, n_left, out)
        return n_left
