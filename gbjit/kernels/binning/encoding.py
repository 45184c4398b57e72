"""LightGBM's ValueToBin for a whole table, and the copy of its columns into tiles."""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.structs import Struct

# Rows taken at a time, so that a row-major table stays in cache while its columns are read.
BATCH = 512
CATEGORY_LIMIT = 2.0**31

GRID = np.dtype(
    [
        ("first_edge", "i8"),  # edges ascend, and end in `window` infinities
        ("grid_start", "i8"),
        ("grid_stop", "i8"),
        ("low", "f8"),  # a value's cell in the grid is (value - low) * scale, clipped
        ("scale", "f8"),
        ("window", "i8"),  # a power of two above the most edges in one cell
        ("nan_bin", "i8"),
        ("is_categorical", "i8"),
        ("is_rounded", "i4"),  # to float32, and then NaN if it equals `missing`
        ("missing", "f4"),
    ]
)


class Grids(Struct):
    """The tables that dense input is looked up in."""

    records: In  # a GRID for every column
    edges: In  # a numerical feature's upper bounds, or a categorical's categories
    edge_bins: In  # the bins of those categories
    cells: In  # for each cell, the number of its feature's edges in earlier cells


class Scratch(Struct):
    """Room for a BATCH in each block."""

    values: Out
    places: Out  # of those values, among the edges


@inlined
def is_no_category(value: float) -> bool:
    return value >= CATEGORY_LIMIT or value > np.floor(value)


@inlined
def as_xgboost_reads(value: float, missing: np.float32) -> np.float32:
    rounded = np.float32(value)
    return np.float32(np.nan) if rounded == missing else rounded


@serial
def _search(
    edges: In, grid: In, low: float, scale: float, window: int, values: In, places: Out
) -> None:
    """Find the first edge that is >= each value.

    A regular grid gives a place that is less than `window` edges short; binary search does the
    rest. All values take each step together, with no branch, so that their loads overlap.
    """
    top = float(len(grid) - 1)
    for i in range(len(values)):
        position = (values[i] - low) * scale
        places[i] = np.int32(min(position, top) if position > 0 else 0.0)
    for i in range(len(values)):  # apart, so that the loop above vectorises
        places[i] = grid[unsigned(places[i])]
    n_steps = 0
    while 1 << n_steps < window:
        n_steps += 1
    for shift in range(n_steps - 1, -1, -1):
        probes = edges[(1 << shift) - 1 :]
        for i in range(len(values)):  # a product in place of the shift would compile to a branch
            places[i] += signed(probes[unsigned(places[i])] < values[i]) << shift


@serial
def encode_block(
    table: In, start: int, stop: int, sources: In, chosen: In, grids: Grids, values: Out,
    places: Out, first_row: int, columns: Out,
) -> int:  # fmt: skip
    """One block of `encode_table`. Returns its fault."""
    records, edges, edge_bins, cells = grids.records, grids.edges, grids.edge_bins, grids.cells
    for first in range(start, stop, BATCH):
        n = min(BATCH, stop - first)
        for f in range(len(chosen)):
            grid = records[chosen[f]]
            source = sources[f]
            nan_bin = grid["nan_bin"]
            lo = grid["first_edge"]
            is_rounded = grid["is_rounded"]
            missing = grid["missing"]
            for i in range(n):
                cell = table[unsigned(first + i), unsigned(source)]
                values[i] = as_xgboost_reads(cell, missing) if is_rounded else np.float64(cell)
            _search(
                edges[lo:], cells[grid["grid_start"] : grid["grid_stop"]],
                grid["low"], grid["scale"], grid["window"], values[:n], places,
            )  # fmt: skip
            out = columns[f, first_row + first :]
            if not grid["is_categorical"]:
                for i in range(n):
                    out[i] = places[i] if values[i] == values[i] else nan_bin
                continue
            for i in range(n):
                value = values[i]
                at = unsigned(lo + places[i])
                if is_no_category(value):
                    return (first + i) * len(chosen) + f
                out[i] = edge_bins[at] * (edges[at] == value) + nan_bin * (value != value)
    return -1


@kernel
def encode_table(
    table: In, blocks: In, sources: In, chosen: In, grids: Grids, scratch: Scratch, first_row: int,
    columns: Out, faults: Out,
) -> None:  # fmt: skip
    """Write the bins of a table's rows to columns[:, first_row:].

    columns[f] is for the column sources[f], by the grid chosen[f]. Block b owns its rows.
    `faults[b]` gets -1, or row * len(chosen) + f for a value that cannot be a category.
    """
    for b in prange(len(blocks) - 1):
        faults[b] = encode_block(
            table, blocks[b], blocks[b + 1], sources, chosen, grids, scratch.values[b],
            scratch.places[b], first_row, columns,
        )  # fmt: skip


@serial
def _tile_block(columns: In, start: int, stop: int, per_tile: int, tiles: Out) -> None:
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        for f in range(len(columns)):
            column = columns[f]
            tile = tiles[f // per_tile]
            lane = unsigned(f % per_tile)
            for row in range(first, last):
                tile[unsigned(row), lane] = column[unsigned(row)]


@kernel
def fill_tiles(columns: In, blocks: In, per_tile: int, tiles: Out) -> None:
    """Copy column f to tiles[f // per_tile, :, f % per_tile]. Each block owns its rows."""
    for b in prange(len(blocks) - 1):
        _tile_block(columns, blocks[b], blocks[b + 1], per_tile, tiles)
