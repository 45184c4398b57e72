import numpy as np
import pytest

STATS = np.ones((5, 2))


def spoiled(row, value):
    stats = STATS.copy()
    stats[row, 1] = value
    return stats


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"stats": STATS[:4], "rows": range(4)}, ValueError, "5 rows, whatever `rows` is"),
        ({"stats": STATS.T.tolist()}, ValueError, "pass separate columns as a tuple"),
        ({"stats": (np.ones(5), np.ones(4))}, ValueError, r"shape \(4,\)"),
        ({"stats": (np.ones(5), 1.0)}, ValueError, r"shape \(\), but needs one line for each"),
        ({"stats": STATS[:, :, None]}, ValueError, r"shape \(5, 2, 1\)"),
        ({"stats": STATS[:, :0]}, ValueError, "no columns"),
        ({"stats": STATS + 0j}, TypeError, "real numbers"),
        ({"stats": None}, TypeError, "real numbers"),
        ({"stats": spoiled(3, np.nan)}, ValueError, "row 3, column 1 is nan"),
        ({"stats": spoiled(3, -np.inf), "rows": [0, 3]}, ValueError, "row 3, column 1 is -inf"),
        ({"stats": spoiled(3, np.inf), "totals": [1, 1]}, ValueError, "row 3, column 1 is inf"),
        ({"stats": np.ma.masked_equal(spoiled(2, 9), 9)}, ValueError, "row 2, column 1 is nan"),
        ({"stats": spoiled([0, 1], 1e308)}, ValueError, "column 1 of stats overflows float64"),
        ({"stats": spoiled([0, 1, 3], [1e308, -1e308, 1e308])}, ValueError, "overflows float64"),
        ({"rows": [5]}, IndexError, "row 5 is out of range"),
        ({"rows": [0, -1]}, IndexError, "row -1 is out of range"),
        ({"rows": [2**32]}, IndexError, "row 4294967296"),
        ({"rows": np.array([2**64 - 1], "u8")}, IndexError, "row 18446744073709551615"),
        ({"rows": [1.0]}, TypeError, "integers or a boolean mask"),
        ({"rows": [True, False]}, ValueError, "needs 5 entries"),
        ({"rows": [[0]]}, ValueError, "1 dimension"),
        ({"features": [3]}, IndexError, "feature 3"),
        ({"features": [-1]}, IndexError, "feature -1"),
        ({"features": ["zeros"]}, ValueError, "did you mean 'zero'"),
        ({"totals": [1]}, ValueError, "has 2 columns"),
        ({"totals": [1, np.nan]}, ValueError, "totals must be finite"),
        ({"totals": [1, [2]], "count": True}, ValueError, "totals has rows of different lengths"),
        ({"count": "yes"}, TypeError, "count must be True or False"),
        ({"count": True}, ValueError, "out must have 3 float64 columns"),
        ({"stats": STATS.astype(int)}, ValueError, "out must have 2 int64 columns"),
        ({"n_threads": -1}, ValueError, "n_threads"),
    ],
)
def test_bad_input_is_named_and_out_stays_as_it_was(small, arguments, error, message):
    out = np.full((8, 2), 7.0)
    with pytest.raises(error, match=message):
        small.construct_histograms(**{"stats": STATS, "out": out} | arguments)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        ([[0.0, 0.0]] * 8, TypeError, "out must be a NumPy array"),
        (np.ma.zeros((8, 2)), TypeError, "out must be a NumPy array"),
        (np.zeros((7, 2)), ValueError, "has 8 lines"),
        (np.zeros(8), ValueError, "has 8 lines"),
        (np.zeros((8, 2), "f4"), ValueError, "float64 columns"),
        (np.broadcast_to(0.0, (8, 2)), ValueError, "read-only"),
    ],
)
def test_an_unfit_out_is_refused(small, out, error, message):
    with pytest.raises(error, match=message):
        small.construct_histograms(STATS, out=out)


def test_rows_that_are_left_out_need_not_be_finite(small):
    hist = small.construct_histograms(spoiled(3, np.nan), rows=[0, 1])
    assert hist.sum(axis=0).tolist() == [4, 4]


@pytest.mark.parametrize(
    ("stats", "options", "message"),
    [
        (np.full(5, 2**61), {}, "overflow int64"),
        (np.full(5, -(2**60)), {"rows": [0] * 9}, "overflow int64"),
        (np.full(5, 2**63, "u8"), {"rows": [0]}, "overflow int64"),
        ((np.full(5, 2**64 - 1, "u8"), np.ones(5, "i1")), {}, "overflow int64"),
        (np.full(5, -1), {"totals": 2**63 - 1}, "overflow int64"),
        (np.full(5, 1, "i1"), {"totals": 1 - 2**63}, "overflow int64"),
        (np.full(5, 1), {"totals": 2**63}, "overflow int64"),
        (np.full(5, 1), {"totals": 0.5}, "whole int64 numbers"),
    ],
)
def test_integer_sums_never_wrap(small, stats, options, message):
    with pytest.raises(ValueError, match=message):
        small.construct_histograms(stats, **options)
