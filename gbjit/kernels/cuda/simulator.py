"""A `Driver` for NUMBA_ENABLE_CUDASIM=1, under which each GPU thread is a Python thread.

Its device is tiny, so that a few dozen rows fill several blocks. Kernels see NumPy arrays, whose
subscripts are checked.
"""

import ctypes
import sys
import threading
import warnings
from typing import Any

import numpy as np
from numba import cuda

from gbjit.kernels.cuda.cache import Variant


class Simulator:
    name = "CUDA simulator"
    block_threads, n_processors, shared_bytes = 8, 2, 1 << 14
    capacity = 1 << 30

    def __init__(self) -> None:
        self._memory: dict[int, Any] = {}
        self._lock = threading.Lock()  # Numba simulates one launch at a time

    def allocate(self, n_bytes: int, on_host: bool) -> int:
        if n_bytes > self.free_bytes():
            raise MemoryError("the GPU is out of memory")
        memory = np.full(n_bytes, 0xA5, np.uint8)  # so that nothing can rely on zeros
        self._memory[memory.ctypes.data] = memory
        return memory.ctypes.data

    def free(self, address: int, on_host: bool) -> None:
        del self._memory[address]

    def free_bytes(self) -> int:
        return max(0, self.capacity - sum(map(len, list(self._memory.values()))))

    def can_read(self, address: int) -> bool:
        return address != 0

    def copy(self, target: int, source: int, n_bytes: int) -> None:
        ctypes.memmove(target, source, n_bytes)

    def clear(self, address: int, n_bytes: int) -> None:
        ctypes.memset(address, 0, n_bytes)

    def wait(self, stream: int | None = None) -> None:
        """Every call has finished by the time that it returns."""

    wait_for_all = wait

    def load(self, variant: Variant) -> Any:
        def launch(n_blocks: int, n_threads: int, shared_bytes: int, values: list[Any]) -> None:
            with self._lock, warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)  # words wrap around on purpose
                interval = sys.getswitchinterval()
                sys.setswitchinterval(1e-5)  # at a barrier, Numba spins for this long
                try:
                    cuda.jit(variant.function)[n_blocks, n_threads, 0, shared_bytes](*values)
                finally:
                    sys.setswitchinterval(interval)

        return launch
