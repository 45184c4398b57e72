"""Where float32, which XGBoost reads, would put all the values of a bin with its neighbour's."""

import numpy as np

from gbjit.api.bins.tally import ZERO
from gbjit.api.common.arrays import Array, offsets_of


def least_merged(samples: Array, n_bins: Array, bounds: Array, counts: Array) -> Array:
    """For each feature, the least upper bound between two such bins, or NaN.

    `samples` has each feature's sorted values, with any NaN last. `bounds` and `counts` have an
    entry for each bin. A sample may leave zeros out, so positive bins are counted from its end.
    """
    found = np.full(len(n_bins), np.nan)
    if samples.dtype == np.float32 or not samples.size:
        return found
    n_values = np.full(len(n_bins), samples.shape[1])
    has_nan = np.isnan(samples[:, -1])
    n_values[has_nan] -= np.isnan(samples[has_nan]).sum(axis=1)

    owners, firsts = np.arange(len(n_bins)).repeat(n_bins), offsets_of(n_bins)
    counts = np.where(np.isnan(bounds), 0, counts)
    before = offsets_of(counts)
    below = before[1:] - before[firsts[:-1]][owners]
    above = before[firsts[1:]][owners] - before[1:]
    edges = np.flatnonzero((abs(bounds) > ZERO) & (below > 0) & (above > 0))
    lines = owners[edges]
    places = np.where(bounds[edges] > 0, n_values[lines] - above[edges], below[edges])

    def rounded(at: Array) -> Array:
        with np.errstate(over="ignore"):
            return samples[lines, at.clip(0, samples.shape[1] - 1)].astype(np.float32)

    lower_joins = rounded(places - counts[edges]) == rounded(places)
    upper_joins = rounded(places - 1) == rounded(places + counts[edges + 1] - 1)
    merged = edges[lower_joins | upper_joins]
    np.fmin.at(found, owners[merged], bounds[merged])
    return found
