"""Bins that float32 would merge are noted when they are found, so that an export can refuse."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
import xgboost as xgb

import gbjit as gb

DAYS = [20240104.0, 20240105.0]  # one float32


def merged_bounds(column, mapper):
    """By their definition: all of a bin rounds to the nearest value of its neighbour."""
    column = np.sort(column[~np.isnan(column)])
    bins = mapper.value_to_bin(column)
    rounded = [column[bins == b].astype(np.float32) for b in range(mapper.n_bins)]
    return [
        mapper.upper_bounds[b]
        for b, (low, high) in enumerate(pairwise(rounded))
        if len(low) and len(high) and (low[0] == high[0] or low[-1] == high[-1])
    ]


@pytest.mark.parametrize("form", [np.array, sp.csc_array])
@pytest.mark.parametrize("seed", range(8))
def test_the_least_merged_bound_is_that_of_the_definition(seed, form):
    rng = np.random.default_rng(seed)
    X = 2**25 + rng.zipf(1.3, (600, 12)) % [[3, 9, 50, 10**3, 10**4, 10**6] * 2] * rng.choice(
        [1, 3, 8], 12
    )
    X = X * rng.choice([1, -1, 0, np.nan], X.shape, p=rng.dirichlet([2, 1, 1, 1]))
    ds = gb.Dataset(form(X), max_bin=40)
    expected = [
        min(merged_bounds(*pair), default=np.nan) for pair in zip(X.T, ds.bin_mappers, strict=True)
    ]
    np.testing.assert_array_equal(ds.bin_mappers.mappers.least_merged, expected)
    assert 0 < np.isnan(expected).sum() < 12


def test_a_merged_pair_among_wide_bins_stops_the_export():
    rng = np.random.default_rng(0)
    X = np.r_[rng.choice(DAYS, 600), rng.integers(2e7, 2.1e7, 600)][:, None]
    booster = pickle.loads(pickle.dumps(gb.train({}, gb.Dataset(X, X[:, 0] == DAYS[1]), 5)))
    with pytest.raises(ValueError, match="cannot tell apart"):
        booster.to_xgboost()
    changes = booster.to_xgboost(exact=False).predict(xgb.DMatrix(X)) - booster.predict(X)
    assert (abs(changes) > 0.1).mean() > 0.2
