"""Adding up over the rows of leaves."""

from numba import prange

from gbjit.kernels.binning.stores import count_below
from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.tree.tasks import share_of

BATCH = 1 << 14  # rows of the output that stay in cache while every leaf visits them


@serial
def _add_to_share(
    nodes: In, rows: In, values: In, cursors: Out, out: Out, thread: int, n_threads: int
) -> None:
    share = share_of(len(out), thread, n_threads)
    for i, node in enumerate(nodes):
        cursors[i] = node["stop"]
        if not node["left"]:
            cursors[i] = node["start"] + count_below(
                rows[node["start"] : node["stop"]], share.start
            )
    for first in range(share.start, share.stop, BATCH):
        batch_stop = min(first + BATCH, share.stop)
        for i, node in enumerate(nodes):
            at, stop = cursors[i], node["stop"]
            value = values[node["leaf"]]
            while at < stop and rows[unsigned(at)] < batch_stop:
                out[unsigned(rows[unsigned(at)])] += value
                at += 1
            cursors[i] = at


@kernel
def add_leaf_values(nodes: In, rows: In, values: In, cursors: Out, out: Out) -> None:
    """Add each leaf's value to its rows of `out`. Rows must ascend within a node.

    A thread owns its cursors and a range of `out`, not some leaves, whose rows share cache lines.
    """
    for thread in prange(len(cursors)):
        _add_to_share(nodes, rows, values, cursors[thread], out, signed(thread), len(cursors))


@serial
def _sum_block(leaves: In, rows: In, column: In, sums: Out) -> None:
    for i, leaf in enumerate(leaves):
        total = sums[i]
        for at in range(leaf["start"], leaf["stop"]):
            total += sums.dtype.type(column[unsigned(rows[unsigned(at)])])
        sums[i] = total


@kernel
def sum_leaves(leaves: In, rows: In, column: In, blocks: In, sums: Out) -> None:
    """Add a statistic over the rows of some NODEs, in their order. Each block owns its nodes."""
    for b in prange(len(blocks) - 1):
        _sum_block(leaves[blocks[b] : blocks[b + 1]], rows, column, sums[blocks[b] : blocks[b + 1]])
