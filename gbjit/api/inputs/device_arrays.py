"""Arrays on a GPU, taken from and given to other libraries by `__cuda_array_interface__`."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from gbjit.api.common.arrays import Array
from gbjit.kernels.cuda import columns
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """Starts at the byte `offset` of `memory`. `strides` are in bytes too."""

    memory: Buffer
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def over(cls, buffer: Buffer, *shape: int) -> Self:
        """Return a view of a whole buffer, in C order. By default it is flat."""
        shape = shape or (buffer.size,)
        return cls(buffer, 0, buffer.dtype, shape, _c_strides(shape, buffer.dtype))

    @classmethod
    def of(cls, array: Array) -> Self:
        return cls.over(Buffer.of(array), *array.shape)

    @classmethod
    def borrowed(cls, name: str, value: Any) -> "DeviceArray":
        """View another library's array, once the work that is queued on it has finished."""
        if isinstance(value, DeviceArray):
            return value
        described = value.__cuda_array_interface__
        dtype = np.dtype(described["typestr"])
        shape = tuple(map(int, described["shape"]))
        if dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {dtype} values")
        if described.get("mask") is not None:
            raise TypeError(f"{name} is a masked array on a GPU; fill in its missing values")
        strides = tuple(map(int, described.get("strides") or _c_strides(shape, dtype)))
        if not math.prod(shape):
            return cls.over(Buffer.empty(0, dtype), *shape)

        reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        offset = -sum(min(0, reach) for reach in reaches)
        address = described["data"][0] - offset
        n_bytes = sum(map(abs, reaches)) + dtype.itemsize
        if not (gpu().can_read(address) and gpu().can_read(address + n_bytes - 1)):
            raise ValueError(f"{name} does not lie on the first visible GPU, which gbjit uses")
        if "stream" not in described:  # as from PyTorch, so its work may be on any
            gpu().wait_for_all()
        elif described["stream"] is not None:
            gpu().wait(described["stream"])
        memory = Buffer(address, n_bytes, np.dtype(np.uint8), value)
        return cls(memory, offset, dtype, shape, strides)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_native(self) -> bool:
        """Say whether a kernel can read it as it is."""
        dtype = self.dtype
        places = (self.memory.address, self.offset, *self.strides)
        is_known = dtype.isnative and (dtype.kind in "biu" or dtype.char in "fd")
        return is_known and not any(place % dtype.itemsize for place in places)

    @property
    def walk(self) -> tuple[Buffer, int, int]:
        """Return one native column as kernels take it: (values, first, step)."""
        size = self.dtype.itemsize
        values = self.memory.view(np.int8 if self.dtype == bool else self.dtype)
        return values, self.offset // size, self.strides[0] // size

    def columns(self) -> "list[DeviceArray]":
        offsets = [0] if self.ndim == 1 else [k * self.strides[1] for k in range(self.shape[1])]
        rest = self.dtype, self.shape[:1], self.strides[:1]
        return [DeviceArray(self.memory, self.offset + offset, *rest) for offset in offsets]

    def gathered(self, dtype: DTypeLike) -> Buffer:
        """Return a copy of one native column."""
        out = Buffer.empty(len(self), dtype)
        values, first, step = self.walk
        columns.gather(grid_for(out.size), values, first, step, out.size, out)
        return out

    def extremes(self, rows: Buffer | None = None) -> tuple[float, float]:
        """Return the least and greatest of one native column, or zeros. NaN counts as infinity."""
        n_rows = len(self if rows is None else rows)
        n_blocks, n_threads, _ = grid_for(n_rows)
        if not n_blocks:
            return 0.0, 0.0
        found = Buffer.empty(2 * n_blocks, np.float64, on_host=True)
        grid = n_blocks, n_threads, 16 * n_threads
        values, first, step = self.walk
        columns.value_range(grid, values, first, step, rows, n_rows, found)
        gpu().wait()
        high, negated = found.on_host().reshape(-1, 2).max(axis=0).tolist()
        return -negated, high

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self.memory.lend()
        address = self.memory.address + self.offset if math.prod(self.shape) else 0
        is_plain = self.strides == _c_strides(self.shape, self.dtype)
        return {
            "version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": (address, False),
            "strides": None if is_plain else self.strides, "stream": None,
        }  # fmt: skip

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an array on a GPU cannot become a NumPy array without a copy")
        array = np.ndarray(self.shape, self.dtype, self.memory.read(), self.offset, self.strides)
        return np.asarray(array, dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<array on the GPU: shape {self.shape}, {self.dtype}>"

    def __reduce__(self) -> Any:
        raise TypeError("an array on the GPU cannot be pickled or copied; np.asarray downloads it")


def _c_strides(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
