"""Working through a table that is too large to copy in memory, a piece at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from gbjit.api.common.arrays import Array, offsets_of, segment_range, spans
from gbjit.api.common.memory import Allocator
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.sparse import SparseBatch


def ranges_of(indptr: Array, at_once: int) -> Iterator[slice]:
    """Ranges of segments that have up to so many entries, or are one segment."""
    start = 0
    while start < len(indptr) - 1:
        limit = indptr.dtype.type(min(int(indptr[start]) + at_once, int(indptr[-1])))
        stop = max(start + 1, int(indptr.searchsorted(limit, "right")) - 1)
        yield slice(start, stop)
        start = stop


def joined(pieces: Iterable[Array], dtype: DTypeLike, memory: Allocator) -> Array:
    """Join 1-D arrays end to end. Each waits in `memory` from when it is made."""
    with memory.shelf() as waiting:
        waiting.extend(pieces)
        whole = memory.empty(sum(map(len, waiting)), dtype)
        at = 0
        for piece in waiting:
            whole[at : (at := at + len(piece))] = piece
    return whole


def segments_of(batch: SparseBatch, some: slice) -> SparseBatch:
    """Return a view of some rows, or if it is by column, of some columns."""
    (indptr, own) = segment_range(batch.indptr, some)
    size = some.stop - some.start
    n_rows, n_cols = (batch.n_rows, size) if batch.by_column else (size, batch.n_cols)
    return replace(
        batch, indptr=indptr, indices=batch.indices[own], values=batch.values[own],
        n_rows=n_rows, n_cols=n_cols,
    )  # fmt: skip


def row_pieces(batch: Batch, memory: Allocator) -> Iterator[tuple[int, Batch]]:
    """Yield each piece's first row, and the piece."""
    if isinstance(batch, DenseBatch):
        source = batch.source
        step = max(1, memory.at_once // max(1, batch.n_cols))
        for start in range(0, batch.n_rows, step):
            rows = slice(start, min(start + step, batch.n_rows))
            own = [column[rows] for column in source] if isinstance(source, list) else source[rows]
            yield start, replace(batch, source=own, n_rows=rows.stop - start)
    elif len(batch.values) <= memory.at_once:
        yield 0, batch
    else:
        batch = transposed(batch, memory) if batch.by_column else batch
        for rows in ranges_of(batch.indptr, memory.at_once):
            yield rows.start, segments_of(batch, rows)


def by_column(batch: Batch, memory: Allocator) -> Batch:
    """Return a canonical sparse batch by column; a dense one as it is."""
    if isinstance(batch, DenseBatch) or batch.by_column:
        return batch
    return batch.to_columns() if len(batch.values) <= memory.at_once else transposed(batch, memory)


def transposed(batch: SparseBatch, memory: Allocator) -> SparseBatch:
    """Return the same canonical table of floats, compressed the other way."""
    width = batch.n_rows if batch.by_column else batch.n_cols
    nnz = len(batch.values)
    at_once = max(memory.at_once, width)  # each piece costs as much as its width anyway
    counts = np.zeros(width, np.int64)
    for start in range(0, nnz, at_once):
        counts += np.bincount(batch.indices[start : start + at_once], minlength=width)
    indptr = offsets_of(counts)
    indices, values = memory.empty(nnz, np.int32), memory.empty(nnz, batch.values.dtype)
    cursors = indptr[:-1].copy()
    for some in ranges_of(batch.indptr, at_once):
        piece = segments_of(batch, some)._to_scipy().asformat("csr" if batch.by_column else "csc")
        at = spans(cursors, lengths := np.diff(piece.indptr))
        indices[at], values[at] = piece.indices + some.start, piece.data
        cursors += lengths
    return replace(
        batch, indptr=indptr, indices=indices, values=values, by_column=not batch.by_column,
        n_indexed=int(batch.indptr.searchsorted(batch.indptr[-1])),
    )  # fmt: skip
