"""Comparing a booster with its exports, on the values most likely to tell them apart."""

import numpy as np
import xgboost

ZERO = float(np.float32(1e-35))  # LightGBM reads anything up to this size as 0
MAX_FLOAT32 = float(np.finfo(np.float32).max)


def _around(values, dtype):
    with np.errstate(over="ignore"):
        values = np.array(values, dtype)
        return np.concatenate(
            [values, *(np.nextafter(values, dtype(s)) for s in (-np.inf, np.inf))]
        )


def awkward_values(mapper, dtype):
    """Each edge and its neighbours, the points where float32 rounds, and all kinds of missing."""
    marker = np.nan if mapper.missing_value is None else mapper.missing_value
    if mapper.is_categorical:
        known = mapper.categories
        return np.array([*known, *(known + 1), -7, 5000, 2**24 + 2, np.nan, marker], dtype)
    edges = [*mapper.upper_bounds, 0.0, marker, -1e30, 1e30, np.nan]
    singles = _around(edges, np.float32).reshape(3, -1).astype(float)
    values = _around([*edges, *singles.ravel(), *((singles[0] + singles[1:]) / 2).ravel()], dtype)
    if dtype == np.float32:
        if (np.isfinite(mapper.upper_bounds) & (mapper.upper_bounds >= MAX_FLOAT32)).any():
            values = values[values != MAX_FLOAT32]  # the edge is rounded to it, as JSON has no inf
        return values[~np.isinf(values)]  # a DMatrix takes no infinity
    return values[~((abs(values) <= ZERO) & (values != 0))]


def awkward_rows(ds, dtype, n_rows=3000):
    rng = np.random.default_rng(0)
    columns = []
    for mapper in ds.bin_mappers:
        values = awkward_values(mapper, dtype)
        usual = np.array([0, np.nan, mapper.missing_value or 0], dtype).repeat(len(values) // 12)
        columns.append(rng.permutation(np.resize(np.append(values, usual), n_rows)))
    return np.column_stack(columns)


def assert_close(actual, expected, tolerance, size=1):
    actual = actual.reshape(expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * size)


def assert_lightgbm_agrees(booster, X, theirs=None, margin_scale=1):
    theirs = theirs or booster.to_lightgbm()
    raw = booster.predict(X, raw_score=True) * margin_scale
    assert_close(theirs.predict(X, num_threads=1), booster.predict(X), 1e-12)
    assert_close(theirs.predict(X, raw_score=True, num_threads=1), raw, 1e-12)
    parts = theirs.predict(X[:100], pred_contrib=True, num_threads=1)
    assert_close(parts.reshape(-1, X.shape[1] + 1).sum(axis=1), raw[:100], 1e-10)


def assert_xgboost_agrees(booster, X, theirs=None):
    theirs = theirs or booster.to_xgboost()
    theirs.set_param("nthread", 1)
    matrix = xgboost.DMatrix(X, enable_categorical=True, nthread=1)
    raw = booster.predict(X, raw_score=True) * booster.link_scale
    assert_close(theirs.predict(matrix), booster.predict(X), 1e-5)
    assert_close(theirs.predict(matrix, output_margin=True), raw, 1e-5)
    first = xgboost.DMatrix(X[:100], enable_categorical=True, nthread=1)
    parts = theirs.predict(first, pred_contribs=True)
    assert_close(parts.sum(axis=-1), raw[:100], 1e-5, size=max(1, abs(parts).max()))


def assert_both_agree(booster, ds, n_rows=3000):
    assert_lightgbm_agrees(booster, awkward_rows(ds, np.float64, n_rows))
    assert_xgboost_agrees(booster, awkward_rows(ds, np.float32, n_rows))
