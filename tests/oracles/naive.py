"""Plain NumPy versions of the kernels, written to be obviously right."""

from types import SimpleNamespace

import numpy as np


def assert_same_entries(page, expected):
    """Array for array, and bit for bit, so that -0.0 differs from 0.0."""
    assert (page.indptr.dtype, page.indices.dtype, page.data.dtype) == ("i8", "i4", "f4")
    np.testing.assert_array_equal(page.indptr, expected.indptr)
    np.testing.assert_array_equal(page.indices, expected.indices)
    np.testing.assert_array_equal(page.data.view("u4"), np.asarray(expected.data, "f4").view("u4"))
    if hasattr(expected, "shape"):
        assert (page.n_rows, page.n_cols) == expected.shape


def push(X, missing=np.nan):
    values = np.asarray(X).astype(np.float32)
    stored = ~np.isnan(values) & (values != np.float32(missing))
    indptr = np.append(0, stored.sum(axis=1).cumsum())
    return SimpleNamespace(
        indptr=indptr, indices=stored.nonzero()[1], data=values[stored], shape=values.shape
    )


def sorted_segments(page, key):
    segments = np.repeat(np.arange(len(page)), np.diff(page.indptr))
    order = np.lexsort((getattr(page, key), segments))
    return SimpleNamespace(indptr=page.indptr, indices=page.indices[order], data=page.data[order])


def histograms(ds, stats, rows=None, features=None, totals=None):
    """Sums in row order; then each most frequent bin is the total minus the others, in order."""
    rows = np.arange(ds.n_rows) if rows is None else np.asarray(rows, int)
    stats = stats.astype(np.float64 if stats.dtype.kind == "f" else np.int64)[rows]
    if totals is None:
        totals = np.vstack([np.zeros((1, stats.shape[1]), stats.dtype), stats]).cumsum(axis=0)[-1]
    hist = np.zeros((ds.bin_offsets[-1], stats.shape[1]), stats.dtype)
    for j in range(ds.n_features) if features is None else features:
        bins, derived = hist[slice(*ds.bin_offsets[j : j + 2])], ds.bin_mappers[j].most_freq_bin
        if len(bins):
            np.add.at(bins, ds.feature_bins(j)[rows], stats)
            bins[derived] = np.subtract.reduce([totals, *np.delete(bins, derived, axis=0)])
    return hist


def split(ds, feature, threshold, rows=None, default_left=False):
    rows = np.arange(ds.n_rows) if rows is None else np.asarray(rows, int)
    mapper, bins = ds.bin_mappers[feature], ds.feature_bins(feature)[rows]
    if mapper.is_categorical:
        left = np.isin(bins, threshold)
    else:
        left = np.where(bins == mapper.missing_bin, default_left, bins <= threshold)
    return rows[left], rows[~left]
