"""Exact quantile cuts, bins and XGBoost's layouts in plain NumPy."""

import numpy as np
import scipy.sparse as sp


def feature_cuts(matrix, j, is_categorical=False):
    """Without the lower bound."""
    indptr, values = matrix.get_quantile_cut()
    return values[int(indptr[j]) + (not is_categorical) : int(indptr[j + 1])]


def distinct(column, weights=None):
    """The values that have weight, and how much."""
    column = np.float32(column)
    weights = np.ones(len(column)) if weights is None else np.float32(weights).astype(float)
    kept = ~np.isnan(column) & (weights > 0)
    values, owners = np.unique(column[kept], return_inverse=True)
    return values, np.bincount(owners, weights[kept], len(values))


def exact_inner_cuts(values, weights, max_bin):
    if len(values) <= max_bin:
        return values[1:]
    places, cumulative = [0], weights.cumsum()
    for k in range(1, max_bin):
        places.append(max(np.argmax(cumulative * max_bin > k * cumulative[-1]), places[-1] + 1))
    return values[[place for place in places[1:] if place < len(values)]]


def assert_guarantees(cuts, column, weights, max_bin):
    values, weights = distinct(column, weights)
    inner, greatest = cuts[:-1], values[-1] if len(values) else np.float32(0)
    assert cuts[-1] == greatest + (abs(greatest) + np.float32(1e-5))
    if len(values) <= 2 * max_bin + 1:
        np.testing.assert_array_equal(inner, exact_inner_cuts(values, weights, max_bin))
        return
    assert len(cuts) <= max_bin and (np.diff(cuts) > 0).all()
    assert np.isin(inner, values[1:]).all()
    is_between = ~np.isin(values, [values[0], *inner, values[-1]])
    between = np.bincount(inner.searchsorted(values), weights * is_between)
    assert between.max() <= 1.25001 * weights.sum() / max_bin


def as_table(matrix):
    """A sparse matrix with NaN for its absent entries."""
    table, entries = np.full(matrix.shape, np.nan, np.float32), sp.coo_array(matrix)
    table[entries.row, entries.col] = entries.data
    return table


def as_sparse(table, kind=sp.csr_array):
    """The inverse: zeros are stored."""
    rows, columns = np.nonzero(~np.isnan(table))
    return kind((table[rows, columns], (rows, columns)), shape=table.shape)


def local_bins(table, matrix, categorical=()):
    """Each value's bin under a matrix's cuts, or -1 if it is missing."""
    table, bins = np.float32(table), np.full(np.shape(table), -1)
    for j, column in enumerate(table.T):
        cuts, present = feature_cuts(matrix, j, j in categorical), ~np.isnan(column)
        found = cuts.searchsorted(column[present], "left" if j in categorical else "right")
        bins[present, j] = found.clip(max=len(cuts) - 1)
    return bins


def stored_bins(matrix, categorical=()):
    """The bins that ours or XGBoost's holds, found from their lower edges."""
    return local_bins(as_table(matrix.get_data()), matrix, categorical)
