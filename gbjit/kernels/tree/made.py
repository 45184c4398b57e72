"""A finished tree is its splits in the order that they were made.

Split s divides an earlier leaf. The left side keeps its number, and the right is leaf s + 1.
"""

from gbjit.kernels.jit.compiler import In, Out, kernel
from gbjit.kernels.jit.structs import record
from gbjit.kernels.tree.nodes import NodeTable, accept, add_children, copy

MADE = record(
    leaf="i4",
    feature="i4",
    threshold="i4",  # the last bin that goes left, or how many categories do
    n_sums=("i4", 2),  # of each side; -1 if it has no list of them
    default_left="?",
    is_categorical="?",
    has_gain="?",
    gain="f8",
)


@kernel
def list_made(table: NodeTable, nodes: In, n_stats: int, made: Out, categories: Out) -> int:
    """Copy the splits of some nodes, with their categories end to end. Returns their number."""
    n_categories = 0
    for s, i in enumerate(nodes):
        split, own = table.splits.records[i], made[s]
        own["leaf"], own["feature"] = table.nodes[i]["leaf"], split["feature"]
        own["threshold"], own["default_left"] = split["threshold"], split["default_left"]
        own["n_sums"][0] = own["n_sums"][1] = n_stats
        own["is_categorical"], own["has_gain"] = split["is_categorical"], True
        own["gain"] = split["gain"]
        if split["is_categorical"]:
            copy(table.splits.categories[i, : split["threshold"]], categories[n_categories:])
            n_categories += split["threshold"]
    return n_categories


@kernel
def make_again(table: NodeTable, made: In, categories: In) -> None:
    """Split a root as a tree was. The table must have room, and the splits get no sums."""
    n_categories = 0
    for own in made:
        i = table.leaves[own["leaf"]]
        split, size = table.splits.records[i], own["threshold"] * own["is_categorical"]
        split["feature"], split["threshold"] = own["feature"], own["threshold"]
        split["default_left"], split["is_categorical"] = own["default_left"], own["is_categorical"]
        copy(categories[n_categories : n_categories + size], table.splits.categories[i])
        n_categories += size
        add_children(table, i)
        accept(table, i)
