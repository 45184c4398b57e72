"""The one way in: any table that a user passes becomes a dense or a sparse batch."""

import sys
from typing import Any

import numpy as np

from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.scalars import check_shape
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch, read_sparse

Batch = DenseBatch | SparseBatch


def is_sparse(X: Any) -> bool:
    # Nobody holds a sparse matrix without having imported SciPy, which is slow to import.
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and scipy_sparse.issparse(X)


def read_batch(X: Any, n_threads: int, known: Schema | None = None) -> Batch:
    """Read any table. A frame is matched to `known`, and its new categories get new codes."""
    return read_sparse(X, n_threads) if is_sparse(X) else read_dense(X, known, extend=True)


def read_dense(X: Any, known: Schema | None = None, *, extend: bool = False) -> DenseBatch:
    """Read an array or a frame. Unless `extend`, categories that `known` lacks are missing."""
    if not isinstance(X, np.ndarray | list | tuple):
        from gbjit.api.inputs import frames  # narwhals is slow to import

        frame = frames.as_frame("X", X)
        if isinstance(frame, frames.DataFrame):
            return frames.read_frame(frame, known, extend)
        if not hasattr(X, "__array__"):
            raise TypeError(f"X must be an array or a data frame, not {type(X).__name__}")
    array = as_numbers("X", X)
    if array.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions, not {array.ndim}; "
            "reshape one row with X.reshape(1, -1), or one column with X.reshape(-1, 1)"
        )
    n_rows, n_cols = array.shape
    check_shape(n_rows, n_cols)
    return DenseBatch(array, n_rows, n_cols, Schema())
