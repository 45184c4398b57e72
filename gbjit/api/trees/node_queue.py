"""The heap of best-first growth. `kernels/tree/waves.py` says how it chooses a wave."""

import numpy as np

from gbjit.api.backends.nodes import Nodes
from gbjit.api.common.arrays import Array
from gbjit.kernels.tree.waves import Queue, choose_wave

# A wave takes up to this share of the splits that remain. More makes fewer waves, and wastes more.
WAVE_SHARE = 1 / 6

_choose_wave = choose_wave.specialize()


class NodeQueue:
    def __init__(self, nodes: Nodes, num_leaves: int, wave_size: int, by_depth: bool) -> None:
        self._nodes = nodes
        heap, spare_heap = np.empty((2, len(nodes.records) + 1), np.int64)
        wave = np.empty(wave_size, np.int64)
        self._queue = Queue(heap, spare_heap, wave, num_leaves, by_depth, WAVE_SHARE)

    def next_wave(self, searched: Array) -> Array:
        """Take the nodes that were searched since the last call. The next reuses the result."""
        queue, size = self._queue, len(self._nodes.records) + 1
        if size > len(queue.heap):
            heap, spare_heap = np.resize(queue.heap, (2, size))
            self._queue = queue = queue._replace(heap=heap, spare_heap=spare_heap)
        return queue.wave[: _choose_wave.run(self._nodes.table, queue, searched)]
