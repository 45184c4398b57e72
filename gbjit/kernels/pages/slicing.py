"""XGBoost's Slice and SliceCol: both copy one range of entries for each row of the result."""

from numba import prange

from gbjit.kernels.binning.bounds import count_up_to
from gbjit.kernels.jit.compiler import In, Out, kernel, serial, unsigned


@serial
def _copy_block(
    indices: In, data: In, starts: In, indptr: In, new_indices: Out, new_data: Out
) -> None:
    for i in range(len(starts)):
        shift = starts[i] - indptr[i]
        for k in range(indptr[i], indptr[i + 1]):
            new_indices[unsigned(k)] = indices[unsigned(k + shift)]
            new_data[unsigned(k)] = data[unsigned(k + shift)]


@kernel
def copy_spans(
    indices: In, data: In, starts: In, indptr: In, blocks: In, new_indices: Out, new_data: Out
) -> None:
    """Fill each new segment indptr[i]:indptr[i + 1] with the entries from starts[i] on."""
    for b in prange(len(blocks) - 1):
        start, stop = blocks[b], blocks[b + 1]
        _copy_block(indices, data, starts[start:stop], indptr[start:], new_indices, new_data)


@serial
def _find_block(indptr: In, indices: In, index: int, places: Out) -> None:
    for i in range(len(places)):
        places[i] = indptr[i] + count_up_to(indices[indptr[i] : indptr[i + 1]], index - 1)


@kernel
def find_index(indptr: In, indices: In, index: int, blocks: In, places: Out) -> None:
    """For each sorted segment, write where its indices from `index` on begin."""
    for b in prange(len(blocks) - 1):
        _find_block(indptr[blocks[b] :], indices, index, places[blocks[b] : blocks[b + 1]])
