"""Pickles of pages.

The files in tests/data/pickles/v1 are of format 1 and must never be rewritten. Each holds a page
with base row 10 and two threads, made from a frame whose column "size" is 3, NaN, -0.5 and whose
column "kind" is "b", "a", NaN, with the ordered categories b, a. The column pages are its
transpose.
"""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from gbjit import CSCPage, SortedCSCPage, SparsePage
from gbjit.api.common import versions
from tests.api.matrix.pages import entries, page_of, snapshot, table
from tests.oracles.naive import assert_same_entries

V1 = Path(__file__).parents[2] / "data" / "pickles" / "v1"
COPIERS = {
    "protocol 2": lambda page: pickle.loads(pickle.dumps(page, 2)),
    "protocol 5": lambda page: pickle.loads(pickle.dumps(page, 5)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}


@pytest.fixture(params=COPIERS)
def copied(request):
    return COPIERS[request.param]


@pytest.mark.parametrize("kind", [SparsePage, CSCPage, SortedCSCPage])
def test_a_round_trip_changes_nothing(kind, copied):
    rows = page_of(table(), base_rowid=7)
    for page in kind(), rows if kind is SparsePage else kind(rows):
        assert snapshot(copied(page)) == snapshot(page)


def test_a_copy_and_its_original_grow_apart(copied):
    page = page_of([[1.0, 2.0]])
    page.push([[3.0]])  # leaves spare room, which the two must not share
    other = copied(page)
    other.push(scipy.sparse.csc_array((0, 2), dtype=np.float32))
    other.push([[4.0]])
    page.push([[5.0]])
    assert (other.data.tolist(), page.data.tolist()) == ([1, 2, 3, 4], [1, 2, 3, 5])


def test_a_page_does_not_keep_the_buffers_that_it_was_loaded_from():
    page, buffers = page_of(table()), []
    stream = pickle.dumps(page, 5, buffer_callback=buffers.append)
    received = [bytearray(buffer) for buffer in buffers]
    loaded = pickle.loads(stream, buffers=received)
    assert len(received) == 3
    for buffer in received:
        buffer[:] = bytes(len(buffer))
    assert snapshot(loaded) == snapshot(page)


@pytest.mark.parametrize(
    ("name", "kind", "base_rowid", "expected"),
    [
        ("sparse_page", SparsePage, 10, ([0, 2, 3, 4], [0, 1, 1, 0], [3, 0, 1, -0.5], (3, 2))),
        ("csc_page", CSCPage, 0, ([0, 2, 4], [10, 12, 10, 11], [3, -0.5, 0, 1], (13, 2))),
        (
            "sorted_csc_page", SortedCSCPage, 0,
            ([0, 2, 4], [12, 10, 10, 11], [-0.5, 3, 0, 1], (13, 2)),
        ),
    ],
)  # fmt: skip
def test_files_of_format_1_open(name, kind, base_rowid, expected):
    page = pickle.loads((V1 / f"{name}.pkl").read_bytes())
    assert (type(page), page.base_rowid) == (kind, base_rowid)
    assert_same_entries(page, entries(*expected))
    rows = page if kind is SparsePage else page.get_transpose()
    rows.push(pd.DataFrame({"kind": ["a", "new"], "size": [7, 8]}))
    assert rows.data[-4:].tolist() == [7, 1, 8, 2]


@pytest.mark.parametrize("kind", [SparsePage, CSCPage, SortedCSCPage])
def test_a_future_format_is_refused(kind, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(versions, "PICKLE_VERSION", 99)
        stream = pickle.dumps(kind())
    with pytest.raises(ValueError, match=r"has format 99.*upgrade gbjit"):
        pickle.loads(stream)


@pytest.mark.parametrize(
    ("indptr", "indices"), [([0, 2], [0, 2]), ([0, 2], [-1, 0]), ([0, 3], [0, 1]), ([1, 2], [0, 1])]
)
def test_damaged_arrays_are_refused(indptr, indices):
    state = page_of([[1.0, 2.0]]).__getstate__()
    state["arrays"] = np.int64(indptr), np.int32(indices), state["arrays"][2]
    with pytest.raises(ValueError, match="corrupt"):
        SparsePage.__new__(SparsePage).__setstate__(state)
