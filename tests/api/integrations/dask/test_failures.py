"""Each test ends or halts a worker of a cluster that it started."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
from distributed.core import Status

import gbjit as gb
from gbjit.api.integrations.dask.cluster import team
from tests.api.boosting.problems import small_set
from tests.api.integrations.dask.clusters import SPLITS, assert_same_trees, spread, started

FIELDS = small_set("regression")
X, Y = FIELDS.values()
NEVER = 300  # seconds, after which a call counts as hung


def in_time(function, *args, **options):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, *args, **options).result(NEVER)
    finally:
        pool.shutdown(wait=False)


def signalling(pid, number, in_round):
    """An objective that sends the signal to that process, while the others wait for it."""
    rounds = []

    def objective(scores, ds):
        rounds.append(None)
        if os.getpid() == pid and len(rounds) == in_round:
            os.kill(pid, number)
        return scores - ds.info.label, np.ones(len(scores))

    return objective


@pytest.mark.parametrize("mode, rank", [("row", 1), ("federated", 0)])
@pytest.mark.slow
def test_a_worker_dies_within_a_round(mode, rank):
    with started(3) as client:
        ds = spread(client, FIELDS, **SPLITS[mode])
        labels, victim, seen = ds.label, ds.workers[rank], []
        params = {"objective": signalling(client.run(os.getpid)[victim], signal.SIGKILL, 3)}
        with pytest.raises(RuntimeError, match=f"worker {victim} died"):
            in_time(gb.dask.train, client, params, ds, callbacks=[seen.append])
        assert len(seen) == 2
        with pytest.raises(RuntimeError, match="died"):
            ds.construct_histograms(Y)
        with pytest.raises(RuntimeError, match="worker was lost"):
            client.compute(labels).result(NEVER)

        client.wait_for_workers(3, NEVER)  # its nanny starts another
        again = in_time(gb.dask.train, client, {}, da.from_array(X), Y, 2, **SPLITS[mode])
        np.testing.assert_allclose(again.predict(X), gb.train({}, gb.Dataset(X, Y), 2).predict(X))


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
def test_a_worker_stops_answering():
    with dask.config.set({"distributed.scheduler.worker-ttl": "20s"}), started(2) as client:
        ds = spread(client, FIELDS)
        pid = client.run(os.getpid)[ds.workers[1]]
        try:
            with pytest.raises(RuntimeError, match=f"worker {ds.workers[1]} died or cannot be"):
                in_time(
                    gb.dask.train, client, {"objective": signalling(pid, signal.SIGSTOP, 2)}, ds
                )
        finally:
            for nanny in client.cluster.workers.values():
                if nanny.pid == pid:
                    os.kill(pid, signal.SIGKILL)


def test_a_worker_leaves_between_rounds():
    with started(2, processes=False) as client:
        ds = spread(client, FIELDS)

        def close_one(progress):
            client.sync(client.cluster.workers[0].close)

        with pytest.raises(RuntimeError, match="died"):
            in_time(gb.dask.train, client, {}, ds, callbacks=[close_one])
    with pytest.raises(RuntimeError, match="client is closed"):
        ds.construct_histograms(Y)


def test_trainings_side_by_side(client):
    ds = spread(client, FIELDS, **SPLITS["col"])
    sets = ds, ds, spread(client, FIELDS, **SPLITS["col"])
    with ThreadPoolExecutor(3) as pool:
        for booster in pool.map(lambda own: gb.dask.train(client, {}, own, None, 9), sets):
            assert_same_trees(booster, gb.train({}, gb.Dataset(X, Y), 9))
