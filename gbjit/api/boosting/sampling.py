"""The rows and features that each tree sees, drawn from LightGBM's random numbers."""

from typing import Any

import numpy as np

from gbjit.api.bins.tally import pick
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.kernels.objectives import sampling


class FeatureSampler:
    def __init__(self, usable: Array, parameters: Parameters) -> None:
        self._usable, self._state = usable, parameters.feature_fraction_seed % 2**32
        self._size = max(1, int(len(usable) * parameters.feature_fraction + 0.5))
        self.draw()  # LightGBM throws one sample away when it starts

    def draw(self) -> Array | None:
        if self._size >= len(self._usable):
            return None
        picked, self._state = pick(len(self._usable), self._size, self._state)
        return self._usable[picked]


class RowSampler:
    """Bagging, or GOSS: all rows with large gradients and some of the rest, scaled up."""

    def __init__(self, n_rows: int, parameters: Parameters) -> None:
        self._n_rows, self._parameters = n_rows, parameters
        n_streams = -(-n_rows // sampling.ROWS_PER_STREAM)
        self._states = (parameters.bagging_seed + np.arange(n_streams)) % 2**32
        self._bag: Any = None

    def draw(self, iteration: int, stats: Any) -> Any:
        """The rows for this round, or None for all. GOSS rescales `stats`."""
        p, n_rows = self._parameters, self._n_rows
        if p.uses_goss and iteration >= int(1 / p.learning_rate):
            n_top, n_others = max(1, int(n_rows * p.top_rate)), int(n_rows * p.other_rate)
            factor = np.float32(n_rows - n_top) / np.float32(n_others or 1)
            return self._goss(stats, n_top, n_others, float(factor))
        if p.uses_bagging and iteration % p.bagging_freq == 0:
            self._bag = self._new_bag()
        return self._bag

    def _new_bag(self) -> Any:
        in_bag = np.empty(self._n_rows, bool)
        sampling.flip_coins(self._parameters.bagging_fraction, self._states, in_bag)
        return np.flatnonzero(in_bag).astype(np.int32)

    def _goss(self, stats: Any, n_top: int, n_others: int, factor: float) -> Any:
        sizes = np.abs(stats[..., 0] * stats[..., 1]).sum(axis=0)
        is_top = sizes >= np.partition(sizes, -n_top)[-n_top]
        others = np.empty(self._n_rows, bool)
        sampling.pick_others(is_top, n_top, n_others, self._states, others)
        stats[:, np.flatnonzero(others)] *= np.float32(factor)
        return np.flatnonzero(is_top | others).astype(np.int32)
