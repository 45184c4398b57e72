"""LightGBM's FixHistogram: a feature's most frequent bin is the total less its other bins.

Histograms are flat here, with `step` numbers from one bin to the next.
"""

from typing import NamedTuple

from numba import prange

from gbjit.kernels.jit.compiler import Const, In, Out, inlined, kernel, serial, signed
from gbjit.kernels.jit.vectors import Vector, load_vector, store_vector, widen


class Bins(NamedTuple):
    """Where a feature's bins lie in a thread's sums, and where they go in a histogram."""

    source: int
    target: int
    n_bins: int
    most_freq_bin: int


@inlined
def write_fixed(
    sums: Out, a: Bins, b: Bins, total: Vector, units: Vector, width: Const, n_sums: Const,
    hist: Out, step: int,
) -> None:  # fmt: skip
    """Copy the bins of two features, fixed, and multiplied by `units`. They may be the same.

    LightGBM's bits need the other bins subtracted in ascending order. Each subtraction then waits
    for the last, and a second feature fills that time.
    """
    if a.n_bins == b.n_bins == 2:  # as for thousands of one-hot features: loops take long to enter
        for bins in a, b:
            rest = total - _copy(
                sums, bins, 1 - bins.most_freq_bin, units, width, n_sums, hist, step
            )
            store_vector(hist, bins.target + bins.most_freq_bin * step, widen(rest, hist) * units)
        return
    first_a = _set_aside(sums, a, total, width)
    first_b = _set_aside(sums, b, total, width)
    rest_a = rest_b = total
    n_both = min(a.n_bins - first_a, b.n_bins - first_b)
    for i in range(n_both):
        rest_a = rest_a - _copy(sums, a, first_a + i, units, width, n_sums, hist, step)
        rest_b = rest_b - _copy(sums, b, first_b + i, units, width, n_sums, hist, step)
    for i in range(first_a + n_both, a.n_bins):
        rest_a = rest_a - _copy(sums, a, i, units, width, n_sums, hist, step)
    for i in range(first_b + n_both, b.n_bins):
        rest_b = rest_b - _copy(sums, b, i, units, width, n_sums, hist, step)
    store_vector(hist, a.target + a.most_freq_bin * step, widen(rest_a, hist) * units)
    store_vector(hist, b.target + b.most_freq_bin * step, widen(rest_b, hist) * units)


@inlined
def _set_aside(sums: Out, bins: Bins, like: Vector, width: Const) -> int:
    """Zero the most frequent bin, or if it is bin 0 pass over it. Returns the first bin to copy."""
    if bins.most_freq_bin == 0:  # in a bundle, its place is another feature's
        return 1
    store_vector(sums, bins.source + bins.most_freq_bin * width, like - like)
    return 0


@inlined
def _copy(
    sums: In, bins: Bins, b: int, units: Vector, width: Const, n_sums: Const, hist: Out, step: int
) -> Vector:
    of_bin = load_vector(sums, bins.source + b * width, n_sums)
    store_vector(hist, bins.target + b * step, widen(of_bin, hist) * units)
    return of_bin


@serial
def fix_column(bins: Out, step: int, n_bins: int, most_freq_bin: int, total: float) -> None:
    """Fix one statistic of one feature, in place."""
    for b in range(n_bins):
        if b != most_freq_bin:
            total -= bins[b * step]
    bins[most_freq_bin * step] = total


@serial
def _fix_block(features: In, parts: In, total: In, hist: Out) -> None:
    step = len(total)
    for feature in features:
        start, n_bins = feature["first_bin"] * step, feature["n_bins"]
        bins = hist[start : start + n_bins * step]
        for p in range(len(parts)):
            part = parts[p, start:]
            for i in range(len(bins)):
                bins[i] = bins[i] + part[i] if p else part[i]
        for k in range(step):
            fix_column(bins[k:], signed(step), n_bins, feature["most_freq_bin"], total[k])


@kernel
def fix_histograms(features: In, blocks: In, parts: In, total: In, hist: Out) -> None:
    """Fix each FEATURE, after adding up any histograms in `parts`, in order."""
    for b in prange(len(blocks) - 1):
        _fix_block(features[blocks[b] : blocks[b + 1]], parts, total, hist)
