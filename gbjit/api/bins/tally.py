"""A column's sample, reduced to its distinct values and their counts."""

import math
from typing import NamedTuple

import numpy as np

from gbjit.api.inputs.arrays import Array
from gbjit.kernels import bounds, sampling

# LightGBM takes anything this close to 0 for 0. It is a float32 there, and its bits matter.
ZERO = float(np.float32(1e-35))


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


def tally_sample(numbers: Array, n_more_zeros: int) -> Tally:
    """Tally sorted numbers, and further zeros that they leave out."""
    tiny = numbers.dtype.type(ZERO)  # a float64 would make NumPy convert the whole array
    negative = numbers[: numbers.searchsorted(-tiny)]
    positive = numbers[numbers.searchsorted(tiny, "right") :]
    n_zeros = len(numbers) - len(negative) - len(positive) + n_more_zeros

    values, before = np.empty(len(numbers) + 1), np.empty(len(numbers) + 2, np.int64)
    before[0], size = 0, np.zeros(1, np.int64)
    bounds.tally_sorted(negative, values, before, size)
    # Zero is listed even without rows, unless all the values lie on one side of it.
    if n_zeros or bool(len(negative)) == bool(len(positive)):
        values[size[0]], before[size[0] + 1] = 0, len(negative) + n_zeros
        size += 1
    bounds.tally_sorted(positive, values, before, size)
    return Tally(values, before).part(0, size[0])
