"""Search tables made from bins, and binning a batch with them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gbjit.api.inputs.arrays import Array
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.scalars import MAX_SIZE
from gbjit.kernels import encoding
from gbjit.kernels.threads import even_blocks, threads_for

CELLS_PER_EDGE = 4  # leaves two steps of search for bell-shaped data, in a grid that stays in cache


class Lookup(NamedTuple):
    """One feature's tables; `encoding.FEATURE` describes the fields."""

    edges: Array
    edge_bins: Array
    grid: Array  # for each cell, the number of edges in earlier cells
    low: float
    scale: float
    window: int
    nan_bin: int
    is_categorical: bool


def numerical_lookup(upper_bounds: Array, nan_bin: int) -> Lookup:
    return _lookup(upper_bounds[upper_bounds < np.inf], 0, nan_bin, False)


def categorical_lookup(categories: Array) -> Lookup:
    order = categories.argsort()
    return _lookup(categories[order].astype(np.float64), order, 0, True)


def _lookup(edges: Array, bins: Array | int, nan_bin: int, is_categorical: bool) -> Lookup:
    n_cells = CELLS_PER_EDGE * len(edges) + 1
    low, high = edges[[0, -1]].tolist() if len(edges) else (0.0, 0.0)
    # Edges get their cells by the kernel's own arithmetic, so rounding cannot misplace a value.
    if 1e-300 < high - low < np.inf:
        scale = (n_cells - 1) / (high - low)
        cells = np.minimum((edges - low) * scale, n_cells - 1).astype(np.int64)
    else:
        scale, cells = 0.0, np.zeros(len(edges), np.int64)
    counts = np.bincount(cells, minlength=n_cells).astype(np.int32)
    window = 1 << int(counts.max()).bit_length()

    padded, edge_bins = (
        np.full(len(edges) + window, np.inf),
        np.zeros(len(edges) + window, np.int32),
    )
    padded[: len(edges)], edge_bins[: len(edges)] = edges, bins
    grid = counts.cumsum(dtype=np.int32) - counts
    return Lookup(padded, edge_bins, grid, low, scale, window, nan_bin, is_categorical)


def encode(batch: DenseBatch, lookups: Mapping[int, Lookup], out: Array, n_threads: int) -> None:
    """Fill one line of `out` for each column number in `lookups`."""
    features, n_edges, n_cells = [], 0, 0
    for column, (edges, _, grid, *scalars) in lookups.items():
        features.append((column, n_edges, n_cells, n_cells + len(grid), *scalars))
        n_edges, n_cells = n_edges + len(edges), n_cells + len(grid)
    tables = [np.array(features, encoding.FEATURE)]
    tables += [np.concatenate([lookup[i] for lookup in lookups.values()]) for i in range(3)]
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
            column = list(lookups)[feature]
            raise ValueError(
                f"row {first_row + row}, {batch.schema.describe(column)} holds "
                f"{table[row, column]}, but a category is a whole number up to {MAX_SIZE:,}"
            )
