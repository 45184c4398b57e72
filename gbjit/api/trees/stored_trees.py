"""Trees as files and pickles hold them: a few arrays for all of them, and the checks on reading."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of, spans
from gbjit.api.common.scalars import as_leaf
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.splitting import Split, as_sums, checked_split
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.trees.linear import LinearLeaves
from gbjit.api.trees.split_list import SplitTable, joined_records
from gbjit.api.trees.tree_data import TreeData, check_finite
from gbjit.kernels.tree.made import MADE

# Whole numbers, and counts that are such, take as few bytes as they can.
# A tree's width of 0 is one value a leaf, and -1 stands for no root_stats.
_OF_TREES = "n_leaves", "width", "n_stats", "n_root_stats", "has_counts"
_OF_SPLITS = (
    "leaf",
    "feature",
    "threshold",
    "n_sums",
    "default_left",
    "is_categorical",
    "has_gain",
    "gain",
)
_FLOATS = "gain", "sums", "values", "root_stats", "shrinkage", "coefficients", "offsets"
_OF_LINEAR = "n_terms", "features", "coefficients", "offsets"
_DTYPES = {1: "<i1", 2: "<i2", 4: "<i4", 8: "<f8"}  # by the bytes of an item


def to_bytes(trees: Sequence[TreeData]) -> dict[str, bytes]:
    """Each array, with the parts of the trees end to end."""
    tables = [tree.splits.table() for tree in trees]
    records, roots = joined_records(tables), [tree.root_stats for tree in trees]
    counts = [tree.counts for tree in trees]
    linear = [tree.linear for tree in trees if tree.linear is not None]
    arrays = {
        "n_leaves": [tree.n_leaves for tree in trees],
        "width": [tree.width for tree in trees],
        "n_stats": [table.sums.shape[2] for table in tables],
        "n_root_stats": [-1 if own is None else len(own) for own in roots],
        "has_counts": [own is not None for own in counts],
        **{name: records[name] for name in _OF_SPLITS},
        "categories": _joined([table.categories for table in tables]),
        "sums": _joined([table.sums for table in tables]),
        "values": _joined([check_finite(tree.values) for tree in trees]),
        "counts": _joined([own for own in counts if own is not None]),
        "root_stats": [total for own in roots for total in own or ()],
        "shrinkage": [tree.shrinkage or 0.0 for tree in trees],  # 0 if it is unknown
        "is_linear": [tree.linear is not None for tree in trees],
        "n_terms": _joined([np.diff(own.ptr) for own in linear]),
        **{name: _joined([getattr(own, name) for own in linear]) for name in _OF_LINEAR[1:]},
    }
    return {name: _packed(name, np.asarray(array)) for name, array in arrays.items()}


def upgraded(stored: Mapping[str, bytes], n_trees: int) -> dict[str, bytes]:
    """From a booster of version 5, or a pickled tree of version 4."""
    added = {"shrinkage": bytes(8 * n_trees), "is_linear": bytes(n_trees)}
    return {**stored, **added, **dict.fromkeys(_OF_LINEAR, b"")}


def _packed(name: str, array: Array) -> bytes:
    most = array.max(initial=0) if name not in _FLOATS and not (array % 1).any() else np.inf
    size = next((size for size in (1, 2, 4) if most < 1 << 8 * size - 1), 8)
    return array.astype(_DTYPES[size]).tobytes()


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate(arrays, axis=None) if arrays else np.empty(0)


def from_bytes(stored: Mapping[str, bytes], binnings: Sequence[Binning]) -> list[TreeData]:
    """Invert `to_bytes`, given each tree's bins. Raises for whatever kernels could not trust."""

    def array(name: str, size: Any) -> Array:
        """Sizes come as floats, which cannot wrap around to the right total."""
        n_items, n_bytes = np.sum(size, dtype=float), len(stored[name])
        allowed = (8,) if name in _FLOATS else (1, 2, 4, 8) if name == "counts" else (1, 2, 4)
        for item_bytes in allowed:
            if n_bytes == n_items * item_bytes:
                return np.frombuffer(stored[name], _DTYPES[item_bytes])
        raise ValueError(f"its trees' {name} has the wrong length")

    n_leaves, width, n_stats, n_roots, has_counts = (
        array(name, len(binnings)).astype(np.int64) for name in _OF_TREES
    )
    if (n_leaves < 1).any() or (np.minimum(width, n_stats) < 0).any() or (n_roots < -1).any():
        raise ValueError("a tree has a negative size")
    n_splits, has_counts = n_leaves - 1, has_counts != 0
    records = np.zeros(len(array("leaf", n_splits)), MADE)
    for name in _OF_SPLITS:
        records[name] = array(name, records[name].size).reshape(records[name].shape)
    n_categories = records["threshold"].clip(0) * records["is_categorical"]
    sizes = {
        "sums": 2.0 * n_splits * n_stats,
        "values": n_leaves * width.clip(1),
        "counts": n_leaves * has_counts,
        "root_stats": n_roots.clip(0),
    }
    sums, values, counts, roots = (array(name, size).astype(float) for name, size in sizes.items())
    categories = array("categories", n_categories).astype(np.int32)
    _check_splits(records, categories, n_splits, n_stats, binnings)
    if not (np.isfinite(values).all() and ((counts >= 0) & (counts < 1e300)).all()):
        raise ValueError("its leaf values must be finite, and its row counts not negative")

    split_ptr = offsets_of(n_splits)
    ptrs = split_ptr, offsets_of(n_categories)[split_ptr], *map(offsets_of, sizes.values())
    # Lists for each tree would keep the garbage collector busy.
    starts, root_list = pairwise(zip(*(ptr.tolist() for ptr in ptrs), strict=True)), roots.tolist()
    shapes = zip(
        *(x.tolist() for x in (n_splits, width, n_stats, n_roots, has_counts)), strict=True
    )
    trees = []
    for binning, shape, (a, b) in zip(binnings, shapes, starts, strict=True):
        n, n_outputs, k, n_root, is_counted = shape
        own_sums, own_values = sums[a[2] : b[2]].reshape(n, 2, k), values[a[3] : b[3]]
        table = SplitTable(records[a[0] : b[0]], own_sums, categories[a[1] : b[1]])
        own_values = own_values.reshape(-1, n_outputs) if n_outputs else own_values
        own_counts = counts[a[4] : b[4]] if is_counted else None
        root_stats = None if n_root < 0 else root_list[a[5] : b[5]]
        trees.append(TreeData(binning, None, table, own_values, own_counts, root_stats))
    if not np.isfinite(shrinkages := array("shrinkage", len(trees))).all():
        raise ValueError("a tree's shrinkage is not finite")
    for tree, shrinkage in zip(trees, shrinkages.tolist(), strict=True):
        tree.shrinkage = shrinkage or None
    linear = [trees[t] for t in np.flatnonzero(array("is_linear", len(trees)))]
    n_terms = array("n_terms", [tree.n_leaves for tree in linear])
    terms = (array(name, n_terms) for name in ("features", "coefficients"))
    give_models(linear, n_terms, next(terms), next(terms), array("offsets", len(n_terms)))
    return trees


def give_models(
    trees: Sequence[TreeData], n_terms: Array, features: Array, coefficients: Array, offsets: Array
) -> None:
    """Make their leaves linear. The arrays go leaf after leaf, and their lengths are trusted."""
    if (n_terms < 0).any() or any(tree.width for tree in trees):
        raise ValueError("a linear leaf has a negative number of terms, or several outputs")
    ptr, stop = offsets_of(n_terms), 0
    for tree in trees:
        leaves = slice(stop, stop := stop + tree.n_leaves)
        own, terms = ptr[leaves.start : stop + 1], slice(ptr[leaves.start], ptr[stop])
        tree.linear = LinearLeaves(
            own - own[0], features[terms].astype(np.int64), coefficients[terms].astype(float),
            offsets[leaves].astype(float),
        ).checked(tree.binning.n_features)  # fmt: skip


def _check_splits(
    records: Array, categories: Array, n_splits: Array, n_stats: Array, binnings: Sequence[Binning]
) -> None:
    leaves, thresholds, is_categorical = (
        records[k] for k in ("leaf", "threshold", "is_categorical")
    )
    if ((leaves < 0) | (leaves > spans(0 * n_splits, n_splits))).any():
        raise ValueError("a split divides a leaf that does not exist")
    if (records["n_sums"] > n_stats.repeat(n_splits)[:, None]).any():
        raise ValueError("a split has more sums than its tree")
    n_bins, stop = np.empty(len(records), np.int64), 0
    split_ptr = offsets_of(n_splits)
    for _, run in groupby(binnings, id):
        binning, *others = run
        own = slice(split_ptr[stop], split_ptr[stop := stop + 1 + len(others)])
        features = records["feature"][own].astype(np.int64)
        if not binning.keeps(features):
            raise ValueError("a split has a feature without a mapper")
        places = binning.places(features)
        n_bins[own] = binning.kept.n_bins[places]
        if (binning.kept.is_categorical[places] != is_categorical[own]).any():
            raise ValueError("a split and its feature are not of one kind")
    limits = n_bins.repeat(thresholds.clip(0) * is_categorical)
    is_bad = (thresholds < 0) | (n_bins == 0) | ((thresholds >= n_bins) & ~is_categorical)
    if is_bad.any() or ((categories < 0) | (categories >= limits)).any():
        raise ValueError("a split has a bin that is out of range")


def from_listed(record: Mapping[str, Any], binning: Binning) -> TreeData:
    """A tree of a booster up to version 4, or a pickled one up to 3: a dict for each split."""
    tree = TreeData(binning)
    for fields in map(dict, record["splits"]):
        leaf = as_leaf(fields.pop("leaf"), tree.n_leaves)
        tree.add_split(leaf, checked_split(Split(**fields), binning.mappers, None), (0, 0))
    tree.set_values(checked_values(record["leaf_values"], tree.n_leaves))
    root_stats = as_sums("root_stats", record["root_stats"])
    tree.root_stats = None if root_stats is None else root_stats.tolist()
    return tree


def checked_values(given: Any, n_leaves: int) -> Array:
    values = as_floats(as_numbers("leaf_values", given), np.float64)
    if values.ndim not in (1, 2) or len(values) != n_leaves or not values.size:
        raise ValueError(
            f"leaf_values has shape {values.shape}, but must be ({n_leaves},) "
            f"or ({n_leaves}, n_outputs)"
        )
    return check_finite(values)
