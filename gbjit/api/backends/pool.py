"""The histograms of a growing tree, in one array that outlives it.

Fresh memory would cost a page fault every 256 bins. The first slot stays zero and the last is
spare, since a scan may read past the end of a feature.
"""

import numpy as np

from gbjit.api.common.arrays import Array, aligned_empty

FIRST_BYTES = 128 << 20  # reserved at once, which costs nothing until it is written
FIRST_SLOTS = 128


class Pool:
    def __init__(self, n_bins: int, n_sums: int) -> None:
        self.n_bins = n_bins
        self.slots: Array = np.zeros((0, n_bins, n_sums))

    def reserve(self, n_slots: int, max_slots: int) -> None:
        """Make room for the slots below `n_slots`. About `max_slots` will be needed at most."""
        if n_slots < len(self.slots):
            return
        old, (_, n_bins, n_sums) = self.slots, self.slots.shape
        first = min(FIRST_SLOTS, FIRST_BYTES // max(1, 8 * n_bins * n_sums))
        size = max(min(max(first, 2 * n_slots), max_slots + 1), n_slots + n_slots // 8) + 1
        self.slots = aligned_empty((size, n_bins, n_sums), np.float64, np.zeros)
        self.slots[1 : len(old)] = old[1:]
        self.by_slot = self.slots.reshape(size, n_bins * n_sums)
        self.by_bin = self.slots.reshape(size * n_bins, n_sums)
