"""ConstructHistograms against plain NumPy, bit for bit.

Each mix of K, dtype, bin width, rows or none, and twin is compiled apart, so tests share them.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.oracles import naive

N_ROWS = 1003
NARROW = [j for j in range(40) if j not in (1, 7, 20)]
ROWS = {
    "all": None,
    "scattered": np.random.default_rng(1).permutation(N_ROWS)[:400],
    "bootstrap": np.random.default_rng(2).integers(0, N_ROWS, N_ROWS),
    "longer than the table": np.arange(3 * N_ROWS) % 7,
    "last": [N_ROWS - 1],
    "none": [],
}


def floats(k, n_rows=N_ROWS):
    """Of such different sizes that any other order of addition shows."""
    rng = np.random.default_rng(k)
    return rng.normal(size=(n_rows, k)) * 10.0 ** rng.integers(-6, 7, (n_rows, k))


def with_ones(stats):
    return np.column_stack([stats, np.ones(len(stats), stats.dtype)])


def check(ds, stats, expected_stats=None, *, rows=None, features=None, **options):
    hist = ds.construct_histograms(stats, rows=rows, features=features, **options)
    plain = stats if expected_stats is None else expected_stats
    assert_array_equal(hist, naive.histograms(ds, plain, rows, features), strict=True)
    assert hist.flags.writeable and hist.flags.c_contiguous


@pytest.mark.debug_modes
def test_a_small_histogram_in_full(small):
    stats = np.array([[1.0, 10], [2, 20], [4, 30], [8, 40], [16, 50]])
    assert small.bin_offsets.tolist() == [0, 5, 5, 8]
    assert small.construct_histograms(stats).T.tolist() == [
        [0, 9, 2, 4, 16, 8, 21, 2],
        [0, 50, 20, 30, 50, 40, 90, 20],
    ]
    assert small.construct_histograms(stats, rows=[4, 1, 4], features="c").T.tolist() == [
        [0, 0, 0, 0, 0, 0, 32, 2],
        [0, 0, 0, 0, 0, 0, 100, 20],
    ]


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
def test_any_rows_in_both_stores(mixed, rows):
    assert {mixed.feature_bins(j).dtype.name for j in range(40)} == {"uint8", "uint16"}
    check(mixed, floats(2), rows=rows)


@pytest.mark.parametrize(("k", "rows"), [(1, "all"), (3, "scattered"), (8, "all"), (18, "all")])
def test_any_number_of_statistics(mixed, k, rows):
    check(mixed, floats(k), rows=ROWS[rows], features=NARROW)


@pytest.mark.parametrize(("k", "rows"), [(3, "scattered"), (8, "all")])
def test_count_adds_a_column_even_after_a_full_vector(mixed, k, rows):
    check(mixed, floats(k), with_ones(floats(k)), rows=ROWS[rows], features=NARROW, count=True)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i8"])
def test_integers_give_exact_int64_sums(mixed, dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    # Sums of 2**52 and more would be rounded in float64.
    stats = rng.integers(max(limits.min, -(2**52)), min(limits.max, 2**52), N_ROWS, dtype, True)
    check(mixed, stats, with_ones(stats), rows=ROWS["bootstrap"], features=NARROW[::2], count=True)


def test_booleans_are_counted(mixed):
    stats = floats(1) > 0
    check(mixed, stats, with_ones(stats), rows=ROWS["scattered"], features=NARROW, count=True)


def test_count_alone_needs_no_statistics(small):
    assert small.construct_histograms((), count=True).T.tolist() == [[0, 2, 1, 1, 1, 1, 3, 1]]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "form",
    [
        lambda a: tuple(a.T),
        lambda a: (a[:, 0].astype("i8"), a[:, 1].astype("f4")),
        lambda a: (a[:, :1], pd.Series(a[:, 1])),
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: a.astype(">f8"),
        lambda a: a.astype("f2"),
        lambda a: a.astype(np.longdouble),
        np.ndarray.tolist,
        np.asfortranarray,
        np.ma.array,
        pd.DataFrame,
        unaligned,
    ],
)
def test_every_form_of_stats_gives_the_same_sums(small, form):
    stats = np.arange(-3.0, 7).reshape(5, 2)
    check(small, form(stats), stats)


@given(st.sets(st.integers(0, 39)), st.sampled_from(list(ROWS)))
def test_features_left_out_are_zero(mixed, features, rows):
    check(mixed, floats(2), rows=ROWS[rows], features=sorted(features))


def test_features_by_name_or_mask_and_rows_by_mask(mixed):
    stats, mask = floats(2), floats(1)[:, 0] > 0
    expected = naive.histograms(mixed, stats, np.flatnonzero(mask), [0, 33])
    for features in ["f33", 0, "f0"], np.arange(40) % 33 == 0, {0, 33}:
        hist = mixed.construct_histograms(stats, rows=mask, features=features)
        assert_array_equal(hist, expected)


@pytest.mark.debug_modes
@pytest.mark.parametrize("n_features", [1, 2, 3, 5, 16, 17, 33])
@pytest.mark.parametrize("n_rows", [0, 1, 3, 40])
def test_any_shape_of_table(n_rows, n_features, n_threads):
    X = np.random.default_rng(0).normal(size=(n_rows, n_features))
    ds = gb.Dataset(X, bin_mappers=[gb.BinMapper([-1, 0, 1])] * n_features, n_threads=n_threads)
    for rows in None, np.arange(n_rows)[::-1]:
        for features in None, range(n_features // 3, n_features):
            check(ds, floats(2, n_rows), rows=rows, features=features)


def test_more_categories_than_16_bits_hold():
    X = np.arange(70_000.0)[:, None]
    ds = gb.Dataset(X, categorical_feature=[0], min_data_in_bin=1)
    assert ds.feature_bins(0).max() == 69_300
    check(ds, floats(2, len(X)), rows=[69_299, 5, 69_999, 5])


def test_totals_set_the_most_frequent_bins_and_may_omit_the_count(mixed):
    stats, rows = floats(3), ROWS["scattered"]
    for totals, n_rows in ([1, 2, 3], len(rows)), ([1, 2, 3, 999], 999):
        hist = mixed.construct_histograms(
            stats, rows=rows, features=NARROW, count=True, totals=totals
        )
        expected = naive.histograms(mixed, with_ones(stats), rows, NARROW, [1, 2, 3, n_rows])
        assert_array_equal(hist, expected)


def test_totals_reach_the_columns_after_the_eighth(mixed):
    stats, totals = floats(10), np.arange(10.0)
    hist = mixed.construct_histograms(stats, features=NARROW, totals=totals)
    assert_array_equal(hist, naive.histograms(mixed, stats, None, NARROW, totals))


def test_out_may_be_a_view_and_is_wholly_overwritten(mixed):
    wider = np.full((mixed.bin_offsets[-1], 4), np.nan)
    out = wider[:, ::2]
    assert mixed.construct_histograms(floats(2), features=[2], out=out) is out
    assert_array_equal(out, naive.histograms(mixed, floats(2), features=[2]))
    assert np.isnan(wider[:, 1::2]).all()


def test_a_result_outlives_the_next_call_and_the_inputs_are_untouched(mixed):
    stats, rows = floats(2), ROWS["bootstrap"].astype(np.int32)
    first = mixed.construct_histograms(stats, rows=rows)
    mixed.construct_histograms(-stats, rows=rows)
    assert_array_equal(first, naive.histograms(mixed, floats(2), ROWS["bootstrap"]))
    assert_array_equal(stats, floats(2))
    assert_array_equal(rows, ROWS["bootstrap"])
