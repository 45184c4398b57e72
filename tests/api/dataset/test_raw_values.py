import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csc_array, csr_array

import gbjit as gb
from gbjit.api.dataset import raw_values
from gbjit.api.inputs.sparse import read_sparse


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (np.float32([[0.1, np.nan]]), np.float32([[0.1, np.nan]])),
        (np.array([[0.1, np.inf]], ">f8"), np.float64([[0.1, np.inf]])),
        (np.int32([[20180131, 0]]), np.float64([[20180131, 0]])),
        (np.ma.masked_equal(np.int8([[1, 2]]), 2), np.float32([[1, np.nan]])),
        (np.empty((0, 2), bool), np.empty((0, 2), np.float32)),
        (
            pd.DataFrame({"c": pd.Categorical(["b", None, "a"]), "x": [0.1, 2, 3]}),
            np.float64([[1, 0.1], [np.nan, 2], [0, 3]]),
        ),
    ],
)
def test_raw_values_are_floats_that_lose_nothing(X, expected):
    assert_array_equal(gb.Dataset(X, free_raw_data=False).get_data(), expected, strict=True)


def test_raw_values_are_copied_in_and_shared_read_only():
    X = np.eye(2)
    ds = gb.Dataset(X, free_raw_data=False)
    X[:] = 5
    assert_array_equal(ds.get_data(), np.eye(2))
    assert np.shares_memory(ds.get_data(), ds.get_data())
    with pytest.raises(ValueError, match="WRITEABLE"):
        ds.get_data().flags.writeable = True


def test_raw_values_are_not_kept_by_default(small):
    with pytest.raises(ValueError, match="free_raw_data=False"):
        small.get_data()


@pytest.mark.parametrize("kind", [csr_array, csc_array])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_compressed_values_become_canonical_rows(kind, index):
    X = kind((np.int8([100, 5, 100, 7]), index([1, 0, 1, 2]), index([0, 3, 3, 4])), shape=(3, 3))
    raw = raw_values.copy_of(read_sparse(X, 1))
    out, expected = raw_values.handed_out(raw), np.float32([[5, 200, 0], [0, 0, 0], [0, 0, 7]])
    assert (type(out), out.nnz, X.indices.tolist()) == (csr_array, 3, [1, 0, 1, 2])
    assert_array_equal(out.toarray(), expected if kind is csr_array else expected.T, strict=True)
    assert (out.sum(), out.max(), out[[2]].nnz) == (212, 200, 1)
    for name in "data", "indices", "indptr":
        assert np.shares_memory(getattr(out, name), getattr(raw, name))
        assert not getattr(out, name).flags.writeable


@pytest.mark.parametrize("limit", [0, raw_values.MAX_SIZE])
@pytest.mark.parametrize("rows", [[], [2, 0, 2]])
def test_compressed_values_are_taken_and_joined(rows, limit, monkeypatch):
    monkeypatch.setattr(raw_values, "MAX_SIZE", limit)
    X, more = np.float32([[1, 0], [0, 0], [np.nan, 3]]), np.full((len(rows), 1), 0.1)
    raw = raw_values.side_by_side(raw_values.take_rows(csr_array(X), np.int32(rows)), more, False)
    assert (type(raw), raw.has_canonical_format) == (csr_array, True)
    assert_array_equal(raw.toarray(), np.hstack([X[rows], more]), strict=True)


def test_a_sparse_dataset_hands_out_a_csr_array():
    raw = gb.Dataset(csc_array(np.tri(3)), free_raw_data=False).get_data()
    assert isinstance(raw, csr_array)
    assert_array_equal(raw.toarray(), np.tri(3))
