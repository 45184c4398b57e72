"""Best-first growth in waves: which nodes to split next.

LightGBM pops the best leaf from a heap, splits it, searches its children and pushes them. Here the
same heap decides the tree, but the work is done ahead. Each call

1. replays the heap for as long as the best node has been split and its children searched;
2. goes on with a copy, to guess which nodes will follow. Those make up the next wave.

A wrong guess wastes a split and changes nothing, so the tree is the same for any size of wave.
Item 0 of a heap is its size. With `by_depth`, a level is finished before the next.
"""

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed
from gbjit.kernels.tree import nodes
from gbjit.kernels.tree.nodes import N_LEAVES, N_NODES, NO_SPLIT, NodeTable
from gbjit.kernels.tree.slots import release_slot


@serial
def _rank(table: NodeTable, by_depth: bool, i: int) -> tuple[int, float, int, int]:
    """The node with the least is split first."""
    node, split = table.nodes[i], table.splits.records[i]
    return node["depth"] * by_depth, -split["net_gain"], split["feature"], node["leaf"]


@serial
def _push(table: NodeTable, by_depth: bool, heap: Out, first: int, n_nodes: int) -> None:
    for i in range(first, first + n_nodes):
        if table.splits.records[i]["feature"] != NO_SPLIT:
            heap[0] += 1
            _sift_up(table, by_depth, heap, heap[0], i)


@serial
def _sift_up(table: NodeTable, by_depth: bool, heap: Out, at: int, i: int) -> None:
    while at > 1 and _rank(table, by_depth, i) < _rank(table, by_depth, heap[at // 2]):
        heap[at] = heap[at // 2]
        at //= 2
    heap[at] = i


@serial
def _pop(table: NodeTable, by_depth: bool, heap: Out) -> int:
    """The gap sinks to the bottom, where the last item fills it."""
    best, last, at = heap[1], heap[heap[0]], signed(1)
    heap[0] -= 1
    while 2 * at <= heap[0]:
        at *= 2
        at += _rank(table, by_depth, heap[at + 1]) < _rank(table, by_depth, heap[at])
        heap[at // 2] = heap[at]
    _sift_up(table, by_depth, heap, at, last)
    return best


@serial
def _guess(table: NodeTable, by_depth: bool, n_remaining: int, most: int) -> int:
    """Add to a wave of one node, and return its size."""
    heap, size, worst = table.spare_heap, 1, _rank(table, by_depth, table.wave[0])[:2]
    nodes.copy(table.heap[: table.heap[0] + 1], heap)
    while heap[0] and n_remaining and (size < most or heap[0] > n_remaining):
        i = _pop(table, by_depth, heap)
        n_remaining -= 1
        rank = _rank(table, by_depth, i)[:2]
        worst = rank if rank > worst else worst
        if table.nodes[i]["left"]:
            _push(table, by_depth, heap, signed(table.nodes[i]["left"]), signed(2))
        elif size < most:
            nodes.add_children(table, i)
            table.wave[size] = i
            size += 1
    for i in heap[1 : 1 if n_remaining else heap[0] + 1]:  # the tree is full without these
        if _rank(table, by_depth, i)[:2] > worst:
            release_slot(table, i)
    return size


@kernel
def choose_wave(
    table: NodeTable, searched: In, num_leaves: int, by_depth: bool, max_size: int, share: float
) -> int:
    """Fill `table.wave`, give its nodes children, and return its size: 0 if the tree is complete.

    It has one node, which is accepted already, and at most `share` of the splits that then remain.
    `searched` has the nodes that are new since the last call.
    """
    heap, counts, size = table.heap, table.counts, 0
    for i in searched:
        if table.splits.records[i]["feature"] == NO_SPLIT:
            release_slot(table, i)
    if counts[N_LEAVES] == 1:
        heap[0] = 0
        _push(table, by_depth, heap, signed(0), signed(1))
    while not size and counts[N_LEAVES] < num_leaves:
        if counts[N_LEAVES] > 1:
            latest = table.nodes[table.accepted[counts[N_LEAVES] - 2]]
            _push(table, by_depth, heap, signed(latest["left"]), signed(2))
        if not heap[0]:
            break
        best = _pop(table, by_depth, heap)
        if not table.nodes[best]["left"]:
            nodes.add_children(table, best)
            table.wave[0], size = best, 1
        nodes.accept(table, best)
    n_remaining = num_leaves - counts[N_LEAVES]
    for node in table.nodes[: 0 if n_remaining else counts[N_NODES]]:
        if node["left"] and not node["is_accepted"]:  # it was split in vain, and stays one leaf
            table.nodes[node["left"]]["leaf"] = table.nodes[node["left"] + 1]["leaf"] = node["leaf"]
    most = min(max_size, 1 + int(share * n_remaining))
    return _guess(table, by_depth, n_remaining, most) if size and most > 1 else size
