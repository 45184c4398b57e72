"""What kernels know about each feature of a dataset."""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.compiler import In

FEATURE = np.dtype(
    [
        ("column", "i8"),
        ("first_bin", "i8"),  # its first line in a histogram
        ("n_bins", "i8"),
        ("most_frequent", "i8"),
        ("missing_bin", "i8"),  # -1 if there is none
        ("nan_is_last", "?"),
        ("is_categorical", "?"),
        ("monotone", "i1"),
    ],
    align=True,
)


class DatasetView(NamedTuple):
    """A dataset for compiled code. Its fields are private, and may change."""

    features: In  # a FEATURE for each column
    lines: In  # for each feature, the line that holds its bins in the matrix of their width
    bins8: In
    bins16: In
    bins32: In
    n_rows: int
