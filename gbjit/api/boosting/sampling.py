"""The rows that each round sees, drawn from LightGBM's random numbers."""

from typing import Any

import numpy as np

from gbjit.api.boosting.labels import one_target
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.objectives import sampling


class RowSampler:
    """Draws a bag, or for GOSS all rows with large gradients and some of the rest, scaled up."""

    def __init__(self, n_rows: int, parameters: Parameters, n_threads: int = 1) -> None:
        self._n_rows = n_rows
        self.parameters = parameters
        self._n_threads = threads_for(n_rows, n_threads)
        n_streams = -(-n_rows // sampling.ROWS_PER_STREAM)
        self._states = (parameters.bagging_seed + np.arange(n_streams)) % 2**32
        self._bag: Any = None

    def draw(self, iteration: int, stats: Any) -> Any:
        """Return the rows for this round, or None for all. GOSS rescales `stats`."""
        p = self.parameters
        if p.uses_goss and iteration >= int(1 / p.learning_rate):
            n_top = max(1, int(self._n_rows * p.top_rate))
            n_others = int(self._n_rows * p.other_rate)
            factor = np.float32(self._n_rows - n_top) / np.float32(n_others or 1)
            return self._goss(stats, n_top, n_others, float(factor))
        if p.uses_bagging and (iteration % p.bagging_freq == 0 or self._bag is None):
            self._bag = self._new_bag()
        return self._bag

    def _new_bag(self) -> Any:
        return np.flatnonzero(self._in_bag()).astype(np.int32)

    def _in_bag(self) -> Array:
        return self._flip(self.parameters.bagging_fraction, self._states, self._n_rows)

    def _flip(self, chance: float, states: Array, n_coins: int) -> Array:
        heads, n_streams = np.empty(n_coins, bool), -(-n_coins // sampling.ROWS_PER_STREAM)
        sampling.flip_coins(chance, states[:n_streams], heads, n_threads=self._n_threads)
        return heads

    def _goss(self, stats: Any, n_top: int, n_others: int, factor: float) -> Any:
        sizes = np.abs(stats[0, :, 0] * stats[0, :, 1])
        for pairs in stats[1:]:
            sizes += np.abs(pairs[:, 0] * pairs[:, 1])
        keys = sizes.view(np.int32)  # none is negative, so their bits sort as they do, but faster
        is_kept = keys >= np.partition(keys, -n_top)[-n_top]
        others = np.empty(n_others + 1, np.uint32)
        sampling.pick_others(n_top, factor, self._states, others, is_kept, stats)
        return np.flatnonzero(is_kept).astype(np.int32)


class ByClass(RowSampler):
    """Balanced bagging: positive rows have one chance, and the others another."""

    def __init__(self, info: MetaInfo, parameters: Parameters, n_threads: int) -> None:
        super().__init__(info.n_rows, parameters, n_threads)
        self._is_positive = one_target(info) > 0

    def _in_bag(self) -> Array:
        p, n_rows = self.parameters, self._n_rows
        if_positive = self._flip(p.pos_bagging_fraction, self._states.copy(), n_rows)
        otherwise = self._flip(p.neg_bagging_fraction, self._states, n_rows)
        return np.where(self._is_positive, if_positive, otherwise)


class ByQuery(RowSampler):
    """A bag has whole queries."""

    def __init__(self, info: MetaInfo, parameters: Parameters, n_threads: int) -> None:
        if info.group_ptr is None:
            raise ValueError("bagging_by_query needs queries; give the dataset group=sizes")
        self._sizes = np.diff(info.group_ptr)
        super().__init__(len(self._sizes), parameters, n_threads)

    def _in_bag(self) -> Array:
        self.is_drawn = super()._in_bag()
        return self.is_drawn.repeat(self._sizes)


def row_sampler(info: MetaInfo, p: Parameters, n_threads: int) -> RowSampler:
    if p.bagging_by_query or p.bags_by_class:
        return (ByQuery if p.bagging_by_query else ByClass)(info, p, n_threads)
    return RowSampler(info.n_rows, p, n_threads)
