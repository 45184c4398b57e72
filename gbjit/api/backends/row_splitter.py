"""The buffers and the kernel calls that divide a wave's rows on the CPU."""

import numpy as np

from gbjit.api.backends.nodes import Nodes
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.kernels.tree import partition
from gbjit.kernels.tree.nodes import Rows
from gbjit.kernels.tree.partition import BLOCK, Blocks, Flags

# A block has 1 / N_BLOCKS of the dataset's rows, within these limits. Threads share out blocks.
N_BLOCKS, MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 256, 1024, 1 << 15


class RowSplitter:
    def __init__(self, matrix: BinMatrix, n_threads: int) -> None:
        self.n_threads = n_threads
        self._columns = columns = matrix.stored_columns
        n_bins = max(256, columns.places["n_group_bins"].max(initial=0)) + 64  # a cache line apart
        by_bin, by_stored_bin = np.empty((2, n_threads, n_bins), np.uint8)
        n_rows = matrix.n_rows if len(columns.indptr) > 1 else 0
        self._flags = Flags(by_bin, by_stored_bin, np.zeros((n_threads, n_rows), np.uint8))
        self._block_rows = min(max(MIN_BLOCK_ROWS, matrix.n_rows // N_BLOCKS), MAX_BLOCK_ROWS)
        self._block_rows -= self._block_rows % 512  # whole cache lines of bits
        self._allocate(0)
        self.n_blocks = 0
        self._mark_rows = partition.mark_rows.specialize(n_threads)
        self._place_rows = partition.place_rows.specialize(n_threads)

    def mark(self, nodes: Nodes, wave: Array, rows: Rows, n_rows: int) -> None:
        """Note in `blocks` which of the wave's rows go left. The root has `n_rows`."""
        if (most := n_rows // self._block_rows + len(wave)) > len(self.blocks.records):
            self._allocate(most + 16)
        self.n_blocks = self._mark_rows.run(
            self._columns, nodes.table, wave, rows, self.blocks, self._flags, self.n_threads
        )

    def place(self, nodes: Nodes, wave: Array, rows: Rows, buffer: Array) -> None:
        """Write the marked rows to the children's spans of `buffer`."""
        self._place_rows.run(
            nodes.records, wave, rows, self.blocks, self.n_blocks, buffer, self.n_threads
        )

    def _allocate(self, n_blocks: int) -> None:
        bits = np.empty((n_blocks, self._block_rows // 8), np.uint8)
        self.blocks = Blocks(np.empty(n_blocks, BLOCK), bits)
