"""Numbers that a file's `na_values` made missing, and that are so in any later table too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import as_floats
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.origin import Marker
from gbjit.api.inputs.sparse import SparseBatch


def with_markers_missing(batch: Batch, markers: Sequence[Marker]) -> Batch:
    """A column with levels holds codes, so it stays as it is."""
    for start, stop, number in markers:
        is_marked = np.zeros(batch.n_cols, bool)
        is_marked[start:stop] = True
        is_marked[list(batch.schema.levels)] = False
        if isinstance(batch, SparseBatch):
            sizes = np.diff(batch.indptr)
            found = is_marked.repeat(sizes) if batch.by_column else is_marked[batch.indices]
            values = np.where(found & _equals(batch.values, number), np.nan, batch.values)
            batch = replace(batch, values=values)
        else:
            columns = list(batch.source if isinstance(batch.source, list) else batch.source.T)
            for j in np.flatnonzero(is_marked):
                if (found := _equals(columns[j][:], number)).any():
                    columns[j] = np.ma.masked_where(found, columns[j][:])
                    batch = replace(batch, source=columns)
    return batch


def _equals(values: Array, number: float) -> Array:
    """A float32 table holds the number rounded."""
    dtype = values.dtype if values.dtype.kind == "f" else np.float64
    return np.ma.getdata(values) == as_floats(np.array(number), dtype)
