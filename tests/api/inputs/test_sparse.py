"""SciPy matrices with unusual or damaged arrays."""

import numpy as np
import pytest
import scipy.sparse as sp

from gbjit import Dataset, SparsePage
from tests.api.matrix.pages import page_of, ragged, snapshot

DENSE = np.float32([[1, 2, 0], [0, 3, 4], [5, 0, 6]])


def matrix(form, **arrays):
    """Arrays are set afterwards, because SciPy's constructors check or convert them."""
    X = sp.csr_array(DENSE)
    X = X.tobsr((1, 1)) if form == "bsr" else X.asformat(form)
    for name, array in arrays.items():
        setattr(X, name, np.asanyarray(array))
    return X


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("dtype", ["i8", "u8", "u1", ">i4"])
def test_any_type_of_index_reads_like_int32(form, dtype):
    X = matrix(form)
    odd = matrix(form, indptr=X.indptr.astype(dtype), indices=X.indices.astype(dtype))
    assert snapshot(page_of(odd)) == snapshot(page_of(X))


@pytest.mark.parametrize("dtype", ["?", "f2", ">f4", "f8", "g", "i8"])
def test_any_type_of_value_is_rounded_to_float32(dtype):
    data = np.array([0.1, 0, 3, 4, 5, 600.7]).astype(dtype)
    assert page_of(matrix("csr", data=data)).data.tolist() == data.astype("f4").tolist()


def test_big_endian_int64_is_rounded_once():
    X = matrix("csr", data=np.full(6, 2**60 + 2**36 + 1, ">i8"))
    assert page_of(X).data.tolist() == [2**60 + 2**37] * 6


def test_strided_arrays_and_spare_room_are_fine():
    X = matrix("csr")
    indices = np.repeat(np.append(X.indices, np.int32(-9)), 2)[::2]
    data = np.repeat(np.append(X.data, np.float32(np.inf)), 2)[::2]
    assert snapshot(page_of(matrix("csr", indices=indices, data=data))) == snapshot(page_of(X))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_the_callers_arrays_are_neither_sorted_nor_kept(form):
    X = ragged([9, 0, 9], 4).asformat(form)
    arrays = X.data, *(X.coords if form == "coo" else (X.indices, X.indptr))
    before = [array.tolist() for array in arrays]
    page = page_of(X)
    page.sort_indices()
    assert [array.tolist() for array in arrays] == before
    expected = snapshot(page)
    for array in arrays:
        array[:] = 0
    assert snapshot(page) == expected


def lists(*rows):
    return np.fromiter(rows, object)


DAMAGE = [
    ({"indices": [0, 1, 1, 2, 0, 3]}, "indices array holds 3, outside the 3"),
    ({"indices": [0, 1, -1, 2, 0, 2]}, "indices array holds -1"),
    ({"indices": [0, 1, 2**32, 2, 0, 2]}, "indices array holds 4294967296"),
    ({"indices": np.full(6, 2**63, "u8")}, "indices array holds"),
    ({"indices": [0.0] * 6}, "indices must be a 1-D array of integers"),
    ({"indices": [0]}, "indptr ends at 6, but it has 1 indices"),
    ({"indptr": [0, 4, 2, 6]}, "indptr decreases after position 1"),
    ({"indptr": [0, 2, 4, 2**40]}, "indptr ends at 1099511627776"),
    ({"indptr": [1, 2, 4, 6]}, "indptr must hold 4 offsets, from 0"),
    ({"indptr": [0, 6]}, "indptr must hold 4 offsets"),
]


@pytest.mark.parametrize(
    ("form", "arrays", "message"),
    [
        *((form, *damage) for form in ("csr", "csc", "bsr") for damage in DAMAGE),
        ("csr", {"data": [1.0]}, "6 indices and 1 values"),
        ("csr", {"data": np.ones((6, 1))}, "data is not 1-D"),
        ("coo", {"row": [0, 0, 1, 1, 2, 3]}, "row array holds 3"),
        ("coo", {"col": [0, 0, 1, 1, 2, -1]}, "col array holds -1"),
        ("coo", {"data": [1.0]}, "same length"),
        ("bsr", {"data": np.ones(6)}, "do not tile it"),
        ("bsr", {"data": np.ones((6, 2, 2))}, "do not tile it"),
        ("bsr", {"data": np.ones((6, 0, 0))}, "do not tile it"),
        ("dia", {"offsets": [0]}, "one line for each of its offsets"),
        ("dia", {"data": np.ones((1, 3))}, "one line for each of its offsets"),
        ("lil", {"data": lists([1.0] * 10**5, [], [])}, "as many values as it has columns"),
        ("lil", {"data": lists([], [], [])}, "as many values as it has columns"),
        ("lil", {"rows": lists([0]), "data": lists([1.0])}, "as many values as it has columns"),
        ("lil", {"rows": lists([0, 1], [1, 2], [0, 3])}, "indices array holds 3"),
    ],
)
def test_a_damaged_matrix_is_refused_and_the_page_is_unchanged(form, arrays, message):
    page = page_of(DENSE)
    X = matrix(form, **arrays)
    with pytest.raises(ValueError, match=message):
        page.push(X)
    assert snapshot(page) == snapshot(page_of(DENSE))


@pytest.mark.debug_modes
def test_a_bad_index_is_found_wherever_it_is(n_threads):
    for at in range(13):
        X = ragged([13], 5)
        X.indices[at] = 5 if at % 2 else -1
        with pytest.raises(ValueError, match=f"holds {X.indices[at]}, outside"):
            page_of(X, n_threads=n_threads)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (sp.coo_array(np.ones(3)), ValueError, "2 dimensions, not 1"),
        (sp.csr_array(np.array([[1j]])), TypeError, "not complex128"),
        (sp.csr_array((1, 2**31)), ValueError, "columns exceed the limit"),
        (sp.coo_array((2**40, 1)), ValueError, "rows exceed the limit"),
    ],
)
def test_a_matrix_that_no_page_can_hold_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        SparsePage().push(X)


def test_a_dataset_refuses_a_damaged_matrix_too():
    with pytest.raises(ValueError, match="indptr decreases"):
        Dataset(matrix("csr", indptr=[0, 4, 2, 6]))
    with pytest.raises(ValueError, match="indices array holds 3"):
        Dataset(matrix("csc", indices=[0, 1, 1, 2, 0, 3]))
