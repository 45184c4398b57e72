"""Compiling one variant of a kernel for one kind of GPU, through a disk cache. Needs no device."""

import re
import threading
from collections.abc import Callable
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import numba
import numpy as np
from numba import cuda

from gbjit.kernels.jit.cache import CacheFile, logger

_MAX_REGISTERS = 64  # what a block of 1,024 threads leaves for each
_lock = threading.Lock()


class Variant(NamedTuple):
    function: Callable[..., None]
    kinds: tuple[Any, ...]  # for each argument: a buffer's dtype, None, int, float, or a constant


def to_ptx(variant: Variant, capability: tuple[int, ...]) -> str:
    signature = tuple(map(_numba_type, variant.kinds))
    # For the functions that a kernel calls, Numba ignores `cc` and asks a device.
    asked = SimpleNamespace(compute_capability=capability)
    with _lock, patch("numba.cuda.dispatcher.get_current_device", lambda: asked):
        return cuda.compile_ptx(variant.function, signature, cc=capability)[0]


def machine_code(variant: Variant, capability: tuple[int, ...]) -> tuple[str, bytes]:
    """The kernel's symbol, and a cubin: a driver refuses PTX from a toolkit newer than itself."""
    file = CacheFile(variant.function, (variant.kinds, capability, version("numba-cuda")), "cubin")
    if (stored := file.read()) is None:
        logger.info("compiling cuda_%s", variant.function.__name__)
        stored = b"\n".join(_assemble(to_ptx(variant, capability), capability))
        file.write(stored)
    entry, _, code = stored.partition(b"\n")
    return entry.decode(), code


def _assemble(ptx: str, capability: tuple[int, ...]) -> tuple[bytes, bytes]:
    from cuda.core import Linker, LinkerOptions, ObjectCode

    options = LinkerOptions(arch="sm_{}{}".format(*capability), max_register_count=_MAX_REGISTERS)
    linked = Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin")
    return re.findall(r"\.entry (\w+)", ptx)[0].encode(), bytes(linked.code)


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, np.dtype):
        return numba.types.CPointer(numba.from_dtype(kind))
    if isinstance(kind, int):
        return numba.types.literal(kind)
    return {None: numba.types.none, int: numba.int64, float: numba.float64}[kind]
