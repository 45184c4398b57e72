"""Compile one signature of a kernel, through a disk cache that is never stale.

Numba's own cache looks only at the kernel's file and ignores compile options. So each compiled
variant gets its own name, made from all the kernel sources, the options and the signature.
One signature per name also keeps two processes from writing different code to one file.
"""

import gc
import hashlib
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event

logger = logging.getLogger("gbjit")


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


# Read at import, so that it describes the code that this process runs.
SOURCES = digest(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def compile_variant(
    function: Callable[..., Any], signature: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Return a dispatcher that holds `function` compiled for `signature` alone."""
    config = numba.config
    settings = (signature, options, numba.__version__, config.BOUNDSCHECK, config.OPT)
    variant = FunctionType(function.__code__, function.__globals__, function.__name__)
    variant.__qualname__ = f"{function.__name__}.{SOURCES}.{digest([repr(settings).encode()])}"

    def build(dispatcher: Any) -> Any:
        with event.install_listener("numba:compile", _CacheMiss(dispatcher)), _without_collector():
            dispatcher.compile(signature)
        return dispatcher

    try:
        cached = numba.njit(cache=True, **options)(variant)
    except RuntimeError:  # no folder is writable
        return build(numba.njit(**options)(variant))
    try:
        return build(cached)
    except Exception as error:  # unpickling a damaged file can raise anything
        uncached = build(numba.njit(**options)(variant))  # raises again if the kernel is at fault
        pattern = f"*.{variant.__qualname__}-*"
        folder = Path(cached.stats.cache_path)
        remove(folder.glob(pattern))
        warnings.warn(
            f"the kernel cache {folder / pattern} is unusable ({error}); compiling without it",
            RuntimeWarning,
            stacklevel=2,
        )
        return uncached


@contextmanager
def _without_collector() -> Iterator[None]:
    """Compiling makes millions of objects that last, and searching them for garbage is a waste."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


class _CacheMiss(event.Listener):  # type: ignore[misc]
    """Announces a compilation, and drops what earlier sources left of the same kernel."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is not self._dispatcher:
            return
        name = self._dispatcher.py_func.__name__
        logger.info("compiling %s", name)
        if folder := self._dispatcher.stats.cache_path:
            remove(p for p in Path(folder).glob(f"*.{name}.*.nb[ic]") if SOURCES not in p.name)

    def on_end(self, ended: Any) -> None:
        pass
