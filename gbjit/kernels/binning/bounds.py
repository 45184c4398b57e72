"""The loops of LightGBM's bin finding.

A sample is a column's sampled values, ascending and with NaN last. Its value counts are its
distinct values, with `before[i]` rows ahead of value i.
"""

import math

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.jit.structs import Struct

# LightGBM takes anything this close to 0 for 0. It is a float32 there, and its bits matter.
ZERO = float(np.float32(1e-35))
GREATEST_NEGATIVE = math.nextafter(-ZERO, -math.inf)


class Sampling(Struct):
    n_sampled: int  # a sample may leave out zeros, up to so many values
    omits_nan: bool  # it leaves out NaNs instead
    nan_is_missing: bool  # and so is not counted; else it is zero


class FoundBins(Struct):
    n_bins: Out  # of each feature: at most three more than its sample has values
    ranges: Out  # its least and greatest value
    bounds: Out  # each bin's upper bound, one feature after another
    counts: Out  # and its rows


@serial
def count_up_to(ascending: In, limit: float) -> int:
    """Search by halves with no branch, which would be mispredicted half the time."""
    count = signed(0)
    n_left = len(ascending)
    while n_left:
        half = n_left >> 1
        count += (n_left - half) & -signed(ascending[unsigned(count + half)] <= limit)
        n_left = half
    return count


@serial
def _within_one_ulp(low: float, high: float) -> bool:
    # The first test is cheap and nearly always settles it.
    return not high - low > abs(high) * 1e-15 + 1e-300 and high <= math.nextafter(low, math.inf)


@serial
def _append(sample: In, values: Out, before: Out, n: int) -> int:
    """Extend the counts of n values. A run of values within an ulp counts as its largest."""
    n_rows = before[n]
    for i in range(len(sample)):
        value = np.float64(sample[i])
        if i == 0 or not _within_one_ulp(np.float64(sample[i - 1]), value):
            n += 1
        values[n - 1] = value
        before[n] = n_rows + i + 1
    return n


@serial
def _count_values(sample: In, sampling: Sampling, values: Out, before: Out) -> int:
    n_sampled = sampling.n_sampled
    n_numbers = count_up_to(sample, math.inf)
    negative = sample[: count_up_to(sample, GREATEST_NEGATIVE)]
    positive = sample[count_up_to(sample, ZERO) : n_numbers]
    n_nans = (n_sampled if sampling.omits_nan else len(sample)) - n_numbers
    n_missing = n_nans if sampling.nan_is_missing else 0
    n_zeros = n_sampled - len(negative) - len(positive) - n_missing
    before[0] = 0
    n = _append(negative, values, before, signed(0))
    # Zero is listed even without rows, unless all the values lie on one side of it.
    if n_zeros > 0 or (len(negative) > 0) == (len(positive) > 0):
        values[n] = 0
        before[n + 1] = len(negative) + n_zeros
        n += 1
    return _append(positive, values, before, n)


@kernel
def count_values(sample: In, sampling: Sampling, values: Out, before: Out, size: Out) -> None:
    """`values` needs one more place than `sample`."""
    size[0] = _count_values(sample, sampling, values, before)


@serial
def _cut(values: In, i: int, bounds: Out, n_bounds: int) -> int:
    """Add a bound between values i and i + 1, unless it would repeat the last one."""
    bound = math.nextafter((values[i] + values[i + 1]) / 2, math.inf)
    if n_bounds and _within_one_ulp(bounds[n_bounds - 1], bound):
        return n_bounds
    bounds[n_bounds] = bound
    return n_bounds + 1


@serial
def _cut_at_each_value(values: In, before: In, min_rows: int, bounds: Out) -> int:
    n_bounds = first = signed(0)
    for i in range(len(values) - 1):
        if before[i + 1] - before[first] >= min_rows:
            n_earlier = n_bounds
            n_bounds = _cut(values, i, bounds, n_bounds)
            if n_bounds > n_earlier:
                first = i + 1
    return n_bounds


@serial
def _cut_into_shares(values: In, before: In, n_bins: int, bounds: Out) -> int:
    """Give each heavy value a bin, and share the other rows evenly among the other bins."""
    heavy = (before[-1] - before[0]) / n_bins
    light_rows, light_bins = 0, n_bins
    for i in range(len(values)):
        count = before[i + 1] - before[i]
        light_rows += count if count < heavy else 0
        light_bins -= int(count >= heavy)

    n_bounds = n_cuts = first = signed(0)
    share = np.float64(light_rows) / light_bins  # may be infinite or NaN, and then never met
    for i in range(len(values) - 1):
        count = before[i + 1] - before[i]
        in_bin = before[i + 1] - before[first]
        light_rows -= count if count < heavy else 0
        next_is_heavy = before[i + 2] - before[i + 1] >= heavy
        half_full = in_bin >= 1 and not in_bin < share / 2
        if count >= heavy or in_bin >= share or (next_is_heavy and half_full):
            n_bounds = _cut(values, i, bounds, n_bounds)
            n_cuts += 1
            first = i + 1
            if n_cuts >= n_bins - 1:
                break
            if count < heavy:
                light_bins -= 1
                share = np.float64(light_rows) / light_bins
    return n_bounds


@serial
def _greedy(values: In, before: In, max_bins: int, min_rows: int, bounds: Out) -> int:
    if len(values) <= max_bins:
        return _cut_at_each_value(values, before, min_rows, bounds)
    n_bins = max(1, min(max_bins, (before[-1] - before[0]) // min_rows))
    return _cut_into_shares(values, before, n_bins, bounds)


@kernel
def greedy_bounds(
    values: In, before: In, max_bins: int, min_rows: int, bounds: Out, size: Out
) -> None:
    """LightGBM's GreedyFindBin, without the last, infinite bound. `bounds` holds `max_bins`."""
    size[0] = _greedy(values, before, max_bins, min_rows, bounds)


@serial
def _bounds_around_zero(values: In, before: In, budget: int, min_rows: int, bounds: Out) -> int:
    """Zero gets a bin; the two signs share the others in proportion to their rows."""
    stop, start = count_up_to(values, -ZERO), count_up_to(values, ZERO)
    n_negative = before[stop]
    n_positive = before[len(values)] - before[start]
    n = 0
    if n_negative > 0 and budget > 1:
        n_bins = max(1, int(n_negative / (n_negative + n_positive) * (budget - 1)))
        n = _greedy(values[:stop], before[: stop + 1], n_bins, min_rows, bounds) + 1
        bounds[n - 1] = -ZERO
    if n_positive > 0 and budget - 1 > n:
        bounds[n] = ZERO
        n += _greedy(values[start:], before[start:], budget - 1 - n, min_rows, bounds[n + 1 :]) + 1
    bounds[n] = math.inf
    return n + 1


@kernel
def find_bounds(
    samples: In, sampling: Sampling, max_bins: In, min_rows: int, values: Out, before: Out,
    found: FoundBins,
) -> None:  # fmt: skip
    """LightGBM's FindBin for each row of `samples`, a numerical feature with no forced bounds.

    Missing values take the last bin, whose bound is NaN. `values` and `before` are scratch for the
    value counts of one feature.
    """
    n_sampled, bounds, counts = sampling.n_sampled, found.bounds, found.counts
    at = 0
    for f in range(len(samples)):
        n = _count_values(samples[f], sampling, values, before)
        distinct = values[:n]
        has_missing = before[n] < n_sampled
        first = at
        budget = max_bins[f] - int(has_missing)
        at += _bounds_around_zero(distinct, before[: n + 1], budget, min_rows, bounds[at:])
        n_counted = 0
        for b in range(first, at):
            counts[b] = before[count_up_to(distinct, bounds[b])] - n_counted
            n_counted += counts[b]
        if has_missing:
            bounds[at] = math.nan
            counts[at] = n_sampled - n_counted
            at += 1
        found.n_bins[f] = at - first
        found.ranges[f, 0], found.ranges[f, 1] = values[0], values[n - 1]
