"""LightGBM's ValueToBin for a whole table, and the copy of its columns into tiles."""

import numpy as np
from numba import prange

from gbjit.kernels.compiler import In, Out, kernel, serial, unsigned

# Rows taken at a time, so that a row-major table stays in cache while its columns are read.
BATCH = 256
CATEGORY_LIMIT = 2.0**31


@serial
def _search(edges: In, values: In, places: Out) -> None:
    """Find the first edge that is >= each value. There are 2**k edges, and the last is inf.

    All values take each step together, with no branch, so the processor overlaps their loads.
    """
    places[:] = 0
    step = len(edges) >> 1
    while step:
        probes = edges[step - 1 :]
        for i in range(len(values)):
            places[i] += step * (probes[unsigned(places[i])] < values[i])
        step >>= 1


@serial
def _encode_block(
    table: In,
    start: int,
    stop: int,
    features: In,
    edges: In,
    edge_bins: In,
    values: Out,
    places: Out,
    first_row: int,
    columns: Out,
) -> int:
    for first in range(start, stop, BATCH):
        n = min(BATCH, stop - first)
        for f in range(len(features)):
            source, lo, hi, nan_bin, is_categorical = features[f]
            for i in range(n):
                values[i] = table[unsigned(first + i), unsigned(source)]
            _search(edges[lo:hi], values[:n], places[:n])
            out = columns[f, first_row + first :]
            if not is_categorical:
                for i in range(n):
                    out[i] = places[i] if values[i] == values[i] else nan_bin
                continue
            for i in range(n):
                value, at = values[i], unsigned(lo + places[i])
                if value >= CATEGORY_LIMIT or value > np.floor(value):
                    return (first + i) * len(features) + f
                out[i] = edge_bins[at] * (edges[at] == value)
    return -1


@kernel
def encode_table(
    table: In,
    blocks: In,
    features: In,
    edges: In,
    edge_bins: In,
    values: Out,
    places: Out,
    first_row: int,
    columns: Out,
    faults: Out,
) -> None:
    """Write the bins of a table's rows to columns[:, first_row:].

    Each line of `features` holds a column of `table`, the start and stop of its `edges`, the bin
    of NaN and whether it is categorical. A numerical feature's edges are its upper bounds; a
    categorical's are its categories, with their bins in `edge_bins`.

    Block b owns its rows, and BATCH `values[b]` and `places[b]`. `faults[b]` gets -1, or
    row * len(features) + feature for a value that cannot be a category.
    """
    for b in prange(len(blocks) - 1):
        faults[b] = _encode_block(
            table, blocks[b], blocks[b + 1], features, edges, edge_bins,
            values[b], places[b], first_row, columns,
        )  # fmt: skip


@serial
def _tile_block(columns: In, start: int, stop: int, per_tile: int, tiles: Out) -> None:
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        for f in range(len(columns)):
            column, tile, lane = columns[f], tiles[f // per_tile], unsigned(f % per_tile)
            for row in range(first, last):
                tile[unsigned(row), lane] = column[unsigned(row)]


@kernel
def fill_tiles(columns: In, blocks: In, per_tile: int, tiles: Out) -> None:
    """Copy column f to tiles[f // per_tile, :, f % per_tile]. Each block owns its rows."""
    for b in prange(len(blocks) - 1):
        _tile_block(columns, blocks[b], blocks[b + 1], per_tile, tiles)
