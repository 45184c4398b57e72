"""The nodes of a growing tree, as records.

Node 0 is the root, and a node's children are `left` and `left + 1`. A wave is an array of node
numbers. A node can be split ahead of its turn: only once it is accepted is it part of the tree.
"""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed

NO_SPLIT = -1  # as a feature
NO_SLOT = -1
ZERO_SLOT = 0  # the histogram of all nodes without rows; nothing writes to it

NODE = np.dtype(
    [
        ("left", "i4"),  # 0 if it has no children
        ("leaf", "i4"),  # its number among the tree's leaves, once its parent is accepted
        ("new_leaf", "i4"),  # the number that its right side gets; 0 until it is accepted
        ("depth", "i4"),
        ("start", "i8"),  # its span of the rows
        ("stop", "i8"),
        ("n_rows", "f8"),  # with those of other workers, or as a hook has counted them
        ("output", "f8"),
        ("lower", "f8"),  # monotone constraints keep the outputs below it within these two
        ("upper", "f8"),
        ("slot", "i4"),  # of its histogram, in the pool
        ("sibling_slot", "i4"),  # still to be subtracted from that, if it has its parent's
    ],
    align=True,
)

SPLIT = np.dtype(
    [
        ("feature", "i4"),
        ("threshold", "i4"),  # the last bin that goes left, or how many categories do
        ("default_left", "?"),
        ("is_categorical", "?"),
        ("gain", "f8"),
        ("net_gain", "f8"),  # beyond min_gain_to_split; LightGBM ranks splits by this
        ("left_output", "f8"),
        ("right_output", "f8"),
    ],
    align=True,
)

COUNTS = np.dtype([("n_leaves", "i8"), ("n_slots", "i8"), ("n_free", "i8")])


class Splits(NamedTuple):
    records: Out  # SPLITs
    sides: Out  # (n, 2, K): the sums of the left side and of the right
    categories: Out  # (n, most): the bins that go left, in any order


class NodeTable(NamedTuple):
    """The first four have an entry for each node."""

    nodes: Out  # NODEs
    splits: Splits  # the best of each node
    sums: Out  # (n, K)
    feature_masks: Out  # (n, n_features): those still worth searching
    accepted: Out  # node accepted[s] made the leaf s + 1
    free_slots: Out
    counts: Out  # one COUNTS


class Rows(NamedTuple):
    """What the spans of some nodes refer to."""

    numbers: In
    are_all: bool  # then `numbers` is not read: a span is a range of the dataset's rows
    are_ascending: bool  # within each node; a guess, which only speed depends on


@serial
def copy_split(source: Splits, i: int, target: Splits, j: int) -> None:
    target.records[j] = source.records[i]
    for side in range(2):
        for k in range(source.sides.shape[2]):
            target.sides[j, side, k] = source.sides[i, side, k]
    for c in range(source.records[i]["threshold"] * source.records[i]["is_categorical"]):
        target.categories[j, c] = source.categories[i, c]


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


@kernel
def add_children(table: NodeTable, wave: In, monotone: In, n_nodes: int) -> None:
    """Give each node two children, as its split describes them."""
    for i in wave:
        parent, split = table.nodes[i], table.splits.records[i]
        parent["left"] = n_nodes
        for side in range(2):
            table.nodes[n_nodes] = parent
            child = table.nodes[n_nodes]
            child["left"] = child["new_leaf"] = 0
            child["leaf"] = parent["new_leaf"] if side else parent["leaf"]
            child["depth"] += 1
            child["output"] = split["right_output"] if side else split["left_output"]
            child["slot"] = child["sibling_slot"] = NO_SLOT
            if len(monotone) and monotone[split["feature"]]:
                middle = (split["left_output"] + split["right_output"]) / 2
                if (monotone[split["feature"]] > 0) == side:
                    child["lower"] = middle
                else:
                    child["upper"] = middle
            table.splits.records[n_nodes]["feature"] = NO_SPLIT
            _copy(table.splits.sides[i, side], table.sums[n_nodes])
            _copy(table.feature_masks[i], table.feature_masks[n_nodes])
            n_nodes += 1


@inlined
def _copy(source: In, target: Out) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@serial
def accept(table: NodeTable, i: int) -> None:
    """Make a node's split the tree's next. As in LightGBM, the left side keeps the number."""
    node, counts = table.nodes[i], table.counts[0]
    table.accepted[counts["n_leaves"] - 1] = i
    node["new_leaf"] = counts["n_leaves"]
    counts["n_leaves"] += 1
    if node["left"]:
        table.nodes[node["left"]]["leaf"] = node["leaf"]
        table.nodes[node["left"] + 1]["leaf"] = node["new_leaf"]


@kernel
def accept_wave(table: NodeTable, wave: In) -> None:
    for i in wave:
        accept(table, signed(i))


@kernel
def describe_tree(table: NodeTable, n_nodes: int, leaves: Out, splits: Splits, values: Out) -> None:
    """Write the leaf that each accepted split divides, that split, and each leaf's output.

    Nodes that were split in vain hand their leaf's number down, so that every row has one.
    """
    for s in range(len(leaves)):
        leaves[s] = table.nodes[table.accepted[s]]["leaf"]
        copy_split(table.splits, signed(table.accepted[s]), splits, s)
    values[0] = table.nodes[0]["output"]
    for s in range(len(leaves)):
        values[leaves[s]] = splits.records[s]["left_output"]
        values[s + 1] = splits.records[s]["right_output"]
    for node in table.nodes[:n_nodes]:
        if node["left"] and not node["new_leaf"]:
            table.nodes[node["left"]]["leaf"] = node["leaf"]
            table.nodes[node["left"] + 1]["leaf"] = node["leaf"]
