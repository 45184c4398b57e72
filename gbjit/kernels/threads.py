"""How many threads a call gets, and when Numba's pool is safe to use."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

# Elements of work, at about a nanosecond each, that pay for waking one more thread.
GRAIN = 1 << 13

# The workqueue layer aborts the process when two Python threads enter it at once.
_pool_lock = threading.Lock()

_FORKED_WITHOUT_EXEC = 0x40  # Linux's process flag PF_FORKNOEXEC


def _began_as_fork() -> bool:
    method = multiprocessing.get_start_method(allow_none=True)
    if multiprocessing.parent_process() is not None or method == "forkserver":
        return method == "fork"
    try:  # a bare os.fork(), which only the operating system remembers
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    except (OSError, IndexError, ValueError):
        return False


# After a fork, GNU OpenMP kills or hangs the child, whichever library started it in the parent.
# The hook below misses a first import that happens in the child; this test covers that case.
_forked = _began_as_fork()


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def max_threads() -> int:
    """The most threads that a kernel can use in this process."""
    # An IndexError inside a parallel region is lost, so bounds checks need the serial twins.
    if _forked or numba.config.BOUNDSCHECK:
        return 1
    return numba.config.NUMBA_NUM_THREADS


def default_threads() -> int:
    """The least of Numba's pool size, OMP_NUM_THREADS and the container's CPU quota."""
    return _least(max_threads(), os.environ.get("OMP_NUM_THREADS", ""), cpu_quota())


@cache
def _least(most: int, omp_num_threads: str, quota: int) -> int:
    outer_level = omp_num_threads.partition(",")[0].strip()
    requested = int(outer_level) if outer_level.isdecimal() else 0
    return min(n for n in (most, requested, quota) if n > 0)


@cache
def cpu_quota(cgroup: str = "/sys/fs/cgroup") -> int:
    """Cores that this container may use, rounded up; 0 if it has no limit."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = " ".join(Path(cgroup, name).read_text() for name in files).split()
            return max(0, -(-int(quota) // int(period)))
        except (OSError, ValueError):
            continue
    return 0


def threads_for(work: int, n_threads: int) -> int:
    """How many of `n_threads` are worth waking for `work` elements."""
    return n_threads if work >= n_threads * GRAIN else work // GRAIN or 1


def even_blocks(n_items: int, n_blocks: int) -> NDArray[np.int64]:
    """Boundaries that cut range(n_items) into nearly equal blocks."""
    return np.array([n_items * b // n_blocks for b in range(n_blocks + 1)], np.int64)


def balanced_blocks(indptr: NDArray[Any], n_blocks: int) -> NDArray[np.int64]:
    """Boundaries that cut segments into blocks with nearly equal numbers of entries."""
    shares = indptr[0] + even_blocks(int(indptr[-1] - indptr[0]), n_blocks)
    blocks = indptr.searchsorted(shares.astype(indptr.dtype)).astype(np.int64)
    # The nearer boundary, or a last segment with most of the entries would share its block.
    blocks -= (blocks > 0) & (shares - indptr[blocks - 1] < indptr[blocks] - shares)
    blocks[-1] = len(indptr) - 1
    return blocks


@cache
def start_pool() -> None:
    """Start Numba's threads without fixing multiprocessing's start method, as Numba would."""
    undecided = multiprocessing.get_start_method(allow_none=True) is None
    numba.get_num_threads()
    if undecided:
        multiprocessing.set_start_method(None, force=True)


def run_in_pool(function: Callable[..., Any], args: tuple[Any, ...], n_threads: int | None) -> bool:
    """Run a parallel twin on so many threads, or on all. If the pool is busy, just return False."""
    if not _pool_lock.acquire(False):
        return False
    try:
        if n_threads is None:  # asking Numba for its count costs as much as a small kernel
            function(*args)
            return True
        previous = numba.get_num_threads()
        numba.set_num_threads(n_threads)
        try:
            function(*args)
        finally:
            numba.set_num_threads(previous)
    finally:
        _pool_lock.release()
    return True
