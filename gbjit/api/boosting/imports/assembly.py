"""From nodes that test raw values to trees over bins. A feature's bins are its own thresholds."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.mapper import NAN_CATEGORY, NAN_MISSING, ZERO_MISSING, BinMappers
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.common.arrays import Array, offsets_of, spans
from gbjit.api.dataset.binning import Binning, checked_names
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.schema import Levels
from gbjit.api.trees.split_list import SplitTable
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.binning.bounds import ZERO
from gbjit.kernels.prediction.numbering import number_leaves
from gbjit.kernels.tree.made import MADE

BELOW_ZERO = float(np.nextafter(-ZERO, -1))  # the greatest value that LightGBM does not read as 0


class Imported(NamedTuple):
    settings: dict[str, Any]  # the arguments of `Booster`
    trees: list[TreeData]
    outputs: list[int | None]
    label_idx: int = 0
    fitting: Fitting | None = None


class RawNodes(NamedTuple):
    """The nodes of all the trees, end to end. A leaf's part of a split's field means nothing."""

    node_ptr: Array
    children: Array  # (n, 2), counted from the tree's root; -1 for a leaf
    # Of splits:
    feature: Array
    bound: Array  # a value up to this goes left
    missing_left: Array
    is_categorical: Array
    category_starts: Array  # those that go left, in `categories`
    category_counts: Array
    categories: Array
    gain: Array
    # Of leaves:
    values: Array  # (n,) or (n, n_outputs)
    counts: Array


class Features(NamedTuple):
    n_features: int
    names: Any
    levels: Mapping[int, Levels]
    origin: Origin
    missing_value: float | None  # if values are read as XGBoost does
    # From a numerical feature and its nodes, its place in MISSING_TYPES.
    missing_type: Callable[[int, Array], int]


def assemble(raw: RawNodes, features: Features) -> tuple[list[TreeData], Array]:
    """The trees, and the node of each of their leaves."""
    n_trees, n_nodes = len(raw.node_ptr) - 1, len(raw.children)
    if not n_trees:
        return [], np.empty(0, np.int64)
    leaf_of, order, split_nodes, leaf_nodes = np.empty((4, n_nodes), np.int64)
    n_splits = np.empty(n_trees, np.int64)
    bad = number_leaves(
        raw.node_ptr, raw.children, leaf_of, order, n_splits, split_nodes, leaf_nodes
    )
    if bad >= 0:
        raise ValueError(f"the nodes of tree {bad} do not form a tree")
    split_ptr = offsets_of(n_splits)
    split_nodes, leaf_nodes = split_nodes[: split_ptr[-1]], leaf_nodes[: split_ptr[-1] + n_trees]
    values, counts = raw.values[leaf_nodes], raw.counts[leaf_nodes]
    if not (np.isfinite(values).all() and ((counts >= 0) & (counts < 1e300)).all()):
        raise ValueError("its leaf values must be finite, and their weights not negative")

    records = np.zeros(len(split_nodes), MADE)
    binning, categories = _find_bins(raw, features, split_nodes, records)
    records["leaf"], records["n_sums"] = leaf_of[split_nodes], -1
    records["gain"], records["has_gain"] = raw.gain[split_nodes], True
    category_ptr = offsets_of(records["threshold"] * records["is_categorical"])[split_ptr].tolist()
    trees, ptr = [], split_ptr.tolist()
    for t in range(n_trees):
        leaves, own = slice(ptr[t] + t, ptr[t + 1] + t + 1), records[ptr[t] : ptr[t + 1]]
        listed = categories[category_ptr[t] : category_ptr[t + 1]]
        table = SplitTable(own, np.empty((len(own), 2, 0)), listed)
        weights = counts[leaves] if counts[leaves].any() else None
        trees.append(TreeData(binning, None, table, values[leaves], weights))
    return trees, leaf_nodes


def _find_bins(
    raw: RawNodes, features: Features, nodes: Array, records: Array
) -> tuple[Binning, Array]:
    """Write the rules of the splits to `records`. Returns the bins, and those that go left."""
    feature, is_categorical = raw.feature[nodes], raw.is_categorical[nodes]
    if ((feature < 0) | (feature >= features.n_features)).any():
        raise ValueError(f"a split has a feature that is not among its {features.n_features:,}")
    records["feature"], records["is_categorical"] = feature, is_categorical
    records["default_left"] = raw.missing_left[nodes] & ~is_categorical
    # NaN is listed like a category where it goes left.
    n_listed = (raw.category_counts[nodes] + raw.missing_left[nodes]) * is_categorical
    records["threshold"], starts = n_listed, offsets_of(n_listed)
    left_bins = np.empty(starts[-1], np.int32)

    columns = np.union1d(feature, [0, *features.levels])
    by_feature = feature.argsort(kind="stable")
    values, missing_types, kinds = [], [], []
    groups = np.split(by_feature, feature[by_feature].searchsorted(columns[1:]))
    for j, own in zip(columns.tolist(), groups, strict=True):
        missing_type, own_values = 0, np.empty(0)
        if (kind := is_categorical[own].any()) and not is_categorical[own].all():
            raise ValueError(f"it splits feature {j} both as a number and as a category")
        if kind:
            missing_type, own_values = (
                NAN_MISSING,
                _categories(raw, nodes[own], starts[own], left_bins),
            )
        elif len(own):
            missing_type = features.missing_type(j, nodes[own])
            own_values = _bounds(bounds := raw.bound[nodes[own]], missing_type)
            records["threshold"][own] = own_values.searchsorted(bounds)
        values.append(own_values)
        missing_types.append(missing_type)
        kinds.append(kind)

    mappers = BinMappers.from_fields(
        n_bins=list(map(len, values)), values=np.concatenate(values), is_categorical=kinds,
        missing_type=missing_types,
    )  # fmt: skip
    if features.missing_value is not None:
        mappers = mappers.read_as(features.missing_value)
    levels = {int(columns.searchsorted(j)): own for j, own in features.levels.items()}
    names = checked_names(features.names, features.n_features)
    binning = Binning(
        stored_mappers.checked(mappers, levels), names, None, features.origin,
        tuple(columns.tolist()), features.n_features,
    )  # fmt: skip
    return binning, left_bins


def _bounds(used: Array, missing_type: int) -> Array:
    if np.isnan(used).any():
        raise ValueError("a split has NaN for its threshold")
    needs_zero = missing_type == ZERO_MISSING or bool(
        (used == np.inf).all()
    )  # a feature needs two bins
    bounds = np.union1d(used, [np.inf, *[BELOW_ZERO, ZERO] * needs_zero])
    return np.append(bounds, np.nan) if missing_type == NAN_MISSING else bounds


def _categories(raw: RawNodes, nodes: Array, starts: Array, left_bins: Array) -> Array:
    """Return the feature's categories, and write those nodes' bins from their `starts` on."""
    counts, missing_left = raw.category_counts[nodes], raw.missing_left[nodes]
    listed = raw.categories[spans(raw.category_starts[nodes], counts)]
    if ((listed < 0) | (listed >= NAN_CATEGORY)).any():
        raise ValueError(f"a split has a category that is not from 0 to {NAN_CATEGORY - 1:,}")
    values = np.union1d(listed, [-1, 0, *[NAN_CATEGORY] * bool(missing_left.any())])
    left_bins[spans(starts, counts)] = values.searchsorted(listed)
    left_bins[(starts + counts)[missing_left]] = len(values) - 1
    return values.astype(np.float64)
