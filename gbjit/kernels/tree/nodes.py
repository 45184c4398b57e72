"""The nodes of a growing tree, as records.

Node 0 is the root, and a node's children are `left` and `left + 1`. A wave is an array of node
numbers. A node can be split ahead of its turn: only once it is accepted is it part of the tree.

A node's rows are a span of an array of row numbers. An empty array stands for 0, 1, 2...
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.structs import Struct, record

NO_SPLIT = -1  # as a feature
NO_SLOT = -1
ZERO_SLOT = 0  # the histogram of all nodes without rows; nothing writes to it

NODE = record(
    left="i4",  # 0 if it has no children
    leaf="i4",  # its number among the tree's leaves, once its parent is accepted
    is_accepted="i4",
    depth="i4",
    start="i8",  # its span of the rows
    stop="i8",
    n_rows="f8",  # with those of other workers, or as a hook has counted them
    output="f8",
    lower="f8",  # monotone constraints keep the outputs below it within these two
    upper="f8",
    slot="i4",  # of its histogram, in the pool
    sibling_slot="i4",  # still to be subtracted from that, if it has its parent's
)

SPLIT = record(
    feature="i4",
    threshold="i4",  # the last bin that goes left, or how many categories do
    default_left="?",
    is_categorical="?",
    gain="f8",
    net_gain="f8",  # beyond min_gain_to_split; LightGBM ranks splits by this
    outputs=("f8", 2),  # of the left side and of the right
)

N_NODES, N_LEAVES, N_SLOTS, N_FREE = range(4)


class Splits(Struct):
    records: Out  # SPLITs
    sides: Out  # (n, 2, K): the sums of the left side and of the right
    categories: Out  # (n, most): the bins that go left, in any order


class NodeTable(Struct):
    counts: Out  # at N_NODES and so on
    monotone: In  # each feature's constraint, unless it is empty
    # For each node:
    splits: Splits  # its best
    nodes: Out  # NODEs
    sums: Out  # (n, K)
    feature_masks: Out  # (n, n_features): those still worth searching
    # Lists, each with room for all the nodes:
    accepted: Out  # node accepted[s] made the leaf s + 1
    leaves: Out  # the node of each leaf
    free_slots: Out
    heap: Out  # for waves.py, as are the next two
    spare_heap: Out
    wave: Out
    searched: Out  # for slots.py, as is the next
    summed: Out


@inlined
def row_at(rows: In, i: int) -> int:
    return signed(rows[unsigned(i)]) if len(rows) else i


@inlined
def copy(source: In, target: Out) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@serial
def list_left_bins(splits: Splits, i: int, feature: np.void, goes_left: Out) -> None:
    """Set a byte for each of the feature's bins: 1 if split i sends it left."""
    split = splits.records[i]
    last_left = -1 if split["is_categorical"] else split["threshold"]
    for b in range(feature["n_bins"]):
        goes_left[b] = b <= last_left
    if split["is_categorical"]:
        for b in splits.categories[i, : split["threshold"]]:
            goes_left[b] = 1
    elif feature["missing_bin"] >= 0:
        goes_left[feature["missing_bin"]] = split["default_left"]


@serial
def add_children(table: NodeTable, i: int) -> None:
    """Give a node the two children that its split describes."""
    parent, split = table.nodes[i], table.splits.records[i]
    monotone = table.monotone[split["feature"]] if len(table.monotone) else 0
    parent["left"] = table.counts[N_NODES]
    table.counts[N_NODES] += 2
    for side in range(2):
        c = parent["left"] + side
        table.nodes[c] = parent
        child = table.nodes[c]
        child["left"] = 0
        child["depth"] += 1
        child["output"] = split["outputs"][side]
        child["slot"] = child["sibling_slot"] = NO_SLOT
        middle = (split["outputs"][0] + split["outputs"][1]) / 2
        if monotone and (monotone > 0) == side:
            child["lower"] = middle
        elif monotone:
            child["upper"] = middle
        table.splits.records[c]["feature"] = NO_SPLIT
        copy(table.splits.sides[i, side], table.sums[c])
        copy(table.feature_masks[i], table.feature_masks[c])


@serial
def accept(table: NodeTable, i: int) -> None:
    """Make a node's children leaves of the tree. As in LightGBM, the left one keeps its number."""
    node, new_leaf = table.nodes[i], table.counts[N_LEAVES]
    node["is_accepted"] = True
    table.accepted[new_leaf - 1] = i
    table.counts[N_LEAVES] += 1
    for side, leaf in enumerate((signed(node["leaf"]), new_leaf)):
        table.nodes[node["left"] + side]["leaf"] = leaf
        table.leaves[leaf] = node["left"] + side


@kernel
def split_nodes(table: NodeTable, wave: In) -> None:
    for i in wave:
        add_children(table, i)
        accept(table, i)
