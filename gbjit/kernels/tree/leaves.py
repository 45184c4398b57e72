"""Adding up over the rows of leaves."""

from gbjit.kernels.binning.stores import count_below
from gbjit.kernels.jit.compiler import In, Out, Thread, parallel, unsigned
from gbjit.kernels.tree.tasks import share_of

BATCH = 1 << 14  # rows of the output that stay in cache while every leaf visits them


@parallel
def add_leaf_values(nodes: In, rows: In, values: In, cursors: Out, out: Out, own: Thread) -> None:
    """Add its leaf's value to the rows of each NODE without children, within which they ascend.

    A thread owns its cursors and a range of `out`, not some leaves, whose rows share cache lines.
    """
    share, cursor = share_of(len(out), own), cursors[own.number]
    for i, node in enumerate(nodes):
        cursor[i] = node["start"] + count_below(rows[node["start"] : node["stop"]], share.start)
    for first in range(share.start, share.stop, BATCH):
        batch_stop = min(first + BATCH, share.stop)
        for i, node in enumerate(nodes):
            if not node["left"]:
                at, stop, value = cursor[i], node["stop"], values[node["leaf"]]
                while at < stop and rows[unsigned(at)] < batch_stop:
                    out[unsigned(rows[unsigned(at)])] += value
                    at += 1
                cursor[i] = at


@parallel
def sum_leaves(leaves: In, rows: In, column: In, blocks: In, sums: Out, thread: Thread) -> None:
    """Add a statistic over the rows of some NODEs, in their order. A thread has a block of them."""
    for i in range(blocks[thread.number], blocks[thread.number + 1]):
        total = sums[i]
        for row in rows[leaves[i]["start"] : leaves[i]["stop"]]:
            total += sums.dtype.type(column[unsigned(row)])
        sums[i] = total
