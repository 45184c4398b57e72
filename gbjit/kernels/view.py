"""`Dataset.view`."""

from typing import NamedTuple

from gbjit.kernels.jit.compiler import In
from gbjit.kernels.watch import Watch


class DatasetView(NamedTuple):
    """A dataset for compiled code. Its fields are private, and may change."""

    n_rows: int
    # As in StoredColumns:
    features: In
    places: In
    bytes: In
    shorts: In
    words: In
    nibbles: In
    indptr: In
    entry_rows: In
    entry_bins: In
    # The multi-value store by row:
    row_ptr: In
    by_row: In
    watch: Watch = Watch()

    def __repr__(self) -> str:
        return f"<DatasetView: {self.n_rows:,} rows, {len(self.features):,} features>"
