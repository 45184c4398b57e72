import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.oracles import naive


@pytest.mark.debug_modes
def test_only_the_most_frequent_bins_of_the_given_features_change(small):
    hist = np.arange(8.0)[:, None]
    assert small.fix_histogram(hist, 100, features=["c", "zero"]) is hist
    assert hist.ravel().tolist() == [0, 1, 2, 3, 4, 87, 6, 7]
    assert small.fix_histogram(hist, [50]).ravel().tolist() == [40, 1, 2, 3, 4, 37, 6, 7]


@pytest.mark.parametrize(("k", "dtype", "order"), [(1, "f8", "C"), (11, "f8", "F"), (3, "i8", "C")])
def test_it_equals_building_with_those_totals(mixed, k, dtype, order):
    stats = np.random.default_rng(0).normal(0, 1e14, (mixed.n_rows, k)).astype(dtype)
    totals = stats[0]
    hist = np.array(naive.histograms(mixed, stats), order=order)
    mixed.fix_histogram(hist, totals)
    assert_array_equal(hist, naive.histograms(mixed, stats, totals=totals))


@pytest.mark.parametrize(
    ("hist", "totals", "error", "message"),
    [
        (np.ones((8, 2), "f4"), [1, 1], TypeError, "float64 or int64"),
        (np.ones((8, 2), ">f8"), [1, 1], TypeError, "float64 or int64"),
        (np.ones((9, 2)), [1, 1], ValueError, "has 8 lines"),
        (np.ones((8, 2)), 1, ValueError, "has 2 columns"),
        (np.ones((8, 2)), [1, np.inf], ValueError, "finite"),
        (np.ones((8, 2), "i8"), [1, 1.5], ValueError, "whole int64 numbers"),
        (np.full((8, 2), 2**62), [0, 0], ValueError, "overflow int64"),
        (np.full((8, 2), -1), [0, 2**63 - 1], ValueError, "overflow int64"),
        (np.broadcast_to(1.0, (8, 2)), [1, 1], ValueError, "read-only"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(small, hist, totals, error, message):
    before = hist.copy()
    with pytest.raises(error, match=message):
        small.fix_histogram(hist, totals)
    assert_array_equal(hist, before)
