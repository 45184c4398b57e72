"""Best-first growth in waves: which nodes to split next.

LightGBM pops the best leaf from a heap, splits it, searches its children and pushes them. Here the
same heap decides the tree, but the work is done ahead. Each call

1. replays the heap for as long as the best node has been split and its children searched;
2. goes on with a copy, to guess which nodes will follow. Those make up the next wave.

A wrong guess wastes a split and changes nothing, so the tree is the same for any size of wave.
"""

from typing import NamedTuple

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed
from gbjit.kernels.tree.nodes import NO_SPLIT, NodeTable, accept
from gbjit.kernels.tree.slots import release


class Queue(NamedTuple):
    """Item 0 of a heap is its size, and items from 1 on are nodes."""

    heap: Out
    spare_heap: Out
    wave: Out
    num_leaves: int
    by_depth: bool  # whether a level is finished before the next
    wave_share: float  # a wave has at most this share of the splits that remain, and one more


@serial
def _rank(table: NodeTable, queue: Queue, i: int) -> tuple[int, float]:
    """The node with the least is split first."""
    return table.nodes[i]["depth"] * queue.by_depth, -table.splits.records[i]["net_gain"]


@serial
def _goes_before(table: NodeTable, queue: Queue, i: int, j: int) -> bool:
    if _rank(table, queue, i) != _rank(table, queue, j):
        return _rank(table, queue, i) < _rank(table, queue, j)
    splits, nodes = table.splits.records, table.nodes
    return (splits[i]["feature"], nodes[i]["leaf"]) < (splits[j]["feature"], nodes[j]["leaf"])


@serial
def _push(table: NodeTable, queue: Queue, heap: Out, i: int) -> None:
    if table.splits.records[i]["feature"] == NO_SPLIT:
        return
    heap[0] += 1
    at = heap[0]
    while at > 1 and _goes_before(table, queue, i, heap[at // 2]):
        heap[at] = heap[at // 2]
        at //= 2
    heap[at] = i


@serial
def _pop(table: NodeTable, queue: Queue, heap: Out) -> int:
    best, last = heap[1], heap[heap[0]]
    heap[0] -= 1
    at = 1
    while 2 * at <= heap[0]:
        child = 2 * at
        if child < heap[0] and _goes_before(table, queue, heap[child + 1], heap[child]):
            child += 1
        if not _goes_before(table, queue, heap[child], last):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last
    return best


@serial
def _push_children(table: NodeTable, queue: Queue, heap: Out, i: int) -> None:
    left = signed(table.nodes[i]["left"])
    _push(table, queue, heap, left)
    _push(table, queue, heap, left + 1)


@serial
def _guess(table: NodeTable, queue: Queue, n_remaining: int) -> int:
    """Add to a wave of one node, and return its size."""
    heap, size = queue.spare_heap, 1
    most = min(len(queue.wave), 1 + int(queue.wave_share * n_remaining))
    if most == 1:
        return size
    for at in range(queue.heap[0] + 1):
        heap[at] = queue.heap[at]
    worst = heap[1]
    while heap[0] and n_remaining and (size < most or heap[0] > n_remaining):
        i = _pop(table, queue, heap)
        n_remaining -= 1
        worst = i if _goes_before(table, queue, worst, i) else worst
        if table.nodes[i]["left"]:
            _push_children(table, queue, heap, i)
        elif size < most:
            queue.wave[size] = i
            size += 1
    if not n_remaining:  # the tree is full without these, so their histograms can go
        for i in heap[1 : heap[0] + 1]:
            if _rank(table, queue, worst) < _rank(table, queue, i):
                release(table, i)
    return size


@kernel
def choose_wave(table: NodeTable, queue: Queue, searched: In) -> int:
    """Fill `queue.wave`, and return its size, which is 0 once the tree is complete.

    Its first node is accepted already. `searched` has the nodes that are new since the last call.
    """
    heap, counts = queue.heap, table.counts[0]
    for i in searched:
        if table.splits.records[i]["feature"] == NO_SPLIT:
            release(table, i)
    if counts["n_leaves"] == 1:
        heap[0] = 0
        _push(table, queue, heap, signed(0))
    else:
        _push_children(table, queue, heap, table.accepted[counts["n_leaves"] - 2])
    while heap[0] and counts["n_leaves"] < queue.num_leaves:
        best = _pop(table, queue, heap)
        accept(table, best)
        if not table.nodes[best]["left"]:
            queue.wave[0] = best
            return _guess(table, queue, queue.num_leaves - counts["n_leaves"])
        _push_children(table, queue, heap, best)
    return 0
