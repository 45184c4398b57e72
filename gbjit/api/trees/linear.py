"""Linear leaves. A leaf's model adds to its value, unless a feature that it reads is not finite."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import copy_as_floats
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.dense import DenseBatch
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.tree.linear import add_models


class LinearLeaves(NamedTuple):
    """Leaf k has the terms ptr[k]:ptr[k + 1]. No array is ever written to."""

    ptr: Array
    features: Array
    coefficients: Array
    offsets: Array  # each leaf's intercept, less its value

    @classmethod
    def flat(cls, n_leaves: int) -> Self:
        empty = np.empty(0, np.int64)
        return cls(np.zeros(n_leaves + 1, np.int64), empty, np.empty(0), np.zeros(n_leaves))

    def checked(self, n_features: int) -> Self:
        if ((self.features < 0) | (self.features >= n_features)).any():
            raise ValueError(f"a linear leaf has a feature that is not among the {n_features:,}")
        if not (np.isfinite(self.coefficients).all() and np.isfinite(self.offsets).all()):
            raise ValueError("the numbers of a linear leaf must be finite")
        return self

    def terms(self, leaf: int) -> dict[int, float]:
        own = slice(*self.ptr[leaf : leaf + 2])
        return dict(zip(self.features[own].tolist(), self.coefficients[own].tolist(), strict=True))


@dataclass(frozen=True)
class Values:
    """The raw values of some features, which ascend."""

    features: Array
    table: Array  # (n_rows, n_features), in C order

    @classmethod
    def of(cls, batch: Batch, features: Array, dtype: Any) -> Self:
        table = np.empty((batch.n_rows, len(features)), dtype)
        if isinstance(batch, DenseBatch):
            for first, part in batch.chunks():
                own = part if len(features) == batch.n_cols else part[:, features]
                copy_as_floats(own, table[first : first + len(part)])
            return cls(features, table)
        columns = batch.to_columns(features)
        table.fill(0 if batch.schema.missing is None else np.nan)
        owners = np.arange(len(features)).repeat(np.diff(columns.indptr))
        table[columns.indices, owners] = copy_as_floats(
            columns.values, np.empty(len(owners), dtype)
        )
        return cls(features, table)

    def have_nan(self, features: Array) -> bool:
        return bool(self._has_nan[self.features.searchsorted(features)].any())

    @cached_property
    def _has_nan(self) -> Any:
        if not np.isnan(self.table.max(initial=0)):  # which is the faster test
            return np.zeros(len(self.features), bool)
        return np.isnan(self.table).any(axis=0)

    def add(self, linear: LinearLeaves, leaves: Array, out: Array, n_threads: int) -> None:
        """Add the models of these rows' leaves."""
        add_models(
            self.table, leaves, linear.ptr, self.features.searchsorted(linear.features),
            linear.coefficients, linear.offsets, out,
            n_threads=threads_for(8 * len(leaves), n_threads),
        )  # fmt: skip


def in_chunks(batch: Batch, n_rows: int) -> Iterator[tuple[int, Batch]]:
    """Each with the number of its first row."""
    tables = batch.chunks() if isinstance(batch, DenseBatch) else [(0, batch._to_scipy().tocsr())]
    for first, table in tables:
        for start in range(0, table.shape[0], n_rows):
            rows = read_table(table[start : start + n_rows])
            yield first + start, replace(rows, schema=batch.schema)
