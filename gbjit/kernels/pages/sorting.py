"""XGBoost's SortIndices, SortRows and IsIndicesSorted. Both sorts are stable.

Indices and values are both handled as int32 bit patterns, so one kernel sorts by either.
"""

from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned

SHORT = 48  # up to this length, insertion beats four radix passes
N_DIGITS = 256

Pair = tuple[Out, Out]  # the keys of a segment, and what moves with them


@serial
def _rank(bits: int) -> int:
    """A 32-bit number ordered like the float32 with these bits, with -0.0 equal to 0.0.

    It also keeps the order of indices, which are never negative.
    """
    magnitude = signed(bits) & 0x7FFFFFFF
    return (1 << 31) + (-magnitude if bits < 0 else magnitude)


@serial
def _insertion_sort(source: Pair, target: Pair) -> None:
    (keys, others), (new_keys, new_others) = source, target
    for i in range(len(keys)):
        at = i
        while at > 0 and _rank(new_keys[unsigned(at - 1)]) > _rank(keys[i]):
            new_keys[unsigned(at)] = new_keys[unsigned(at - 1)]
            new_others[unsigned(at)] = new_others[unsigned(at - 1)]
            at -= 1
        new_keys[unsigned(at)], new_others[unsigned(at)] = keys[i], others[i]


@serial
def _sort_by_byte(source: Pair, shift: int, cursors: Out, target: Pair) -> None:
    (keys, others), (new_keys, new_others) = source, target
    cursors[:] = 0
    for i in range(len(keys)):
        cursors[unsigned(_rank(keys[i]) >> shift & 255)] += 1
    at = 0
    for digit in range(N_DIGITS):
        cursors[digit], at = at, at + cursors[digit]
    for i in range(len(keys)):
        byte = unsigned(_rank(keys[i]) >> shift & 255)
        new_keys[unsigned(cursors[byte])], new_others[unsigned(cursors[byte])] = keys[i], others[i]
        cursors[byte] += 1


@serial
def _sort_block(
    indptr: In, keys: In, others: In, cursors: Out, spare: Out, new_keys: Out, new_others: Out
) -> None:
    for segment in range(len(indptr) - 1):
        start, stop = indptr[segment], indptr[segment + 1]
        source = keys[start:stop], others[start:stop]
        target = new_keys[start:stop], new_others[start:stop]
        n = stop - start
        if n <= SHORT:
            _insertion_sort(source, target)
        else:
            between = spare[:n], spare[n : 2 * n]
            _sort_by_byte(source, 0, cursors, between)
            for shift in range(8, 32, 8):
                _sort_by_byte(between, shift, cursors, target)
                between, target = target, between


@kernel
def sort_segments(
    indptr: In,
    keys: In,
    others: In,
    blocks: In,
    cursors: Out,
    spare_ptr: In,
    spare: Out,
    new_keys: Out,
    new_others: Out,
) -> None:
    """Copy each segment in order of its keys.

    Block b owns `cursors[b]` and a share of `spare` twice as long as its longest segment.
    """
    for b in prange(len(blocks) - 1):
        _sort_block(
            indptr[blocks[b] : blocks[b + 1] + 1], keys, others,
            cursors[b], spare[spare_ptr[b] : spare_ptr[b + 1]], new_keys, new_others,
        )  # fmt: skip


@serial
def _block_is_sorted(indptr: In, indices: In, least_step: int) -> bool:
    for segment in range(len(indptr) - 1):
        falls = False
        for k in range(indptr[segment] + 1, indptr[segment + 1]):
            falls |= indices[unsigned(k)] - indices[unsigned(k - 1)] < least_step
        if falls:
            return False
    return True


@kernel
def check_sorted(indptr: In, indices: In, least_step: int, blocks: In, is_sorted: Out) -> None:
    """For each block, whether each index is at least `least_step` above the last in its segment."""
    for b in prange(len(blocks) - 1):
        is_sorted[b] = _block_is_sorted(indptr[blocks[b] : blocks[b + 1] + 1], indices, least_step)
