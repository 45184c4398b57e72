"""LightGBM's FixHistogram: a feature's most frequent bin is the total less its other bins.

Histograms are flat here.
"""

from typing import NamedTuple

from gbjit.kernels.jit.compiler import In, Out, Thread, inlined, parallel, serial, signed, unsigned
from gbjit.kernels.jit.vectors import Vector, load_vector, store_vector, widen
from gbjit.kernels.tree.tasks import own_range


@serial
def fix_column(bins: Out, step: int, n_bins: int, most_freq_bin: int, total: float) -> None:
    """Fix one statistic of one feature, in place. It has `step` from one bin to the next."""
    for b in range(n_bins):
        if b != most_freq_bin:
            total -= bins[b * step]
    bins[most_freq_bin * step] = total


@parallel
def fix_histograms(features: In, parts: In, total: In, hist: Out, thread: Thread) -> None:
    """Fix each FEATURE, after adding up any histograms in `parts`, in order."""
    step = len(total)
    for j in own_range(len(features), thread):
        start, n_bins = features[j]["first_bin"] * step, features[j]["n_bins"]
        bins = hist[start : start + n_bins * step]
        for p in range(len(parts)):
            part = parts[p, start:]
            for i in range(len(bins)):
                bins[i] = bins[i] + part[i] if p else part[i]
        for k in range(step):
            fix_column(bins[k:], signed(step), n_bins, features[j]["most_freq_bin"], total[k])


class Bins(NamedTuple):
    """Where a feature's bins lie in a thread's sums, and where they go in a histogram."""

    source: int
    source_step: int
    target: int
    target_step: int
    n_bins: int
    most_freq_bin: int


@inlined
def write_fixed(sums: Out, a: Bins, b: Bins, total: Vector, units: Vector, hist: Out) -> None:
    """Copy the bins of two features, fixed, and multiplied by `units`. They may be the same.

    LightGBM's bits need the other bins subtracted in ascending order. Each subtraction then waits
    for the last, and a second feature fills that time.
    """
    rest_a = rest_b = total
    if a.n_bins == b.n_bins == 2:  # as for thousands of one-hot features: loops take long to enter
        rest_a = rest_a - _copy(sums, a, 1 - a.most_freq_bin, units, hist)
        rest_b = rest_b - _copy(sums, b, 1 - b.most_freq_bin, units, hist)
    else:
        i, j = _set_aside(sums, a), _set_aside(sums, b)
        while i < a.n_bins and j < b.n_bins:
            rest_a, i = rest_a - _copy(sums, a, i, units, hist), i + 1
            rest_b, j = rest_b - _copy(sums, b, j, units, hist), j + 1
        for k in range(i, a.n_bins):
            rest_a = rest_a - _copy(sums, a, k, units, hist)
        for k in range(j, b.n_bins):
            rest_b = rest_b - _copy(sums, b, k, units, hist)
    store_vector(hist, a.target + a.most_freq_bin * a.target_step, rest_a * units)
    store_vector(hist, b.target + b.most_freq_bin * b.target_step, rest_b * units)


@inlined
def _set_aside(sums: Out, bins: Bins) -> int:
    """Zero the most frequent bin, but pass over bin 0, which a bundle lacks. Returns the first."""
    for k in range(bins.source_step if bins.most_freq_bin else 0):
        sums[unsigned(bins.source + bins.most_freq_bin * bins.source_step + k)] = 0
    return signed(bins.most_freq_bin == 0)


@inlined
def _copy(sums: In, bins: Bins, b: int, units: Vector, hist: Out) -> Vector:
    of_bin = widen(load_vector(sums, bins.source + b * bins.source_step, len(units)), hist)
    store_vector(hist, bins.target + b * bins.target_step, of_bin * units)
    return of_bin
