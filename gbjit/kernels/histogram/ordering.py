"""LightGBM's ordered gradients: the statistics of a wave's rows, gathered once for all tiles."""

from gbjit.kernels.histogram.accumulate import AHEAD
from gbjit.kernels.jit.compiler import Columns, Const, In, Out, Thread, parallel, signed, unsigned
from gbjit.kernels.jit.intrinsics import prefetch
from gbjit.kernels.tree.nodes import row_at
from gbjit.kernels.tree.tasks import count_blocks, own_items, share_of

CLOSE = 8  # rows that are up to so far apart need no prefetch


@parallel
def order_stats(
    stats: Columns, nodes: In, wave: In, rows: In, width: Const, ordered: Out, thread: Thread
) -> None:
    """For each row of each node in turn, write its statistics, then ones up to `width`.

    The first of those ones counts the rows.
    """
    share, done = share_of(count_blocks(nodes, wave, signed(1)), thread), signed(0)
    for node in wave:
        start, n_rows = nodes[node]["start"], nodes[node]["stop"] - nodes[node]["start"]
        first, stop = own_items(share, done, signed(1), n_rows)
        for i in range(first, stop):
            if n_rows * CLOSE < len(stats[0]):
                for k in range(len(stats)):
                    prefetch(stats[k], row_at(rows, start + min(i + AHEAD, stop - 1)))
            row = unsigned(row_at(rows, start + i))
            for k in range(width):
                ordered[unsigned((done + i) * width + k)] = stats[k][row] if k < len(stats) else 1
        done += n_rows
