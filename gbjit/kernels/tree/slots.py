"""Which slot of the pool has each node's histogram, and which histograms have to be summed."""

from gbjit.kernels.jit.compiler import In, kernel, shared, signed
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.tree.nodes import N_FREE, N_SLOTS, NO_SLOT, ZERO_SLOT, NodeTable


class Limits(Struct):
    """Children get histograms if they lie above `max_depth`, and one of them has `min_rows`."""

    max_depth: float
    min_rows: float
    counts_are_true: bool  # a hook can make a count 0 though there are rows


@shared
def release_slot(table: NodeTable, i: int) -> None:
    if table.nodes[i]["slot"] > ZERO_SLOT:
        table.free_slots[table.counts[N_FREE]] = table.nodes[i]["slot"]
        table.counts[N_FREE] += 1
    table.nodes[i]["slot"] = NO_SLOT


@shared
def take_slot(table: NodeTable, i: int) -> None:
    if table.counts[N_FREE]:
        table.counts[N_FREE] -= 1
        table.nodes[i]["slot"] = table.free_slots[table.counts[N_FREE]]
    else:
        table.nodes[i]["slot"] = table.counts[N_SLOTS]
        table.counts[N_SLOTS] += 1


@kernel
def hand_down(table: NodeTable, wave: In, limits: Limits) -> tuple[int, int]:
    """List the wave's children that are to be `searched`, and those of them to be `summed`.

    Only the smaller child is summed. The larger takes its parent's slot, from which the search
    will subtract the smaller's. Returns the lengths of the two lists.
    """
    nodes, n_searched, n_summed = table.nodes, 0, 0
    for i in wave:
        left, right = signed(nodes[i]["left"]), signed(nodes[i]["left"] + 1)
        left_is_smaller = nodes[left]["n_rows"] < nodes[right]["n_rows"]
        smaller, larger = (left, right) if left_is_smaller else (right, left)
        if nodes[larger]["depth"] >= limits.max_depth or nodes[larger]["n_rows"] < limits.min_rows:
            release_slot(table, i)
            continue
        nodes[larger]["slot"], nodes[i]["slot"] = nodes[i]["slot"], NO_SLOT
        for child in smaller, larger:
            if nodes[child]["slot"] != NO_SLOT:
                nodes[child]["sibling_slot"] = nodes[smaller]["slot"]
            elif limits.counts_are_true and not nodes[child]["n_rows"]:
                nodes[child]["slot"] = ZERO_SLOT
            else:
                take_slot(table, child)
                table.summed[n_summed] = child
                n_summed += 1
        table.searched[n_searched], table.searched[n_searched + 1] = left, right
        n_searched += 2
    return n_searched, n_summed
