"""gbjit.kernels: histograms and Split inside a user's compiled code.

These are compiled anew in each process for each set of argument types, so the tests share a few.
"""

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.kernels import construct_histograms, split

N_ROWS = 1003
ROWS, FEATURES = np.arange(N_ROWS), np.arange(6)
STATS = np.random.default_rng(1).normal(size=(N_ROWS, 5))


@pytest.fixture(scope="module")
def ds():
    """8- and 16-bit bins, zero as missing, an unusable feature and a categorical one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 6))
    X[:, 3], X[:, 4] = 0, rng.integers(-1, 6, N_ROWS)
    X[rng.random(X.shape) < [0.2, 0.2, 0, 0, 0.1, 0.2]] = np.nan
    found = gb.Dataset(X, categorical_feature=[4], max_bin=600, min_data_in_bin=1).bin_mappers
    mappers = [gb.Dataset(X[:, :1], max_bin=20).bin_mappers[0], *found[1:5]]
    mappers[2] = gb.BinMapper(np.linspace(-3, 3, 255), missing_type="none")  # 256 bins
    mappers.append(gb.Dataset(X[:, 5:], max_bin=20, zero_as_missing=True).bin_mappers[0])
    return gb.Dataset(X, bin_mappers=mappers)


SAMPLES = ROWS, ROWS[:0], ROWS[7:8], np.random.default_rng(2).integers(0, N_ROWS, 777)


@pytest.mark.parametrize("rows", SAMPLES)
@pytest.mark.parametrize(("n_stats", "count"), [(2, False), (2, True), (3, False)])
@pytest.mark.parametrize("features", [FEATURES, np.array([4, 1, 3, 1]), FEATURES[:0]])
def test_histograms_have_the_bits_of_the_method(ds, rows, n_stats, count, features):
    stats = STATS[:, :n_stats].copy()
    expected = ds.construct_histograms(stats, rows=rows, features=features, count=count)
    hist = construct_histograms(ds.view, stats, rows, features, count)
    assert_array_equal(hist, expected, strict=True)


def test_histograms_take_defaults_masks_and_strided_float32(ds):
    stats, mask = STATS.astype(np.float32)[:, :2], ROWS % 3 == 0
    expected = ds.construct_histograms(stats, rows=mask)
    assert_array_equal(construct_histograms(ds.view, stats, mask), expected)
    with pytest.raises(ValueError, match="a mask needs an entry"):
        construct_histograms(ds.view, stats, mask[1:])


@pytest.mark.parametrize("rows", SAMPLES)
@pytest.mark.parametrize("default_left", [False, True])
def test_split_equals_the_method(ds, rows, default_left):
    rules = [(4, np.array(bins, int)) for bins in ([], [0, 3], [5, 1, 5])]
    for j in 0, 1, 2, 5:
        n_bins = ds.bin_mappers[j].n_bins
        rules += [(j, b) for b in (0, n_bins // 2, n_bins - 2, n_bins - 1)]
    for j, threshold in rules:
        expected = ds.split(j, threshold, rows=rows, default_left=default_left)
        sides = split(ds.view, j, threshold, rows, default_left)
        for ours, theirs in zip(sides, expected, strict=True):
            assert_array_equal(ours, theirs, strict=True)


def test_both_run_in_a_users_njit_and_prange_code(ds):
    @numba.njit
    def left_histogram(view, stats, threshold):
        return construct_histograms(view, stats, split(view, 0, threshold)[0])

    @numba.njit(parallel=True)
    def all_of_them(view, stats, out):
        for threshold in numba.prange(len(out)):
            out[threshold] = left_histogram(view, stats, np.int64(threshold))

    stats, out = STATS[:, :2].copy(), np.empty((7, ds.bin_offsets[-1], 2))
    all_of_them(ds.view, stats, out)
    for threshold, hist in enumerate(out):
        assert_array_equal(hist, ds.construct_histograms(stats, rows=ds.split(0, threshold)[0]))
    assert_array_equal(left_histogram(ds.view, stats, 3), out[3])
    with pytest.raises(IndexError, match="out of range"):
        left_histogram(ds.view, stats, 20)
    # Numba drops these errors: of the last thread alone, and of all three.
    for n_thresholds in 21, 90:
        with pytest.raises(IndexError, match="out of range"):
            all_of_them(ds.view, stats, np.empty((n_thresholds, *out.shape[1:])))
    with pytest.raises(ValueError, match="one line for each row"):
        all_of_them(ds.view, stats[1:], out)
    all_of_them(ds.view, stats, out)  # no error is left over


def test_an_error_that_a_loop_catches_stays_caught(ds):
    @numba.njit
    def n_left(view, threshold, rows):
        try:
            return len(split(view, 0, threshold, rows, False)[0])
        except Exception:
            return -1

    @numba.njit(parallel=True)
    def count(view, thresholds, rows, out):
        for i in numba.prange(len(out)):
            out[i] = n_left(view, thresholds[i], rows)

    count(ds.view, np.array([99, 3, 99]), ROWS, out := np.zeros(3, int))
    assert out.tolist() == [-1, len(ds.split(0, 3)[0]), -1]


def test_a_view_must_be_an_argument(ds):
    view = ds.view
    with pytest.raises(TypingError, match=r"pass ds\.view or a packed booster as an argument"):
        numba.njit(lambda: split(view, 0, 1))()


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"rows": np.array([N_ROWS])}, IndexError, "out of range"),
        ({"rows": np.array([-1])}, IndexError, "out of range"),
        ({"rows": np.array([2**32])}, IndexError, "out of range"),
        ({"features": np.array([6])}, IndexError, "out of range"),
        ({"features": np.array([-1])}, IndexError, "out of range"),
        ({"stats": STATS[1:]}, ValueError, "one line for each row"),
        ({"stats": STATS * np.inf}, ValueError, "finite"),
        ({"stats": np.empty((N_ROWS, 0))}, ValueError, "no columns"),
        ({"stats": STATS[:, 0]}, TypingError, r"stats must be an \(n_rows, K\) array"),
        ({"stats": (STATS[:, 0], STATS[:, 1])}, TypingError, "stats must be an"),
        ({"stats": STATS * 1j}, TypingError, "stats must be an"),
        ({"rows": ROWS * 1.0}, TypingError, "1-D integers or booleans"),
        ({"rows": ROWS[None]}, TypingError, "1-D integers or booleans"),
        ({"count": 2}, TypeError, "True or False"),
        ({"count": -1}, TypeError, "True or False"),
    ],
)
def test_bad_input_to_histograms_raises(ds, changes, error, message):
    arguments = {"stats": STATS, "rows": ROWS, "features": FEATURES, "count": False} | changes
    with pytest.raises(error, match=message):
        construct_histograms(ds.view, *arguments.values())


def test_a_bin_that_overflows_is_refused_though_the_total_does_not(ds):
    stats, bins = np.zeros((N_ROWS, 2)), ds.feature_bins(0)
    rows = np.column_stack([np.flatnonzero(bins == b)[:2] for b in (1, 2)]).ravel()
    stats[rows, 0] = 1e308, -1e308, 1e308, -1e308
    with pytest.raises(ValueError, match="overflow"):
        construct_histograms(ds.view, stats, rows, FEATURES, False)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((6, 0, ROWS, False), IndexError, "feature"),
        ((-1, 0, ROWS, False), IndexError, "feature"),
        ((3, 0, ROWS, False), ValueError, "no bins"),
        ((0, 20, ROWS, False), IndexError, "out of range"),
        ((0, -1, ROWS, False), IndexError, "out of range"),
        ((4, np.array([7]), ROWS, False), IndexError, "out of range"),
        ((0, 1, ROWS + 1, False), IndexError, "out of range"),
        ((4, 1, ROWS, False), TypeError, "threshold must be"),
        ((0, np.array([1]), ROWS, False), TypeError, "threshold must be"),
        ((0, 1.5, ROWS, False), TypingError, "integers"),
        ((0.0, 1, ROWS, False), TypingError, "feature must be"),
        (("x", 1, ROWS, False), TypingError, "feature must be"),
        ((True, 1, ROWS, False), TypingError, "feature must be"),
        ((0, 1, ROWS, 2), TypeError, "True or False"),
    ],
)
def test_bad_input_to_split_raises(ds, arguments, error, message):
    with pytest.raises(error, match=message):
        split(ds.view, *arguments)


def test_a_view_cannot_be_written_to(ds):
    assert {part.flags.writeable for part in ds.view if isinstance(part, np.ndarray)} == {False}


@pytest.mark.debug_modes
def test_a_small_histogram_and_split_are_as_written():
    view = gb.Dataset([[3.0], [1.0], [2.0], [1.0]], min_data_in_bin=1).view
    rows, stats = np.arange(4), np.array([[1.0], [2], [4], [8]])
    hist = construct_histograms(view, stats, rows, np.arange(1), True)
    assert hist.tolist() == [[0, 0], [10, 2], [4, 1], [1, 1]]
    assert [side.tolist() for side in split(view, 0, 1, rows, False)] == [[1, 3], [0, 2]]
