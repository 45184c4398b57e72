"""What kernels know about each feature of a dataset."""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import In
from gbjit.kernels.watch import Watch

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

    n_rows: int
    features: In  # a FEATURE for each column
    places: In  # and a PLACE
    # The columns of the dense stores:
    bytes: In
    shorts: In
    words: In
    nibbles: In
    # The multi-value store, by feature and by row:
    indptr: In
    entry_rows: In
    entry_bins: In
    row_ptr: In
    by_row: In
    watch: Watch = Watch()

    def __repr__(self) -> str:
        return f"<DatasetView: {self.n_rows:,} rows, {len(self.features):,} features>"
