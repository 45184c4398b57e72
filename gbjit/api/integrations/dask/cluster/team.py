"""Some workers that hold things for the client, and run each of its calls together."""

import asyncio
import itertools
import pickle
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import distributed
from distributed.protocol.pickle import dumps

from gbjit.api.integrations.dask.cluster import agent
from gbjit.api.integrations.dask.cluster.channel import Abandoned, Lost

PATIENCE = 1.0  # seconds of waiting, before asking the scheduler whether all are still there


def check_client(client: Any) -> Any:
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a dask.distributed.Client, not {type(client).__name__}")
    if client.asynchronous:
        raise ValueError("client must not be asynchronous; use a plain Client, in a thread")
    if client.status != "running":
        raise RuntimeError(f"the Dask client is {client.status}")
    return client


class Held:
    """Something of which each worker holds its own. In a call's arguments, it stands for that."""

    def __init__(self, name: int) -> None:
        self.name = name

    def __reduce__(self) -> Any:
        return agent.look_up, (self.name,)


class Team:
    """An error in a call leaves the team usable. The loss of a worker ends it."""

    peers, n_threads = Held(agent.PEERS), Held(agent.N_THREADS)

    def __init__(self, client: Any, workers: Sequence[str]) -> None:
        self.client, self.workers, self._key = client, list(workers), uuid.uuid4().hex
        self._numbers, self._freed = itertools.count(agent.N_THREADS + 1), deque[int]()
        self._lock, self._failure = threading.Lock(), ""
        self._replies: list[futures.Future[Any]] = []
        self._agents = [
            self._submit(rank, agent.Agent, self._key, self.workers, actor=True)
            for rank in range(len(workers))
        ]
        self.wait(self._agents)
        self._ask("gbjit_connect")

    def call(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """Run it on all the workers, and return the first one's result."""
        return self._run(partial(function, *args, **options), None)

    def keep(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Held:
        """Run it on all the workers, and have each hold its result."""
        held = self._new_held()
        self._run(partial(function, *args, **options), held.name)
        return held

    def deliver(self, values: Sequence[Any]) -> Held:
        """Have each worker hold its own value, with the results of any futures in it."""
        held = self._new_held()
        store = partial(agent.store, self._key, held.name)
        self.wait([self._submit(rank, store, value) for rank, value in enumerate(values)])
        return held

    def chunks(self, held: Held, spans: Sequence[tuple[int, int, int]]) -> list[Any]:
        """Futures of held arrays' rows. Each span is a rank, and a start and a stop there."""
        rows_of = partial(agent.rows_of, self._key, held.name)
        tasks = [self._submit(rank, rows_of, start, stop) for rank, start, stop in spans]
        self.wait(tasks)
        # A task that is tied to a dead worker would wait for it for ever.
        untied = {task.key: None for task in tasks}
        self.client.sync(self.client.scheduler.set_restrictions, worker=untied)
        return tasks

    def wait(self, tasks: Sequence[Any]) -> None:
        """For Dask's futures. Raises the error of any."""
        while not all(task.done() for task in tasks):
            try:
                with self.client.as_current():
                    distributed.wait(tasks, PATIENCE)
            except TimeoutError:
                self._check_present()
            except futures.CancelledError:
                break
        for task in tasks:
            if task.status != "finished":
                self._check_present()
                task.result()

    def _new_held(self) -> Held:
        held = Held(next(self._numbers))
        weakref.finalize(held, self._freed.append, held.name)  # the next call tells the workers
        return held

    def _submit(self, rank: int, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        self.check_usable()
        key = f"gbjit-{uuid.uuid4().hex}"
        return self.client.submit(function, *args, key=key, workers=[self.workers[rank]], **options)

    def _run(self, work: Callable[[], Any], name: int | None) -> Any:
        pickled = dumps(work)
        with self._lock:
            self._await_replies()  # of a call that was interrupted here, and went on there
            freed = [self._freed.popleft() for _ in range(len(self._freed))]
            replies = self._ask("gbjit_call", request=(next(self._numbers), pickled, name, freed))
        outcomes = list(map(pickle.loads, replies))
        errors = [error for error, _ in outcomes if error is not None]
        for error in errors:
            if isinstance(error, Lost):
                self._give_up(str(error))
        for error in errors:
            if not isinstance(error, Abandoned):
                raise error
        if errors:
            raise RuntimeError(
                "the workers fell out of step; a gain must give the same result on each of them"
            )
        return outcomes[0][1]

    def _ask(self, op: str, **message: Any) -> list[Any]:
        self.check_usable()
        self._replies = self._post(op, self.workers, **message)
        return self._await_replies()

    def _post(self, op: str, workers: Sequence[str], **message: Any) -> list[futures.Future[Any]]:
        """By way of the scheduler, as a client may not be able to reach the workers."""
        proxy, loop = self.client.scheduler.proxy, self.client.loop.asyncio_loop
        message |= {"op": op, "team": self._key}
        return [
            asyncio.run_coroutine_threadsafe(proxy(worker=worker, msg=message), loop)
            for worker in workers
        ]

    def _await_replies(self) -> list[Any]:
        while True:
            done, waiting = futures.wait(self._replies, PATIENCE, futures.FIRST_EXCEPTION)
            for worker, reply in zip(self.workers, self._replies, strict=False):
                # A new worker at a dead one's address does not know the request, and says nothing.
                if reply in done and (reply.exception() or reply.result() is None):
                    self._give_up(worker, reply.exception())
            if not waiting:
                replies, self._replies = self._replies, []
                return [reply.result() for reply in replies]
            self._check_present()

    def check_usable(self) -> None:
        check_client(self.client)
        if self._failure:
            raise RuntimeError(self._failure)

    def _check_present(self) -> None:
        self.check_usable()
        present = self.client.nthreads(self.workers)
        for worker in self.workers:
            if worker not in present:
                self._give_up(worker)

    def _give_up(self, worker: str, cause: BaseException | None = None) -> NoReturn:
        check_client(self.client)
        self._failure = self._failure or (
            f"the Dask worker {worker} died or cannot be reached, and its share of the dataset is "
            "lost; train again, with a new Dataset if you made one"
        )
        with suppress(OSError):
            self._post("gbjit_cancel", list(self.client.nthreads(self.workers)))
        self._agents, self._replies = [], []
        raise RuntimeError(self._failure) from cause
