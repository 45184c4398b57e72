"""Split: a threshold becomes a table of the bins that go left, and the kernel does the rest."""

from typing import Any

import numpy as np

from gbjit.api.bins.mapper import BinMapper
from gbjit.api.inputs.arrays import Array
from gbjit.api.inputs.scalars import as_index
from gbjit.api.inputs.selection import as_indices
from gbjit.kernels import split
from gbjit.kernels.threads import even_blocks, threads_for


def bins_going_left(mapper: BinMapper, threshold: Any, default_left: bool) -> Array:
    """One byte for each bin: 1 if it goes left."""
    goes_left = np.zeros(mapper.n_bins, np.uint8)
    if mapper.is_categorical:
        if isinstance(threshold, int | np.integer):
            raise TypeError(
                "the feature is categorical, so threshold must list the bins going left"
            )
        listed = list(threshold) if isinstance(threshold, set | frozenset) else threshold
        goes_left[as_indices("bin", listed, mapper.n_bins)] = 1
        return goes_left
    if not isinstance(threshold, int | np.integer):
        raise TypeError(
            f"threshold must be the number of a bin, not {threshold!r}; "
            "bin_threshold finds the bin of a value"
        )
    goes_left[: as_index("bin", threshold, mapper.n_bins) + 1] = 1
    if (missing_bin := mapper.missing_bin) is not None:
        goes_left[missing_bin] = default_left
    return goes_left


def split_rows(
    bins: Array, goes_left: Array, rows: Array | None, n_threads: int
) -> tuple[Array, Array]:
    n_rows = len(bins if rows is None else rows)
    n_groups = -(-n_rows // split.GROUP)
    n_threads = threads_for(n_rows, n_threads)
    blocks = np.minimum(even_blocks(n_groups, n_threads) * split.GROUP, n_rows)
    marks, counts = np.empty(n_groups, np.uint8), np.empty(n_threads, np.int64)
    out = np.empty(n_rows, np.int32)
    split.split_rows(bins, goes_left, rows, blocks, marks, counts, out, n_threads=n_threads)
    n_left = sum(counts.tolist())
    return out[:n_left], out[n_left:]
