"""Which slot of the pool has each node's histogram, and which histograms have to be summed."""

from typing import NamedTuple

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed
from gbjit.kernels.tree.nodes import NO_SLOT, ZERO_SLOT, NodeTable


class Limits(NamedTuple):
    """Children get histograms if they lie above `max_depth`, and one of them has `min_rows`."""

    max_depth: float
    min_rows: float
    counts_are_true: bool  # a hook can make a count 0 though there are rows


@serial
def release(table: NodeTable, i: int) -> None:
    node, counts = table.nodes[i], table.counts[0]
    if node["slot"] > ZERO_SLOT:
        table.free_slots[counts["n_free"]] = node["slot"]
        counts["n_free"] += 1
    node["slot"] = NO_SLOT


@serial
def _take_slot(table: NodeTable) -> int:
    counts = table.counts[0]
    if counts["n_free"]:
        counts["n_free"] -= 1
        return table.free_slots[counts["n_free"]]
    counts["n_slots"] += 1
    return counts["n_slots"] - 1


@kernel
def release_slots(table: NodeTable, wave: In) -> None:
    for i in wave:
        release(table, i)


@kernel
def take_slots(table: NodeTable, wave: In) -> None:
    for i in wave:
        table.nodes[i]["slot"] = _take_slot(table)


@kernel
def hand_down(
    table: NodeTable, wave: In, limits: Limits, children: Out, summed: Out
) -> tuple[int, int]:
    """List the wave's children that get histograms, and those of them to be summed from rows.

    Only the smaller child is summed. The larger takes its parent's slot, from which the search
    will subtract the smaller's. Returns the lengths of the two lists.
    """
    n_children = n_summed = 0
    for i in wave:
        parent = table.nodes[i]
        left, right = signed(parent["left"]), signed(parent["left"] + 1)
        left_is_smaller = table.nodes[left]["n_rows"] < table.nodes[right]["n_rows"]
        smaller, larger = (left, right) if left_is_smaller else (right, left)
        is_too_deep = table.nodes[larger]["depth"] >= limits.max_depth
        if is_too_deep or table.nodes[larger]["n_rows"] < limits.min_rows:
            release(table, i)
            continue
        table.nodes[larger]["slot"] = parent["slot"]
        for child in smaller, larger:
            node = table.nodes[child]
            if node["slot"] != NO_SLOT:
                node["sibling_slot"] = table.nodes[smaller]["slot"]
            elif limits.counts_are_true and not node["n_rows"]:
                node["slot"] = ZERO_SLOT
            else:
                node["slot"] = _take_slot(table)
                summed[n_summed] = child
                n_summed += 1
        parent["slot"] = NO_SLOT
        children[n_children], children[n_children + 1] = left, right
        n_children += 2
    return n_children, n_summed
