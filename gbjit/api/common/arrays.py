"""Our own arrays: allocating them, protecting them, and offsets into them."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_CACHE_LINE = 64


def read_only(array: Array) -> Array:
    """A view that cannot be made writable again."""
    return np.asarray(array.data.toreadonly())


def aligned_empty(
    shape: tuple[int, ...], dtype: DTypeLike, allocate: Callable[..., Array] = np.empty
) -> Array:
    """A new array on a cache line, so that no vector or tile row straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = allocate(n_bytes + _CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))
    return np.ndarray(shape, dtype, buffer, -address % _CACHE_LINE)


def offsets_of(sizes: Any) -> Array:
    """Where each piece starts if they are laid end to end, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges start:start + length, one after another."""
    offsets = offsets_of(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def segment_range(indptr: Array, some: slice) -> tuple[Array, slice]:
    """For a range of segments: their offsets from 0, which may be a view, and their entries."""
    own = indptr[some.start : some.stop + 1]
    return own - own[0] if own[0] else own, slice(own[0], own[-1])


def per_thread(n_threads: int, size: int, dtype: DTypeLike) -> Array:
    """At least so much scratch for each thread, on cache lines of its own."""
    step = _CACHE_LINE // math.gcd(_CACHE_LINE, np.dtype(dtype).itemsize)
    return aligned_empty((n_threads, (size // step + 2) * step), dtype)
