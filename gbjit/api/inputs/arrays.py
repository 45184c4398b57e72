"""Turning array-likes into NumPy arrays that kernels can read."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.devices import downloaded, is_on_device
from gbjit.api.inputs.objects import first_misfit, unboxed
from gbjit.kernels.inputs.indices import index_range
from gbjit.kernels.jit.threads import even_blocks, threads_for


def as_numbers(name: str, value: Any, *, reads_text: bool = False) -> Array:
    """Read real numbers of any shape, copying only objects and text. Nulls are masked."""
    if type(value) is np.ndarray:
        array = value
    elif isinstance(value, np.ma.MaskedArray):
        array = value if np.ma.is_masked(value) else np.asarray(value)
    elif isinstance(
        value, np.ndarray | memoryview | list | tuple | range | int | float | np.generic
    ):
        try:
            # np.asarray would drop the masks of rows that are masked arrays.
            if isinstance(value, list | tuple) and np.ma.MaskedArray in map(type, value):
                return as_numbers(name, np.ma.stack(value))
            array = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name} has rows of different lengths") from error
    elif is_on_device(value):
        array = downloaded(name, value)
    else:
        from gbjit.api.inputs.series import frame_numbers  # narwhals is slow to import

        array = frame_numbers(name, value)
    if array.dtype.kind in ("OSUT" if reads_text else "O") and array.ndim:
        array = unboxed(array, reads_text=reads_text)
    if array.dtype.kind not in "biuf":
        found = f"{array.dtype} values" if array.ndim else type(value).__name__
        found += first_misfit(array) if array.ndim and array.dtype == object else ""
        advice = "; a missing one is NaN" if name == "X" else ""
        raise TypeError(f"{name} must hold real numbers, not {found}{advice}")
    return array


def is_native(array: Array) -> bool:
    """Say whether a kernel can read this array as it is."""
    dtype = array.dtype
    return (
        not isinstance(array, np.ma.MaskedArray)
        and dtype.isnative
        and array.flags.aligned
        and (dtype.kind in "iu" or dtype.char in "fd")
    )


def exact_float(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """float32 if that holds every value of `dtype`, else float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def copy_as_floats(source: Array, out: Array) -> Array:
    """Fill `out` from `source`: masked cells become NaN, and values too large become infinite."""
    with np.errstate(over="ignore"):
        out[...] = np.ma.getdata(source)
    if isinstance(source, np.ma.MaskedArray):
        out[np.ma.getmaskarray(source)] = np.nan
    return out


def as_floats(array: Array, dtype: DTypeLike) -> Array:
    return copy_as_floats(array, np.empty(array.shape, dtype))


def as_native_indices(indices: Array) -> Array:
    """Return contiguous int32 or int64. uint64 values past 2**63 turn negative, so stay invalid."""
    dtype = np.int32 if np.can_cast(indices.dtype, np.int32) else np.int64
    return np.require(indices, dtype, ["C", "A"])


def extremes(indices: Array, n_threads: int, narrow: Array | None = None) -> tuple[int, int]:
    """Find the least and greatest of native indices, or (0, -1), and copy them to `narrow`."""
    if not len(indices):
        return 0, -1
    n_threads = threads_for(len(indices) // 4, n_threads)
    found = np.empty((n_threads, 2), np.int64)
    index_range(indices, even_blocks(len(indices), n_threads), narrow, found, n_threads=n_threads)
    lows, highs = zip(*found.tolist(), strict=True)
    return min(lows), max(highs)
