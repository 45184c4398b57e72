"""How many threads a call gets, and when Numba's pool is safe to use."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import numba
import numpy as np
from numba.core.registry import cpu_target
from numba.np.ufunc import parallel
from numpy.typing import NDArray

from gbjit.kernels.jit.sources import PACKAGE

# Elements of work, at about a nanosecond each, that pay for doubling the threads.
GRAIN = 1 << 13

BUSY = object()

# The workqueue layer aborts the process when two Python threads enter it at once.
_pool_lock = threading.Lock()

# Read once, as OpenMP does: a local Dask cluster sets it to 1 in its client, and leaves it so.
_OMP_NUM_THREADS = os.environ.get("OMP_NUM_THREADS", "")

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
    # An IndexError inside a parallel region is lost, so bounds checks need the serial variants.
    if _forked or numba.config.BOUNDSCHECK:
        return 1
    return numba.config.NUMBA_NUM_THREADS


def default_threads() -> int:
    """The least of Numba's thread count, OMP_NUM_THREADS and the process's CPU quota."""
    most = max_threads()
    if most > 1 and parallel._is_initialized:  # asking any earlier would start the pool
        most = parallel._get_num_threads()
    return _least(most, _OMP_NUM_THREADS, cpu_quota())


@cache
def _least(most: int, omp_num_threads: str, quota: int) -> int:
    outer_level = omp_num_threads.partition(",")[0].strip()
    requested = int(outer_level) if outer_level.isdecimal() else 0
    return min(n for n in (most, requested, quota) if n > 0)


@cache
def cpu_quota(mount: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> int:
    """Cores that this process may use, rounded up; 0 if it has no limit."""
    groups = {PurePosixPath("/")}
    with suppress(OSError):
        for line in Path(membership).read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                groups |= {PurePosixPath(path), *PurePosixPath(path).parents}
    quotas = []
    for group in groups:
        version_2 = [f"{mount}{group}/cpu.max"]
        version_1 = [f"{mount}/cpu{group}/cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in version_2, version_1:
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = " ".join(Path(name).read_text() for name in files).split()
                quotas.append(-(-int(quota) // int(period)))
    return min((quota for quota in quotas if quota > 0), default=0)


def threads_for(work: int, n_threads: int) -> int:
    """All of `n_threads` if `work` elements are worth waking them, or else 1.

    Nothing between: when a call asks for fewer threads than the last, GNU OpenMP ends the others,
    and the next call has to start them again.
    """
    return n_threads if work >= max(n_threads, n_threads.bit_length() * GRAIN) else 1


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


def run_in_pool(function: Callable[..., Any], args: tuple[Any, ...], n_threads: int) -> Any:
    """Run a parallel variant on so many threads. If the pool may be in use, just return BUSY."""
    if _forked or not parallel._is_initialized:  # with the JIT off, nothing starts it
        return BUSY
    if _pool_lock.locked() or (parallel._threading_layer == "workqueue" and _may_be_entered()):
        return BUSY
    # Only C functions take and give back the lock and the count, so Ctrl-C cannot come between.
    with _pool_lock:
        previous = parallel._get_num_threads()
        if previous == n_threads:
            return function(*args)
        try:
            parallel._set_num_threads(n_threads)
            return function(*args)
        finally:
            parallel._set_num_threads(previous)


def _may_be_entered() -> bool:
    """Whether another Python thread could run parallel code that does not take our lock."""
    n_registered = len(cpu_target.typing_context._globals)
    return threading.active_count() > 1 and _has_other_parallel_code(n_registered)


@lru_cache(maxsize=1)
def _has_other_parallel_code(n_registered: int) -> bool:
    """Each `@njit` function is registered when it is defined, which changes the argument."""
    registered = cpu_target.typing_context._globals.copy().values()
    for kind in registered:
        with suppress(AttributeError, ReferenceError):  # no @njit function, or one that is gone
            function = kind.dispatcher
            is_ours = function.py_func.__module__.startswith(f"{PACKAGE}.")
            if function.targetoptions.get("parallel") and not is_ours:
                return True
    return False
