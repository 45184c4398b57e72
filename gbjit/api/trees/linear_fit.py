"""Fitting linear leaves: for each, a Newton step with a ridge penalty on its slopes."""

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.trees.linear import LinearLeaves, Values
from gbjit.api.trees.partition import RowsByLeaf
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.binning.bounds import ZERO
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.tree.linear import BATCH, LANES, Scratch, fit_leaves


def fit_paths(
    tree: TreeData, values: Values, by_leaf: RowsByLeaf, stats: Array, ridge: float, n_threads: int
) -> LinearLeaves:
    """A leaf's model reads the numerical features on its path. With too few rows, it stays flat."""
    records, paths = tree.splits.table().records, [frozenset[int]()]
    for leaf, feature, is_categorical in records[["leaf", "feature", "is_categorical"]].tolist():
        paths[leaf] = paths[leaf] if is_categorical else paths[leaf] | {feature}
        paths.append(paths[leaf])
    ptr = offsets_of([len(path) for path in paths])
    features = np.array([feature for path in paths for feature in sorted(path)], np.int64)
    slopes, intercepts = solve(ptr, features, values, by_leaf, stats, ridge, n_threads)
    is_kept = abs(slopes) > ZERO
    offsets = np.nan_to_num(intercepts - tree.values)
    return LinearLeaves(offsets_of(is_kept)[ptr], features[is_kept], slopes[is_kept], offsets)


def solve(
    ptr: Array, features: Array, values: Values, by_leaf: RowsByLeaf, stats: Array, ridge: float,
    n_threads: int,
) -> tuple[Array, Array]:  # fmt: skip
    """The slopes of these terms, and each leaf's intercept. NaN for a leaf with too few rows."""
    sides = np.diff(ptr) + 1
    side, costs = int(sides.max()), offsets_of(np.diff(by_leaf.ptr) * sides * (sides + 8))
    n_threads = threads_for(int(costs[-1]) // 4, n_threads)
    scratch = Scratch(
        np.empty((n_threads, side + 2, BATCH)),
        np.empty((n_threads, side * (side + 3) // 2, LANES)),
        np.empty((n_threads, side + 4, side + 2)),
    )
    out, is_slope = np.full(sides.sum(), np.nan), np.ones(sides.sum(), bool)
    fit_leaves(
        values.table, ptr, values.features.searchsorted(features), *by_leaf, stats, ridge,
        values.have_nan(features), balanced_blocks(costs, n_threads), scratch, out,
        n_threads=n_threads,
    )  # fmt: skip
    is_slope[sides.cumsum() - 1] = False
    return out[is_slope], out[~is_slope]
