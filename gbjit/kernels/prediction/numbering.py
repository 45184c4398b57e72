"""From another library's nodes to splits in the order that they were made."""

from gbjit.kernels.jit.compiler import In, Out, kernel, serial


@serial
def _list_splits(children: In, leaf_of: Out, order: Out) -> int:
    """Returns how many there are, or -1 unless the nodes below node 0 form a tree."""
    leaf_of[:] = -1
    leaf_of[0], order[0], n_seen, is_in_order = 0, 0, 1, True
    for at in range(len(order)):
        if at < n_seen and children[order[at], 0] != -1:
            for child in children[order[at]]:
                if not 0 <= child < len(order) or leaf_of[child] == 0:
                    return -1
                leaf_of[child], order[n_seen] = 0, child
                is_in_order &= child > order[at]
                n_seen += 1
    n_splits = 0
    for at in range(len(order) if is_in_order else n_seen):  # else breadth first
        node = at if is_in_order else order[at]
        if leaf_of[node] == 0 and children[node, 0] != -1:
            order[n_splits] = node
            n_splits += 1
    return n_splits


@kernel
def number_leaves(
    node_ptr: In, children: In, leaf_of: Out, order: Out, n_splits: Out, split_nodes: Out,
    leaf_nodes: Out,
) -> int:  # fmt: skip
    """List the nodes of each tree's splits, and those of its leaves. Returns a bad tree, or -1.

    Tree t has the nodes from node_ptr[t] on, whose `children` count from there, or are -1. A node
    gets the number of its leftmost leaf in `leaf_of`. LightGBM's own numbers come out unchanged.
    """
    n_before = 0
    for t in range(len(n_splits)):
        first, stop = node_ptr[t], node_ptr[t + 1]
        leaves = leaf_of[first:stop]
        n_splits[t] = _list_splits(children[first:stop], leaves, order[: stop - first])
        if n_splits[t] < 0:
            return t
        leaf_nodes[n_before + t] = first
        for s, node in enumerate(order[: n_splits[t]]):
            split_nodes[n_before + s] = first + node
            for child, leaf in zip(children[first + node], (leaves[node], s + 1)):  # noqa: B905
                leaves[child], leaf_nodes[n_before + t + leaf] = leaf, first + child
        n_before += n_splits[t]
    return -1
