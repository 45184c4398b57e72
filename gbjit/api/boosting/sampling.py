"""The rows and features that each tree sees, drawn from LightGBM's random numbers."""

from typing import Any

import numpy as np

from gbjit.api.bins.samples import pick
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.objectives import sampling


class FeatureSampler:
    def __init__(self, usable: Array, parameters: Parameters) -> None:
        self._usable = usable
        self._state = parameters.feature_fraction_seed % 2**32
        self._size = max(1, int(len(usable) * parameters.feature_fraction + 0.5))
        self.draw()  # LightGBM throws one sample away when it starts

    def draw(self) -> Array | None:
        if self._size >= len(self._usable):
            return None
        picked, self._state = pick(len(self._usable), self._size, self._state)
        return self._usable[picked]


class RowSampler:
    """Draws a bag, or for GOSS all rows with large gradients and some of the rest, scaled up."""

    def __init__(self, n_rows: int, parameters: Parameters, n_threads: int = 1) -> None:
        self._n_rows = n_rows
        self._parameters = parameters
        self._n_threads = threads_for(n_rows, n_threads)
        n_streams = -(-n_rows // sampling.ROWS_PER_STREAM)
        self._states = (parameters.bagging_seed + np.arange(n_streams)) % 2**32
        self._bag: Any = None

    def draw(self, iteration: int, stats: Any) -> Any:
        """Return the rows for this round, or None for all. GOSS rescales `stats`."""
        p = self._parameters
        if p.uses_goss and iteration >= int(1 / p.learning_rate):
            n_top = max(1, int(self._n_rows * p.top_rate))
            n_others = int(self._n_rows * p.other_rate)
            factor = np.float32(self._n_rows - n_top) / np.float32(n_others or 1)
            return self._goss(stats, n_top, n_others, float(factor))
        if p.uses_bagging and iteration % p.bagging_freq == 0:
            self._bag = self._new_bag()
        return self._bag

    def _new_bag(self) -> Any:
        in_bag = np.empty(self._n_rows, bool)
        chance = self._parameters.bagging_fraction
        sampling.flip_coins(chance, self._states, in_bag, n_threads=self._n_threads)
        return np.flatnonzero(in_bag).astype(np.int32)

    def _goss(self, stats: Any, n_top: int, n_others: int, factor: float) -> Any:
        sizes = np.abs(stats[0, :, 0] * stats[0, :, 1])
        for pairs in stats[1:]:
            sizes += np.abs(pairs[:, 0] * pairs[:, 1])
        keys = sizes.view(np.int32)  # none is negative, so their bits sort as they do, but faster
        is_kept = keys >= np.partition(keys, -n_top)[-n_top]
        others = np.empty(n_others + 1, np.uint32)
        sampling.pick_others(n_top, factor, self._states, others, is_kept, stats)
        return np.flatnonzero(is_kept).astype(np.int32)
