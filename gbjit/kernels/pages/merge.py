"""XGBoost's PushCSC: in each column, one page's entries followed by another's."""

from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, unsigned


@serial
def _merge_block(first_ptr: In, first: In, second_ptr: In, second: In, out: Out) -> None:
    for j in range(len(first_ptr) - 1):
        shift = second_ptr[j]
        for k in range(first_ptr[j], first_ptr[j + 1]):
            out[unsigned(k + shift)] = first[unsigned(k)]
        shift = first_ptr[j + 1]
        for k in range(second_ptr[j], second_ptr[j + 1]):
            out[unsigned(k + shift)] = second[unsigned(k)]


@kernel
def merge_columns(
    first_ptr: In, first: In, second_ptr: In, second: In, blocks: In, out: Out
) -> None:
    """Merge the indices, or the values, of two pages of equal width.

    The result's offsets are first_ptr + second_ptr, so every block of columns knows its place.
    """
    for b in prange(len(blocks) - 1):
        start, stop = blocks[b], blocks[b + 1] + 1
        _merge_block(first_ptr[start:stop], first, second_ptr[start:stop], second, out)
