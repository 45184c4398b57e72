"""Gathering a matrix's rows: as one page in memory, or as many in a cache."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import IO, NamedTuple, TypeVar

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.errors import RowError
from gbjit.api.common.memory import Allocator, Cache
from gbjit.api.common.scalars import check_shape
from gbjit.api.common.spool import writing_in
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.pieces import ranges_of, row_pieces
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.api.matrix.entries import Entries
from gbjit.api.matrix.page import CSCPage
from gbjit.api.matrix.push import push_dense, push_sparse

PAGE_ENTRIES = 1 << 22  # 32 MB, which a column page is made from in memory

Page = TypeVar("Page", bound=CSCPage)


class Paged(NamedTuple):
    entries: Entries
    page_ptr: tuple[int, ...]  # page i is the rows page_ptr[i]:page_ptr[i + 1]

    @classmethod
    def of(cls, entries: Entries, memory: Allocator, batch_ends: Iterable[int] = ()) -> "Paged":
        """In a cache, a page ends where a batch does, or where it is full."""
        if memory.folder is None or not entries.n_segments:
            return cls(entries, (0, entries.n_segments))
        stops = [
            first + rows.stop
            for first, end in pairwise((0, *batch_ends, entries.n_segments))
            for rows in ranges_of(entries.indptr[first : end + 1], PAGE_ENTRIES)
        ]
        return cls(entries, (0, *stops))


class Rows:
    """Takes batch after batch."""

    def __init__(self, memory: Allocator, missing: np.float32, n_threads: int) -> None:
        self._memory = memory
        self._missing = missing
        self._n_threads = n_threads
        self._entries = Entries.empty()

    def push(self, batch: Batch) -> None:
        check_shape(self._entries.n_segments + batch.n_rows, batch.n_cols)
        self._entries = self._pushed(self._entries, batch)

    def finish(self) -> Paged:
        return Paged.of(self._entries, self._memory)

    def _pushed(self, entries: Entries, batch: Batch) -> Entries:
        if isinstance(batch, SparseBatch):
            return push_sparse(entries, batch, self._missing, self._n_threads)[0]
        return push_dense(entries, batch, self._missing, self._n_threads)[0]


class _CachedRows(Rows):
    """All pages share three files, since each map of a file keeps a descriptor open."""

    def __init__(
        self, cache: Cache, missing: np.float32, n_threads: int, files: list[IO[bytes]]
    ) -> None:
        super().__init__(cache, missing, n_threads)
        self._cache = cache
        self._files = files
        self._batch_ends = [0]
        self._nnz = 0
        self._write(*self._entries.buffers)

    def push(self, batch: Batch) -> None:
        check_shape(n_rows := self._batch_ends[-1] + batch.n_rows, batch.n_cols)
        for first_row, piece in row_pieces(batch, self._cache):
            try:
                own = self._pushed(Entries.empty(), piece)
            except RowError as error:
                raise error.moved(first_row) from None
            self._write(own.indptr[1:] + self._nnz, own.indices, own.data)
            self._nnz += own.nnz
        self._batch_ends.append(n_rows)

    def finish(self) -> Paged:
        dtypes = (buffer.dtype for buffer in self._entries.buffers)
        entries = Entries.of(*map(self._cache.mapped, self._files, dtypes))
        return Paged.of(entries, self._cache, self._batch_ends)

    def _write(self, *arrays: Array) -> None:
        with writing_in(self._cache.folder):
            for file, array in zip(self._files, arrays, strict=True):
                file.write(array.data)


@contextmanager
def gathering(memory: Allocator, missing: np.float32, n_threads: int) -> Iterator[Rows]:
    if not isinstance(memory, Cache):
        yield Rows(memory, missing, n_threads)
        return
    with ExitStack() as stack:
        files = [stack.enter_context(memory.new_file()) for _ in range(3)]
        yield _CachedRows(memory, missing, n_threads, files)


def moved_to(memory: Allocator, pages: Iterator[Page], n_words: int) -> Iterator[Page]:
    """New pages with so many entries and offsets in all, of 8 bytes each.

    Small ones share a file, which goes with the last.
    """
    room = np.empty(0, np.int64)
    for page in pages:
        if memory.folder is not None:
            size = len(page.indptr) + page.nnz
            if len(room) < size:
                room = memory.empty(max(size, min(n_words, PAGE_ENTRIES)), np.int64)
            indptr, entries, room = np.split(room, [len(page.indptr), size])
            indices, data = np.split(entries.view(np.int32), 2)
            data = data.view(np.float32)
            indptr[:], indices[:], data[:] = page.indptr, page.indices, page.data
            page._entries = Entries.of(indptr, indices, data)
            n_words = n_words - size
        yield page
