import numpy as np
import pytest

from gbjit.api.integrations.dask.cluster import channel
from gbjit.api.integrations.dask.cluster.team import WorkerGroup
from tests.api.integrations.dask.clusters import started


@pytest.fixture(scope="module")
def nine():
    with started(9, processes=False) as client:
        yield client


def exchange(peers):
    in_order = peers.reduce([peers.rank], list.__add__)
    total = peers.allreduce(np.full(40, 1 / (3 + peers.rank))).tobytes()
    sent = peers.broadcast("last" if peers.rank == peers.size - 1 else None)
    return peers.gather((peers.rank, in_order, total, sent))


@pytest.mark.parametrize("size", range(1, 10))
def test_every_worker_gets_the_same_bits(nine, size, monkeypatch):
    monkeypatch.setattr(channel, "PIECE_BYTES", 100)
    team = WorkerGroup(nine, sorted(nine.nthreads())[:size])
    found = team.call(exchange, team.peers)
    total = found[0][2]
    assert found == [(rank, list(range(size)), total, "last") for rank in range(size)]
    np.testing.assert_allclose(np.frombuffer(total), np.sum(1 / (3 + np.arange(size))))


@pytest.mark.parametrize("failing", range(7))
def test_an_error_reaches_the_client_and_leaves_no_message_behind(nine, failing):
    def fail(peers):
        peers.allreduce(1)
        if peers.rank == failing:
            raise KeyError("mine")
        return peers.allreduce(10)

    team = WorkerGroup(nine, sorted(nine.nthreads())[:7])
    with pytest.raises(KeyError, match=f"mine.*\n.*worker {failing}:"):
        team.call(fail, team.peers)
    assert team.call(lambda peers: peers.allreduce(100), team.peers) == 700
