"""A team's part on one worker: what it holds there, and a thread for its calls."""

import asyncio
import pickle
import threading
import traceback
import weakref
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import MethodType
from typing import Any

import distributed
from distributed.protocol.pickle import dumps

from gbjit.api.integrations.dask.cluster.channel import Channel, Lost
from gbjit.api.integrations.dask.cluster.peers import Peers, partners
from gbjit.api.integrations.dask.cluster.socket_channel import SocketChannel

PEERS, N_THREADS = 0, 1  # the names of what every agent holds from the start

Reply = tuple[bool, bytes]  # whether a call failed, and its error or result

# By team, rank and address: workers may share a process, and ranks a worker. Actors own them.
_agents = weakref.WeakValueDictionary[tuple[str, int, str], "Agent"]()
_running = threading.local()


class Gone(Exception):
    """A call needs something that the rank's earlier worker held."""


class Agent:
    """It is a Dask actor, so it is never moved or spilled, and goes when its client does."""

    def __init__(self, team: str, rank: int, size: int) -> None:
        worker = distributed.get_worker()
        self._team, self.rank = team, rank
        self.channels: dict[int, Channel | SocketChannel] = {}
        self._peers = Peers(rank, size, self.channels)
        self.held: dict[int, Any] = {PEERS: self._peers, N_THREADS: worker.state.nthreads}
        # Not one of the worker's threads: two teams could each wait for those of the other.
        self._thread = ThreadPoolExecutor(1, "gbjit")
        weakref.finalize(self, _close, self.channels.values())
        _agents[team, rank, worker.address] = self
        for handler in _link, _connect, _accept, _call, _free, _cancel:
            worker.handlers[f"gbjit{handler.__name__}"] = MethodType(handler, worker)

    def link(self, addresses: Sequence[str]) -> None:
        """All the agents must have new channels before any connects."""
        mate, others = partners(self.rank, len(addresses))
        for other in others if mate is None else [mate, *others]:
            if (address := addresses[other]).startswith("tcp://"):
                self.channels[other] = SocketChannel(address)
            else:  # such as TLS
                self.channels[other] = Channel(asyncio.get_running_loop(), address)

    async def cancel(self) -> None:
        """End any call, and wait for that, so that it cannot go on with the next channels."""
        _close(self.channels.values())
        await asyncio.wrap_future(self._thread.submit(int))

    async def connect(self, worker: Any) -> None:
        for other, channel in self.channels.items():
            if other < self.rank:
                comm = await distributed.comm.connect(channel.address, **worker.connection_args)
                opening = {"op": "gbjit_accept", "reply": False}
                await comm.write(opening | {"team": self._team, "rank": other, "caller": self.rank})
                await channel.serve(comm, True)

    async def call(self, *request: Any) -> Reply:
        return await asyncio.wrap_future(self._thread.submit(self._run, *request))

    def free(self, names: Sequence[int]) -> None:
        self._thread.submit(self._drop, names)  # after any call that is still to make one

    def _drop(self, names: Sequence[int]) -> None:
        for name in names:
            self.held.pop(name, None)

    def _run(self, number: int, work: bytes, name: int | None, freed: Sequence[int]) -> Reply:
        self._peers.call, _running.held = number, self.held
        try:
            self._drop(freed)
            result = pickle.loads(work)()
            if name is not None:
                self.held[name], result = result, None
            return False, dumps(None if self.rank else result)
        except BaseException as error:
            return True, _report(error, self.rank)
        finally:
            del _running.held
            self._peers.leave()


def look_up(name: int) -> Any:
    """What a `Held` becomes when it is unpickled for a call."""
    try:
        return _running.held[name]
    except KeyError:
        raise Gone from None


def look_up_if_there(name: int) -> Any:
    return _running.held.get(name)


def store(team: str, name: int, rank: int, value: Any) -> None:
    """A Dask task, so that Dask brings the futures in `value` to this worker."""
    _own(distributed.get_worker(), team, rank).held[name] = value


def rows_of(team: str, name: int, rank: int, start: int, stop: int) -> Any:
    """A Dask task, whose result is a chunk of a Dask array. Dask may run it again elsewhere."""
    agent = _agents.get((team, rank, distributed.get_worker().address))
    if agent is None or name not in agent.held:
        raise RuntimeError("a worker was lost with part of this array; compute the array anew")
    return agent.held[name][start:stop].copy()


def _report(error: BaseException, rank: int) -> bytes:
    place = "".join(traceback.format_tb(error.__traceback__)[1:])
    error.add_note(f"This was on worker {rank}:\n{place}")
    try:
        pickle.loads(report := dumps(error.with_traceback(None)))
    except Exception:  # a user's own may not survive pickling
        return dumps(RuntimeError("".join(traceback.format_exception_only(error))))
    return report


def _own(worker: Any, team: str, rank: int) -> Agent:
    try:
        return _agents[team, rank, worker.address]
    except KeyError:
        raise Lost(worker.address) from None


def _close(channels: Iterable[Channel | SocketChannel]) -> None:
    for channel in channels:
        channel.close()


async def _link(worker: Any, team: str, rank: int, addresses: Sequence[str]) -> bool:
    _own(worker, team, rank).link(addresses)
    return True


async def _connect(worker: Any, team: str, rank: int) -> bool:
    await _own(worker, team, rank).connect(worker)
    return True


async def _accept(worker: Any, comm: Any, team: str, rank: int, caller: int) -> None:
    await _own(worker, team, rank).channels[caller].serve(comm, False)


async def _call(worker: Any, team: str, rank: int, request: Sequence[Any]) -> Reply:
    return await _own(worker, team, rank).call(*request)


def _free(worker: Any, team: str, rank: int, names: Sequence[int]) -> None:
    if (agent := _agents.get((team, rank, worker.address))) is not None:
        agent.free(names)


async def _cancel(worker: Any, team: str, rank: int) -> bool:
    """Returns whether the agent is still there."""
    if (agent := _agents.get((team, rank, worker.address))) is not None:
        await agent.cancel()
    return agent is not None
