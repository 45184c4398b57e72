"""A tree as nodes: split s is node s, and leaf k comes k places after the last split."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from gbjit.api.backends.nodes import Threshold
from gbjit.api.bins.mapper import NAN_CATEGORY, BinMapper
from gbjit.api.common.arrays import Array, read_only, spans
from gbjit.api.trees.split_list import SplitTable
from gbjit.api.trees.tree_data import TreeData, check_finite
from gbjit.kernels.tree import leaf_values

LEAST_SHARE = 1e-6  # of a tree's weight; a sum of Hessians this close to 0 is an empty leaf's


def bins_going_left(mapper: BinMapper, threshold: Threshold, default_left: bool) -> Array:
    """One byte for each bin: 1 if it goes left. The threshold is trusted."""
    goes_left, is_numerical = np.zeros(mapper.n_bins, np.uint8), isinstance(threshold, int)
    goes_left[slice(threshold + 1) if isinstance(threshold, int) else list(threshold)] = 1
    if is_numerical and mapper.missing_bin is not None:
        goes_left[mapper.missing_bin] = default_left
    return goes_left


def children_of(split_leaves: Sequence[int]) -> list[list[int]]:
    """From the leaf that each split divides, its two children. As in LightGBM, ~k is leaf k."""
    children: list[list[int]] = []
    parents: dict[int, list[int]] = {}
    for s, leaf in enumerate(split_leaves):
        if s:
            parents[leaf][parents[leaf].index(~leaf)] = s
        children.append([~leaf, ~(s + 1)])
        parents[leaf] = parents[s + 1] = children[s]
    return children


def leaf_stats(tree: TreeData) -> Array | None:
    """As `Tree.leaf_stats`."""
    records, sums, _ = tree.splits.table()
    if not len(records):
        return read_only(np.array([tree.root_stats])) if tree.root_stats else None
    # The last split of each leaf has its sums.
    sides = np.column_stack([records["leaf"], np.arange(1, len(records) + 1)]).ravel()
    last = np.zeros(tree.n_leaves, np.intp)
    np.maximum.at(last, sides, np.arange(len(sides)))
    n_sums = records["n_sums"].ravel()[last]
    stats = sums.reshape(len(sides), sums.shape[2])[last, : max(0, n_sums.max())]
    stats[np.arange(stats.shape[1]) >= n_sums[:, None]] = np.nan
    return read_only(stats) if stats.size else None


def hessians(tree: TreeData) -> Array | None:
    """Each leaf's second sum, if the tree looks as if that were a Hessian."""
    stats = leaf_stats(tree)
    if stats is None or stats.shape[1] != 2 or tree.width:
        return None
    total = float(stats[:, 1].sum())
    # XGBoost keeps them as float32, and an empty leaf's sum is 0 only up to rounding.
    is_usable = 1e-15 < total < 1e30 and stats[:, 1].min() > -LEAST_SHARE * total
    return stats[:, 1].clip(0) if is_usable else None


def leaf_weights(tree: TreeData) -> Array | None:
    """Row counts, or else Hessians, if either are known."""
    counts = tree.counts
    return counts if counts is not None and counts.any() else hessians(tree)


class _Links:
    def __init__(self, table: SplitTable) -> None:
        n_splits = len(table.records)
        children = np.array(children_of(table.records["leaf"].tolist()), np.int32).reshape(-1, 2)
        self.children = np.where(children < 0, n_splits + ~children, children)
        self.pairs: list[list[int]] = self.children.tolist()
        self.parents = np.full(2 * n_splits + 1, -1)
        self.parents[self.children] = np.arange(n_splits)[:, None]

    def totals(self, of_leaves: Array) -> Array:
        """For each node, the sum over its leaves."""
        totals = np.concatenate([of_leaves[1:], of_leaves])
        for s in reversed(range(len(self.pairs))):
            totals[s] = totals[self.pairs[s][0]] + totals[self.pairs[s][1]]
        return totals

    def means(self, tree: TreeData) -> Array:
        """For each node, its leaves' mean value, by their weights if they have any."""
        values = check_finite(tree.values).reshape(tree.n_leaves, -1)
        weights, ones = leaf_weights(tree), np.ones((tree.n_leaves, 1))
        shares = ones if weights is None else weights[:, None] / weights.sum()
        totals = self.totals(np.hstack([shares, ones, shares * values, values]))
        weighted, plain = np.hsplit(totals[:, 2:], 2)
        means = np.divide(weighted, totals[:, :1], plain / totals[:, 1:2], where=totals[:, :1] > 0)
        means[len(self.pairs) :] = values
        return means if tree.width else means[:, 0]


def node_records(tree: TreeData) -> np.recarray[Any, Any]:
    """As `Tree.nodes`."""
    table = tree.splits.table()
    links, n_splits, counts = _Links(table), len(table.records), tree.counts
    fields: list[Any] = [
        (name, "i4") for name in ("left", "right", "parent", "depth", "leaf", "feature")
    ]
    fields += [("threshold", "f8"), ("categories", "O"), ("default_left", "?"), ("n_rows", "f8")]
    fields += [("gain", "f8"), ("value", "f8", tree.values.shape[1:])]
    nodes = np.zeros(2 * n_splits + 1, fields)
    splits, leaves = nodes[:n_splits], nodes[n_splits:]
    nodes["threshold"] = nodes["gain"] = np.nan
    nodes["categories"], nodes["parent"], nodes["value"] = None, links.parents, links.means(tree)
    nodes["n_rows"] = np.nan if counts is None else links.totals(counts)
    splits["left"], splits["right"] = links.children.T
    splits["leaf"], splits["feature"] = -1, table.records["feature"]
    leaves["leaf"], leaves["left"], leaves["right"], leaves["feature"] = (
        range(len(leaves)),
        -1,
        -1,
        -1,
    )
    for s, (_, split) in enumerate(tree.splits.listed()):
        node, mapper = nodes[s], tree.binning.mapper(split.feature)
        nodes["depth"][links.pairs[s]] = node["depth"] + 1
        node["gain"] = np.nan if split.gain is None else split.gain
        goes_left = bins_going_left(mapper, split.threshold, split.default_left)
        node["default_left"] = goes_left[mapper._nan_bin]
        if isinstance(split.threshold, int):
            node["threshold"] = np.fmin(mapper._values[split.threshold], np.inf)  # NaN's has none
        else:
            node["categories"] = _categories(mapper, split.threshold)
    nodes.flags.writeable = False
    return nodes.view(np.recarray)


def _categories(mapper: BinMapper, bins: tuple[int, ...]) -> tuple[Any, ...]:
    is_nan_bin = (mapper._values == NAN_CATEGORY) & (np.arange(mapper.n_bins) == mapper._nan_bin)
    return tuple(mapper.bin_to_value(b) if b else None for b in bins if not is_nan_bin[b])


def node_frame(
    trees: Sequence[TreeData], backend: str, outputs: Sequence[int] | None = None
) -> Any:
    """As `Tree.to_dataframe`. With `outputs`, it also says which tree each node is in."""
    import narwhals.stable.v2 as nw  # slow to import

    if backend not in ("pandas", "polars", "pyarrow"):
        raise ValueError(f'backend must be "pandas", "polars" or "pyarrow", not {backend!r}')
    if not trees:
        raise ValueError("a booster without trees has no nodes")
    parts = [node_records(tree) for tree in trees]
    sizes, width = list(map(len, parts)), max(tree.width for tree in trees)
    columns: dict[str, Any] = {}
    if outputs is not None:
        columns = {"tree": np.arange(len(trees)).repeat(sizes), "output": np.repeat(outputs, sizes)}
    columns["node"] = spans(np.zeros(len(sizes), int), np.array(sizes))
    for name in parts[0].dtype.names[:-1]:
        columns[name] = np.concatenate([part[name] for part in parts])
        if name == "feature":
            pairs = (
                (t, j) for t, part in zip(trees, parts, strict=True) for j in part[name].tolist()
            )
            columns["feature_name"] = [None if j < 0 else t.binning.describe(j) for t, j in pairs]
    # As text, since a column has one type in most libraries.
    columns["categories"] = [own and list(map(str, own)) for own in columns["categories"]]
    columns["categories"] = [None if own is None else list(own) for own in columns["categories"]]
    values = np.zeros((sum(sizes), max(1, width)))
    for own, part, output in zip(
        np.split(values, np.cumsum(sizes)), parts, outputs or [0], strict=False
    ):
        first = output * (width > 0 and part["value"].ndim == 1)
        own[:, first : first + part["value"][0].size] = part["value"].reshape(len(part), -1)
    columns |= {f"value_{k}" if width else "value": own.copy() for k, own in enumerate(values.T)}
    return nw.from_dict(columns, backend=import_module(backend)).to_native()


def prune(tree: TreeData, nodes: Array) -> None:
    """Make these nodes leaves. Leaves are numbered as if the other splits alone had been made."""
    tree.refuse_linear("prune")
    table = tree.splits.table()
    links, is_cut = _Links(table), np.zeros(2 * len(table.records) + 1, bool)
    is_cut[nodes] = True
    kept, split_leaves, leaf_of, leaf_nodes = [], [], {0: 0}, [0]
    for s, (left, right) in enumerate(links.pairs):
        if s in leaf_of and not is_cut[s]:
            kept.append(s)
            split_leaves.append(leaf := leaf_of[s])
            leaf_of[left], leaf_of[right], leaf_nodes[leaf] = leaf, len(kept), left
            leaf_nodes.append(right)
    records, ptr = table.records[kept], table.category_ptr
    records["leaf"] = split_leaves
    categories = table.categories[spans(ptr[kept], np.diff(ptr)[kept])]
    counts = None if tree.counts is None else links.totals(tree.counts)[leaf_nodes]
    splits = SplitTable(records, table.sums[kept], categories)
    tree.set_splits(splits, links.means(tree)[leaf_nodes], counts)


def make_monotone(tree: TreeData, monotone: Array) -> None:
    """As `Tree.make_monotone`, with a direction for each feature."""
    tree.refuse_linear("monotone_constraints")
    table = tree.splits.table()
    if not (directions := monotone[table.records["feature"]]).any():
        return
    links, values = _Links(table), check_finite(tree.values).reshape(tree.n_leaves, -1).T.copy()
    # Not weighted by rows, whose counts would then show in the leaves of a private model.
    totals = links.totals(np.column_stack([values.T, np.ones(tree.n_leaves)]))
    means = (totals[:, :-1] / totals[:, -1:]).T.copy()
    scratch = np.empty((4, len(links.parents)))
    for of_nodes, of_leaves in zip(means, values, strict=True):
        leaf_values.make_monotone(links.children, directions, of_nodes, scratch, of_leaves)
    tree.set_values(values.T.reshape(tree.values.shape).copy())


def without_stats(tree: TreeData) -> TreeData:
    """A copy that has only its rules and its leaves."""
    records, _, categories = tree.splits.table()
    records = records.copy()
    records["n_sums"], records["has_gain"], records["gain"] = -1, False, 0.0
    splits = SplitTable(records, np.empty((len(records), 2, 0)), categories)
    bare = TreeData(tree.binning, tree.n_threads, splits, tree.values.copy())
    bare.linear, bare.shrinkage = tree.linear, tree.shrinkage
    return bare
