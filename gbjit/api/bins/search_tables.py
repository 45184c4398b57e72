"""The tables that encoding searches. `BinMappers` makes each once, when it is first needed."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.kernels.binning.encoding import GRID, Grids
from gbjit.kernels.binning.sparse_encoding import READING

if TYPE_CHECKING:
    from gbjit.api.bins.mapper import BinMappers

CELLS_PER_EDGE = 4  # leaves two steps of search for bell-shaped data, in a grid that stays in cache


class Absences(NamedTuple):
    """What becomes of the absent entries of a sparse batch."""

    readings: Array  # a READING for each feature
    as_entries: Array  # the usable features that put them in the most frequent bin
    as_columns: Array  # the other usable features


def sorted_edges(mappers: "BinMappers") -> tuple[Array, Array]:
    """Return the values with each feature's categories in order, and those categories' bins."""
    edges = mappers.values
    edge_bins = np.zeros(len(edges), np.int32)
    if mappers.is_categorical.any():
        places = mappers.per_bin(mappers.is_categorical).nonzero()[0]
        features = mappers.features_at(places)
        sources = places[((features << 32) + edges[places].astype(np.int64)).argsort()]
        edges = edges.copy()
        edges[places] = edges[sources]
        edge_bins[places] = sources - mappers.bin_offsets[features]
    return edges, edge_bins


def grids(mappers: "BinMappers") -> Grids:
    """Lay a regular grid over each feature's finite edges."""
    edges, edge_bins = mappers.sorted_edges
    kept = (edges < np.inf).nonzero()[0]
    edges = edges[kept]
    offsets = kept.searchsorted(mappers.bin_offsets)
    firsts = offsets[:-1]
    n_edges = offsets[1:] - firsts
    last_cell = CELLS_PER_EDGE * n_edges
    grid_offsets = offsets_of(last_cell + 1)
    low, high = np.append(edges, 0.0)[np.where(n_edges, [firsts, offsets[1:] - 1], -1)]

    # Edges get their cells by the kernel's own arithmetic, so rounding cannot misplace a value.
    with np.errstate(all="ignore"):
        span = high - low
        scale = np.where((span > 1e-300) & (span < np.inf), last_cell / span, 0.0)
        positions = (edges - low.repeat(n_edges)) * scale.repeat(n_edges)
    edge_cells = np.minimum(np.fmax(positions, 0).astype(np.int64), last_cell.repeat(n_edges))
    edge_cells += grid_offsets[:-1].repeat(n_edges)
    counts = np.bincount(edge_cells, minlength=grid_offsets[-1])
    window = 1 << np.frexp(np.maximum.reduceat(counts, grid_offsets[:-1]))[1].astype(np.int64)
    cells = (offsets_of(counts)[:-1] - firsts.repeat(last_cell + 1)).astype(np.int32)

    padded_offsets = offsets_of(n_edges + window)
    places = np.arange(len(edges)) + (padded_offsets[:-1] - firsts).repeat(n_edges)
    padded = np.full(padded_offsets[-1], np.inf)
    padded[places] = edges
    padded_bins = np.zeros(len(padded), np.int32)
    padded_bins[places] = edge_bins[kept]

    records = np.empty(len(mappers), GRID)
    records["first_edge"] = padded_offsets[:-1]
    records["grid_start"] = grid_offsets[:-1]
    records["grid_stop"] = grid_offsets[1:]
    records["low"] = low
    records["scale"] = scale
    records["window"] = window
    records["nan_bin"] = mappers.nan_bin
    records["is_categorical"] = mappers.is_categorical
    records["is_rounded"] = mappers.is_rounded
    records["missing"] = mappers.missing_value
    return Grids(records, padded, padded_bins, cells)


def absent_as_zero(mappers: "BinMappers") -> Absences:
    """A mapper that reads values as XGBoost does still takes them for missing."""
    return _absences(mappers, np.where(mappers.is_rounded, mappers.nan_bin, mappers.default_bin))


def absent_as_missing(mappers: "BinMappers") -> Absences:
    return _absences(mappers, mappers.nan_bin)


def _absences(mappers: "BinMappers", absent_bin: Array) -> Absences:
    readings = np.empty(len(mappers), READING)
    readings["absent_bin"] = absent_bin
    readings["nan_bin"] = mappers.nan_bin
    readings["is_rounded"] = mappers.is_rounded
    readings["missing"] = mappers.missing_value
    usable = np.flatnonzero(mappers.n_bins)
    is_most_freq = (mappers.most_freq_bin == absent_bin)[usable]
    return Absences(readings, usable[is_most_freq], usable[~is_most_freq])
