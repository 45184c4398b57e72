"""Checking plain bins from outside, before kernels trust them."""

from typing import Any

import numpy as np

from gbjit.api.bins.binned import Binned, Columns, Entries
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.rearranging import BIN_DTYPES, bin_sizes
from gbjit.api.common.arrays import Array


def checked(binned: Binned, mappers: BinMappers) -> Binned:
    """Return the bins in native, contiguous arrays, or raise ValueError if a rule is broken."""
    columns = [_checked_columns(part, binned.n_rows, mappers) for part in binned.columns]
    entries = checked_entries(binned.entries, binned.n_rows, mappers)
    stored = np.concatenate([entries.features, *(part.features for part in columns)])
    n_places = np.bincount(stored, minlength=len(mappers))
    if (wrong := n_places != (mappers.features["n_bins"] > 0)).any():
        raise ValueError(f"feature {wrong.argmax()} is stored {n_places[wrong.argmax()]} times")
    return Binned(binned.n_rows, [part for part in columns if len(part.features)], entries)


def _checked_columns(columns: Columns, n_rows: int, mappers: BinMappers) -> Columns:
    features = _checked_features(columns.features, mappers)
    bins = _native("a matrix of bins", columns.bins, (len(features), n_rows), *BIN_DTYPES)
    if (bin_sizes(mappers.features["n_bins"][features]) != bins.itemsize).any():
        raise ValueError(f"a matrix of {bins.dtype} holds a feature of another type")
    _check_below(features, bins.max(1, initial=0), mappers)
    return Columns(features, bins)


def checked_entries(entries: Entries, n_rows: int, mappers: BinMappers) -> Entries:
    features = _checked_features(entries.features, mappers)
    indptr = _native("the entries' offsets", entries.indptr, (len(features) + 1,), np.int64)
    if indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("the entries' offsets do not rise from 0")
    rows = _native("the entries' rows", entries.rows, (int(indptr[-1]),), np.int32)
    bins = _native("the entries' bins", entries.bins, rows.shape, *BIN_DTYPES)
    if len(rows):
        if rows.min() < 0 or rows.max() >= n_rows:
            raise ValueError(f"an entry lies outside the {n_rows:,} rows")
        lengths = np.diff(indptr)
        used, starts = features[lengths > 0], indptr[:-1][lengths > 0]
        rises = rows[1:] > rows[:-1]
        rises[starts[1:] - 1] = True
        if not rises.all():
            raise ValueError("a feature's entries are not in row order")
        _check_below(used, np.maximum.reduceat(bins, starts), mappers)
        most_freq_bin = mappers.features["most_freq_bin"][features].astype(np.uint32)
        if (bins == most_freq_bin.repeat(lengths)).any():
            raise ValueError("an entry holds its feature's most frequent bin")
    return Entries(features, indptr, rows, bins)


def _checked_features(value: Any, mappers: BinMappers) -> Array:
    features = _native("a list of features", value, (np.size(value),), np.int64)
    if (features[1:] <= features[:-1]).any() or ((features < 0) | (features >= len(mappers))).any():
        raise ValueError(
            f"a list of features does not ascend within the {len(mappers):,} there are"
        )
    return features


def _check_below(features: Array, greatest: Array, mappers: BinMappers) -> None:
    n_bins = mappers.features["n_bins"][features]
    if (beyond := greatest >= n_bins).any():
        at = beyond.argmax()
        raise ValueError(f"feature {features[at]} has {n_bins[at]} bins, but a row is beyond")


def _native(what: str, value: Any, shape: tuple[int, ...], *dtypes: Any) -> Array:
    array = np.asarray(value)
    dtype = array.dtype.newbyteorder("=")
    if dtype not in dtypes or array.shape != shape:
        raise ValueError(f"{what} cannot be {array.dtype} of shape {array.shape}")
    return np.require(array, dtype, ["C", "A"])
