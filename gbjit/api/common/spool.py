"""Batches that wait in a temporary file, so that later passes need not read their source again."""

import errno
import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Generic, TypeAlias, TypeVar

_ALIGNMENT = 64

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """A list whose items come back with their arrays mapped, and read-only."""

    def __init__(self, cache_dir: Path | None = None) -> None:
        self._cache_dir, self._stack = cache_dir, ExitStack()
        self._file = self._stack.enter_context(temporary_file(cache_dir))
        self._items: list[tuple[int, list[slice]]] = []  # where each starts, and its pieces

    def append(self, item: Item) -> None:
        self._items.append(self._write(item))

    def extend(self, items: Iterable[Item]) -> None:
        self._items.extend(map(self._write, items))

    def pop(self) -> Item:
        return self._read(*self._items.pop())

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, i: int) -> Item:
        return self._read(*self._items[i])

    def __setitem__(self, i: int, item: Item) -> None:
        self._items[i] = self._write(item)

    def __iter__(self) -> Iterator[Item]:
        return (self._read(*place) for place in self._items)

    def close(self) -> None:
        """Deletes the file."""
        self._stack.close()

    def _write(self, item: Item) -> tuple[int, list[slice]]:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(item, 5, buffer_callback=arrays.append)
        with writing_in(self._cache_dir):
            start, pieces = self._align(mmap.ALLOCATIONGRANULARITY), []
            for piece in memoryview(rest), *(array.raw() for array in arrays):
                at = self._align(_ALIGNMENT) - start
                pieces.append(slice(at, at + self._file.write(piece)))
            self._file.flush()
        return start, pieces

    def _read(self, start: int, pieces: list[slice]) -> Item:
        size, file = pieces[-1].stop, self._file.fileno()
        with writing_in(self._cache_dir):  # a private map would count toward RLIMIT_DATA
            content = memoryview(mmap.mmap(file, size, offset=start, access=mmap.ACCESS_READ))
        return pickle.loads(content[pieces[0]], buffers=[content[at] for at in pieces[1:]])

    def _align(self, multiple: int) -> int:
        self._file.write(bytes(-self._file.tell() % multiple))
        return self._file.tell()


Shelf: TypeAlias = list[Item] | Spool[Item]


@contextmanager
def temporary_file(cache_dir: Path | None) -> Iterator[IO[bytes]]:
    with writing_in(cache_dir):
        if cache_dir is not None:  # it looks empty, so it may have been removed
            cache_dir.mkdir(parents=True, exist_ok=True)
        file = tempfile.TemporaryFile(dir=cache_dir)  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):  # it tries once more to write what did not fit
            file.close()


@contextmanager
def writing_in(cache_dir: Path | None) -> Iterator[None]:
    """Our temporary files have no names, so an error says which folder, and what chose it."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EMFILE:
            advice = "each array in a cache keeps one open; drop some, or raise `ulimit -n`"
        elif cache_dir is None:
            advice = (
                f"batches wait in {tempfile.gettempdir()} for their next pass; "
                "set TMPDIR to a folder with more room"
            )
        else:
            advice = f"the cache cannot be written to {cache_dir}; give another cache_dir"
        raise OSError(error.errno, f"{error.strerror}: {advice}") from None
