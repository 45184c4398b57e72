"""Running jobs side by side on Python threads, such as those of a file's blocks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def in_order(jobs: Iterable[Callable[[], Result]], n_threads: int) -> Iterator[Result]:
    """Unlike a pool's map, it reads no further ahead than the threads need."""
    if n_threads == 1:
        yield from (job() for job in jobs)
        return
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > n_threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
