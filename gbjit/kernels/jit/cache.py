"""Compile one signature of a kernel, through a disk cache that is never stale.

Numba's own cache looks only at the kernel's file, ignores compile options, and skips a folder
that it cannot write to. So each variant has one file here, whose name is made from all that its
code depends on: the sources, the signature, the options, Numba's settings and the processor.
"""

import gc
import logging
import os
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

from gbjit.kernels.jit.sources import FOLDER, PACKAGE, digest, fingerprint, is_tracked

logger = logging.getLogger("gbjit")

_CODE_SETTINGS = (
    "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "ENABLE_PROFILING",
    "DEBUGINFO_DEFAULT", "EXTEND_VARIABLE_LIFETIMES", "DEBUG_JIT",
)  # fmt: skip


class CacheFile:
    """Where one variant's code is kept. It is read from any folder that has it."""

    def __init__(self, function: Callable[..., Any], settings: Any, suffix: str) -> None:
        module = function.__module__.removeprefix(f"{PACKAGE}.")
        self._kernel = f"{module}.{function.__name__}"
        self._sources = fingerprint(function.__module__)
        self._suffix = suffix
        self.tag = f"{self._sources}.{digest([repr(settings).encode()])}"
        self._name = f"{self._kernel}.{self.tag}.{suffix}"

    def read(self) -> bytes | None:
        for folder in _folders():
            with suppress(OSError):
                check, _, code = (folder / self._name).read_bytes().partition(b"\n")
                if check == digest([code]).encode():  # else it is damaged, and is compiled again
                    return code
        return None

    def write(self, code: bytes) -> None:
        """To the first folder that allows it, where it replaces what earlier sources left."""
        for folder in _folders():
            draft = folder / f"{secrets.token_hex(8)}.tmp"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(digest([code]).encode() + b"\n" + code)
                draft.replace(folder / self._name)
                for path in folder.glob(f"{self._kernel}.*.{self._suffix}"):
                    if self._sources not in path.name:
                        path.unlink(missing_ok=True)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()


def _folders() -> tuple[Path, Path]:
    install = f"gbjit_{digest([os.fsencode(FOLDER)])}"  # so that two do not evict each other
    chosen = numba.config.CACHE_DIR
    first = Path(chosen, install) if chosen else FOLDER / "__pycache__"
    return first, Path(user_cache_dir("numba", False), install)


def compile_variant(
    function: Callable[..., Any], signature: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Return a dispatcher that holds `function` compiled for `signature` alone."""
    if not is_tracked(function.__module__):  # nothing would notice an edit to it
        return _compiled(numba.njit(**options)(function), signature)
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    processor = cpu_target.target_context.codegen().magic_tuple()
    settings = [getattr(numba.config, name) for name in _CODE_SETTINGS]
    file = CacheFile(function, (signature, options, versions, processor, settings), "nbc")
    variant = FunctionType(function.__code__, function.__globals__, function.__name__)
    variant.__qualname__ = f"{function.__name__}.{file.tag}"  # its symbol, which must be unique
    dispatcher = numba.njit(**options)(variant)
    dispatcher._cache = _Overloads(file, function.__name__)
    return _compiled(dispatcher, signature)


class _Overloads(NullCache):  # type: ignore[misc]
    """A `CacheFile` as the cache of one of Numba's dispatchers."""

    def __init__(self, file: CacheFile, name: str) -> None:
        self._file = file
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (code := self._file.read()) is None:
            logger.info("compiling %s", self._name)
            return None
        context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses that hold in this process alone
            self._file.write(serialize.dumps(result._reduce()))


def _compiled(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    was_collecting = gc.isenabled()
    try:
        gc.disable()  # compiling makes millions of objects that last, so a search is a waste
        dispatcher.compile(signature)
    finally:
        if was_collecting:
            gc.enable()
    return dispatcher
