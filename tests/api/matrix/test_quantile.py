import numpy as np
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.matrix import layouts
from tests.api.matrix.tables import CATEGORICAL, TYPES, mixed, towns
from tests.oracles.quantiles import as_sparse, as_table, local_bins, stored_bins

pytestmark = pytest.mark.debug_modes


def one_full_row(X):
    X[0] = 1
    return X


TABLES = {
    "mixed": mixed(101),
    "one full row": one_full_row(mixed(101)),
    "full": np.nan_to_num(mixed(101)),
    "many bins": np.nan_to_num(mixed(700)),
    "blank": np.full((5, 8), np.nan),
    "no rows": mixed(0),
}


@pytest.fixture(params=TABLES)
def table(request):
    return TABLES[request.param]


@pytest.fixture(params=[np.asarray, as_sparse])
def matrix(request, table):
    return gb.QuantileDMatrix(request.param(table), feature_types=TYPES, max_bin=300)


def global_bins(table, matrix):
    indptr = matrix.get_quantile_cut()[0]
    cut_ptr = indptr - np.cumsum([0, *(kind != "c" for kind in TYPES)])
    local = local_bins(table, matrix, CATEGORICAL)
    return local, local + cut_ptr[:-1], cut_ptr


def test_get_data_gives_the_lower_edge_of_each_values_bin(table, matrix):
    bins = local_bins(table, matrix, CATEGORICAL)
    assert_array_equal(stored_bins(matrix, CATEGORICAL), bins)
    indptr, cuts = matrix.get_quantile_cut()
    assert_array_equal(as_table(matrix.get_data())[bins > 0], cuts[(indptr[:-1] + bins)[bins > 0]])
    assert (matrix.nnz, matrix.is_dense) == ((bins >= 0).sum(), (bins >= 0).all())


def test_the_gradient_index(table, matrix):
    local, bins, cut_ptr = global_bins(table, matrix)
    present, found = local >= 0, matrix.get_gradient_index()
    assert found.is_local == present.all()
    narrowest = "u1" if np.diff(cut_ptr).max() <= 256 else "u2"
    expected = local.ravel().astype(narrowest) if present.all() else bins[present].astype("u4")
    assert_array_equal(found.bins, expected, strict=True)
    assert_array_equal(found.row_ptr, [0, *present.sum(axis=1).cumsum()])
    assert_array_equal(found.hit_count, np.bincount(bins[present], minlength=cut_ptr[-1]))
    assert_array_equal(found.cut_ptr, cut_ptr)
    cuts = matrix.get_quantile_cut()[1]
    assert_array_equal(found.cut_values, cuts[cuts > -np.inf])


@pytest.mark.parametrize("sparse_thresh", [0, 0.2, 1])
def test_the_column_matrix(table, matrix, sparse_thresh):
    found = matrix.get_column_matrix(sparse_thresh=sparse_thresh)
    for j, bins in enumerate(local_bins(table, matrix, CATEGORICAL).T):
        slots, rows = slice(*found.feature_offsets[j : j + 2]), np.flatnonzero(bins >= 0)
        assert found.is_sparse[j] == (len(rows) < sparse_thresh * len(table))
        stored = np.where(found.missing[slots], -1, found.bins[slots].astype(int))
        assert_array_equal(stored, bins[rows] if found.is_sparse[j] else bins)
        listed = found.row_ind[slice(*found.row_offsets[j : j + 2])]
        assert_array_equal(listed, rows if found.is_sparse[j] else [])


def test_the_ellpack(table, matrix, monkeypatch):
    monkeypatch.setattr(layouts, "SLOTS_AT_ONCE", 100)
    local, bins, cut_ptr = global_bins(table, matrix)
    present, found = local >= 0, matrix.get_ellpack()
    stride = present.sum(axis=1).max(initial=0)
    assert (found.row_stride, found.is_local) == (stride, stride == 8)
    if found.is_local:
        null = np.diff(cut_ptr).max()
        expected, n_symbols = np.where(present, local, null), null + (not present.all())
    else:
        null = cut_ptr[-1]
        expected, n_symbols = np.sort(np.where(present, bins, null))[:, :stride], null + 1
    assert (found.null_value, found.n_bits) == (null, max(1, np.ceil(np.log2(n_symbols))))
    bits = expected.reshape(-1, 1) >> np.arange(found.n_bits)[::-1] & 1
    assert_array_equal(found.buffer, np.packbits(bits), strict=True)


def test_sparse_thresh_is_a_share():
    for value in -0.1, 1.5, np.nan:
        with pytest.raises(ValueError, match="sparse_thresh must be"):
            gb.QuantileDMatrix(np.eye(2)).get_column_matrix(sparse_thresh=value)


@pytest.mark.parametrize("form", [np.asarray, as_sparse])
def test_a_ref_bins_later_data_as_xgboost_does(form):
    X, later = mixed().round(1), mixed(200, seed=1) * 3
    later[:, 4], later[::2, [0, 3, 7]] = later[:, 1], np.nan  # gaps and values in new places
    ours = gb.QuantileDMatrix(form(later), ref=gb.QuantileDMatrix(form(X)))
    theirs = xgb.QuantileDMatrix(later, ref=xgb.QuantileDMatrix(X))
    assert_array_equal(stored_bins(ours), stored_bins(theirs))


def test_a_ref_matches_columns_and_categories_and_an_unseen_one_is_missing():
    ref = gb.QuantileDMatrix(towns("a", "b", "c"), max_bin=9)
    frame = towns("c", "b", "d", ages=[2, 1, 1])[["town", "age"]]
    for later in frame, gb.DMatrix(frame), [[2, 2], [1, 1], [1, 3]]:
        matrix = gb.QuantileDMatrix(later, ref=ref)
        assert_array_equal(as_table(matrix.get_data()), [[2, 2], [1, 1], [1, np.nan]])
        assert (matrix.feature_names, matrix.levels) == (("age", "town"), ref.levels)
        assert (matrix.nnz, matrix.max_bin, matrix.info.has_categorical) == (5, 9, True)


def test_a_ref_hands_down_its_missing_value():
    ref = gb.QuantileDMatrix([[1], [2]], missing=-9)
    assert gb.QuantileDMatrix([[-9], [2]], ref=ref).nnz == 1


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (np.eye(3), {}, ValueError, "X has 3 columns, but ref has 2"),
        (np.eye(2), {"max_bin": 5}, ValueError, "max_bin is 5, but that of ref is 9"),
        (np.eye(2), {"cuts": {}}, TypeError, "give ref or cuts, not both"),
        (np.eye(2), {"feature_types": ["q", "q"]}, ValueError, "whether feature 1 is categorical"),
        (np.eye(2), {"feature_names": ["town", "age"]}, ValueError, "has 'town' as column 0"),
        (np.eye(2), {"ref": gb.DMatrix(np.eye(2))}, TypeError, "not gbjit.DMatrix"),
        (np.eye(2), {"ref": xgb.QuantileDMatrix(np.eye(2))}, TypeError, "pass cuts=ref"),
    ],
)
def test_disagreeing_with_the_ref_is_refused(X, options, error, message):
    with pytest.raises(error, match=message):
        gb.QuantileDMatrix(X, **{"ref": gb.QuantileDMatrix(towns("a", "b"), max_bin=9)} | options)


@pytest.mark.parametrize("form", [np.asarray, as_sparse])
def test_categories_are_whole_numbers_and_a_negative_one_is_missing(form):
    def built(*codes):
        return gb.QuantileDMatrix(form(np.float32(codes)[:, None]), feature_types=["c"], max_bin=2)

    assert stored_bins(built(299, -1, 0), [0]).ravel().tolist() == [299, -1, 0]
    assert (built(-1).nnz, built(-1).get_quantile_cut()[1].tolist()) == (0, [0])
    with pytest.raises(ValueError, match=r"row 1, column 0 holds 1\.5"):
        built(0, 1.5)
    with pytest.raises(ValueError, match=r"has the category 16,777,216, .* renumber them"):
        built(2**24)


def test_wide_sparse_data_stays_sparse():
    X = sp.csr_array((np.arange(2000.0), (np.arange(2000), np.arange(2000) * 7)), (2000, 20_000))
    matrix = gb.QuantileDMatrix(X)
    assert matrix.nnz == 2000 and gb.Dataset(matrix).nbytes < 200_000
