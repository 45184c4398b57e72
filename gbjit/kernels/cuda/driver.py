"""The few calls to NVIDIA's driver that the kernels need.

A tree makes hundreds of small launches and copies, and Numba's wrappers take longer over each than
the GPU does. All work goes to the legacy default stream, in order, on the first visible device.
"""

import struct
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import driver as cu

from gbjit.kernels.cuda.cache import Variant, machine_code

Launcher = Callable[[int, int, int, list[Any]], None]  # blocks, threads, shared bytes, arguments

_STREAM = cu.CUstream(cu.CU_STREAM_LEGACY)
_LEAST_CAPABILITY = 7, 5


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0] == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError("the GPU is out of memory")
    if result[0]:
        raise RuntimeError(f"the CUDA driver reports {result[0].name}")
    return result[-1]


class Driver:
    block_threads = 1024

    def __init__(self) -> None:
        try:
            _checked(cu.cuInit(0))
            self._device = _checked(cu.cuDeviceGet(0))
        except RuntimeError as error:  # also if the driver's library is missing
            cause = str(error).splitlines()[0]
            raise RuntimeError(
                f'device="cuda" needs an NVIDIA GPU and its driver, but none is usable: {cause}'
            ) from error
        self.name = _checked(cu.cuDeviceGetName(256, self._device)).partition(b"\0")[0].decode()
        self.n_processors = self._attribute("MULTIPROCESSOR_COUNT")
        self.shared_bytes = self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self._capability = tuple(
            self._attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR")
        )
        if self._capability < _LEAST_CAPABILITY:
            raise RuntimeError(f"the {self.name} is too old; gbjit needs compute capability 7.5")
        self._context = _checked(cu.cuDevicePrimaryCtxRetain(self._device))

    def allocate(self, n_bytes: int, on_host: bool) -> int:
        """Memory `on_host` is pinned, and kernels reach it at the same address."""
        if on_host:
            return int(self._call(cu.cuMemHostAlloc, n_bytes, cu.CU_MEMHOSTALLOC_DEVICEMAP))
        return int(self._call(cu.cuMemAlloc, n_bytes))

    def free(self, address: int, on_host: bool) -> None:
        self.wait()
        self._call(cu.cuMemFreeHost if on_host else cu.cuMemFree, address)

    def free_bytes(self) -> int:
        return self._call(lambda: cu.cuMemGetInfo()[:2])

    def can_read(self, address: int) -> bool:
        ordinal = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        try:
            return self._call(cu.cuPointerGetAttribute, ordinal, address) == int(self._device)
        except RuntimeError:
            return False

    def copy(self, target: int, source: int, n_bytes: int) -> None:
        """In any direction. Host memory must stay as it is until the next wait."""
        self._call(cu.cuMemcpyAsync, target, source, n_bytes, _STREAM)

    def clear(self, address: int, n_bytes: int) -> None:
        self._call(cu.cuMemsetD8Async, address, 0, n_bytes, _STREAM)

    def wait(self, stream: int | None = None) -> None:
        self._call(cu.cuStreamSynchronize, _STREAM if stream is None else stream)

    def wait_for_all(self) -> None:
        """For other libraries' streams too."""
        self._call(cu.cuCtxSynchronize)

    def load(self, variant: Variant) -> Launcher:
        entry, code = machine_code(variant, self._capability)
        module = self._call(cu.cuModuleLoadData, code)
        function = self._call(cu.cuModuleGetFunction, module, entry.encode())
        limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self._call(cu.cuFuncSetAttribute, function, limit, self.shared_bytes)

        # Each parameter is one word: an address, an int64 or a float64.
        packing = struct.Struct("".join("d" if kind is float else "q" for kind in variant.kinds))
        words = np.empty((2, len(variant.kinds)), np.int64)
        words[1] = words.ctypes.data + 8 * np.arange(len(variant.kinds))
        packed, pointers, lock = words.data, words[1].ctypes.data, threading.Lock()

        def launch(n_blocks: int, n_threads: int, shared_bytes: int, values: list[Any]) -> None:
            with lock:
                packing.pack_into(packed, 0, *values)
                self._call(
                    cu.cuLaunchKernel, function, n_blocks, 1, 1, n_threads, 1, 1, shared_bytes,
                    _STREAM, pointers, 0,
                )  # fmt: skip

        return launch

    def _attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return _checked(cu.cuDeviceGetAttribute(attribute, self._device))

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        # Each thread has a current context, which other libraries set and rely on.
        if (pushed := cu.cuCtxPushCurrent(self._context))[0]:
            _checked(pushed)
        try:
            result = function(*args)
        finally:
            cu.cuCtxPopCurrent()
        return _checked(result) if result[0] else result[-1]
