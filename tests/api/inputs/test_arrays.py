"""Arrays of every layout, through both doors."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from gbjit import Dataset, SparsePage
from gbjit.api.common.arrays import aligned_empty
from gbjit.api.inputs import dense

X = np.array([[1.0, 2.0], [0.0, 7.0], [3.0, 2.0], [5.0, 4.0]])
MASK = np.array([[0, 1], [0, 0], [1, 0], [0, 0]], bool)


def unaligned(X):
    array = np.ndarray(X.shape, X.dtype, np.zeros(X.nbytes + 1, np.uint8), offset=1)
    array[:] = X
    assert not array.flags.aligned
    return array


def record_field(X):
    records = np.zeros(X.shape, [("flag", "u1"), ("value", X.dtype)])
    records["value"] = X
    return records["value"]


class ArrayLike:
    def __init__(self, X):
        self._X = X

    def __array__(self, dtype=None, copy=None):
        return self._X


FORMS = {
    "big-endian": lambda X: X.astype(">f8"),
    "big-endian integers": lambda X: X.astype(">i2"),
    "float16": lambda X: X.astype(np.float16),
    "long double": lambda X: X.astype(np.longdouble),
    "read-only": lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
    "Fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "record field": record_field,
    "matrix": lambda X: X.view(np.matrix),
    "nothing masked": np.ma.MaskedArray,
    "lists": lambda X: X.tolist(),
    "tuple of rows": tuple,
    "array-like": ArrayLike,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_reads_as_the_plain_array_and_is_left_alone(form, read):
    given = FORMS[form](X.copy())
    assert_equal(read(given), read(X))
    assert_equal(np.asarray(given), X)


def test_booleans_read_as_zero_and_one(read):
    assert_equal(read(MASK), read(MASK.astype(float)))


def test_a_broadcast_array_reads_as_its_copy(read):
    wide = np.broadcast_to(X[:, :1], (4, 3))
    assert_equal(read(wide), read(wide.copy()))


@pytest.mark.parametrize("dtype", ["f8", "i8", ">f4"])
@pytest.mark.parametrize("as_rows", [False, True])
def test_masked_cells_are_missing(dtype, as_rows, read, monkeypatch):
    monkeypatch.setattr(dense, "CHUNK_CELLS", 1)
    monkeypatch.setattr(dense, "MIN_CHUNK_ROWS", 3)
    masked = np.ma.MaskedArray(X.astype(dtype), MASK)
    assert_equal(read(list(masked) if as_rows else masked), read(np.where(MASK, np.nan, X)))
    assert_equal(masked.data, X)


def test_an_infinity_under_a_mask_is_only_missing(read):
    masked = np.ma.masked_invalid(np.where(MASK, np.inf, X))
    assert_equal(read(masked), read(np.where(MASK, np.nan, X)))


def test_nothing_keeps_or_locks_the_callers_array():
    given, page = X.astype(np.float32), SparsePage()
    page.push(given)
    ds = Dataset(given, min_data_in_bin=1)
    given[:] = 9
    assert page.data.tolist() == X.ravel().tolist()
    assert ds.feature_bins(0).tolist() == [1, 0, 2, 3]


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ([1.0, 2.0], ValueError, "2 dimensions, not 1; reshape"),
        (np.ones((1, 1, 1)), ValueError, "2 dimensions, not 3"),
        ([[1.0], [1.0, 2.0]], ValueError, "rows of different lengths"),
        ([np.ma.ones(1), np.ma.ones(2)], ValueError, "rows of different lengths"),
        ([[None, 1, "a"]], TypeError, "not object values, such as 'a'; a missing one is NaN"),
        ([["1", "one"]], TypeError, "must hold real numbers"),
        ([[1j]], TypeError, "not complex128"),
        (np.zeros((1, 1), "M8[D]"), TypeError, "not datetime64"),
        (None, TypeError, "an array or a data frame, not NoneType"),
        ({"a": [1.0]}, TypeError, "an array or a data frame, not dict"),
        (np.empty((2**31, 0)), ValueError, "2,147,483,648 rows exceed the limit"),
        (np.empty((0, 2**31)), ValueError, "2,147,483,648 columns exceed the limit"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(given, error, message, read):
    with pytest.raises(error, match=message):
        read(given)


@pytest.mark.parametrize("shape", [(1,), (3, 5), (2, 7, 9)])
def test_aligned_arrays_start_on_a_cache_line(shape):
    array = aligned_empty(shape, np.float32)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, np.float32, 0)
