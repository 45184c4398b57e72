"""What binning needs to know of some mappers. Each part is made once, when first needed."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.bins.packed import Packed
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.kernels.binning import encoding, sparse_encoding

CELLS_PER_EDGE = 4  # leaves two steps of search for bell-shaped data, in a grid that stays in cache


class Grids(NamedTuple):
    """The search tables for dense input, which `encoding.encode_table` describes."""

    features: Array
    edges: Array
    edge_bins: Array
    cells: Array  # for each cell, the number of its feature's edges in earlier cells


class Absences(NamedTuple):
    """What becomes of the absent entries of a sparse batch."""

    readings: Array  # a `sparse_encoding.READING` for each feature
    usual: Array  # the usable features that put them in the most frequent bin
    others: dict[np.dtype[Any], Array]  # the rest, by the type of their bins


class Lookups:
    def __init__(self, packed: Packed) -> None:
        self.packed = packed
        self._by_absent: dict[bool, Absences] = {}

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The packed values with each feature's categories in order, and those categories' bins."""
        packed = self.packed
        edges, edge_bins = packed.values, np.zeros(len(packed.values), np.int32)
        if packed.is_categorical.any():
            places = np.flatnonzero(packed.per_bin(packed.is_categorical))
            owners, edges = packed.owners(places), edges.copy()
            sources = places[np.lexsort((edges[places], owners))]
            edges[places], edge_bins[places] = edges[sources], sources - packed.bin_offsets[owners]
        return edges, edge_bins

    @cached_property
    def grids(self) -> Grids:
        return _grids(self.packed, *self.edges)

    @cached_property
    def unusable_categoricals(self) -> Array:
        return np.flatnonzero((self.packed.is_categorical > 0) & (self.packed.n_bins == 0))

    @cached_property
    def usable(self) -> dict[np.dtype[Any], Array]:
        """The features that have bins, by the type of those."""
        return self._by_dtype(self.packed.n_bins > 0)

    @cached_property
    def all_rounded(self) -> bool:
        return bool(len(self.packed) and self.packed.is_rounded.all())

    def absences(self, are_missing: bool) -> Absences:
        """They are zeros, unless the batch or the feature's mapper says that they are missing."""
        if are_missing not in self._by_absent:
            packed, usable = self.packed, self.packed.n_bins > 0
            readings = np.empty(len(packed), sparse_encoding.READING)
            readings["is_rounded"], readings["missing"] = packed.is_rounded, packed.missing_value
            absent = np.where(packed.is_rounded | are_missing, packed.nan_bin, packed.default_bin)
            readings["nan_bin"], readings["absent_bin"] = packed.nan_bin, absent
            is_usual = packed.most_frequent == absent
            self._by_absent[are_missing] = Absences(
                readings, np.flatnonzero(usable & is_usual), self._by_dtype(usable & ~is_usual)
            )
        return self._by_absent[are_missing]

    def _by_dtype(self, chosen: Array) -> dict[np.dtype[Any], Array]:
        groups, n_bins = {}, self.packed.n_bins
        for dtype in map(np.dtype, ("u1", "u2", "u4")):
            fits = n_bins <= 256**dtype.itemsize
            if len(features := np.flatnonzero(chosen & fits)):
                groups[dtype] = features
            chosen = chosen & ~fits
        return groups


def _grids(packed: Packed, edges: Array, edge_bins: Array) -> Grids:
    kept = np.flatnonzero(edges < np.inf)
    edges, edge_bins, offsets = edges[kept], edge_bins[kept], kept.searchsorted(packed.bin_offsets)
    firsts, n_edges = offsets[:-1], np.diff(offsets)
    n_cells = CELLS_PER_EDGE * n_edges + 1
    low, high = np.append(edges, 0.0)[np.where(n_edges, [firsts, offsets[1:] - 1], -1)]

    # Edges get their cells by the kernel's own arithmetic, so rounding cannot misplace a value.
    with np.errstate(all="ignore"):
        span = high - low
        scale = np.where((span > 1e-300) & (span < np.inf), (n_cells - 1) / span, 0.0)
        positions = (edges - low.repeat(n_edges)) * scale.repeat(n_edges)
    cells = np.minimum(np.fmax(positions, 0), (n_cells - 1).repeat(n_edges)).astype(np.int64)
    grid_offsets = offsets_of(n_cells)
    counts = np.bincount(cells + grid_offsets[:-1].repeat(n_edges), minlength=grid_offsets[-1])
    window = 1 << np.frexp(np.maximum.reduceat(counts, grid_offsets[:-1]))[1].astype(np.int64)
    grid = (offsets_of(counts)[:-1] - firsts.repeat(n_cells)).astype(np.int32)

    padded_offsets = offsets_of(n_edges + window)
    places = np.arange(len(edges)) + (padded_offsets[:-1] - firsts).repeat(n_edges)
    padded = np.full(padded_offsets[-1], np.inf)
    padded_bins = np.zeros(len(padded), np.int32)
    padded[places], padded_bins[places] = edges, edge_bins

    features = np.empty(len(packed), encoding.FEATURE)
    features["first_edge"], features["window"] = padded_offsets[:-1], window
    features["grid_start"], features["grid_stop"] = grid_offsets[:-1], grid_offsets[1:]
    features["low"], features["scale"] = low, scale
    features["nan_bin"], features["is_categorical"] = packed.nan_bin, packed.is_categorical
    features["is_rounded"], features["missing"] = packed.is_rounded, packed.missing_value
    return Grids(features, padded, padded_bins, grid)
