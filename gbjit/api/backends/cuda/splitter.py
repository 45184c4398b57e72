"""The buffers and the launches that divide the rows of a wave."""

from collections.abc import Mapping

import numpy as np

from gbjit.api.backends.cuda.matrix import Column, Stored
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.kernels.cuda import columns, partition
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import WARP, gpu
from gbjit.kernels.tree.nodes import NODE


class DeviceSplitter:
    """`spans` has the start and the stop of each node's rows, before the host knows them."""

    def __init__(self) -> None:
        self.spans = Buffer.empty(1024, np.int64)
        self._n_lefts = Buffer.empty(256, np.int64, on_host=True)

    def start(self, n_rows: int) -> None:
        columns.gather((1, 2, 0), None, 0, n_rows, 2, self.spans)

    def divide(
        self, nodes: Array, targets: Array, splits: list[Column], stores: Mapping[int, Stored],
        rows: Buffer | None, out: Buffer,
    ) -> None:  # fmt: skip
        """Queue the work for some NODEs, whose children's rows go to `targets` in `out`."""
        n_threads, sizes = gpu().block_threads, nodes["stop"] - nodes["start"]
        per_thread = max(1, -(-int(sizes.sum()) // (2 * gpu().n_processors * n_threads)))
        n_blocks = np.maximum(1, -(-sizes // (per_thread * n_threads)))
        ptr, flags = offsets_of(n_blocks), [split.goes_left for split in splits]
        lines = np.column_stack([
            nodes["start"], nodes["stop"], ptr[:-1], ptr[1:], targets, nodes["left"],
            np.arange(len(nodes)), [split[:-1] for split in splits],
            offsets_of(np.array(list(map(len, flags))))[:-1],
        ])  # fmt: skip
        blocks, goes_left = Buffer.sent(lines.repeat(n_blocks, 0)), Buffer.sent(np.hstack(flags))
        self.spans = self.spans.with_room(2 * int(nodes["left"].max()) + 4)
        if len(nodes) > len(self._n_lefts):
            self._n_lefts = Buffer.empty(len(nodes), np.int64, on_host=True)

        grid, span = (int(ptr[-1]), n_threads, partition.SHARED_BYTES), per_thread * WARP
        n_warps = grid[0] * n_threads // WARP
        marks = Buffer.empty(n_warps * per_thread, np.uint32)
        counts = Buffer.empty(n_warps, np.int32), Buffer.empty(grid[0], np.int32)
        for number in {split.store for split in splits}:
            partition.mark_rows(
                grid, number, *stores[number], goes_left, rows, blocks, span, marks, *counts
            )
        partition.place_rows(
            grid, rows, blocks, span, marks, *counts, out, self.spans, self._n_lefts
        )

    @property
    def n_lefts(self) -> Array:
        """For each node of the last wave, after a wait."""
        return self._n_lefts.on_host()


def nonzero(mask: Buffer) -> Buffer:
    """The rows whose bytes are not 0."""
    splitter, out = DeviceSplitter(), Buffer.empty(len(mask), np.int32)
    (root := np.zeros(1, NODE))["stop"] = len(mask)
    column = Column(0, 0, 0, 0, np.arange(256).clip(0, 1).astype(np.uint8))
    splitter.divide(root, root["start"], [column], {0: Stored(mask.view(np.uint8))}, None, out)
    gpu().wait()
    return out[: splitter.n_lefts.item(0)]
