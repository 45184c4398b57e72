"""Which of a cluster's workers a team has: keeping them, and replacing those that are lost."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import distributed

from gbjit.api.boosting.booster import Booster

AGENT_PREFIX = "gbjit-agent"  # of the keys of Dask's actors
RESTART_WAIT = 30.0  # seconds for which a lost worker's successor is awaited
MOST_LOSSES = 4  # without any progress between them

Value = TypeVar("Value")
logger = logging.getLogger("gbjit")


class WorkerLostError(RuntimeError):
    """A Dask worker died with part of a dataset, and the call could not go on.

    Attributes
    ----------
    booster : Booster or None
        From `train`, the model so far, which can be the `init_model` of another run.
    """

    __module__ = "gbjit.dask"

    booster: Booster | None = None


class ShareLostError(WorkerLostError):
    """Trying again would not help."""


def surviving(attempt: Callable[[], Value], after_loss: Callable[[], Any]) -> Value:
    for _ in range(MOST_LOSSES - 1):
        try:
            return attempt()
        except ShareLostError:
            raise
        except WorkerLostError as error:
            logger.warning("%s. Its share is being made again", error)
        after_loss()
    try:
        return attempt()
    except WorkerLostError as error:
        error.args = (f"workers were lost {MOST_LOSSES} times in a row; {error}",)
        raise


def protect_agents(client: Any) -> None:
    """Calls are no tasks, so an adaptive cluster would close our workers as idle."""
    prefix = AGENT_PREFIX

    # It is pickled whole, being local, so the scheduler needs no gbjit.
    class KeepAgents(distributed.SchedulerPlugin):  # type: ignore[misc]
        name, idempotent = prefix, True

        def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
            return [w for w in workers if not any(prefix in str(task.key) for task in w.actors)]

    client.register_plugin(KeepAgents())


def await_workers(client: Any, n_wanted: int) -> list[str]:
    """Those that there are once they are so many, or once the wait is over."""
    deadline = time.monotonic() + RESTART_WAIT
    while len(present := sorted(client.nthreads())) < n_wanted and time.monotonic() < deadline:
        time.sleep(0.1)
    return present


def with_successors(client: Any, workers: Sequence[str], lost: Sequence[int]) -> list[str]:
    """A lost rank goes to a worker without one, or if none comes, to the one with the fewest."""
    load = Counter(worker for rank, worker in enumerate(workers) if rank not in lost)
    if not (present := await_workers(client, len(load) + len({workers[rank] for rank in lost}))):
        raise ShareLostError("all of the Dask cluster's workers are gone")
    chosen = list(workers)
    for rank in lost:
        chosen[rank] = min(present, key=load.__getitem__)
        load[chosen[rank]] += 1
    return chosen
