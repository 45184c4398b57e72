"""Mappers and every row's bin equal LightGBM's, bit for bit."""

import ctypes

import numpy as np
import pytest
from lightgbm.basic import _LIB
from sklearn import datasets

import gbjit as gb
from gbjit.api.bins.samples import pick
from tests.oracles.lightgbm_bins import assert_same_bins
from tests.oracles.lightgbm_settings import both, random_setting


@pytest.mark.parametrize("n_rows", [None, 30_000], ids=["sampled", "all rows"])
def test_flights(flights, n_rows):
    assert_same_bins(*both(flights[0][:n_rows]))


@pytest.mark.parametrize("name", ["breast_cancer", "diabetes", "digits", "iris", "wine"])
def test_scikit_learn_data(name, n_threads):
    X = getattr(datasets, f"load_{name}")().data
    assert_same_bins(gb.Dataset(X, n_threads=n_threads), both(X)[1])


@pytest.mark.parametrize("seed", range(150))
def test_random_settings(seed, tmp_path):
    X, options = random_setting(seed, tmp_path)
    assert_same_bins(*both(X, **options))


def test_the_largest_max_bin_is_filled():
    X = np.random.default_rng(0).normal(size=(70_000, 1))
    ours, theirs = both(X, max_bin=65_535, min_data_in_bin=1)
    assert ours.bin_mappers[0].n_bins == 65_535
    assert_same_bins(ours, theirs)


@pytest.mark.parametrize("max_bin", [2, 3, 255])
@pytest.mark.parametrize(
    "column",
    [
        [-1, 1, 2, np.nan],
        [-3, -2, -1, -1],
        [0, 1, np.inf, np.nan, np.nan],
        [-np.inf, -1e308, 1e308, 1.7e308],
        [20180130, 20180131],
    ],
    ids=str,
)
def test_awkward_columns(column, max_bin):
    X = np.array(column, float)[:, None]
    assert_same_bins(*both(X, max_bin=max_bin, min_data_in_bin=1))


@pytest.mark.parametrize("seed", [1, -7, 2**31 - 1])
@pytest.mark.parametrize(
    ("n_rows", "n_sampled"),
    [(20, 10), (100, 3), (9, 1), (9, 8), (63, 16), (64, 16), (3_521_928, 200_000),
     (3_521_929, 200_000)],
)  # fmt: skip
def test_the_sample_on_both_sides_of_the_change_of_method(n_rows, n_sampled, seed):
    theirs = np.empty(n_sampled, np.int32)
    params = f"bin_construct_sample_cnt={n_sampled} data_random_seed={seed}".encode()
    size = ctypes.byref(ctypes.c_int32())
    assert _LIB.LGBM_SampleIndices(n_rows, params, ctypes.c_void_p(theirs.ctypes.data), size) == 0
    np.testing.assert_array_equal(pick(n_rows, n_sampled, seed)[0], theirs)
