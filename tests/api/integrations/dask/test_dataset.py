import gc
import pickle
import subprocess
import sys
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import gbjit as gb
from gbjit.api.integrations.dask import grid
from gbjit.api.integrations.dask.cluster import agent, team
from tests.api.boosting.problems import shop, small_set
from tests.api.caches import no_collector
from tests.api.integrations.dask.clusters import placed, spread


def assert_same(ds, local):
    assert ds.bin_mappers == local.bin_mappers
    assert (ds.n_rows, ds.feature_names) == (local.n_rows, local.feature_names)
    stats = np.random.default_rng(0).integers(-99, 99, ds.n_rows)
    expected = local.construct_histograms(stats, count=True)
    assert np.array_equal(ds.construct_histograms(stats, count=True), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"bin_construct_sample_cnt": 150, "data_random_seed": 7},
        {"bin_construct_sample_cnt": 60, "feature_pre_filter": True, "min_data_in_leaf": 295},
        {"max_bin_by_feature": [3, 4, 5, 6, 7], "forced_bins": {3: [0.25]}},
        {"feature_name": list("abcde"), "categorical_feature": ["e"], "zero_as_missing": True},
        {"bin_mappers": {2: gb.BinMapper([0.5, 1.5])}},
        {"bin_mappers": [gb.BinMapper([j / 10]) for j in range(5)]},
        {"reference": gb.Dataset(small_set("binary", 1)["X"], max_bin=9)},
    ],
    ids=lambda options: "-".join(options),
)
def test_bins_are_those_of_one_process(client, split, options):
    fields = small_set("regression")
    fields["X"][::7, 1] = np.nan
    assert_same(spread(client, fields, **split, **options), gb.Dataset(**fields, **options))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 2)), min_size=1, max_size=6))
def test_any_chunks_on_any_workers(client, chunks):
    sizes, ranks = zip(*chunks, strict=True)
    X = np.random.default_rng(0).normal(size=(sum(sizes), 2))
    y = np.arange(len(X), dtype=np.float32)
    blocks = placed(client, np.split(X, np.cumsum(sizes)[:-1]), ranks)
    ds = gb.dask.Dataset(client, blocks, y, bin_construct_sample_cnt=30)
    assert_same(ds, gb.Dataset(X, bin_construct_sample_cnt=30))
    assert np.array_equal(client.compute(ds.label).result(), y)
    workers = sorted(client.nthreads())
    kept = [workers[rank] for rank in np.repeat(ranks, sizes)]
    assert [ds.workers[rank] for rank in ds._spread.rows.owners()] == kept


def test_lazy_chunks_are_shared_evenly(client):
    ds = gb.dask.Dataset(client, da.ones((10, 2), chunks=((9, 1), 2)))
    assert ds._spread.rows.ptr.tolist() == [0, 3, 6, 10]
    assert ds.label is None


def test_sparse_chunks_agree_on_the_width(client, split):
    X = scipy.sparse.random_array((300, 40), density=0.1, format="lil", random_state=0)
    X[:100, 25:] = 0
    blocks = [X.tocsr()[:100, :25], X.tocsc()[100:200], X.tocsr()[200:]]
    parts = [da.from_delayed(dask.delayed(b), (100, 40), meta=np.empty((0, 0))) for b in blocks]
    ds = gb.dask.Dataset(client, da.concatenate(parts), **split)
    assert ds.n_features == 40
    assert_same(ds, gb.Dataset(X.tocsr()))


def test_categories_are_united(client, split):
    frame, y = shop()
    text = frame.astype({"city": str}).sort_values("city", ascending=False, ignore_index=True)
    lazy = dd.from_pandas(text, npartitions=5).astype({"city": "category"})
    lazy = lazy[(lazy.index.to_series() // 60) != 2]  # which leaves a partition empty
    whole = text[text.index // 60 != 2].astype({"city": "category"})
    ds = gb.dask.Dataset(client, lazy, **split)
    assert_same(ds, local := gb.Dataset(whole))

    other = frame[frame.columns[::-1]].assign(
        city=frame["city"].cat.rename_categories({"Bern": "Zug"})
    )
    valid = gb.dask.Dataset(client, dd.from_pandas(other, npartitions=2), y, reference=ds)
    assert_same(valid, gb.Dataset(other, reference=local))


def test_partitions_that_disagree_about_categories(client):
    def frame(*columns):
        parts = [dask.delayed(pd.DataFrame({"a": column})) for column in columns]
        return dd.from_delayed(parts, meta=pd.DataFrame({"a": columns[0]}), verify_meta=False)

    with pytest.raises(ValueError, match="'a' is categorical in only some"):
        gb.dask.Dataset(client, frame(pd.Categorical([1, 2]), [1, 2]))
    ranked = [pd.Categorical(list(letters), ordered=True) for letters in ("ab", "bc")]
    with pytest.raises(ValueError, match="rank other categories"):
        gb.dask.Dataset(client, frame(*ranked))


def test_a_query_stays_whole(client):
    qid = np.repeat([5, 3, 9], [25, 4, 1])
    ds = gb.dask.Dataset(client, da.ones((30, 1)), qid=da.from_array(qid, 7))
    assert ds._spread.rows.ptr.tolist() == [0, 25, 30]
    with pytest.raises(ValueError, match="must be adjacent"):
        gb.dask.Dataset(client, da.ones((30, 1)), qid=da.arange(30, chunks=10) // 10 % 2)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"max_bins": 3}, TypeError, "max_bin"),
        ({"max_bin": 1}, ValueError, "max_bin"),
        ({"group": [6]}, TypeError, "qid"),
        ({"delimiter": ";"}, TypeError, "not a path"),
        ({"label": [0, 1, 2, 3, 4, np.nan]}, ValueError, "label must be finite.*row 5 "),
        ({"weight": da.ones((6, 1, 1))}, ValueError, "1 or 2 dimensions"),
        ({"reference": gb.Dataset([[1.0]])}, ValueError, "3 columns, but the reference has 1"),
        ({"X": da.ones(6)}, ValueError, "2 dimensions"),
        (
            {"X": da.ones((6, 3)).map_blocks(lambda b: 1 // 0, dtype=float)},
            ZeroDivisionError,
            "zero",
        ),
    ],
)
def test_bad_input(client, split, options, error, message):
    with pytest.raises(error, match=message):
        gb.dask.Dataset(client, **{"X": da.ones((6, 3))} | split | options)


def test_reprs_and_pickles(client):
    ds = spread(client, small_set("binary"))
    objects = ds, gb.dask.Partition(ds), gb.dask.TreeGrower(ds)
    assert list(map(repr, objects)) == [
        "<dask.Dataset: 600 rows, 5 features, by rows on 3 workers>",
        "<dask.Partition: 600 rows in 1 leaves>",
        "<dask.TreeGrower on 3 workers>",
    ]
    for each in objects:
        with pytest.raises(TypeError, match="cannot be pickled or copied"):
            pickle.dumps(each)


def test_workers_free_what_the_client_drops(client):
    ds = spread(client, small_set("binary"))
    own_key = ds._team._key

    def held():
        return [len(own.held) for key, own in list(agent._agents.items()) if key[0] == own_key]

    partition = gb.dask.Partition(ds)
    gb.dask.train(client, {}, ds, num_boost_round=1)
    gc.collect()
    assert partition.n_leaves == 1
    assert held() == [4] * 3  # the peers, their threads, the shard and the partition
    del partition
    eventually(lambda: held() == [3] * 3)
    del ds
    eventually(lambda: held() == [])


def test_a_slow_load_leaves_no_raw_chunk(client, monkeypatch):
    monkeypatch.setattr(team, "PATIENCE", 1e-3)
    with no_collector():
        gb.dask.train(client, {}, X := da.ones((90, 2), chunks=10, name="raw"), X[:, 0], 1)
        eventually(
            lambda: not any("raw" in str(key) for key in list(client.cluster.scheduler.tasks))
        )


@pytest.mark.parametrize("method", ["p2p", "tasks", "disk"])
def test_fields_that_are_shuffled_apart(client, method, recwarn):
    frame = dd.from_pandas(pd.DataFrame({"a": np.arange(99) % 7, "y": 1.0}), npartitions=3)
    with client.as_current():
        frame = frame.shuffle("a", shuffle_method=method)
        with pytest.raises(ValueError, match=r"label comes from a sort.*persist"):
            grid._check_shuffles({"X": frame[["a"]].values, "label": frame["y"].values})
        with pytest.raises(ValueError, match="stats comes from a sort"):
            grid._check_shuffles({"stats": frame["y"]})
        with pytest.raises(ValueError, match=r"X comes from a sort.*those of label"):
            grid._check_shuffles({"X": frame[["a"]], "label": da.ones(99)})
        both, order = frame.values, np.arange(9)[::-1]
        grid._check_shuffles({"X": frame[["a"]], "label": frame["y"]})
        grid._check_shuffles({"X": both[:, :1], "label": both[:, 1]})
        grid._check_shuffles(
            {"X": da.ones((9, 2), chunks=2)[order], "label": da.ones(9, chunks=2)[order]}
        )
    assert not recwarn.list


def eventually(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    raise AssertionError("it never came true")


def test_a_missing_extra_is_named():
    script = "import sys; sys.modules['distributed'] = None; import gbjit; gbjit.dask"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'ImportError: gbjit.dask needs the extra "dask"' in result.stderr
