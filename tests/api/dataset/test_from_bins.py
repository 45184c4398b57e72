import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array, csc_array, csr_array

import gbjit as gb
from gbjit.api.bins.binned_checks import checked
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.dataset import prebinned
from gbjit.api.inputs import dense
from gbjit.api.inputs.sparse import read_sparse
from tests.api.dataset.tables import (
    FORMS,
    OPTIONS,
    SEEDS,
    assert_same,
    bins_of,
    random_fields,
    random_table,
)

KINDS = [np.array, np.float32, np.uint64, np.asfortranarray, csr_array, csc_array, coo_array]


@given(SEEDS, st.sampled_from(KINDS), st.sampled_from([0, 1, 350]))
def test_a_datasets_bins_give_it_back(seed, kind, n_rows):
    rng = np.random.default_rng(seed)
    X, fields = random_table(rng), random_fields(rng, n_rows) | {"group": [n_rows]}
    reference = gb.Dataset(X, **OPTIONS)
    ds = gb.Dataset(X[:n_rows], reference=reference, **fields)
    for meaning in {"reference": reference}, {"bin_mappers": list(ds.bin_mappers)}:
        assert_same(gb.Dataset.from_bins(kind(bins_of(ds)), **meaning, **fields), ds)


def test_compressed_bins_become_entries_where_bin_0_is_the_most_frequent():
    mappers = BinMappers.of([gb.BinMapper([1, 2]), gb.BinMapper([-1, 1])])
    stored_zero = csr_array(([0, 2, 3], [0, 1, 0], [0, 2, 3]))
    _, (columns,), entries = checked(
        prebinned._read_sparse(read_sparse(stored_zero, 1), mappers)[1], mappers
    )
    assert [array.tolist() for array in columns] == [[1], [[2, 0]]]
    assert [array.tolist() for array in entries] == [[0], [0, 1], [1], [3]]


@FORMS
def test_without_mappers_each_value_is_its_own_bin(form):
    bins = np.array([[0, 0, 65_534, 1], [3, 0, 2, 1], [1, 0, 0, 1]])
    ds = gb.Dataset.from_bins(form(bins))
    assert [mapper.n_bins for mapper in ds.bin_mappers] == [4, 0, 65_535, 2]
    assert {mapper.missing_bin for mapper in ds.bin_mappers} == {None}
    assert_array_equal(bins_of(ds), bins)
    assert_same(gb.Dataset(bins, reference=ds), ds)


@FORMS
@pytest.mark.parametrize("shape", [(0, 2), (2, 0), (2, 2)])
def test_no_bins_or_only_zeros(form, shape):
    ds = gb.Dataset.from_bins(form(np.zeros(shape)))
    assert (ds.n_rows, ds.n_features, ds.bin_offsets[-1]) == (*shape, 0)


def test_duplicate_entries_add_up():
    bins = csr_array((np.uint8([200, 100]), [0, 0], [0, 2]))
    assert gb.Dataset.from_bins(bins).feature_bins(0).tolist() == [300]


@pytest.mark.parametrize("dtype", [bool, ">i2", np.int8])
def test_bins_are_read_in_chunks(dtype, monkeypatch):
    monkeypatch.setattr(prebinned, "CHUNK_CELLS", 4)
    monkeypatch.setattr(dense, "CHUNK_CELLS", 10)
    monkeypatch.setattr(dense, "MIN_CHUNK_ROWS", 1)
    bins = np.random.default_rng(0).integers(0, 9, (13, 2)).astype(dtype)
    assert_array_equal(bins_of(gb.Dataset.from_bins(bins)), bins)
    bins = np.ma.MaskedArray(bins)
    bins[12, 1] = np.ma.masked
    with pytest.raises(ValueError, match="row 12, column 1 holds nan"):
        gb.Dataset.from_bins(bins)


def test_a_frame_is_matched_to_the_reference_by_name(small):
    frame = pd.DataFrame(bins_of(small), columns=small.feature_names)
    assert_same(gb.Dataset.from_bins(frame[["c", "x", "zero"]], reference=small), small)
    assert gb.Dataset.from_bins(frame).feature_names == small.feature_names


@FORMS
@pytest.mark.parametrize("value", [-1, 0.5, np.nan, np.inf, 65_535, 2.0**32 + 1])
def test_a_value_that_is_no_bin_is_refused(form, value):
    with pytest.raises(ValueError, match=r"row 1, column 0 holds .* from 0 to 65,534"):
        gb.Dataset.from_bins(form(np.array([[0, 1], [value, 1]])))


@FORMS
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([5, 0, 0], r"column 0 holds 5.* from 0 to 4"),
        ([0, 1, 0], "unusable, so must be all zeros"),
        ([0, 0], "2 columns, but the reference has 3"),
    ],
)
def test_bins_must_fit_the_reference(small, form, row, message):
    with pytest.raises(ValueError, match=message):
        gb.Dataset.from_bins(form([row]), reference=small)


def test_bad_arguments_are_refused(small):
    bins, make = bins_of(small), gb.Dataset.from_bins
    with pytest.raises(TypeError, match="not both"):
        make(bins, reference=small, bin_mappers=small.bin_mappers)
    with pytest.raises(TypeError, match="a BinMapper for each feature"):
        make(bins, bin_mappers=[None] * 3)
    with pytest.raises(ValueError, match="2 bin_mappers for 3 features"):
        make(bins, bin_mappers=small.bin_mappers[:2])
    with pytest.raises(ValueError, match="the reference's order"):
        make(bins, reference=small, feature_name=["c", "zero", "x"])
    with pytest.raises(TypeError, match="column 'c' is categorical"):
        make(pd.DataFrame({"c": pd.Categorical([5, 7])}))
