"""Batches that wait in a temporary file, so that later passes need not read their source again."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, TypeVar

IN_MEMORY = 1 << 22  # bytes; small data never meets the disk

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """Fill it, then make one pass at a time. Closing it deletes the file."""

    def __init__(self) -> None:
        self._file, self._n_items = tempfile.SpooledTemporaryFile(IN_MEMORY), 0  # noqa: SIM115

    def append(self, item: Item) -> None:
        try:
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror}: batches wait in {tempfile.gettempdir()} for their next pass; "
                "set TMPDIR to a folder with more room",
            ) from None
        self._n_items += 1

    def __iter__(self) -> Iterator[Item]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._n_items))

    def close(self) -> None:
        self._file.close()
