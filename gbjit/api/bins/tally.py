"""A column's sample, reduced to its distinct values and their counts."""

import math
from typing import NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.kernels.binning import bounds
from gbjit.kernels.objectives import sampling

ZERO = bounds.ZERO


def pick(n_items: int, n_picked: int, state: int) -> tuple[Array, int]:
    """The items that LightGBM would sample, ascending, and its generator's state afterwards."""
    if n_picked >= n_items:
        return np.arange(n_items), state
    picked = np.empty(n_picked, np.int64)
    if n_picked > 1 and n_picked > n_items / math.log2(n_picked):
        sampling.pick_by_scanning(n_items, state, picked)
        return picked, sampling.advance(state, n_items)
    sampling.pick_by_drawing(n_items, state, np.zeros(n_items // 8 + 1, np.uint8), picked)
    picked.sort()
    return picked, sampling.advance(state, n_picked)


class Tally(NamedTuple):
    values: Array  # distinct and ascending
    before: Array  # rows ahead of each value; the last entry closes the last value

    @property
    def n_rows(self) -> int:
        return int(self.before[-1] - self.before[0])

    def part(self, start: int, stop: int) -> "Tally":
        return Tally(self.values[start:stop], self.before[start : stop + 1])

    def signs(self) -> tuple["Tally", "Tally"]:
        """The negative values and the positive ones."""
        n_negative, n_not_positive = self.values.searchsorted((-ZERO, ZERO), "right")
        return self.part(0, n_negative), self.part(n_not_positive, len(self.values))

    def cuts(self, max_bins: int, min_data_in_bin: int) -> list[float]:
        """The bounds between at most `max_bins` bins of nearly equal counts."""
        found, size = np.empty(max_bins), np.zeros(1, np.int64)
        bounds.greedy_bounds(self.values, self.before, max_bins, min_data_in_bin, found, size)
        return found[: size[0]].tolist()


def tally_sample(sample: Array, n_sampled: int, omits_nan: bool, nan_is_missing: bool) -> Tally:
    """Tally a sorted sample, and the zeros or NaNs that it leaves out."""
    values, before = tally_room(len(sample))
    size = np.zeros(1, np.int64)
    bounds.tally_sample(sample, n_sampled, omits_nan, nan_is_missing, values, before, size)
    return Tally(values, before).part(0, size[0])


def tally_room(n_values: int) -> Tally:
    return Tally(np.empty(n_values + 1), np.empty(n_values + 2, np.int64))
