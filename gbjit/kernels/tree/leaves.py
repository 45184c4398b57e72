"""Adding up over leaves. Leaf i of a partition is rows[spans[i, 0] : spans[i, 1]]."""

from numba import prange

from gbjit.kernels.binning.stores import count_below
from gbjit.kernels.jit.compiler import In, Out, kernel, serial, unsigned

BATCH = 1 << 14  # rows of the output that stay in cache while every leaf visits them


@serial
def _add_block(rows: In, spans: In, values: In, start: int, stop: int, at: Out, out: Out) -> None:
    for leaf in range(len(spans)):
        at[leaf] = spans[leaf, 0] + count_below(rows[spans[leaf, 0] : spans[leaf, 1]], start)
    for first in range(start, stop, BATCH):
        last = min(first + BATCH, stop)
        for leaf in range(len(spans)):
            i, end, value = at[leaf], spans[leaf, 1], values[leaf]
            while i < end and rows[unsigned(i)] < last:
                out[unsigned(rows[unsigned(i)])] += value
                i += 1
            at[leaf] = i


@kernel
def add_leaf_values(rows: In, spans: In, values: In, blocks: In, cursors: Out, out: Out) -> None:
    """Add each leaf's value to its rows of `out`. Rows must ascend within a leaf.

    Block b owns a range of `out`, not a set of leaves, whose rows would share cache lines.
    """
    for b in prange(len(blocks) - 1):
        _add_block(rows, spans, values, blocks[b], blocks[b + 1], cursors[b], out)


@serial
def _sum_block(rows: In, spans: In, column: In, sums: Out) -> None:
    for leaf in range(len(spans)):
        total = sums[leaf]
        for i in range(spans[leaf, 0], spans[leaf, 1]):
            total += sums.dtype.type(column[unsigned(rows[unsigned(i)])])
        sums[leaf] = total


@kernel
def sum_leaves(rows: In, spans: In, column: In, blocks: In, sums: Out) -> None:
    """Add a statistic over each leaf's rows, in their order. Each block owns its leaves."""
    for b in prange(len(blocks) - 1):
        start, stop = blocks[b], blocks[b + 1]
        _sum_block(rows, spans[start:stop], column, sums[start:stop])


@kernel
def sum_sides(bins: In, goes_left: In, sums: Out) -> None:
    """Add each of a feature's bins to sums[1] if it goes left, and to sums[0] if not."""
    for b in range(len(bins)):
        for k in range(bins.shape[1]):
            sums[goes_left[b], k] += bins[b, k]
