"""Sharing out a wave's work among threads.

The tasks are laid end to end by their cost, and each thread takes an equal stretch. A task is made
of items, such as the feature groups of a tile, so a cut can fall inside it:

    tasks      | tile 0, node 3       | tile 0, node 6 | tile 1, node 3       | tile 1, node 6 |
    threads    | 0                 | 1                 | 2                 | 3                 |

A thread thus meets the same features in every wave, and finds their bins in its own cache.
"""

from typing import NamedTuple

from gbjit.kernels.jit.compiler import In, inlined, serial


class Share(NamedTuple):
    """One thread's stretch of the cost."""

    start: int
    stop: int


@inlined
def share_of(total_cost: int, thread: int, n_threads: int) -> Share:
    return Share(total_cost * thread // n_threads, total_cost * (thread + 1) // n_threads)


@serial
def own_items(share: Share, cost_before: int, item_cost: int, n_items: int) -> tuple[int, int]:
    """The range of a task's items whose middles lie in the share."""
    first = (share.start - cost_before + item_cost // 2) // item_cost
    stop = (share.stop - cost_before + item_cost // 2) // item_cost
    return min(max(first, 0), n_items), min(max(stop, 0), n_items)


@serial
def rows_in(nodes: In, wave: In) -> int:
    n_rows = 0
    for i in wave:
        n_rows += nodes[i]["stop"] - nodes[i]["start"]
    return n_rows
