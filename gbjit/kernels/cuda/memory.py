"""Device memory. Freed blocks are kept for the next tree, since the driver is slow to give any."""

import ctypes
from _thread import interrupt_main
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from threading import Timer
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gbjit.kernels.cuda.runtime import gpu

MAX_SPARE_BYTES = 1 << 30

T = TypeVar("T")

# By size and place. Blocks return from any thread, even inside an allocation, so there is no lock.
_spare: defaultdict[tuple[int, bool], list[int]] = defaultdict(list)


def release_spare() -> None:
    for (_, on_host), addresses in list(_spare.items()):
        with suppress(IndexError):
            while True:
                gpu().free(addresses.pop(), on_host)


def making_room(request: Callable[[], T], n_bytes: int = 0, on_host: bool = False) -> T:
    """Make a request that takes memory, and if that is short, again without the spare blocks."""
    with suppress(MemoryError):
        return request()
    release_spare()
    try:
        return request()
    except MemoryError:
        needed = f"gbjit needs {n_bytes / 2**20:,.1f} MiB more of" if n_bytes else "a kernel needs"
        if on_host:
            raise MemoryError(f"{needed} pinned host memory, which the driver refuses") from None
        raise MemoryError(
            f"{needed} device memory, and the {gpu().name} has "
            f'{gpu().free_bytes() / 2**20:,.1f} MiB free; use less data, or device="cpu"'
        ) from None


def _allocate(n_bytes: int, on_host: bool) -> int:
    with suppress(IndexError):
        return _spare[n_bytes, on_host].pop()
    return making_room(lambda: gpu().allocate(n_bytes, on_host), n_bytes, on_host)


class _Block:
    address, is_lent = 0, False

    def __init__(self, n_bytes: int, on_host: bool) -> None:
        step = max(512, 1 << n_bytes.bit_length() >> 5)  # so that near sizes can share blocks
        self._key = (n_bytes // step + 1) * step, on_host
        self.address = _allocate(*self._key)

    def __del__(self) -> None:
        try:
            self._give_back()
        except KeyboardInterrupt:  # Python would drop it here, so press Ctrl-C again
            Timer(0.01, interrupt_main).start()
        except Exception:  # at exit, or after a fork, the driver may be gone
            pass

    def _give_back(self) -> None:
        if not self.address:
            return
        if self.is_lent:  # another library may still be reading it, on a stream of its own
            gpu().wait_for_all()
        n_bytes, on_host = self._key
        if n_bytes > MAX_SPARE_BYTES:
            gpu().free(self.address, on_host)
            return
        kept = sum(size * len(addresses) for (size, _), addresses in list(_spare.items()))
        if kept + n_bytes > MAX_SPARE_BYTES:
            release_spare()
        _spare[self._key].append(self.address)


class Buffer:
    """`size` adjacent items that kernels can reach. `owner` keeps them allocated."""

    __slots__ = ("address", "dtype", "owner", "size")

    def __init__(self, address: int, size: int, dtype: np.dtype[Any], owner: Any) -> None:
        self.address, self.size, self.dtype, self.owner = address, size, dtype, owner

    @classmethod
    def empty(cls, size: int, dtype: DTypeLike, on_host: bool = False) -> Self:
        """`on_host` suits small results: kernels write them across the bus, which saves a copy."""
        block = _Block(int(size) * np.dtype(dtype).itemsize, on_host)
        return cls(block.address, int(size), np.dtype(dtype), block)

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        """A flat copy."""
        return cls.empty(array.size, array.dtype).write(array)

    @classmethod
    def sent(cls, array: NDArray[Any]) -> Self:
        """As `of` without a wait, for our own arrays: the driver reads unpinned memory at once."""
        source, buffer = np.ascontiguousarray(array), cls.empty(array.size, array.dtype)
        if source.size:
            gpu().copy(buffer.address, source.ctypes.data, source.nbytes)
        return buffer

    def with_room(self, size: int) -> "Buffer":
        """Itself, or if it is shorter than `size`, a longer one that begins with its items."""
        if size <= self.size:
            return self
        longer = Buffer.empty(size + size // 4, self.dtype)
        longer[:] = self
        return longer

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, span: slice) -> "Buffer":
        start, stop, _ = span.indices(self.size)
        address = self.address + start * self.dtype.itemsize
        return Buffer(address, stop - start, self.dtype, self.owner)

    def __setitem__(self, span: slice, source: "Buffer") -> None:
        """Overwrite the first items of the span."""
        target = self[span]
        assert source.size <= target.size
        if source.size:
            gpu().copy(target.address, source.address, source.nbytes)

    def copy(self) -> "Buffer":
        other = Buffer.empty(self.size, self.dtype)
        other[:] = self
        return other

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def view(self, dtype: DTypeLike) -> "Buffer":
        dtype = np.dtype(dtype)
        return Buffer(self.address, self.nbytes // dtype.itemsize, dtype, self.owner)

    def write(self, array: NDArray[Any]) -> Self:
        """Overwrite the first items."""
        source = np.ascontiguousarray(array, self.dtype)
        assert source.size <= self.size
        if source.size:
            gpu().copy(self.address, source.ctypes.data, source.nbytes)
            gpu().wait()  # a pinned array is read later, when its owner may have changed it
        return self

    def clear(self) -> Self:
        if self.size:
            gpu().clear(self.address, self.nbytes)
        return self

    def read(self) -> NDArray[Any]:
        array = np.empty(self.size, self.dtype)
        if self.size:
            gpu().copy(array.ctypes.data, self.address, self.nbytes)
            gpu().wait()
        return array

    def lend(self) -> None:
        """Make it ready for another library's streams."""
        gpu().wait()
        if isinstance(self.owner, _Block):
            self.owner.is_lent = True

    def on_host(self) -> NDArray[Any]:
        """Items that lie on the host, without a copy. The buffer must outlive the result."""
        raw: Any = (ctypes.c_char * self.nbytes).from_address(self.address)
        return np.frombuffer(raw, self.dtype)
