"""Operations on the plain form, with each feature as a column or as entries at random."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gbjit.api.bins import rearranging, stacking
from gbjit.api.bins.binned import Binned, Columns, Entries
from gbjit.api.bins.binned_checks import checked
from gbjit.api.bins.mapper import BIN_OF_ZERO, BinMappers, bin_dtype

SEEDS = st.integers(0, 2**32)
N_BINS = np.array([5, 0, 300, 2, 256, 257, 9])
MOST_FREQUENT = np.array([0, 0, 299, 1, 7, 0, 0])
MAPPERS = BinMappers.from_fields(
    n_bins=N_BINS,
    values=np.concatenate([np.append(np.arange(n - 1), np.inf)[:n] for n in N_BINS]),
    dominant_bin=np.where(MOST_FREQUENT, MOST_FREQUENT, BIN_OF_ZERO),
)


def random_bins(rng, n_rows):
    bins = rng.integers(0, np.maximum(N_BINS, 1), (n_rows, len(N_BINS)))
    is_rare = rng.random(bins.shape) < rng.choice([0, 0.1, 1], len(N_BINS))
    return np.where(is_rare, bins, MOST_FREQUENT)


def plain(bins, is_dense):
    columns = []
    for dtype in np.uint16, np.uint8:
        js = [j for j in np.flatnonzero(is_dense & (N_BINS > 0)) if bin_dtype(N_BINS[j]) == dtype]
        if js:
            columns.append(Columns(np.array(js), np.ascontiguousarray(bins.T[js], dtype)))
    js = np.flatnonzero(~np.asarray(is_dense) & (N_BINS > 0))
    lines, rows = (bins != MOST_FREQUENT).T[js].nonzero()
    indptr, values = lines.searchsorted(np.arange(len(js) + 1)), bins[rows, js[lines]]
    values = values.astype(np.min_scalar_type(values.max(initial=0)))
    return Binned(len(bins), columns, Entries(js, indptr, rows.astype(np.int32), values))


def any_form(rng, bins):
    return plain(bins, rng.random(len(N_BINS)) < rng.choice([0, 0.5, 0.5, 1]))


def expanded(binned, mappers=MAPPERS):
    assert all(bins.flags.c_contiguous for _, bins in binned.columns)
    n_rows, columns, (features, indptr, rows, values) = checked(binned, mappers)
    bins = np.tile(mappers.features["most_freq_bin"], (n_rows, 1))
    for js, matrix in columns:
        bins[:, js] = matrix.T
    bins[rows, features.repeat(np.diff(indptr))] = values
    return bins


def chunks_of(*parts):
    return [stacking.as_chunk(part) for part in parts]


@given(SEEDS, st.sampled_from([0, 1, 40]), st.sampled_from([0, 1, 90]))
def test_taken_rows_keep_their_bins_and_their_form(seed, n_rows, n_taken):
    rng = np.random.default_rng(seed)
    bins = random_bins(rng, n_rows)
    rows = rng.integers(0, max(1, n_rows), n_taken if n_rows else 0, np.int32)
    binned = any_form(rng, bins)
    taken = rearranging.take_rows(binned, rows)
    assert_array_equal(expanded(taken), bins[rows])
    assert_array_equal(taken.entries.features, binned.entries.features)
    assert_array_equal(expanded(binned), bins)


@given(SEEDS)
def test_two_sets_of_features_lie_side_by_side(seed):
    rng = np.random.default_rng(seed)
    a, b = random_bins(rng, 30), random_bins(rng, 30)
    both = rearranging.side_by_side(any_form(rng, a), any_form(rng, b), len(MAPPERS))
    assert_array_equal(expanded(both, BinMappers.of([*MAPPERS, *MAPPERS])), np.hstack([a, b]))


@given(SEEDS, st.lists(st.integers(0, 60), max_size=5))
def test_chunks_of_any_form_stack(seed, cuts):
    rng = np.random.default_rng(seed)
    bins = random_bins(rng, 60)
    chunks = chunks_of(*(any_form(rng, part) for part in np.split(bins, sorted(cuts))))
    assert_array_equal(expanded(stacking.Stack(chunks, MAPPERS).join()), bins)
    assert not chunks


@pytest.mark.parametrize(("n_dense_rows", "as_entries"), [(2, True), (990, False)])
def test_a_feature_that_comes_in_both_forms_takes_the_smaller(n_dense_rows, as_entries):
    bins = np.tile(MOST_FREQUENT, (1000, 1))
    bins[:n_dense_rows, 0] = 3
    chunks = chunks_of(plain(bins[:n_dense_rows], np.True_), plain(bins[n_dense_rows:], np.False_))
    whole = stacking.Stack(chunks, MAPPERS).join()
    assert whole.entries.features.tolist() == [0] * as_entries + [2, 3, 4, 5, 6]
    assert_array_equal(expanded(whole), bins)


def test_a_chunk_lists_only_the_features_that_have_entries():
    bins = np.tile(MOST_FREQUENT, (3, 1))
    bins[1, 4] = 0
    assert stacking.as_chunk(plain(bins, np.False_)).entries.features.tolist() == [4]


def test_a_join_that_fails_midway_can_go_on(monkeypatch):
    rng = np.random.default_rng(1)
    bins = random_bins(rng, 60)
    stack = stacking.Stack(chunks_of(*(any_form(rng, b) for b in np.split(bins, 4))), MAPPERS)
    fill, calls = stack._fill_entries, []

    def failing(*args):
        fill(*args)
        calls.append(args)
        if len(calls) == 2:
            raise MemoryError

    monkeypatch.setattr(stack, "_fill_entries", failing)
    with pytest.raises(MemoryError):
        stack.join()
    assert_array_equal(expanded(stack.join()), bins)


def test_entries_are_never_made_dense():
    n_rows = 50_000_000
    part = plain(random_bins(np.random.default_rng(2), 9), np.False_)._replace(n_rows=n_rows)
    tracemalloc.start()
    whole = checked(stacking.Stack(chunks_of(part, part), MAPPERS).join(), MAPPERS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (whole.n_rows, whole.entries.rows.max() >= n_rows) == (2 * n_rows, True)
    assert peak < 1_000_000


def valid():
    """Features 0 and 3 have the entries (0, 1), (2, 4) and (1, 0)."""
    bins = np.tile(MOST_FREQUENT, (3, 1))
    bins[0, 0], bins[2, 0], bins[1, 3] = 1, 4, 0
    return plain(bins, ~np.isin(np.arange(7), [0, 3]))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("features", np.int64([3, 0]), "does not ascend"),
        ("features", np.int64([0, 7]), "does not ascend"),
        ("features", np.int64([-1, 3]), "does not ascend"),
        ("features", np.float64([0, 3]), "cannot be float64"),
        ("features", np.int64([0, 4]), "feature 3 is stored 0 times"),
        ("indptr", np.int64([0, 4, 3]), "do not rise"),
        ("indptr", np.int64([1, 2, 3]), "do not rise"),
        ("indptr", np.int64([0, 2, 2**60]), "rows cannot be"),
        ("indptr", np.int64([0, 3]), "offsets cannot be"),
        ("rows", np.int32([0, 3, 1]), "outside the 3 rows"),
        ("rows", np.int32([-1, 2, 1]), "outside the 3 rows"),
        ("rows", np.int32([2, 2, 1]), "not in row order"),
        ("bins", np.uint8([1, 4, 2]), "feature 3 has 2 bins"),
        ("bins", np.uint8([1, 4, 1]), "most frequent bin"),
        ("bins", np.int8([1, -4, 0]), "cannot be int8"),
    ],
)
def test_broken_entries_are_refused(field, value, message):
    binned = valid()
    with pytest.raises(ValueError, match=message):
        checked(binned._replace(entries=binned.entries._replace(**{field: value})), MAPPERS)


@pytest.mark.parametrize(
    ("features", "bins", "message"),
    [
        ([4, 6], np.zeros((2, 4), np.uint8), r"shape \(2, 4\)"),
        ([4, 6], np.zeros((2, 3), np.uint16), "another type"),
        ([4, 6], np.full((2, 3), 9, np.uint8), "feature 6 has 9 bins"),
        ([1, 4, 6], np.zeros((3, 3), np.uint8), "feature 1 has 0 bins"),
        ([3, 4, 6], np.zeros((3, 3), np.uint8), "feature 3 is stored 2 times"),
    ],
)
def test_broken_columns_are_refused(features, bins, message):
    binned = valid()
    binned.columns[1] = Columns(np.int64(features), bins)
    with pytest.raises(ValueError, match=message):
        checked(binned, MAPPERS)


def test_checked_arrays_are_native_and_contiguous():
    binned = valid()
    features, bins = binned.columns[0]
    binned.columns[0] = Columns(features, np.asfortranarray(bins, ">u2"))
    mended = checked(binned, MAPPERS).columns[0].bins
    assert (mended.dtype, mended.flags.c_contiguous) == (np.uint16, True)
    assert_array_equal(mended, bins)
