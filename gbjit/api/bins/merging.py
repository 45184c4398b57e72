"""Where float32, which XGBoost reads, would put all the values of a bin with its neighbour's."""

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.kernels.binning.bounds import ZERO


def least_merged(samples: Array, n_bins: Array, bounds: Array, counts: Array) -> Array:
    """Find for each feature the least upper bound between two such bins, or NaN.

    `samples` has each feature's sorted values, with any NaN last. `bounds` and `counts` have an
    entry for each bin. A sample may leave zeros out, so positive bins are counted from its end.
    """
    found = np.full(len(n_bins), np.nan)
    if samples.dtype == np.float32 or not samples.size:
        return found
    n_values = np.full(len(n_bins), samples.shape[1])
    has_nan = np.isnan(samples[:, -1])
    n_values[has_nan] -= np.isnan(samples[has_nan]).sum(axis=1)

    offsets = offsets_of(n_bins)
    counts = np.where(np.isnan(bounds), 0, counts)
    before = offsets_of(counts)
    below = before[1:] - before[offsets[:-1]].repeat(n_bins)
    above = before[offsets[1:]].repeat(n_bins) - before[1:]
    # In the flattened samples, the place of the first value above each bound.
    places = np.where(bounds > 0, n_values.repeat(n_bins) - above, below)
    places += np.arange(0, samples.size, samples.shape[1]).repeat(n_bins)

    # The first and last values of the bins below and above each bound but the very last.
    places = places[:-1]
    ends = np.array([places - counts[:-1], places - 1, places, places + counts[1:] - 1])
    with np.errstate(over="ignore"):
        first, last, next_first, next_last = samples.take(ends, mode="clip").astype(np.float32)
    joins = ((first == next_first) | (last == next_last)).nonzero()[0]
    merged = joins[(abs(bounds[joins]) > ZERO) & (below[joins] > 0) & (above[joins] > 0)]
    np.fmin.at(found, offsets.searchsorted(merged, "right") - 1, bounds[merged])
    return found
