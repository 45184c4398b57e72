"""Small pages and matrices for the tests of pages."""

from types import SimpleNamespace

import numpy as np
import scipy.sparse

from gbjit import SparsePage


def page_of(X, base_rowid=0, **options):
    page = SparsePage()
    page.push(X, **options)
    page.base_rowid = base_rowid
    return page


def table(n_rows=40, n_cols=9, seed=0):
    """float32 values with ties, zeros of both signs, NaNs, and an empty row and column."""
    rng = np.random.default_rng(seed)
    X = rng.choice([np.nan, np.nan, 0.0, -0.0, 1, 2.5, -3, 0.1], (n_rows, n_cols))
    X[n_rows // 2] = X[:, n_cols // 2] = np.nan
    return X.astype(np.float32)


def ragged(lengths, n_cols, seed=0):
    """CSR rows of these lengths, with unsorted and repeated indices and distinct values."""
    rng, indptr = np.random.default_rng(seed), np.cumsum([0, *lengths], dtype=np.int32)
    indices = rng.integers(n_cols, size=indptr[-1], dtype=np.int32)
    data = rng.permutation(indptr[-1]).astype(np.float32)
    return scipy.sparse.csr_array((data, indices, indptr), shape=(len(lengths), n_cols))


def entries(indptr, indices, data, shape):
    return SimpleNamespace(indptr=indptr, indices=indices, data=data, shape=shape)


def snapshot(page):
    """All that a user can see of a page, as a value to compare."""
    arrays = page.indptr.tolist(), page.indices.tolist(), page.data.tobytes()
    return type(page), page.n_rows, page.n_cols, page.base_rowid, arrays
