"""Weighted quantiles by leaf."""

from typing import Any

import numpy as np

from gbjit.api.backends.interface import Backend
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.tree.leaf_values import leaf_quantiles

WORK_PER_ROW = 16  # about its nanoseconds for one quantile


def by_leaf(backend: Backend, given: Any, q: Any, given_weight: Any) -> Array:
    """As `Partition.quantiles`, for a back end that has made the splits."""
    n_rows, shares = backend.matrix.n_rows, _floats("q", q)
    if shares.ndim > 1 or not shares.size or not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"q must be a number from 0 to 1, or a list of those, not {q!r}")
    values = _floats("values", given)
    if values.shape not in ((n_rows,), (n_rows, *shares.shape)):
        raise ValueError(
            f"values has shape {values.shape}, but needs a number for each of the dataset's "
            f"{n_rows:,} rows, or one for each row and each q"
        )
    weight = np.empty(0) if given_weight is None else _floats("weight", given_weight)
    if given_weight is not None and weight.shape != (n_rows,):
        raise ValueError(f"weight has shape {weight.shape}, but must be ({n_rows},)")
    if not ((weight >= 0) & (weight < 1e290)).all():
        raise ValueError("weight must be finite and not negative")
    rows, leaves = backend.hand_out(backend.leaf_rows(), False), backend.nodes.records
    leaves = leaves.take(backend.nodes.leaves)
    sizes, lines = leaves["stop"] - leaves["start"], np.ascontiguousarray(np.atleast_2d(values.T))
    if not np.isfinite(lines).all():  # which matters only in the sample
        for leaf in leaves:
            own = rows[leaf["start"] : leaf["stop"]]
            for row in own[~np.isfinite(lines[:, own]).all(axis=0)][:1]:
                raise ValueError(f"values must be finite, but row {row} is {values[row]}")
    n_threads = threads_for(WORK_PER_ROW * shares.size * int(sizes.sum()), backend.n_threads)
    blocks = balanced_blocks(offsets_of(sizes), n_threads)
    scratch, out = np.empty((n_threads, 2, sizes.max() + 8)), np.empty((len(sizes), shares.size))
    leaf_quantiles(
        leaves, rows, lines, weight, shares.reshape(-1), blocks, scratch, out, n_threads=n_threads
    )
    return out if shares.ndim else out[:, 0]


def _floats(name: str, given: Any) -> Array:
    return as_floats(as_numbers(name, given), np.float64)
