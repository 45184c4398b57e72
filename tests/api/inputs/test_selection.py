"""The ways to name rows and features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gbjit.api.inputs.selection import as_indices, feature_mask

NAMES = ("age", "distance", "0")


@pytest.mark.debug_modes
@pytest.mark.parametrize("dtype", ["i4", "i8", "u1", "u8", ">i4"])
def test_rows_keep_their_order_and_repeats_as_int32(dtype, n_threads):
    given = np.array([5, 1, 3, 3, 0] * 5, dtype)[::-1]
    rows = as_indices("row", given, 6, n_threads)
    assert (rows.dtype, rows.flags.c_contiguous) == (np.int32, True)
    assert rows.tolist() == [0, 3, 3, 1, 5] * 5


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([], []),
        (range(1, 3), [1, 2]),
        (pd.Series([2, 0]), [2, 0]),
        ([True, False, True], [0, 2]),
        (pl.Series([False, True, False]), [1]),
    ],
)
def test_rows_may_be_any_sequence_or_a_mask(given, expected):
    rows = as_indices("row", given, 3)
    assert (rows.dtype, rows.tolist()) == (np.int32, expected)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ([0, -1], IndexError, "row -1 is out of range for 3 rows"),
        ([3], IndexError, "row 3 is out of range"),
        ([2**32], IndexError, "row 4294967296 is out of range"),
        (np.uint64([2**64 - 1]), IndexError, "row 18446744073709551615 is out of range"),
        ([1.0], TypeError, "integers or a boolean mask"),
        ([[1]], ValueError, "1 dimension, not 2"),
        ([True], ValueError, "needs 3 entries, not 1"),
        (pd.Series([1, None], dtype="Int64"), ValueError, "no missing values"),
    ],
)
def test_bad_rows_are_refused(given, error, message):
    with pytest.raises(error, match=message):
        as_indices("row", given, 3)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (1, [1]),
        ("0", [2]),
        ([], []),
        (["distance", 0], [0, 1]),
        ({2, 0}, [0, 2]),
        (np.array(["age"]), [0]),
        (pd.Index(["distance"]), [1]),
        ([False, True, True], [1, 2]),
    ],
)
def test_features_are_chosen_by_number_name_or_mask(given, expected):
    assert np.flatnonzero(feature_mask(given, 3, NAMES)).tolist() == expected


@pytest.mark.parametrize(
    ("given", "names", "error", "message"),
    [
        ("distanse", NAMES, ValueError, "did you mean 'distance'"),
        ("age", None, ValueError, "has no feature names"),
        (["age", -1], NAMES, IndexError, "feature -1 is out of range"),
        (3, NAMES, IndexError, "feature 3 is out of range"),
    ],
)
def test_unknown_features_are_refused(given, names, error, message):
    with pytest.raises(error, match=message):
        feature_mask(given, 3, names)
