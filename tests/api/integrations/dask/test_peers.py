import numpy as np
import pytest

from gbjit.api.integrations.dask.cluster import channel
from gbjit.api.integrations.dask.cluster.team import WorkerGroup
from tests.api.integrations.dask.clusters import started


@pytest.fixture(scope="module", params=["tcp", "inproc"])
def nine(request):
    """Over sockets, and over Dask's own connections, as with TLS."""
    with started(9, processes=False, protocol=request.param) as client:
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


def scatter(peers):
    own = np.random.default_rng(peers.rank).normal(size=(peers.n_shares, 5))
    whole, flat, k = peers.allreduce(own).copy(), own.flatten(), peers.share
    peers.sum_in_place(flat)
    peers.reduce_scatter(list(own))
    is_same = (flat == whole.ravel()).all() and (k is None or (own[k] == whole[k]).all())
    return peers.gather((k, is_same))


@pytest.mark.parametrize("size", range(1, 10))
def test_each_share_is_summed_on_one_worker_with_the_same_bits(nine, size):
    team = WorkerGroup(nine, sorted(nine.nthreads())[:size])
    shares, are_same = zip(*team.call(scatter, team.peers), strict=True)
    assert [s for s in shares if s is not None] == list(range(2 ** int(np.log2(size))))
    assert all(are_same)


@pytest.mark.parametrize("failing", range(3))
def test_a_message_beyond_a_sockets_buffer_waits_for_no_one_who_has_left(nine, failing):
    def add_up(peers, fails):
        if fails and peers.rank == failing:
            raise KeyError("mine")
        peers.sum_in_place(floats := np.ones(3_000_000))
        return floats.min(), floats.max()

    team = WorkerGroup(nine, sorted(nine.nthreads())[:3])
    with pytest.raises(KeyError, match="mine"):
        team.call(add_up, team.peers, True)
    assert team.call(add_up, team.peers, False) == (3, 3)
