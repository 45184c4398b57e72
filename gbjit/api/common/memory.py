"""Where the arrays that grow with the data lie: in the process's own memory, or in a cache.

A cache's files have no names. The system deletes each with the last array that maps it, however
the process ends, and nobody can cut one short under a kernel.
"""

import math
import mmap
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from gbjit.api.common.arrays import Array, aligned_empty
from gbjit.api.common.spool import Shelf, Spool, temporary_file, writing_in

AT_ONCE = 1 << 20  # entries that a cache's user works on in memory

Shape = int | tuple[int, ...]


class Allocator:
    """The process's own."""

    folder: Path | None = None

    @property
    def at_once(self) -> int:
        """The entries that a step may need temporary arrays for."""
        return sys.maxsize

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """It starts on a cache line."""
        return aligned_empty(shape, dtype, np.zeros)

    def keep(self, array: Array) -> Array:
        """The array if it lies in such memory, or else a copy that does."""
        return array

    def shelf(self) -> AbstractContextManager[Shelf[Any]]:
        """A list for the pieces of something large."""
        return nullcontext([])

    def building(self) -> AbstractContextManager[None]:
        """If the block fails, what it took is given back at once."""
        return nullcontext()


MEMORY = Allocator()


class Cache(Allocator):
    """Shared maps of files. The system pages them out at will, and RLIMIT_DATA ignores them."""

    folder: Path

    def __init__(self, folder: Any) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"cache_dir must be the path of a folder, not {folder!r}")
        if folder == "":
            raise ValueError('cache_dir is empty; for the working folder, give "."')
        self.folder = Path(folder).expanduser().resolve()  # the working directory may change
        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"cache_dir must be a folder, but {self.folder} is a file")
        self.empty(1, np.uint8)  # so that a folder that takes no files fails before a long read

    @property
    def at_once(self) -> int:
        return AT_ONCE

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        size = math.prod(map(int, np.atleast_1d(shape))) * np.dtype(dtype).itemsize
        if not size:
            return np.empty(shape, dtype)
        with self.new_file() as file:
            with writing_in(self.folder):
                _reserve(file, size)
            return self.mapped(file, dtype).reshape(shape)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.empty(shape, dtype)  # as any new file

    def keep(self, array: Array) -> Array:
        if is_cached(array):
            return array
        kept = self.empty(array.shape, array.dtype)
        kept[...] = array
        return kept

    def shelf(self) -> AbstractContextManager[Shelf[Any]]:
        return closing(Spool(self.folder))

    @contextmanager
    def building(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            _drop_locals(error)
            raise

    def new_file(self) -> AbstractContextManager[IO[bytes]]:
        return temporary_file(self.folder)

    def mapped(self, file: IO[bytes], dtype: DTypeLike) -> Array:
        """All that was written to a file of this cache, which may then be closed."""
        with writing_in(self.folder):
            if not file.seek(0, os.SEEK_END):  # which also flushes it
                return np.empty(0, dtype)
            return np.frombuffer(_Mapping(file.fileno(), 0), dtype)


class _Mapping(mmap.mmap):
    """Tells a cache's arrays from those that map a user's file."""


def is_cached(array: Array) -> bool:
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return isinstance(owner, _Mapping)


def _reserve(file: IO[bytes], size: int) -> None:
    """A write through a map that finds the disk full kills the process, so take the blocks now."""
    if sys.platform == "linux":
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        file.writelines(bytes(min(AT_ONCE, size - at)) for at in range(0, size, AT_ONCE))


def _drop_locals(error: BaseException | None) -> None:
    """Ours would hold their files for as long as the error is kept, as a notebook keeps it."""
    while error is not None:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("gbjit."):
                with suppress(RuntimeError):  # it is still running
                    frame.clear()
        error = error.__context__
