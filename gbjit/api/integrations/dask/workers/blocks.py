"""Joining the blocks of a Dask collection."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.batches import is_sparse

Lines = Sequence[Sequence[Any]]  # blocks, by row and by column


def joined(name: str, lines: Lines) -> Array:
    """The blocks of labels or statistics as one array."""
    blocks = [[as_numbers(name, block) for block in line] for line in lines]
    is_masked = any(np.ma.isMaskedArray(block) for line in blocks for block in line)
    join = np.ma.concatenate if is_masked else np.concatenate
    parts = [join(line, axis=1) if len(line) > 1 else line[0] for line in blocks]
    return join(parts) if len(parts) > 1 else parts[0]


def side_by_side(line: Sequence[Any], width: int) -> Any:
    """One table from a line of blocks. A sparse one is widened if it lacks its last columns."""
    if not any(map(is_sparse, line)):
        return joined("X", [line]) if len(line) > 1 else line[0]
    from scipy import sparse  # slow to import

    table = sparse.hstack(line, "csr") if len(line) > 1 else line[0]
    if table.shape[1] < width:
        table = table.tocsr(copy=True)
        table.resize(table.shape[0], width)
    return table
