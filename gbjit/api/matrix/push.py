"""Push: count a batch's entries, make room for them once, fill them in."""

from numbers import Real
from typing import Any, NoReturn

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.errors import RowError
from gbjit.api.inputs.arrays import as_floats
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.api.matrix.entries import Entries
from gbjit.api.matrix.transposing import append_transposed
from gbjit.kernels.jit.threads import balanced_blocks, even_blocks, threads_for
from gbjit.kernels.pages import push
from gbjit.kernels.pages.transpose import Segments

_SEARCH_CELLS = 1 << 20  # looked at in one step, when finding the infinity to report


def as_missing(missing: Any) -> np.float32:
    if missing is None:  # as in XGBoost
        return np.float32(np.nan)
    if not isinstance(missing, Real):
        raise TypeError(f"missing must be a number, not {missing!r}")
    return as_floats(np.asarray(missing), np.float32)[()]  # type: ignore[return-value]


def push_dense(
    entries: Entries, batch: DenseBatch, missing: np.float32, n_threads: int
) -> tuple[Entries, int]:
    """`entries` plus the batch's rows, and the number of columns seen."""
    counted = []
    for first_row, table in batch.chunks(np.float32):
        n_blocks = threads_for(table.size, n_threads)
        blocks = even_blocks(len(table), n_blocks)
        tallies = np.zeros((n_blocks, 2), np.int64)
        if table.flags.c_contiguous:
            bounds = blocks * batch.n_cols
            push.count_values(table.ravel(), bounds, missing, tallies, n_threads=n_blocks)
        else:
            push.count_strided(table, blocks, missing, tallies, n_threads=n_blocks)
        if tallies[:, 1].any():
            row, column = divmod(first_infinity(table, missing), batch.n_cols)
            refuse_infinity(first_row + row, column, batch.schema)
        counted.append((blocks, tallies[:, 0]))

    result = entries.reserve(batch.n_rows, sum(int(counts.sum()) for _, counts in counted))
    ends = result.indptr[entries.n_segments + 1 :]
    at = entries.nnz
    for (first_row, table), (blocks, counts) in zip(batch.chunks(np.float32), counted, strict=True):
        offsets = _offsets(at, counts)
        flat = table.ravel() if table.flags.c_contiguous and table.dtype == np.float32 else None
        push.fill_dense(
            table, flat, blocks, missing, offsets, ends[first_row:], result.indices, result.data,
            n_threads=len(counts),
        )  # fmt: skip
        at = offsets[-1]
    return result, batch.n_cols if batch.n_rows else 0


def push_sparse(
    entries: Entries, batch: SparseBatch, missing: np.float32, n_threads: int
) -> tuple[Entries, int]:
    """`entries` plus the batch's rows, and the last column with a stored value, plus one."""
    n_blocks = threads_for(len(batch.values), n_threads)
    blocks = balanced_blocks(batch.indptr, n_blocks)
    tallies = np.zeros((n_blocks, 2), np.int64)
    bounds = batch.indptr[blocks].astype(np.int64)
    push.count_values(batch.values, bounds, missing, tallies, n_threads=n_blocks)
    if tallies[:, 1].any():
        refuse_infinity(*batch.cell(first_infinity(batch.values, missing)), batch.schema)

    if batch.by_column:
        source = Segments(batch.indptr, batch.indices, batch.values)
        result = append_transposed(entries, source, batch.n_rows, n_threads, missing=missing)
        return result, int(batch.indptr.searchsorted(batch.indptr[-1]))
    result = entries.reserve(batch.n_rows, int(tallies[:, 0].sum()))
    offsets = _offsets(entries.nnz, tallies[:, 0])
    push.fill_sparse(
        batch.indptr, batch.indices, batch.values, blocks, missing, offsets,
        result.indptr[entries.n_segments + 1 :], result.indices, result.data, n_threads=n_blocks,
    )  # fmt: skip
    return result, batch.n_indexed


def _offsets(start: int, counts: Array) -> Array:
    return np.cumsum([start, *counts], dtype=np.int64)


def first_infinity(values: Array, missing: np.float32) -> int:
    for start in range(0, values.size, _SEARCH_CELLS):
        cells = as_floats(values.flat[start : start + _SEARCH_CELLS], np.float32)
        found = np.isinf(cells) & (cells != missing)
        if found.any():
            return start + int(found.argmax())
    raise ValueError("X changed while it was being read")


def refuse_infinity(row: int, column: int, schema: Schema) -> NoReturn:
    raise RowError(
        "", row, f", {schema.describe(column)} is infinite or too large for float32; "
        "replace it, or name it as `missing`",
    )  # fmt: skip
