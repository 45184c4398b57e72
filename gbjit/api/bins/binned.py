"""Bins in a plain form, between their sources and the stores."""

from typing import NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array


class Columns(NamedTuple):
    """Every row's bin, for some features whose bins have one `bin_dtype`."""

    features: Array  # int64, ascending
    bins: Array  # (len(features), n_rows), C-contiguous


class Entries(NamedTuple):
    """For some features, the rows outside the most frequent bin, compressed as in CSC."""

    features: Array  # int64, ascending
    indptr: Array  # int64
    rows: Array  # int32, ascending and distinct within a feature
    bins: Array  # unsigned, and never the most frequent bin


NO_ENTRIES = Entries(
    np.empty(0, np.int64), np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.uint8)
)


class Binned(NamedTuple):
    """Each usable feature is in exactly one place, whichever its source finds cheaper.

    Kernels trust all of it. The arrays may be shared with a table, so are never written to.
    """

    n_rows: int
    columns: list[Columns]
    entries: Entries = NO_ENTRIES
