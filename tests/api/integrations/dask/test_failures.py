"""Each test ends or halts a worker of a cluster that it started."""

import gc
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dask
import dask.array as da
import numpy as np
import pytest
from distributed.core import Status

import gbjit as gb
from gbjit.api.integrations.dask.cluster import roster, team
from tests.api.boosting.problems import small_set
from tests.api.integrations.dask.clusters import SPLITS, assert_same_trees, placed, spread, started

FIELDS = small_set("regression")
X, Y = FIELDS.values()
SAMPLED = {"bagging_fraction": 0.7, "bagging_freq": 2, "feature_fraction": 0.7}
NEVER = 300  # seconds, after which a call counts as hung


def in_time(function, *args, **options):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, *args, **options).result(NEVER)
    finally:
        pool.shutdown(wait=False)


def once(mark, number=signal.SIGKILL):
    """A function that sends the signal to the first process that calls it."""

    def send():
        with suppress(FileExistsError), open(mark, "x"):
            os.kill(os.getpid(), number)

    return send


def signalling(in_rounds):
    """An objective that calls such functions, while the other workers wait for its own."""
    rounds = []

    def objective(scores, ds):
        in_rounds.get(len(rounds), int)()
        rounds.append(None)
        return scores - ds.info.label, np.ones(len(scores))

    return objective


@pytest.fixture(scope="module")
def processes():
    with started(3) as client:
        yield client


@pytest.fixture
def hasty(monkeypatch):
    """Two workers in this process, which nothing starts again."""
    monkeypatch.setattr(roster, "RESTART_WAIT", 0)
    with started(2, processes=False) as client:
        yield client


def closing(client, in_round):
    def close_one(progress):
        if progress.iteration == in_round:
            client.sync(client.cluster.workers[0].close)

    return close_one


@pytest.mark.slow
@pytest.mark.parametrize(
    "mode, rounds", [("row", [3]), ("row", [2, 5]), ("col", [0, 4]), ("federated", [3])]
)
def test_workers_are_killed_within_rounds(processes, mode, rounds, tmp_path):
    processes.wait_for_workers(3, NEVER)
    ds = spread(processes, FIELDS, **SPLITS[mode])
    valid, before = spread(processes, small_set("regression", 1), reference=ds), ds.workers

    def trained(kills):
        params = SAMPLED | {"objective": signalling(kills), "metric": "l2"}
        return in_time(gb.dask.train, processes, params, ds, None, 8, valid_sets=[valid])

    calm, disturbed = trained({}), trained({i: once(tmp_path / str(i)) for i in rounds})
    assert len(list(tmp_path.iterdir())) == len(rounds)
    assert ds.workers != before and len(set(ds.workers)) == 3  # nannies have started others
    assert_same_trees(disturbed, calm)
    assert disturbed.evals_result == calm.evals_result


@pytest.mark.slow
def test_a_worker_is_killed_on_a_cluster_with_tls(tmp_path):
    with started(2, protocol="tls", security=True) as client:
        ds = spread(client, FIELDS, **SPLITS["col"])
        params = {"objective": signalling({2: once(tmp_path / "killed")})}
        disturbed = in_time(gb.dask.train, client, params, ds, None, 5)
        assert (tmp_path / "killed").exists() and all(w.startswith("tls://") for w in ds.workers)
    assert_same_trees(disturbed, gb.train({"objective": signalling({})}, gb.Dataset(X, Y), 5))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["row", "col"])
def test_a_worker_is_killed_during_binning(processes, mode, tmp_path):
    processes.wait_for_workers(3, NEVER)
    kill = once(tmp_path / "killed")

    def arm():
        from gbjit.api.integrations.dask.workers import binning

        binning.as_chunk = lambda bins, plain=binning.as_chunk: kill() or plain(bins)

    data = da.from_array(X, chunks=100), Y
    calm = gb.dask.train(processes, {}, *data, 4, **SPLITS[mode])
    processes.run(arm)
    assert_same_trees(in_time(gb.dask.train, processes, {}, *data, 4, **SPLITS[mode]), calm)
    assert (tmp_path / "killed").exists()


@pytest.mark.slow
def test_workers_that_keep_dying_leave_the_model_so_far(processes, monkeypatch):
    processes.wait_for_workers(3, NEVER)
    monkeypatch.setattr(roster, "MOST_LOSSES", 2)
    ds = spread(processes, FIELDS, **SPLITS["federated"])
    params = {"objective": signalling({3: lambda: os.kill(os.getpid(), signal.SIGKILL)})}
    with pytest.raises(gb.dask.WorkerLostError, match="lost 2 times in a row") as caught:
        in_time(gb.dask.train, processes, params, ds)
    params = {"objective": signalling({})}
    finished = in_time(
        gb.dask.train, processes, params, ds, None, 2, init_model=caught.value.booster
    )
    assert_same_trees(finished, gb.train(params, gb.Dataset(X, Y), 5))


@pytest.mark.slow
def test_an_adaptive_cluster_keeps_the_workers_of_a_dataset():
    with started(2) as client:
        ds = spread(client, FIELDS)
        before = ds.workers
        client.cluster.adapt(minimum=1, maximum=2, interval="100ms", wait_count=2)
        slowly = [lambda _: time.sleep(0.5)]
        assert in_time(gb.dask.train, client, {}, ds, None, 8, callbacks=slowly).n_rounds == 8
        assert ds.workers == before == tuple(sorted(client.nthreads()))
        del ds
        deadline = time.monotonic() + NEVER
        while len(client.nthreads()) > 1:  # it may shrink again
            assert time.monotonic() < deadline
            gc.collect()
            time.sleep(0.1)


@pytest.mark.parametrize(
    "params",
    [
        SAMPLED | {"objective": "multiclass", "num_class": 3, "use_quantized_grad": True},
        {"data_sample_strategy": "goss", "learning_rate": 0.6},
    ],
    ids=["quantized", "goss"],
)
def test_a_survivor_takes_over_a_share(hasty, split, params):
    ds = spread(hasty, small_set(params.get("objective", "regression")), **split)
    calm, partition = gb.dask.train(hasty, params, ds, None, 6), gb.dask.Partition(ds)
    disturbed = in_time(gb.dask.train, hasty, params, ds, None, 6, callbacks=[closing(hasty, 3)])
    assert_same_trees(disturbed, calm)
    assert len(set(ds.workers)) == 1
    with pytest.raises(gb.dask.WorkerLostError, match="make it anew"):
        partition.sums(Y)


def test_a_files_share_is_read_again(hasty, tmp_path):
    np.savetxt(path := tmp_path / "rows.csv", np.column_stack([Y, X]), delimiter=",")
    ds = gb.dask.Dataset(hasty, path)
    expected = ds.construct_histograms(da.from_array(Y))
    hasty.sync(hasty.cluster.workers[0].close)
    with pytest.raises(gb.dask.WorkerLostError, match="died"):
        ds.construct_histograms(da.from_array(Y))
    np.testing.assert_array_equal(in_time(ds.construct_histograms, da.from_array(Y)), expected)


@pytest.mark.parametrize("source", ["scattered", "changing"])
def test_data_that_cannot_be_made_again_leaves_the_model_so_far(hasty, source):
    if source == "scattered":
        table = placed(hasty, np.split(X, 2), [0, 1])
    else:
        table = da.from_array(X, chunks=100).map_blocks(
            lambda x: np.random.default_rng().permutation(x)
        )
    with pytest.raises(gb.dask.WorkerLostError, match="cannot be made again") as caught:
        in_time(gb.dask.train, hasty, {}, table, Y, callbacks=[closing(hasty, 2)])
    assert caught.value.booster.n_rounds == 3


def test_a_lost_chunk_is_not_replaced_by_another_workers():
    with started(2, processes=False) as client:
        ds = spread(client, FIELDS)
        held = ds._team.keep(lambda shard: shard.ds.info.label, ds._shard)  # so it is not yet freed
        labels = ds._spread.collect(held, np.empty(0, np.float32))
        client.sync(client.cluster.workers[0].close)
        with pytest.raises(RuntimeError, match="worker was lost"):
            client.compute(labels).result(NEVER)


def test_training_keeps_the_scheduler_from_idling():
    with started(2, processes=False) as client:
        ds, scheduler, counts = spread(client, FIELDS), client.cluster.scheduler, []

        def look(progress):
            time.sleep(1.1 * team.PATIENCE)
            counts.append(scheduler.transition_counter)  # which is what the scheduler watches

        gb.dask.train(client, {}, ds, num_boost_round=3, callbacks=[look])
        assert counts[0] < counts[2]


def test_a_worker_that_stays_paused(monkeypatch):
    monkeypatch.setattr(team, "LONGEST_PAUSE", 0.5)
    with started(2, processes=False) as client:
        crew, worker = (
            team.WorkerGroup(client, sorted(client.nthreads())),
            client.cluster.workers[0],
        )

        def become(status):
            client.loop.add_callback(setattr, worker, "status", status)

        become(Status.paused)
        with pytest.raises(RuntimeError, match=f"paused the worker {worker.address}"):
            in_time(crew.deliver, [1, 2])
        become(Status.running)
        assert crew.call(int, in_time(crew.deliver, [1, 2])) == 1


@pytest.mark.slow
def test_a_worker_stops_answering(tmp_path):
    with dask.config.set({"distributed.scheduler.worker-ttl": "20s"}), started(2) as client:
        ds, pids = spread(client, FIELDS), client.run(os.getpid)
        params = {"objective": signalling({2: once(tmp_path / "stopped", signal.SIGSTOP)})}
        try:
            assert in_time(gb.dask.train, client, params, ds, None, 4).n_rounds == 4
            assert pids.keys() != set(ds.workers)
        finally:
            for nanny in client.cluster.workers.values():
                if nanny.pid in [pids[worker] for worker in pids.keys() - ds.workers]:
                    os.kill(nanny.pid, signal.SIGKILL)


def test_a_closed_client_is_named():
    with started(1, processes=False) as client:
        ds = spread(client, FIELDS)
    with pytest.raises(RuntimeError, match="client is closed"):
        ds.construct_histograms(Y)


def test_trainings_side_by_side(client):
    ds = spread(client, FIELDS, **SPLITS["col"])
    sets = ds, ds, spread(client, FIELDS, **SPLITS["col"])
    with ThreadPoolExecutor(3) as pool:
        for booster in pool.map(lambda own: gb.dask.train(client, {}, own, None, 9), sets):
            assert_same_trees(booster, gb.train({}, gb.Dataset(X, Y), 9))
