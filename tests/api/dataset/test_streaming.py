import copy
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csc_array, csr_array

import gbjit as gb
from gbjit.api.dataset import streaming
from tests.api.dataset.tables import (
    OPTIONS,
    SEEDS,
    assert_same,
    random_fields,
    random_table,
    raw_of,
    taken,
)

X = np.arange(12.0).reshape(6, 2)
REFERENCE = gb.Dataset.from_bins(X)


@pytest.mark.parametrize(
    "forms",
    [[np.array], [csr_array, csc_array], [np.array, csr_array]],
    ids=["dense", "sparse", "dense_and_sparse"],
)
@given(seed=SEEDS, cuts=st.lists(st.integers(0, 350), max_size=6))
def test_batches_in_any_order_equal_the_whole(forms, seed, cuts):
    rng = np.random.default_rng(seed)
    table, fields, sizes = random_table(rng), random_fields(rng), [1, 200, 49, 100]
    whole = gb.Dataset(table, **fields, group=sizes, feature_name=list("abcdefgh"), **OPTIONS)
    fields["qid"] = np.repeat([2**60 + 1, 2**60, -3, 7], sizes)
    builder, edges = gb.DatasetBuilder(whole, 350), [0, *sorted(cuts), 350]
    for i in rng.permutation(len(edges) - 1):
        rows = slice(edges[i], edges[i + 1])
        builder.push_rows(forms[i % len(forms)](table[rows]), rows.start, **taken(fields, rows))
    assert_same(builder.finish_load(), whole)


def test_a_serialized_reference_gives_the_same_bins():
    table = random_table(np.random.default_rng(0))
    whole = gb.Dataset(table, feature_name=list("abcdefgh"), **OPTIONS)
    builder = gb.DatasetBuilder(whole.serialize_reference(), 350)
    builder.push_rows(table, 0)
    assert_same(builder.finish_load(), whole)


def test_threads_bin_at_once_and_only_one_wins_a_row(monkeypatch):
    barrier, apply_bins = threading.Barrier(4), streaming.apply_bins

    def together(*args):
        barrier.wait(60)  # breaks if binning holds the lock
        return apply_bins(*args)

    monkeypatch.setattr(streaming, "apply_bins", together)
    builder = gb.DatasetBuilder(REFERENCE, 6)
    with ThreadPoolExecutor(4) as pool:
        pushes = [pool.submit(builder.push_rows, X[i : i + 2], i) for i in (4, 0, 2, 0)]
    errors = [str(push.exception()) for push in pushes if push.exception()]
    assert errors == ["already pushed: rows 0 to 1"]
    assert_same(builder.finish_load(), REFERENCE)


def test_frames_are_matched_and_the_options_are_inherited():
    frame = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(list("aabbcc"))})
    whole = gb.Dataset(frame, feature_name=["y", "d"], min_data_in_bin=1, enable_bundle=False)
    builder = gb.DatasetBuilder(whole, 6, n_threads=2)
    builder.push_rows(frame[:4], 0)
    builder.push_rows(pd.DataFrame({"c": pd.Categorical(["c", "c"]), "x": X[4:, 0]}), 4)
    ds = builder.finish_load()
    assert_same(ds, whole)
    assert_same(gb.Dataset(frame, reference=ds), whole)
    assert (ds._options, ds._table.storage, ds._n_threads) == (whole._options, (False, True), 2)


def test_frames_name_an_unnamed_reference_and_must_agree():
    builder, frame = gb.DatasetBuilder(REFERENCE, 6), pd.DataFrame(X, columns=["a", "b"])
    builder.push_rows(frame[2:4], 2)
    with pytest.raises(ValueError, match="column 0 is 'b' in this batch, but 'a' in earlier"):
        builder.push_rows(frame[4:][["b", "a"]], 4)
    builder.push_rows(X[:2], 0)
    builder.push_rows(frame[4:], 4)
    assert builder.finish_load().feature_names == ("a", "b")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"start_row": 1}, ValueError, "already pushed: row 2$"),
        ({"start_row": 3}, ValueError, "already pushed: row 3$"),
        ({"start_row": 5}, IndexError, "2 rows from start_row 5 are out of range for 6 rows"),
        ({"start_row": -2}, IndexError, "out of range"),
        ({"start_row": 4.0}, TypeError, "start_row must be an integer"),
        ({"X": X[4:, :1]}, ValueError, "1 columns, but the reference has 2"),
        ({"label": None}, ValueError, "has no label, but the earlier ones have label with 1 col"),
        ({"label": X[4:]}, ValueError, "has label with 2 columns, but"),
        ({"label": [0, np.nan]}, ValueError, "batch at start_row 4, label .* row 1 is nan"),
        ({"init_score": [1, 1]}, ValueError, "the earlier ones have no init_score"),
        ({"qid": None}, ValueError, "this batch has no qid"),
        ({"qid": [2, 2.5]}, ValueError, "qid must be whole numbers"),
        ({"qid": [3, 2]}, ValueError, "adjacent.* qid 2"),
        ({"qid": [1, 1]}, ValueError, "adjacent.* qid 1"),
    ],
)
def test_a_bad_batch_is_refused_and_can_be_mended(change, error, message):
    builder = gb.DatasetBuilder(REFERENCE, 6)
    builder.push_rows(X[2:4], 2, label=[2, 3], qid=[1, 2])
    batch = {"X": X[4:], "start_row": 4, "label": [4, 5], "qid": [2, 3]}
    with pytest.raises(error, match=message):
        builder.push_rows(**batch | change)
    builder.push_rows(**batch)
    builder.push_rows(X[:2], 0, label=[0, 1], qid=[1, 1])
    expected = gb.Dataset(X, range(6), group=[3, 2, 1], reference=REFERENCE)
    assert_same(builder.finish_load(), expected)


@given(st.lists(st.integers(0, 2), min_size=6, max_size=6), st.permutations([0, 1, 3]))
def test_scattered_queries_are_found_in_whatever_order_they_come(qids, starts):
    for qid in np.array(qids), np.sort(qids):
        builder, is_refused = gb.DatasetBuilder(REFERENCE, 6), False
        for start in starts:
            rows = slice(start, {0: 1, 1: 3, 3: 6}[start])
            try:
                builder.push_rows(X[rows], start, qid=qid[rows])
            except ValueError:
                is_refused = True
        assert is_refused == (np.count_nonzero(np.diff(qid)) >= len(set(qid)))


def test_no_other_query_can_be_put_inside_one():
    builder = gb.DatasetBuilder(REFERENCE, 3)
    builder.push_rows(X[:1], 0, qid=[7])
    builder.push_rows(X[:1], 2, qid=[7])
    with pytest.raises(ValueError, match="qid 7"):
        builder.push_rows(X[:1], 1, qid=[8])


def test_missing_rows_are_named_and_can_still_come():
    builder = gb.DatasetBuilder(REFERENCE, 6)
    builder.push_rows(X[1:3], 1)
    assert repr(builder) == "<DatasetBuilder: 2 of 6 rows, 2 features>"
    with pytest.raises(ValueError, match=r"only 2 of 6 .* missing: row 0; rows 3 to 5$"):
        builder.finish_load()
    builder.push_rows(X[:1], 0)
    builder.push_rows(X[3:], 3)
    assert_same(builder.finish_load(), REFERENCE)


def test_a_finish_that_runs_out_of_memory_can_be_repeated(monkeypatch):
    def fail(*args):
        raise MemoryError

    builder = gb.DatasetBuilder(REFERENCE, 6)
    builder.push_rows(X, 0)
    with monkeypatch.context() as short:
        short.setattr(streaming, "BinMatrix", fail)
        with pytest.raises(MemoryError):
            builder.finish_load()
    assert_same(builder.finish_load(), REFERENCE)


def test_no_rows_need_no_batch_but_take_the_fields_of_one():
    empty = gb.Dataset(X[:0], reference=REFERENCE)
    assert_same(gb.DatasetBuilder(REFERENCE, 0).finish_load(), empty)
    builder = gb.DatasetBuilder(REFERENCE, 0)
    builder.push_rows(X[:0], 0, label=[], qid=[])
    assert_same(builder.finish_load(), gb.Dataset(X[:0], [], group=[], reference=REFERENCE))


def test_a_finished_builder_is_spent():
    builder = gb.DatasetBuilder(REFERENCE, 0)
    builder.finish_load()
    assert repr(builder) == "<DatasetBuilder: finished, 0 rows, 2 features>"
    for call in builder.finish_load, lambda: builder.push_rows(X, 0):
        with pytest.raises(ValueError, match="has finished"):
            call()


def test_a_builder_is_not_a_dataset():
    builder = gb.DatasetBuilder(REFERENCE, 6)
    with pytest.raises(TypeError, match="call its finish_load"):
        gb.train({}, builder)
    with pytest.raises(AttributeError, match=r"'construct_histograms'; use .* finish_load"):
        builder.construct_histograms(X)
    with pytest.raises(AttributeError, match=r"no attribute 'push'$"):
        builder.push(X)
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.copy(builder)


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match=r"reference must be a gbjit\.Dataset"):
        gb.DatasetBuilder(X, 6)
    for n_rows in -1, 2**31:
        with pytest.raises(ValueError, match="n_rows must be between"):
            gb.DatasetBuilder(REFERENCE, n_rows)


def traced(call):
    call()  # compiles
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_rows_that_have_not_come_take_no_memory():
    def start():
        builder = gb.DatasetBuilder(REFERENCE, 2**31 - 1)
        for i in range(1, 8):
            builder.push_rows(X, i * 300_000_000, label=X[:, 0])
        with pytest.raises(ValueError, match=r"rows 0 to 299,999,999; .*and 3 more gaps"):
            builder.finish_load()

    assert traced(start) < 1_000_000


def test_the_batches_are_freed_before_the_stores_are_made(monkeypatch):
    batch = np.random.default_rng(0).normal(size=(5_000, 32))
    reference, table, seen = gb.Dataset(batch), streaming.BinMatrix, []

    def watched(*args):
        seen[:] = tracemalloc.get_traced_memory()
        return table(*args)

    def build():
        builder = gb.DatasetBuilder(reference, 200_000)
        for start in range(0, 200_000, 5_000):
            builder.push_rows(batch, start)
        builder.finish_load()

    monkeypatch.setattr(streaming, "BinMatrix", watched)
    traced(build)
    held, peak = np.divide(seen, 200_000 * 32)
    assert 1 <= held < 1.1
    assert peak < 2.2


@pytest.mark.parametrize(
    "forms",
    [(np.array, np.array), (csr_array, csc_array), (np.array, csr_array)],
    ids=["dense", "sparse", "dense_and_sparse"],
)
def test_raw_values_are_copied_on_request(forms):
    builder, top = gb.DatasetBuilder(REFERENCE, 6, free_raw_data=False), X[:2].copy()
    builder.push_rows(forms[1](X[2:]), 2)
    builder.push_rows(top if forms[0] is np.array else forms[0](top), 0)
    with pytest.raises(ValueError, match="already pushed"):
        builder.push_rows(X[:1], 3)
    top[:] = -1
    ds = builder.finish_load()
    assert raw_of(ds).tolist() == X.tolist()
    assert isinstance(ds.get_data(), np.ndarray if forms[1] is np.array else csr_array)


def test_raw_zeros_stay_apart_from_absent_entries_if_those_are_missing():
    builder = gb.DatasetBuilder(gb.Dataset(gb.DMatrix(X)), 2, free_raw_data=False)
    builder.push_rows([[0.0, 1.0]], 0)
    builder.push_rows(csr_array([[0.0, 3.0]]), 1)
    assert builder.finish_load().get_data().indices.tolist() == [0, 1, 1]


def test_raw_values_of_no_rows_and_by_default():
    empty = gb.DatasetBuilder(REFERENCE, 0, free_raw_data=False).finish_load()
    assert empty.get_data().shape == (0, 2)
    with pytest.raises(ValueError, match="kept no raw values"):
        gb.DatasetBuilder(REFERENCE, 0).finish_load().get_data()
    with pytest.raises(TypeError, match="free_raw_data"):
        gb.DatasetBuilder(REFERENCE, 0, free_raw_data="no")
