"""The two loops of LightGBM's bin finding that NumPy cannot express.

A tally is a column's distinct values, ascending, with `before[i]` rows ahead of value i.
"""

import math

import numpy as np

from gbjit.kernels.compiler import In, Out, kernel, serial


@serial
def _within_one_ulp(low: float, high: float) -> bool:
    # The first test is cheap and nearly always settles it.
    return not high - low > abs(high) * 1e-15 + 1e-300 and high <= math.nextafter(low, math.inf)


@kernel
def tally_sorted(sample: In, values: Out, before: Out, size: Out) -> None:
    """Append ascending samples to a tally of size[0] values, updating the size.

    A run of values that are each one ulp or less apart counts as its largest.
    """
    n, n_rows = size[0], before[size[0]]
    for i in range(len(sample)):
        value = np.float64(sample[i])
        if i == 0 or not _within_one_ulp(np.float64(sample[i - 1]), value):
            n += 1
        values[n - 1] = value
        before[n] = n_rows + i + 1
    size[0] = n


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
    n_bounds = first = 0
    for i in range(len(values) - 1):
        if before[i + 1] - before[first] >= min_rows:
            n_bounds, n_earlier = _cut(values, i, bounds, n_bounds), n_bounds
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

    n_bounds = n_cuts = first = 0
    share = np.float64(light_rows) / light_bins  # may be infinite or NaN, and then never met
    for i in range(len(values) - 1):
        count, in_bin = before[i + 1] - before[i], before[i + 1] - before[first]
        light_rows -= count if count < heavy else 0
        next_is_heavy = before[i + 2] - before[i + 1] >= heavy
        half_full = in_bin >= 1 and not in_bin < share / 2
        if count >= heavy or in_bin >= share or (next_is_heavy and half_full):
            n_bounds = _cut(values, i, bounds, n_bounds)
            n_cuts, first = n_cuts + 1, i + 1
            if n_cuts >= n_bins - 1:
                break
            if count < heavy:
                light_bins -= 1
                share = np.float64(light_rows) / light_bins
    return n_bounds


@kernel
def greedy_bounds(
    values: In, before: In, max_bins: int, min_rows: int, bounds: Out, size: Out
) -> None:
    """LightGBM's GreedyFindBin, without the last, infinite bound. `bounds` holds `max_bins`."""
    if len(values) <= max_bins:
        size[0] = _cut_at_each_value(values, before, min_rows, bounds)
    else:
        n_bins = max(1, min(max_bins, (before[-1] - before[0]) // min_rows))
        size[0] = _cut_into_shares(values, before, n_bins, bounds)
