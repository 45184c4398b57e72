"""A user's histogram on its way into the pool."""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, kernel


@kernel
def load_histogram(features: In, hist: In, n_sums: int, slot: Out, is_used: Out) -> bool:
    """Copy a flat histogram, and note the features with any sum. Returns whether all are finite."""
    is_finite = True
    for j, feature in enumerate(features):
        first = feature["first_bin"] * n_sums
        own, copied = hist[first : first + feature["n_bins"] * n_sums], slot[first:]
        has_sums = False
        for i in range(len(own)):
            copied[i] = own[i]
            has_sums |= own[i] != 0
            is_finite &= abs(own[i]) < np.inf
        is_used[j] = has_sums
    return is_finite
