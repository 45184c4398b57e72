"""Prediction for a user's own compiled code."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from gbjit.kernels.binning.encoding import encode_block
from gbjit.kernels.jit.compiler import In, Out, allocating, signed
from gbjit.kernels.prediction.routing import BLOCK, add_row
from gbjit.kernels.public import type_check
from gbjit.kernels.watch import BadValue, Watch

_check_row = type_check(
    1, types.Float | types.Integer | types.Boolean, "row must be a 1-D array of real numbers"
)


class PackedBooster(NamedTuple):
    """A booster for compiled code, as it was when packed. Its fields are private."""

    n_features: int
    base_score: In
    trees: In
    values: In
    columns: In
    # As in `Forest`:
    routes: In
    tables: In
    # As in `Grids`, for the inputs alone:
    records: In
    edges: In
    edge_bins: In
    cells: In
    watch: Watch = Watch()

    def __repr__(self) -> str:
        return f"<PackedBooster: {len(self.trees):,} trees>"


@allocating
def _predict(packed: Any, row: In) -> Out:
    if len(row) != packed.n_features:
        raise BadValue("row needs one value for each of the model's features")
    table, numbers = np.empty((1, len(packed.columns))), np.arange(len(packed.columns))
    for f, column in enumerate(packed.columns):
        table[0, f] = np.float32(row[column]) if packed.records[f]["is_rounded"] else row[column]
    bins, values, places = np.empty((len(numbers), 1), np.int32), np.empty(1), np.empty(1, np.int64)
    zero = signed(0)
    if (
        encode_block(table, zero, zero + 1, numbers, numbers, packed, values, places, zero, bins)
        >= 0
    ):
        raise BadValue("a category must be a whole number below 2**31")
    scores, walkers = packed.base_score.copy(), np.empty((3, BLOCK), np.int32)
    out = scores.reshape(-1, 1)
    add_row(packed, packed.trees, packed.values, bins, numbers, zero, walkers, zero, out)
    return scores


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def predict(packed: PackedBooster, row: In) -> Out:
    """One row's raw scores, one for each output, callable in `@njit` and `prange` code.

    `packed` is from `booster.pack()`. `row` has a raw value for each feature, and codes for
    categories. Errors are as in `construct_histograms`.
    """
    _check_row(row)
    return _predict(packed, row)
