"""Bins with literal values, including those that differ from LightGBM's on purpose."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.bins.samples import pick
from gbjit.kernels.binning.bounds import ZERO


def one_column(values, **options):
    return gb.Dataset(np.array(values)[:, None], **{"min_data_in_bin": 1} | options)


@pytest.mark.debug_modes
def test_zero_and_nan_get_bins_of_their_own():
    ds = one_column([-2, -1, 0, 1, 2] * 3 + [np.nan], min_data_in_bin=3)
    (mapper,) = ds.bin_mappers
    bounds = [-1.4999999999999998, -ZERO, ZERO, 1.5000000000000002, np.inf, np.nan]
    assert_array_equal(mapper.upper_bounds, bounds)
    assert (mapper.default_bin, mapper.most_freq_bin, mapper.missing_bin) == (2, 2, 5)
    assert ds.feature_bins(0).tolist() == [0, 1, 2, 3, 4] * 3 + [5]


@pytest.mark.debug_modes
def test_many_values_share_the_bins_evenly():
    ds = one_column(np.arange(1.0, 41), max_bin=5)
    assert np.bincount(ds.feature_bins(0)).tolist() == [0, 10, 10, 10, 10]


@pytest.mark.debug_modes
def test_both_samplers_give_the_known_rows():
    assert pick(20, 10, 1)[0].tolist() == [0, 2, 5, 6, 10, 13, 14, 15, 16, 18]
    assert pick(100, 3, 1)[0].tolist() == [37, 42, 44]


@pytest.mark.parametrize(
    ("options", "missing_type", "missing_bin", "bins"),
    [
        ({}, "nan", 3, [0, 1, 2, 3]),
        ({"zero_as_missing": True}, "zero", 1, [0, 1, 2, 1]),
        ({"use_missing": False}, "none", None, [0, 1, 2, 1]),
    ],
)
def test_missing_types(options, missing_type, missing_bin, bins):
    ds = one_column([-1, 0, 1, np.nan], **options)
    (mapper,) = ds.bin_mappers
    assert (mapper.missing_type, mapper.missing_bin) == (missing_type, missing_bin)
    assert ds.feature_bins(0).tolist() == bins


def test_infinity_stays_with_the_numbers():
    values = [0, 1, np.inf, np.nan, np.nan]
    ds = one_column(values)
    assert ds.feature_bins(0).tolist() == ds.bin_threshold(0, values).tolist() == [0, 1, 1, 3, 3]
    assert ds.split(0, 2)[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_numbers_that_float32_would_merge_stay_apart(dtype):
    values = np.array([20180131, 20180132, 20180133], dtype)
    ds = one_column(values)
    assert ds.feature_bins(0).tolist() == ds.bin_threshold(0, values).tolist() == [1, 2, 3]


@pytest.mark.debug_modes
def test_categories_go_by_frequency_and_negative_ones_are_missing():
    ds = one_column([7, 3, 3, -1, np.nan, 2**31 - 1, 3, 7], categorical_feature=[0])
    assert ds.bin_mappers[0].categories.tolist() == [-1, 3, 7, 2**31 - 1]
    assert ds.feature_bins(0).tolist() == [2, 1, 1, 0, 0, 3, 1, 2]
    assert ds.bin_threshold(0, [5, -(2**40), -np.inf]).tolist() == [0, 0, 0]


def test_categories_beyond_max_bin_get_wider_storage():
    ds = one_column(np.arange(3000.0) % 300, categorical_feature=[0], max_bin=255)
    assert (ds.bin_mappers[0].n_bins, ds.feature_bins(0).dtype) == (298, np.uint16)
    assert np.bincount(ds.feature_bins(0)).tolist() == [30] + [10] * 297


@pytest.mark.parametrize("value", [2.5, -0.5, 1e-40, 2.0**31, 1e300, np.inf])
@pytest.mark.parametrize("n_sampled", [5, 600])
def test_the_first_value_that_is_no_category_is_named(value, n_sampled, n_threads):
    X = np.arange(1200.0).reshape(600, 2) % 3
    X[[301, 599], 1] = value
    with pytest.raises(ValueError, match=r"row 301, column 1 holds .* a whole number"):
        gb.Dataset(
            X, categorical_feature=[1], bin_construct_sample_cnt=n_sampled, n_threads=n_threads
        )


def test_a_categorical_column_of_fractions_is_refused_even_if_it_would_be_unusable():
    with pytest.raises(ValueError, match=r"row 0, column 0 holds -0\.5"):
        one_column([-0.5, -1.5, -2.5], categorical_feature=[0])


def test_the_pre_filter_is_off_unless_asked_for():
    values = [0.0] * 90 + [1.0] * 10
    assert one_column(values).bin_mappers[0].n_bins == 2
    for least, n_bins in (10, 2), (11, 0):
        ds = one_column(values, feature_pre_filter=True, min_data_in_leaf=least)
        assert ds.bin_mappers[0].n_bins == n_bins


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_bin": 1}, ValueError, "max_bin must be between 2 and 65,535"),
        ({"max_bin": 65_536}, ValueError, "max_bin must be between"),
        ({"max_bin": 16.0}, TypeError, "max_bin must be an integer"),
        ({"max_bin_by_feature": 5}, TypeError, "one number per feature"),
        ({"max_bin_by_feature": []}, ValueError, "0 entries for 1 features"),
        ({"max_bin_by_feature": [1]}, ValueError, "max_bin_by_feature must be between"),
        ({"min_data_in_bin": 0}, ValueError, "min_data_in_bin"),
        ({"min_data_in_leaf": -1, "feature_pre_filter": True}, ValueError, "min_data_in_leaf"),
        ({"bin_construct_sample_cnt": 0}, ValueError, "bin_construct_sample_cnt"),
        ({"data_random_seed": 2**31}, ValueError, "data_random_seed"),
        ({"use_missing": "false"}, TypeError, "use_missing must be True or False"),
        ({"categorical_feature": [-1]}, IndexError, "feature -1"),
        ({"categorical_feature": ["a"]}, ValueError, "no feature is named 'a'"),
        ({"n_threads": 0}, ValueError, "n_threads"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        one_column([1.0, 2.0], **options)
