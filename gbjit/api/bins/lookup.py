"""Search tables made from bins, and binning a batch with them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gbjit.api.inputs.arrays import Array
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.scalars import MAX_SIZE
from gbjit.kernels import encoding
from gbjit.kernels.threads import even_blocks, threads_for


class Lookup(NamedTuple):
    edges: Array  # ascending, and padded with inf to a power of two
    edge_bins: Array  # each edge's bin, for a categorical feature
    nan_bin: int
    is_categorical: bool


def _padded(edges: Array) -> Array:
    padded = np.full(1 << len(edges).bit_length(), np.inf)
    padded[: len(edges)] = edges
    return padded


def numerical_lookup(upper_bounds: Array, nan_bin: int) -> Lookup:
    edges = _padded(upper_bounds[upper_bounds < np.inf])
    return Lookup(edges, np.zeros(len(edges), np.int32), nan_bin, False)


def categorical_lookup(categories: Array) -> Lookup:
    order = categories.argsort()
    edges = _padded(categories[order])
    edge_bins = np.zeros(len(edges), np.int32)
    edge_bins[: len(order)] = order
    return Lookup(edges, edge_bins, 0, True)


def encode(batch: DenseBatch, lookups: Mapping[int, Lookup], out: Array, n_threads: int) -> None:
    """Fill one line of `out` for each column number in `lookups`."""
    features, stop = [], 0
    for column, lookup in lookups.items():
        start, stop = stop, stop + len(lookup.edges)
        features.append((column, start, stop, lookup.nan_bin, lookup.is_categorical))
    tables = (
        np.array(features, np.int64),
        np.concatenate([lookup.edges for lookup in lookups.values()]),
        np.concatenate([lookup.edge_bins for lookup in lookups.values()]),
    )
    for first_row, table in batch.chunks():
        n_blocks = threads_for(4 * len(table) * len(lookups), n_threads)
        scratch = (n_blocks, encoding.BATCH)
        faults = np.empty(n_blocks, np.int64)
        encoding.encode_table(
            table, even_blocks(len(table), n_blocks), *tables, np.empty(scratch),
            np.empty(scratch, np.int64), first_row, out, faults, n_threads=n_blocks,
        )  # fmt: skip
        if faults.max() >= 0:
            row, feature = divmod(int(faults[faults >= 0][0]), len(lookups))
            column = features[feature][0]
            raise ValueError(
                f"row {first_row + row}, {batch.schema.describe(column)} holds "
                f"{table[row, column]}, but a category is a whole number up to {MAX_SIZE:,}"
            )
