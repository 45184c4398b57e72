"""LightGBM's ordered gradients: the statistics of a wave's rows, gathered once for all tiles."""

from numba import prange

from gbjit.kernels.histogram.accumulate import AHEAD, row_at
from gbjit.kernels.jit.compiler import Columns, Const, In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import keep_apart, prefetch
from gbjit.kernels.tree.nodes import Rows
from gbjit.kernels.tree.tasks import own_items, rows_in, share_of

CLOSE = 8  # rows that are up to so far apart need no prefetch


@serial
def _gather(
    stats: Columns, rows: In | None, start: int, are_scattered: bool, width: Const, ordered: Out
) -> None:
    keep_apart()
    n_rows = len(ordered) // width
    for i in range(n_rows):
        if rows is not None and are_scattered:
            for k in range(len(stats)):
                prefetch(stats[k], row_at(rows, start, min(i + AHEAD, n_rows - 1)))
        for k in range(len(stats)):
            ordered[unsigned(i * width + k)] = stats[k][unsigned(row_at(rows, start, i))]
        for k in range(len(stats), width):
            ordered[unsigned(i * width + k)] = 1


@serial
def _gather_share(
    stats: Columns, nodes: In, wave: In, rows: Rows, width: Const, ordered: Out, thread: int,
    n_threads: int,
) -> None:  # fmt: skip
    share, done = share_of(rows_in(nodes, wave), thread, n_threads), signed(0)
    for i in wave:
        start, n_rows = nodes[i]["start"], nodes[i]["stop"] - nodes[i]["start"]
        first, stop = own_items(share, done, signed(1), n_rows)
        out = ordered[(done + first) * width : (done + stop) * width]
        are_scattered = n_rows * CLOSE < len(stats[0])
        if rows.are_all:
            _gather(stats, None, start + first, are_scattered, width, out)
        else:
            _gather(stats, rows.numbers[start + first :], start, are_scattered, width, out)
        done += n_rows


@kernel
def order_stats(
    stats: Columns, nodes: In, wave: In, rows: Rows, width: Const, ordered: Out, n_threads: int
) -> None:
    """For each row of each node in turn, write its statistics, then ones up to `width`.

    The first of those ones counts the rows.
    """
    for thread in prange(n_threads):
        _gather_share(stats, nodes, wave, rows, width, ordered, signed(thread), n_threads)
