import copy
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.matrix import paging
from gbjit.api.trees import forest
from tests.api.caches import lies_in, n_files_in, needs_proc
from tests.api.matrix.pages import page_of, snapshot
from tests.api.matrix.tables import TYPES, assert_same_matrix, label_of, mixed, towns
from tests.oracles.quantiles import as_sparse, as_table

pytestmark = needs_proc
both = pytest.mark.parametrize("make", [gb.DMatrix, gb.QuantileDMatrix])

X = mixed(400)
Y, ENDS = label_of(X), (0, 150, 150, 151, 400)


def batches():
    for ends, form in zip(pairwise(ENDS), (np.array, np.array, gb.DMatrix, as_sparse), strict=True):
        yield form(X[slice(*ends)]), Y[slice(*ends)]


class Iterator(xgb.DataIter):
    def reset(self):
        self.left = iter(np.split(np.arange(400), 4))

    def next(self, input_data):
        if (rows := next(self.left, None)) is not None:
            input_data(data=X[rows], label=Y[rows])
        return rows is not None


INPUTS = {
    "function": lambda: batches,
    "generator": batches,
    "DataIter": Iterator,
    "array": lambda: X,
    "frame": lambda: pd.DataFrame(X).rename(columns=str),
    "CSR": lambda: as_sparse(X),
    "CSC": lambda: as_sparse(X).tocsc(),
    "matrix": lambda: gb.DMatrix(X, Y),
    "XGBoost's matrix": lambda: xgb.DMatrix(X, Y),
    "no rows": lambda: X[:0],
    "no columns": lambda: X[:, :0],
    "no values": lambda: sp.csr_array((5, 3)),
}


def arrays_of(matrix):
    if isinstance(matrix, gb.DMatrix):
        return [a for page in matrix.get_row_batches() for a in (page.indices, page.data)]
    return [*(bins for _, bins in matrix._binned.columns), *matrix._binned.entries[2:]]


@both
@pytest.mark.parametrize("kind", INPUTS)
def test_a_cache_changes_only_where_the_matrix_lies(make, kind, cache_dir, n_threads):
    cached, plain = (make(INPUTS[kind](), cache_dir=own) for own in (cache_dir, None))
    assert_same_matrix(cached, plain)
    assert (cached.cache_dir, plain.cache_dir) == (cache_dir, None)
    assert lies_in(cache_dir, *arrays_of(cached))
    assert not plain.nnz or not lies_in(cache_dir, *arrays_of(plain))


def test_cuts_of_a_sparse_table_with_weights_are_those_in_memory(cache_dir, n_threads):
    table = sp.random_array((900, 12), density=0.4, format="csr", random_state=0)
    weight = np.arange(900)
    options = {"max_bin": 8, "weight": weight, "n_threads": n_threads}
    cached, plain = (gb.QuantileDMatrix(table, cache_dir=d, **options) for d in (cache_dir, None))
    np.testing.assert_equal(cached.get_quantile_cut(), plain.get_quantile_cut())
    assert_same_matrix(cached, plain)


@given(st.lists(st.integers(0, 400), max_size=5), st.integers(1, 3000))
def test_pages_are_those_of_their_rows(cache_dir, monkeypatch, ends, page_entries):
    monkeypatch.setattr(paging, "PAGE_ENTRIES", max(40, page_entries))
    dm = gb.DMatrix(np.split(X, sorted(ends)), cache_dir=cache_dir)
    walks = dm.get_row_batches(), dm.get_column_batches(), dm.get_sorted_column_batches()
    first, firsts = 0, set()
    for pages in list(zip(*walks, strict=True)):  # earlier pages must outlast later ones
        rows = page_of(X[first : first + pages[0].n_rows], first)
        expected = rows, rows.get_transpose(), gb.SortedCSCPage(rows)
        for page, theirs in zip(pages, expected, strict=True):
            theirs.base_rowid = first
            assert snapshot(page) == snapshot(theirs)
            assert page.nnz <= paging.PAGE_ENTRIES and lies_in(cache_dir, page.indices, page.data)
        firsts.add(first)
        first += rows.n_rows
    assert first == 400 and firsts >= set(ends) - {400}


def test_a_page_is_a_batch_and_all_share_a_few_files(cache_dir):
    dm = gb.DMatrix(np.split(X, 200), cache_dir=cache_dir)
    pages = [*dm.get_row_batches()], [*dm.get_sorted_column_batches()]
    assert [[page.base_rowid for page in own] for own in pages] == [[*range(0, 400, 2)]] * 2
    assert n_files_in(cache_dir) == 4


def test_changing_a_page_leaves_the_matrix(cache_dir):
    dm = gb.DMatrix(batches, cache_dir=cache_dir)
    for page in dm.get_row_batches():
        assert not page.data.flags.writeable
        page.push(X[:3])
        page.sort_rows()
    assert_array_equal(as_table(dm.get_data()), X)


def test_xgboosts_external_matrices_agree(cache_dir, tmp_path):
    theirs = xgb.DMatrix(Iterator(cache_prefix=str(tmp_path / "raw")))
    ours = gb.DMatrix(Iterator(), cache_dir=cache_dir)
    assert (ours.n_rows, ours.nnz) == (theirs.num_row(), theirs.num_nonmissing())
    assert_array_equal(ours.info.label, theirs.get_label())
    model = xgb.train({"max_depth": 3}, theirs, 3)
    assert_array_equal(model.predict(ours.to_xgboost()), model.predict(theirs))

    theirs = xgb.ExtMemQuantileDMatrix(Iterator(cache_prefix=str(tmp_path / "bins")), max_bin=512)
    ours = gb.QuantileDMatrix(Iterator(), max_bin=512, cache_dir=cache_dir)
    (our_ptr, our_cuts), (their_ptr, their_cuts) = (m.get_quantile_cut() for m in (ours, theirs))
    for j in np.flatnonzero(~np.isnan(X).all(axis=0)):  # the outer bounds vary between releases
        inner = our_cuts[our_ptr[j] + 1 : our_ptr[j + 1] - 1]
        assert_array_equal(inner, their_cuts[int(their_ptr[j]) + 1 : int(their_ptr[j + 1]) - 1])


def test_what_is_made_from_a_matrix_shares_its_folder(cache_dir, n_threads):
    cached, plain = (gb.DMatrix(batches, cache_dir=own) for own in (cache_dir, None))
    rows = np.random.default_rng(0).integers(0, 400, 500)
    for derive in (
        lambda dm: dm.slice(rows), lambda dm: dm.slice([]), lambda dm: dm.slice_col(2, 1),
        gb.DMatrix, gb.QuantileDMatrix,
    ):  # fmt: skip
        made = derive(cached)
        assert_same_matrix(made, derive(plain))
        assert made.cache_dir == cache_dir and lies_in(cache_dir, *arrays_of(made))
    assert [page.base_rowid for page in cached.slice_col(2, 0).get_row_batches()] == [0, 150, 151]


def test_ref_gives_its_cuts_but_not_its_folder(cache_dir):
    ref = gb.QuantileDMatrix(batches, max_bin=8, feature_types=TYPES, cache_dir=cache_dir)
    later = gb.QuantileDMatrix(batches, ref=ref)
    assert later.cache_dir is None
    assert_same_matrix(later, ref)


@both
def test_later_batches_may_bring_new_categories(make, cache_dir):
    frames = [towns("b", "c"), towns("a", "b")]
    cached = make(frames, cache_dir=cache_dir)
    assert cached.levels == {1: ("b", "c", "a")}
    assert_same_matrix(cached, make(frames))


@both
def test_pickles_and_copies_are_in_memory(make, cache_dir):
    cached = make(batches, cache_dir=cache_dir)
    for twin in pickle.loads(pickle.dumps(cached)), copy.deepcopy(cached):
        assert_same_matrix(twin, cached)
        assert twin.cache_dir is None and not lies_in(cache_dir, *arrays_of(twin))


@both
def test_a_saved_matrix_opens_into_a_cache(make, cache_dir, tmp_path):
    gb.DMatrix(batches, cache_dir=cache_dir).save_binary(path := tmp_path / "rows")
    for opened in make(path, cache_dir=cache_dir), make(f"{path}#{cache_dir}/a"):
        assert_same_matrix(opened, make(X, Y))
        assert lies_in(cache_dir, *arrays_of(opened))


@both
@pytest.mark.parametrize("form", [np.array, sp.csr_array, sp.csc_array])
def test_an_infinity_is_placed_in_the_whole_table(make, form, cache_dir):
    table = np.ones((200, 6))
    table[177, 4] = np.inf
    with pytest.raises(ValueError, match="row 177, column 4 is infinite"):
        make(form(table), cache_dir=cache_dir)


def test_predictions_are_made_piece_by_piece(cache_dir, monkeypatch):
    classes = np.arange(400) % 3
    booster = gb.train({"objective": "multiclass", "num_class": 3}, gb.Dataset(X, classes), 2)
    expected, sizes, bin_rows = booster.predict(gb.DMatrix(X)), [], forest.Forest.add

    def spy(self, batch, *others):
        sizes.append(batch.n_rows)
        return bin_rows(self, batch, *others)

    monkeypatch.setattr(forest.Forest, "add", spy)
    assert_array_equal(booster.predict(gb.DMatrix(X, cache_dir=cache_dir)), expected)
    assert sum(sizes) == 400 > 2 * max(sizes)
