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

PEERS, N_THREADS = 0, 1  # the names of what every agent holds from the start

Reply = tuple[bool, bytes]  # whether a call failed, and its error or result

# By team and address, since several workers may share a process. Dask's actors own them.
_agents = weakref.WeakValueDictionary[tuple[str, str], "Agent"]()
_running = threading.local()


class Agent:
    """It is a Dask actor, so it is never moved or spilled, and goes when its client does."""

    def __init__(self, team: str, addresses: Sequence[str]) -> None:
        worker = distributed.get_worker()
        self._team, self.rank = team, addresses.index(worker.address)
        mate, others = partners(self.rank, len(addresses))
        self.channels = {
            other: Channel(worker.loop.asyncio_loop, addresses[other])
            for other in (others if mate is None else [mate, *others])
        }
        self._peers = Peers(self.rank, len(addresses), self.channels)
        self.held: dict[int, Any] = {PEERS: self._peers, N_THREADS: worker.state.nthreads}
        # Not one of the worker's threads: two teams could each wait for those of the other.
        self._thread = ThreadPoolExecutor(1, "gbjit")
        self._serving: list[asyncio.Task[None]] = []
        weakref.finalize(self, _close, list(self.channels.values()))
        _agents[team, worker.address] = self
        for handler in _connect, _accept, _call, _free, _cancel:
            worker.handlers[f"gbjit{handler.__name__}"] = MethodType(handler, worker)

    async def connect(self, worker: Any) -> None:
        for other, channel in self.channels.items():
            if other < self.rank:
                comm = await distributed.comm.connect(channel.address, **worker.connection_args)
                opening = {"op": "gbjit_accept", "reply": False}
                await comm.write(opening | {"team": self._team, "rank": self.rank})
                self._serving.append(asyncio.create_task(channel.serve(comm)))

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
    return _running.held[name]


def store(team: str, name: int, value: Any) -> None:
    """A Dask task, so that Dask brings the futures in `value` to this worker."""
    _own(distributed.get_worker(), team).held[name] = value


def rows_of(team: str, name: int, rank: int, start: int, stop: int) -> Any:
    """A Dask task, whose result is a chunk of a Dask array. Dask may run it again elsewhere."""
    agent = _agents.get((team, distributed.get_worker().address))
    if agent is None or agent.rank != rank or name not in agent.held:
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


def _own(worker: Any, team: str) -> Agent:
    try:
        return _agents[team, worker.address]
    except KeyError:
        raise Lost(worker.address) from None


def _close(channels: Iterable[Channel]) -> None:
    for channel in channels:
        channel.close()


async def _connect(worker: Any, team: str) -> bool:
    await _own(worker, team).connect(worker)
    return True


async def _accept(worker: Any, comm: Any, team: str, rank: int) -> None:
    await _own(worker, team).channels[rank].serve(comm)


async def _call(worker: Any, team: str, request: Sequence[Any]) -> Reply:
    return await _own(worker, team).call(*request)


def _free(worker: Any, team: str, names: Sequence[int]) -> None:
    if (agent := _agents.get((team, worker.address))) is not None:
        agent.free(names)


def _cancel(worker: Any, team: str) -> None:
    if (agent := _agents.get((team, worker.address))) is not None:
        _close(agent.channels.values())
