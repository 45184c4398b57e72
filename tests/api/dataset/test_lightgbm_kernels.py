"""Histograms and Split equal those of LightGBM's own C++ routines, bit for bit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.oracles.lightgbm_kernels import HAS_SYMBOLS, LightGBMKernels
from tests.oracles.lightgbm_settings import both

pytestmark = pytest.mark.skipif(
    not HAS_SYMBOLS, reason="calls LightGBM's C++ symbols, which needs Linux on x86-64"
)

OPTIONS = {"nan": {}, "zero": {"zero_as_missing": True}, "none": {"use_missing": False}}


def synthetic():
    """Columns whose most frequent bin is zero's, the first, another, NaN's, and a category's."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 7))
    X[:, 1] = np.abs(X[:, 1])
    X[:, 5:] = rng.integers(-1, 50, (len(X), 2))
    for j, common in (2, -9), (3, 0.5), (4, np.nan), (6, 3):
        X[rng.random(len(X)) < 0.85, j] = common
    for filler in 0, np.nan:
        X[rng.random(X.shape) < 0.03] = filler
    return X


@pytest.fixture(scope="module", params=[*OPTIONS, "flights"])
def pair(request, flights):
    if request.param == "flights":
        ours, theirs = both(flights[0])
    else:
        ours, theirs = both(synthetic(), categorical_feature=[5, 6], **OPTIONS[request.param])
    return ours, LightGBMKernels(theirs, col_wise=True, n_threads=1)


def some_rows(n_rows):
    return np.flatnonzero(np.random.default_rng(1).random(n_rows) < 0.3).astype(np.int32)


@pytest.mark.parametrize("subset", [False, True])
def test_histograms_and_fix_histogram(pair, subset):
    ours, theirs = pair
    rng = np.random.default_rng(2)
    grad, hess = rng.lognormal(0, 6, (2, ours.n_rows)).astype(np.float32)
    grad[::2] *= -1
    rows = some_rows(ours.n_rows) if subset else None
    totals = [x[slice(None) if rows is None else rows].sum(dtype=float) for x in (grad, hess)]

    hist = ours.construct_histograms((grad, hess), rows=rows, totals=totals)
    fixed = ours.fix_histogram(ours.construct_histograms((grad, hess), rows=rows), totals)
    assert_array_equal(fixed, hist)
    expected = theirs.histograms(grad, hess, rows)
    for j, mapper in enumerate(ours.bin_mappers):
        theirs.fix_histogram(j, *totals)
        # LightGBM keeps no bin 0 if that is the most frequent.
        kept = hist[slice(*ours.bin_offsets[j : j + 2])][int(mapper.most_freq_bin == 0) :]
        assert_array_equal(kept, expected[theirs.offsets[j] :][: len(kept)], f"feature {j}")


@pytest.mark.parametrize("default_left", [False, True])
def test_split(pair, default_left):
    ours, theirs = pair
    rng, rows = np.random.default_rng(3), some_rows(ours.n_rows)
    for j, mapper in enumerate(ours.bin_mappers):
        if mapper.is_categorical:  # LightGBM never lists bin 0
            bins = np.arange(1, mapper.n_bins)
            thresholds = [side.tolist() for side in np.array_split(rng.permutation(bins), 2)]
        else:
            near = [mapper.most_freq_bin, mapper.default_bin, rng.integers(mapper.n_bins)]
            bins = [0, mapper.n_bins, *near, *(b - 1 for b in near)]
            thresholds = np.unique(np.clip(bins, 0, mapper.n_bins - 2)).tolist()
        for threshold in thresholds:
            theirs.load_rows(rows)
            sides = ours.split(j, threshold, rows=rows, default_left=default_left)
            for side, expected in zip(sides, theirs.split(j, threshold, default_left), strict=True):
                assert_array_equal(side, expected, f"feature {j}, threshold {threshold}")
