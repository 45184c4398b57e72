"""Sharing out a wave's work among threads.

The tasks are laid end to end by their cost, and each thread takes an equal stretch. A task is made
of items, such as the feature groups of a tile, so a cut can fall inside it:

    tasks      | tile 0, node 3       | tile 0, node 6 | tile 1, node 3       | tile 1, node 6 |
    threads    | 0                 | 1                 | 2                 | 3                 |

A thread thus meets the same features in every wave, and finds their bins in its own cache.
"""

from gbjit.kernels.jit.compiler import In, Thread, inlined, serial, unsigned


@inlined
def share_of(total_cost: int, thread: Thread) -> range:
    """One thread's stretch of the cost."""
    number, n_threads = thread
    return range(total_cost * number // n_threads, total_cost * (number + 1) // n_threads)


@inlined
def own_range(n_items: int, thread: Thread) -> range:
    share = share_of(n_items, thread)
    return range(unsigned(share.start), unsigned(share.stop))


@serial
def own_items(share: range, cost_before: int, item_cost: int, n_items: int) -> tuple[int, int]:
    """The range of a task's items whose middles lie in the share."""
    first = (share.start - cost_before + item_cost // 2) // item_cost
    stop = (share.stop - cost_before + item_cost // 2) // item_cost
    return min(max(first, 0), n_items), min(max(stop, 0), n_items)


@serial
def count_blocks(nodes: In, wave: In, block_rows: int) -> int:
    """Each node's rows are rounded up to whole blocks."""
    n_blocks = 0
    for i in wave:
        n_blocks -= (nodes[i]["start"] - nodes[i]["stop"]) // block_rows
    return n_blocks
