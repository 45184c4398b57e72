"""Many threads on a machine that lacks them: run their shares in turn, and count the longest.

This leaves out memory bandwidth, and the time that data takes to move between cores.
"""

import ctypes
import time
from functools import cache
from types import FunctionType
from unittest.mock import patch

import numba
import numpy as np

from gbjit.kernels.jit import compiler, threads

BARRIER_SECONDS = 5e-6  # about what waking the pool costs on two cores

_ticks = []
_tick = ctypes.CFUNCTYPE(None)(lambda: _ticks.append(time.perf_counter()))


@numba.njit
def _timed_range(n):
    for i in range(n):
        _tick()
        yield i
    _tick()


@cache
def _timed_variant(kernel, kinds):
    function = kernel.function
    timed = FunctionType(function.__code__, function.__globals__ | {"prange": _timed_range})
    signature = tuple(map(compiler._numba_type, kinds, kernel.roles))
    dispatcher = numba.njit(signature, error_model="numpy")(timed)
    return dispatcher.get_overload(signature), dispatcher


def simulated_seconds(call, n_threads):
    """Of `call(n_threads=n_threads)`, the second time."""
    saved, variant = [], compiler.kernel.variant

    def choose(kernel, kinds, parallel):
        return _timed_variant(kernel, kinds)[0] if parallel else variant(kernel, kinds, False)

    def run_in_turn(function, args, _):
        _ticks.clear()
        result = function(*args)
        start = time.perf_counter()
        shares = np.diff(_ticks)
        saved.append(shares.sum() - shares.max(initial=0) - BARRIER_SECONDS)
        saved.append(time.perf_counter() - start)  # this bookkeeping
        return result

    with (
        patch.object(compiler.kernel, "variant", choose),
        patch.multiple(threads, run_in_pool=run_in_turn, max_threads=lambda: n_threads),
    ):
        call(n_threads=n_threads)
        saved.clear()
        start = time.perf_counter()
        call(n_threads=n_threads)
        return time.perf_counter() - start - sum(saved)
