"""The one way in: any table that a user passes becomes a dense or a sparse batch."""

import sys
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from gbjit.api.common.scalars import check_shape
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.devices import is_on_device
from gbjit.api.inputs.matching import (
    check_codes_are_clear,
    check_same_width,
    column_order,
    matched_cells,
    matched_entries,
)
from gbjit.api.inputs.meta_info import FEATURE, MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch, canonical, read_sparse

Batch = DenseBatch | SparseBatch

MAX_EMPTY_WIDTH = 1 << 24

_ADVICE = {
    "DMatrix": "; convert XGBoost's with gbjit.DMatrix(X)",
    "QuantileDMatrix": ", which keeps no raw values",
}


class Stored(ABC):
    """A page or a matrix of ours, whose absent entries are missing."""

    @abstractmethod
    def _as_batch(self, n_threads: int) -> SparseBatch:
        """Return its own arrays, with a schema that has `missing`."""


def is_sparse(X: Any) -> bool:
    # Nobody holds a sparse matrix without having imported SciPy, which is slow to import.
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and scipy_sparse.issparse(X)


def read_batch(X: Any, n_threads: int, known: Schema | None = None) -> Batch:
    """Read any table. A frame is matched to `known`, and its new categories get new codes."""
    return read_sparse(X, n_threads) if is_sparse(X) else read_dense(X, known, extend=True)


def read_table(
    X: Any,
    known: Schema | None = None,
    n_features: int | None = None,
    n_threads: int = 1,
    *,
    extend: bool = False,
    rounded: bool = False,
) -> Batch:
    """Read any table with one value in each cell, and match it to `known`, as `read_dense` does.

    A sparse result is canonical. Its values lose nothing, unless they are `rounded` to float32.
    """
    batch: Batch
    if isinstance(X, DenseBatch):
        batch = X if known is None else matched_cells(X, known, extend)
    elif isinstance(X, SparseBatch):  # canonical already
        batch = X if known is None else matched_entries(X, known, extend)
    elif isinstance(X, Stored):
        batch = canonical(X._as_batch(n_threads), n_threads)
        batch = _dense_if_full(batch if known is None else matched_entries(batch, known, extend))
    elif is_sparse(X):
        batch = canonical(read_sparse(X, n_threads), n_threads, X.dtype == bool)
    else:
        batch = read_dense(X, known, extend=extend)
    if isinstance(batch, SparseBatch):
        batch = batch.with_floats(np.float32 if rounded else None)
    check_same_width(batch.n_cols, n_features)
    if known is not None:
        check_codes_are_clear(batch.schema, known)
    return batch


def check_binnable_width(batch: Batch) -> None:
    """Bins cost a few hundred bytes for every column, even one without an entry."""
    if isinstance(batch, SparseBatch) and batch.n_cols > max(MAX_EMPTY_WIDTH, len(batch.values)):
        raise ValueError(
            f"X has {batch.n_cols:,} columns but only {len(batch.values):,} entries, and bins for "
            f"over {MAX_EMPTY_WIDTH:,} columns take gigabytes; drop or renumber the empty ones"
        )


def info_of(X: Any, batch: Batch) -> MetaInfo:
    """Copy the fields of a matrix, with its features in the order of `batch`. Others have none."""
    theirs = getattr(X, "info", None) if isinstance(X, Stored) else None
    if theirs is None:
        return MetaInfo(batch.n_rows, batch.n_cols)
    info = theirs.copy()
    if info.feature_names not in (None, batch.schema.names):
        order = column_order(info.feature_names, batch.schema.names or ())
        info._update({name: [own[j] for j in order] for name, own in info._along(FEATURE).items()})
    return info


def origin_of(X: Any, batch: Batch) -> Origin:
    """Return that of a matrix, or else what a table shows of itself."""
    if isinstance(X, Stored):
        return batch.schema.origin
    return replace(batch.schema.origin, is_sparse=isinstance(batch, SparseBatch))


def read_dense(X: Any, known: Schema | None = None, *, extend: bool = False) -> DenseBatch:
    """Read an array or a frame. Unless `extend`, categories that `known` lacks are missing."""
    if isinstance(X, list | tuple) and X and _is_labelled_row(X[0]):
        X = type(X[0].to_frame())(X)  # pandas matches the rows' labels
    if not (isinstance(X, np.ndarray | memoryview | list | tuple) or is_on_device(X)):
        from gbjit.api.inputs import frames, series  # narwhals is slow to import

        frame = series.as_frame("X", X)
        if isinstance(frame, series.DataFrame):
            return frames.read_frame(frame, known, extend)
        could_be_a_row = known is not None and len(known.names or ()) > 1
        if isinstance(frame, series.Series) and not could_be_a_row:
            return frames.read_series(frame, known, extend)
        if not hasattr(X, "__array__"):
            advice = _ADVICE.get(type(X).__name__, "")
            raise TypeError(f"X must be an array or a data frame, not {type(X).__name__}{advice}")
    # Beside categories, the text "7" could be one of those rather than a code.
    array = as_numbers("X", X, reads_text=not (known and known.levels))
    if array.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions, not {array.ndim}; "
            "reshape one row with X.reshape(1, -1), or one column with X.reshape(-1, 1)"
        )
    n_rows, n_cols = array.shape
    check_shape(n_rows, n_cols)
    return DenseBatch(array, n_rows, n_cols, Schema())


def _is_labelled_row(row: Any) -> bool:
    return hasattr(row, "iloc") and row.ndim == 1 and row.index.dtype.kind not in "iu"


def _dense_if_full(batch: SparseBatch) -> Batch:
    if len(batch.values) < max(1, batch.n_rows * batch.n_cols):
        return batch
    table = batch.values.reshape(batch.n_rows, batch.n_cols, order="F" if batch.by_column else "C")
    return DenseBatch(table, batch.n_rows, batch.n_cols, batch.schema)
