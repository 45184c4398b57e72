"""Some workers that hold things for the client, and run each of its calls together."""

import asyncio
import itertools
import pickle
import threading
import time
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

from gbjit.api.integrations.dask.cluster import agent, roster
from gbjit.api.integrations.dask.cluster.channel import Abandoned, Lost
from gbjit.api.integrations.dask.cluster.roster import WorkerLostError

PATIENCE = 1.0  # seconds of waiting, before asking the scheduler whether all are still there
LONGEST_PAUSE = 300.0  # seconds for which Dask may pause a worker that a task is waiting for


def check_client(client: Any) -> Any:
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a dask.distributed.Client, not {type(client).__name__}")
    if client.asynchronous:
        raise ValueError("client must not be asynchronous; use a plain Client, in a thread")
    if client.status != "running":
        raise RuntimeError(f"the Dask client is {client.status}, and has no scheduler")
    return client


class Held:
    """Something of which each worker holds its own. In a call's arguments, it stands for that."""

    def __init__(self, name: int, look_up: Callable[[int], Any] = agent.look_up) -> None:
        self.name, self._look_up = name, look_up

    @property
    def if_there(self) -> "Held":
        """It stands for None on a lost worker's successor."""
        return Held(self.name, agent.look_up_if_there)

    def __reduce__(self) -> Any:
        return self._look_up, (self.name,)


class WorkerGroup:
    """An error in a call leaves the team usable.

    The loss of a worker raises `WorkerLostError`. At the next use its rank gets a successor, which
    holds nothing. Each such mending is a `generation`, and `joined` has that of each rank's worker.
    """

    peers, n_threads = Held(agent.PEERS), Held(agent.N_THREADS)

    def __init__(self, client: Any, workers: Sequence[str]) -> None:
        self.client, self.workers, self._key = client, list(workers), uuid.uuid4().hex
        self._numbers, self._freed = itertools.count(agent.N_THREADS + 1), deque[int]()
        self.lock = threading.RLock()
        self.generation, self.joined = 0, [0] * len(workers)
        self._cancels: list[futures.Future[Any]] = []  # since a loss, one for each rank
        self._replies: list[futures.Future[Any]] = []
        self._last_task: tuple[float, Any] = time.monotonic(), None
        self._agents: dict[int, Any] = {}
        roster.protect_agents(client)
        self._start(range(len(workers)))

    def _start(self, ranks: Sequence[int]) -> None:
        for rank in ranks:
            key = f"{roster.AGENT_PREFIX}-{uuid.uuid4().hex}"
            place = self._key, rank, len(self.workers)
            self._agents[rank] = self.submit(rank, agent.Agent, *place, actor=True, key=key)
        self.wait([self._agents[rank] for rank in ranks])
        self._ask("gbjit_link", addresses=self.workers)
        self._ask("gbjit_connect")

    def make_ready(self) -> None:
        """Replace any workers that were lost."""
        check_client(self.client)
        if not self._cancels:
            return
        with self.lock:
            if self._cancels:
                lost = [rank for rank in range(len(self.workers)) if not self._has_survived(rank)]
                self.workers = roster.with_successors(self.client, self.workers, lost)
                self.generation, self._cancels = self.generation + 1, []
                for rank in lost:
                    self.joined[rank] = self.generation
                self._start(lost)

    def _has_survived(self, rank: int) -> bool:
        """The scheduler may hear of a death later than we do."""
        reply = self._cancels[rank]
        while not futures.wait([reply], PATIENCE / 10).done:
            if not self.client.nthreads([self.workers[rank]]):
                return False
        return not reply.exception() and bool(reply.result())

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
        self.wait([self.submit(rank, store, rank, value) for rank, value in enumerate(values)])
        return held

    def chunks(self, held: Held, spans: Sequence[tuple[int, int, int]]) -> list[Any]:
        """Futures of held arrays' rows. Each span is a rank, and a start and a stop there."""
        rows_of = partial(agent.rows_of, self._key, held.name)
        tasks = [self.submit(rank, rows_of, rank, start, stop) for rank, start, stop in spans]
        self.wait(tasks)
        # A task that is tied to a dead worker would wait for it for ever.
        untied = {task.key: None for task in tasks}
        self.client.sync(self.client.scheduler.set_restrictions, worker=untied)
        return tasks

    def submit(self, rank: int | None, function: Any, *args: Any, **options: Any) -> Any:
        """A Dask task on the worker of that rank, or on any."""
        self.make_ready()
        workers = None if rank is None else [self.workers[rank]]
        return self.client.submit(function, *args, pure=False, workers=workers, **options)

    def wait(self, tasks: Sequence[Any]) -> None:
        """For Dask's futures. Raises the error of any."""
        # Not `distributed.wait`, whose timeouts leave cycles that keep the caller's futures alive.
        done, paused_since = threading.Semaphore(0), dict[str, float]()
        generation = self.generation
        for task in tasks:
            task.add_done_callback(lambda _: done.release())
        try:
            for _ in tasks:
                while not done.acquire(timeout=PATIENCE):
                    self._check_present()
                    if self.generation != generation:  # by another thread
                        raise WorkerLostError("a Dask worker died")
                    paused_since = self._check_paused(paused_since)
        except BaseException:
            if self.client.status == "running":
                self.client.cancel(list(tasks))  # some may be tied to a dead worker
            raise
        for task in tasks:
            if task.status != "finished":
                self._check_present()
                try:
                    task.result()
                except Lost as error:  # its worker has come back at the same address
                    self._give_up(str(error))

    def _new_held(self) -> Held:
        held = Held(next(self._numbers))
        weakref.finalize(held, _note_unused, weakref.ref(self), held.name).atexit = False
        return held

    def _take_freed(self) -> list[int]:
        names = []
        with suppress(IndexError):  # two threads may take from it
            while True:
                names.append(self._freed.popleft())
        return names

    def _run(self, work: Callable[[], Any], name: int | None) -> Any:
        pickled = dumps(work)
        with self.lock:
            self._await_replies()  # of a call that was interrupted here, and went on there
            freed = self._take_freed()
            replies = self._ask("gbjit_call", request=(next(self._numbers), pickled, name, freed))
        if any(has_failed for has_failed, _ in replies):
            raise self._cause([pickle.loads(error) for has_failed, error in replies if has_failed])
        return pickle.loads(replies[0][1])

    def _cause(self, errors: list[BaseException]) -> BaseException:
        """Most are those of workers that waited for the one which failed."""
        for error in errors:
            if isinstance(error, Lost):
                self._give_up(str(error))
        if any(isinstance(error, agent.Gone) for error in errors):
            return WorkerLostError(
                "this grower, partition or set of rows was lost with a Dask worker; make it anew"
            )
        out_of_step = "the workers fell out of step; a gain must give the same result on each"
        return next((e for e in errors if not isinstance(e, Abandoned)), RuntimeError(out_of_step))

    def _ask(self, op: str, **message: Any) -> list[Any]:
        self._keep_awake()
        self._replies = self._post(op, **message)
        return self._await_replies()

    def _post(self, op: str, **message: Any) -> list[futures.Future[Any]]:
        """By way of the scheduler, as a client may not be able to reach the workers."""
        proxy, loop = self.client.scheduler.proxy, self.client.loop.asyncio_loop
        message |= {"op": op, "team": self._key}
        return [
            asyncio.run_coroutine_threadsafe(proxy(worker=to, msg=message | {"rank": rank}), loop)
            for rank, to in enumerate(self.workers)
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

    def _keep_awake(self) -> None:
        """Calls are no tasks, and a scheduler that sees none may shut down as idle."""
        self.make_ready()
        if time.monotonic() > self._last_task[0] + PATIENCE:
            self._last_task = time.monotonic(), self.submit(0, int)

    def _check_present(self) -> None:
        present = self.client.nthreads(self.workers)
        for worker in self.workers:
            if worker not in present:
                self._give_up(worker)
        self._keep_awake()

    def _check_paused(self, earlier: dict[str, float]) -> dict[str, float]:
        """Since when each is paused. One that has nothing left to spill never resumes."""
        found, now = self.client.scheduler_info(n_workers=-1)["workers"], time.monotonic()
        paused = (w for w in self.workers if found.get(w, {}).get("status") == "paused")
        since = {worker: earlier.get(worker, now) for worker in paused}
        for worker, start in since.items():
            if now - start > LONGEST_PAUSE:
                raise RuntimeError(
                    f"Dask has paused the worker {worker} for {LONGEST_PAUSE:g} s, as its memory "
                    "is nearly full; give it more, use more workers, or pass cache_dir"
                )
        return since

    def _give_up(self, worker: str, cause: BaseException | None = None) -> NoReturn:
        check_client(self.client)
        self._cancels = self._cancels or self._post("gbjit_cancel")
        self._replies, self._last_task = [], (0.0, None)
        raise WorkerLostError(
            f"the Dask worker {worker} died or cannot be reached. Its log says why, such as a lack "
            "of memory"
        ) from cause


def _note_unused(owner: "weakref.ref[WorkerGroup]", name: int) -> None:
    """The next call tells the workers; or if none comes soon, a message of its own."""
    if (team := owner()) is not None and team.client.status == "running":
        team._freed.append(name)
        loop = team.client.loop
        loop.add_callback(loop.call_later, PATIENCE, _free_unused, owner)


def _free_unused(owner: "weakref.ref[WorkerGroup]") -> None:
    team = owner()
    if team and team.client.status == "running" and (names := team._take_freed()):
        team._post("gbjit_free", names=names)
