"""The decorators that turn loops into GPU kernels.

An `In` or `Out` argument is a `Buffer`. On a GPU it arrives as a bare pointer, so it has no length,
slices or bounds checks. `None` and `Const` arguments are resolved when compiling, as on the CPU.
A device function that uses `cuda` must lie in its kernel's file, or the simulator cannot run it.
Shared memory is always dynamic, since the simulator's threads race to make a static array.
"""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from numba import cuda
from numba.cuda.np.numpy_support import carray

from gbjit.kernels.cuda.cache import Variant
from gbjit.kernels.cuda.memory import Buffer, making_room
from gbjit.kernels.cuda.runtime import IS_SIMULATED, gpu
from gbjit.kernels.jit.compiler import Const, Function

Grid = tuple[int, int, int]  # blocks, the threads of each, and its bytes of dynamic shared memory

# Atomic operations take an array and not a pointer. The simulator has arrays already.
as_array: Any = (lambda values, size: values) if IS_SIMULATED else carray


def device(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return function if IS_SIMULATED else cuda.jit(device=True, forceinline=True)(function)


def grid_for(n_items: int) -> Grid:
    """A thread for each item, or if the device holds fewer at once, so many."""
    n_threads = gpu().block_threads
    return min(-(-n_items // n_threads), 2 * gpu().n_processors), n_threads, 0


def _kind(arg: Any, role: Any) -> Any:
    if role in (int, float):
        return role
    return int(arg) if role is Const else getattr(arg, "dtype", None)


class kernel:
    """Compile a function on demand, for the types of its arguments, and launch it on a `Grid`."""

    def __init__(self, function: Callable[..., None]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._roles = [p.annotation for p in inspect.signature(function).parameters.values()]
        self._constants = [i for i, role in enumerate(self._roles) if role is Const]
        self._buffers = [i for i, role in enumerate(self._roles) if role not in (Const, int, float)]
        self._launchers: dict[tuple[Any, ...], Callable[..., None]] = {}
        self.variants: list[Variant] = []  # those that have run

    def __call__(self, grid: Grid, *args: Any) -> None:
        """Returns at once; `gpu().wait()` waits for the result."""
        if not grid[0]:
            return
        values, key = list(args), [args[i] for i in self._constants]
        for i in self._buffers:
            if (buffer := args[i]) is None:
                values[i] = 0
                key.append(None)
            else:
                values[i] = buffer.address
                key.append(buffer.dtype.char)
        launch = self._launchers.get(tuple(key)) or self._load(tuple(key), args)
        if IS_SIMULATED:
            values = [arg.on_host() if isinstance(arg, Buffer) else arg for arg in args]
        launch(*grid, values)

    def _load(self, key: tuple[Any, ...], args: tuple[Any, ...]) -> Callable[..., None]:
        kinds = tuple(map(_kind, args, self._roles))
        self.variants.append(variant := Variant(self._function, kinds))
        return self._launchers.setdefault(key, making_room(lambda: gpu().load(variant)))
