"""The bins that are found one feature at a time: categories, and those around forced bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.kernels.binning.bounds import ZERO, Sampling, count_values, greedy_bounds

CATEGORY_COVERAGE = np.float32(0.99)


class ValueCounts(NamedTuple):
    """A column's sample, reduced to its distinct values and their counts."""

    values: Array  # distinct and ascending
    before: Array  # rows ahead of each value; the last entry closes the last value

    @staticmethod
    def room(n_values: int) -> "ValueCounts":
        return ValueCounts(np.empty(n_values + 1), np.empty(n_values + 2, np.int64))

    @staticmethod
    def of(sample: Array, sampling: Sampling) -> "ValueCounts":
        """Count a sorted sample, and the zeros or NaNs that it leaves out."""
        room = ValueCounts.room(len(sample))
        size = np.zeros(1, np.int64)
        count_values(sample, sampling, room.values, room.before, size)
        return room.part(0, size[0])

    @property
    def n_rows(self) -> int:
        return int(self.before[-1] - self.before[0])

    def part(self, start: int, stop: int) -> "ValueCounts":
        return ValueCounts(self.values[start:stop], self.before[start : stop + 1])

    def signs(self) -> tuple["ValueCounts", "ValueCounts"]:
        """Return the negative values and the positive ones."""
        n_negative, n_not_positive = self.values.searchsorted((-ZERO, ZERO), "right")
        return self.part(0, n_negative), self.part(n_not_positive, len(self.values))

    def cuts(self, max_bins: int, min_data_in_bin: int) -> list[float]:
        """Find the bounds between at most `max_bins` bins of nearly equal counts."""
        found = np.empty(max_bins)
        size = np.zeros(1, np.int64)
        greedy_bounds(self.values, self.before, max_bins, min_data_in_bin, found, size)
        return found[: size[0]].tolist()


def forced_bins(
    sample: ValueCounts, n_missing: int, max_bin: int, min_rows: int, forced: Sequence[float]
) -> tuple[Array, Array]:
    """Find each bin's upper bound and count. Missing values, if any, take one bin: the last."""
    cuts = _cuts_around_forced(sample, max_bin - bool(n_missing), min_rows, forced)
    bounds = np.array([*cuts, np.inf])
    counts = np.diff(sample.before[sample.values.searchsorted(bounds, "right")], prepend=0)
    if n_missing:
        return np.append(bounds, np.nan), np.append(counts, n_missing)
    return bounds, counts


def _cuts_around_forced(
    sample: ValueCounts, budget: int, min_rows: int, forced: Sequence[float]
) -> list[float]:
    """Zero's bounds and the forced ones come first; the ranges between them share the rest."""
    negative, positive = sample.signs()
    fixed = [-ZERO] if negative.n_rows else []
    if positive.n_rows or budget == 2:
        fixed.append(ZERO)
    fixed = sorted([*fixed, *(bound for bound in forced if abs(bound) > ZERO)][: budget - 1])

    n_free = budget - 1 - len(fixed)
    edges = [0, *sample.values.searchsorted([*fixed, np.inf])]
    cuts: list[float] = []
    for i in range(len(fixed) + 1):
        part = sample.part(edges[i], edges[i + 1])
        n_cuts = n_free - len(cuts)
        if i < len(fixed):
            n_cuts = min(n_cuts, int(part.n_rows * n_free / max(1, sample.n_rows) + 0.5))
        cuts += part.cuts(n_cuts + 1, min_rows)
    return sorted(fixed + cuts)


def category_bins(
    sample: ValueCounts, n_missing: int, max_bin: int, min_rows: int
) -> tuple[Array, Array, bool]:
    """Find each bin's category and count, most frequent first, after bin 0 for all the others.

    The flag says whether any sampled row is in bin 0.
    """
    n_sampled = sample.n_rows + n_missing
    valid = sample.part(int(sample.values.searchsorted(0.0)), len(sample.values))
    n_missing = n_sampled - valid.n_rows
    counts = valid.before[1:] - valid.before[:-1]
    order = (-counts).argsort(kind="stable")
    counts = counts[order]
    rank = np.arange(len(order))

    # Coverage outranks max_bin, so there can be more bins than that.
    coverage = int(float(np.float32(valid.n_rows) * CATEGORY_COVERAGE) + 0.5)
    has_room = rank + 1 < min(max_bin, len(order) + bool(n_missing))
    is_kept = (counts.cumsum() - counts < coverage) | has_room
    is_kept &= ((counts >= min_rows) | (rank < 2)) & (valid.n_rows > 0)
    n_kept = len(order) if is_kept.all() else int(is_kept.argmin())

    # Values that cannot be categories are refused when the rows are binned, sampled or not.
    kept = np.minimum(valid.values[order[:n_kept]], MAX_SIZE)
    return (
        np.concatenate([[-1], kept.astype(np.int32)]),
        np.concatenate([[n_sampled - counts[:n_kept].sum()], counts[:n_kept]]),
        n_kept < len(order) or n_missing > 0,
    )
