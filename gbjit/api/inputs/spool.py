"""Batches that wait in a temporary file, so that later passes need not read their source again."""

import mmap
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, TypeVar

_ALIGNMENT = 64

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """An item comes back with its arrays mapped, not read, and changes to them are not kept."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._items: list[tuple[int, list[slice]]] = []  # where each starts, and its pieces

    def append(self, item: Item) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(item, 5, buffer_callback=arrays.append)
        try:
            start, pieces = self._align(mmap.ALLOCATIONGRANULARITY), []
            for piece in memoryview(rest), *(array.raw() for array in arrays):
                at = self._align(_ALIGNMENT) - start
                pieces.append(slice(at, at + self._file.write(piece)))
            self._file.flush()
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror}: batches wait in {tempfile.gettempdir()} for their next pass; "
                "set TMPDIR to a folder with more room",
            ) from None
        self._items.append((start, pieces))

    def __iter__(self) -> Iterator[Item]:
        for start, pieces in self._items:
            size, file = pieces[-1].stop, self._file.fileno()
            content = memoryview(mmap.mmap(file, size, offset=start, access=mmap.ACCESS_COPY))
            yield pickle.loads(content[pieces[0]], buffers=[content[at] for at in pieces[1:]])

    def close(self) -> None:
        """Deletes the file."""
        with suppress(OSError):  # it tries once more to write what did not fit
            self._file.close()

    def _align(self, multiple: int) -> int:
        self._file.write(bytes(-self._file.tell() % multiple))
        return self._file.tell()
