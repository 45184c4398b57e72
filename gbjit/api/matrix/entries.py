"""The three arrays of a page, and the operations that make new ones from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of, segment_range
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.inputs.arrays import extremes
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.pages import merge, slicing, sorting
from gbjit.kernels.pages.transpose import Segments


@dataclass(frozen=True)
class Entries:
    """Segments (rows or columns) of entries, in buffers that may have room for more.

    What has been filled in never changes, so views of it stay valid for ever.
    """

    buffers: tuple[Array, Array, Array]
    n_segments: int
    nnz: int

    @classmethod
    def of(cls, indptr: Array, indices: Array, data: Array) -> Self:
        return cls((indptr, indices, data), len(indptr) - 1, len(indices))

    @classmethod
    def empty(cls) -> Self:
        return cls.of(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))

    @property
    def indptr(self) -> Array:
        return self.buffers[0][: self.n_segments + 1]

    @property
    def indices(self) -> Array:
        return self.buffers[1][: self.nnz]

    @property
    def data(self) -> Array:
        return self.buffers[2][: self.nnz]

    def as_segments(self) -> Segments:
        return Segments(self.indptr, self.indices, self.data)

    def as_batch(self, by_column: bool, width: int, schema: Schema, n_threads: int) -> SparseBatch:
        shape = (width, self.n_segments) if by_column else (self.n_segments, width)
        n_indexed = extremes(self.indices, n_threads)[1] + 1
        arrays = self.indptr, self.indices, self.data
        return SparseBatch(*arrays, by_column, *shape, n_indexed, schema)

    def segments(self, some: slice) -> "Entries":
        """Return a range of them, which shares the indices and the values."""
        indptr, own = segment_range(self.indptr, some)
        return Entries.of(indptr, self.indices[own], self.data[own])

    def reserve(self, n_segments: int, nnz: int) -> "Entries":
        """Return these entries followed by so many more, which the caller must fill in."""
        indptr, indices, data = self.buffers
        buffers = (
            _grown(indptr, self.n_segments + 1, n_segments),
            _grown(indices, self.nnz, nnz),
            _grown(data, self.nnz, nnz),
        )
        return Entries(buffers, self.n_segments + n_segments, self.nnz + nnz)


def _grown(buffer: Array, n_used: int, n_more: int) -> Array:
    if n_used + n_more <= len(buffer):
        return buffer
    # Doubling makes many small pushes linear in all; room that is never touched costs no memory.
    larger = np.empty(max(n_used + n_more, 2 * n_used), buffer.dtype)
    larger[:n_used] = buffer[:n_used]
    return larger


def merge_segments(first: Entries, second: Entries, n_threads: int) -> Entries:
    """Give each segment the entries of `first` and then those of `second`."""
    indptr = first.indptr + second.indptr
    n_threads = threads_for(int(indptr[-1]), n_threads)
    blocks = balanced_blocks(indptr, n_threads)

    def merged(ours: Array, theirs: Array) -> Array:
        out = np.empty(indptr[-1], ours.dtype)
        merge.merge_columns(
            first.indptr, ours.view(np.int32), second.indptr, theirs.view(np.int32),
            blocks, out.view(np.int32), n_threads=n_threads,
        )  # fmt: skip
        return out

    return Entries.of(
        indptr, merged(first.indices, second.indices), merged(first.data, second.data)
    )


def sort_segments(entries: Entries, n_threads: int, *, by_value: bool) -> Entries:
    """Put each segment in stable order of its indices or of its values."""
    n_threads = threads_for(8 * entries.nnz, n_threads)
    blocks = balanced_blocks(entries.indptr, n_threads)
    lengths = np.split(np.diff(entries.indptr), blocks[1:-1])
    spare_ptr = np.cumsum([0] + [2 * block.max(initial=0) for block in lengths])
    bits = entries.data.view(np.int32)
    keys, others = (bits, entries.indices) if by_value else (entries.indices, bits)
    new_keys, new_others = np.empty(entries.nnz, np.int32), np.empty(entries.nnz, np.int32)
    sorting.sort_segments(
        entries.indptr, keys, others, blocks, np.empty((n_threads, sorting.N_DIGITS), np.int64),
        spare_ptr, np.empty(spare_ptr[-1], np.int32), new_keys, new_others, n_threads=n_threads,
    )  # fmt: skip
    indices, bits = (new_others, new_keys) if by_value else (new_keys, new_others)
    return Entries.of(entries.indptr, indices, bits.view(np.float32))


def take_spans(
    entries: Entries, starts: Array, stops: Array, n_threads: int, memory: Allocator = MEMORY
) -> Entries:
    """Return a segment for each of the trusted ranges starts[i]:stops[i] of the entries."""
    indptr = offsets_of(stops - starts)
    n_threads = threads_for(int(indptr[-1]), n_threads)
    indices, data = memory.empty(indptr[-1], np.int32), memory.empty(indptr[-1], np.float32)
    slicing.copy_spans(
        entries.indices, entries.data, starts, indptr, balanced_blocks(indptr, n_threads),
        indices, data, n_threads=n_threads,
    )  # fmt: skip
    return Entries.of(memory.keep(indptr), indices, data)


def first_from(entries: Entries, index: int, n_threads: int) -> Array:
    """Find in each sorted segment the first entry whose index is not below `index`."""
    n_threads = threads_for(8 * entries.n_segments, n_threads)
    places = np.empty(entries.n_segments, np.int64)
    blocks = balanced_blocks(entries.indptr, n_threads)
    slicing.find_index(entries.indptr, entries.indices, index, blocks, places, n_threads=n_threads)
    return places
