"""Split on the device."""

from functools import lru_cache

import numpy as np

from gbjit.api.dataset.cuda.table import DeviceTable
from gbjit.api.dataset.splitting import SplitInfo, bins_going_left
from gbjit.kernels.cuda import partition
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import WARP, gpu


@lru_cache(512)
def _uploaded(flags: bytes) -> Buffer:
    """Features with as many bins share their flags, so most splits upload nothing."""
    return Buffer.of(np.frombuffer(flags, np.uint8))


class DeviceSplitter:
    """The buffers for splitting up to `n_rows` rows, one set at a time."""

    def __init__(self, table: DeviceTable, n_rows: int) -> None:
        self._table, self._n_threads = table, gpu().block_threads
        self._most_blocks = 2 * gpu().n_processors
        self._marks = Buffer.empty(n_rows // WARP + 1, np.uint32)
        self._warp_starts = Buffer.empty(self._most_blocks * self._n_threads // WARP, np.int32)
        self._counts = Buffer.empty(self._most_blocks, np.int64, on_host=True)
        self._counts_here = self._counts.on_host()

    def split(self, rule: SplitInfo, rows: Buffer | None, out: Buffer) -> int:
        mapper = self._table.host.mappers[rule.feature]
        goes_left = bins_going_left(mapper, rule.threshold, rule.default_left)
        cells, flags = self._table.cells_going_left(rule.feature, goes_left)
        return self._divide(cells, _uploaded(flags.tobytes()), rows, out)

    def nonzero(self, mask: Buffer) -> Buffer:
        """The rows whose bytes are not 0."""
        out, flags = Buffer.empty(len(mask), np.int32), _uploaded(b"\0" + b"\1" * 255)
        return out[: self._divide(mask.view(np.uint8), flags, None, out)]

    def _divide(self, cells: Buffer, goes_left: Buffer, rows: Buffer | None, out: Buffer) -> int:
        if not (n_rows := len(out)):
            return 0
        per_thread = -(-n_rows // (self._most_blocks * self._n_threads))
        n_blocks = -(-n_rows // (per_thread * self._n_threads))
        grid, span = (n_blocks, self._n_threads, partition.SHARED_BYTES), per_thread * WARP
        found = self._marks, self._warp_starts, self._counts
        partition.mark_rows(grid, cells, goes_left, rows, n_rows, span, *found)
        gpu().wait()
        counts = self._counts_here[:n_blocks]
        n_left = counts.cumsum(out=counts).item(-1)
        partition.place_rows(grid, rows, n_rows, span, *found, n_left, out)
        return n_left
