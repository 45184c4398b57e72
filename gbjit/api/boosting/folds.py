"""Dividing a dataset's rows into folds. They are those that LightGBM's `cv` makes."""

import heapq
from typing import Any

import numpy as np

from gbjit.api.boosting.labels import one_target
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag, as_integer
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.selection import as_indices


def folds_of(
    info: MetaInfo, folds: Any, nfold: Any, stratified: Any, shuffle: Any, seed: Any
) -> list[tuple[Array, Array]]:
    """For each fold, the rows to train on and those to measure. Both ascend."""
    sizes = None if info.group_ptr is None else np.diff(info.group_ptr)
    if folds is not None:
        return _given(folds, info, sizes)
    n_folds = as_integer("nfold", nfold, 2)
    if n_folds > (n_items := info.n_rows if sizes is None else np.count_nonzero(sizes)):
        what = "rows" if sizes is None else "queries"
        raise ValueError(f"nfold is {n_folds:,}, but there are only {n_items:,} {what}")
    rng = np.random.RandomState(as_integer("seed", seed, 0, 2**32 - 1))
    shuffled = rng.permutation if as_flag("shuffle", shuffle) else np.asarray
    if sizes is not None:
        fold_of = _of_queries(sizes, n_folds).repeat(sizes)
    elif as_flag("stratified", stratified):
        fold_of = _of_classes(one_target(info), n_folds, shuffled)
    else:
        fold_of = np.empty(info.n_rows, np.intp)
        for k, rows in enumerate(np.array_split(shuffled(np.arange(info.n_rows)), n_folds)):
            fold_of[rows] = k
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(n_folds)]


def _given(folds: Any, info: MetaInfo, sizes: Array | None) -> list[tuple[Array, Array]]:
    n_rows = info.n_rows
    if hasattr(folds, "split") and not isinstance(folds, str):
        groups = None if sizes is None else np.arange(len(sizes)).repeat(sizes)
        folds = folds.split(X=np.empty((n_rows, 1)), y=info.label, groups=groups)
    try:
        pairs = [(first, second) for first, second in folds]
    except (TypeError, ValueError) as error:
        raise TypeError(
            "folds must be pairs of (rows to train on, rows to measure), or a splitter of "
            f"scikit-learn: {error}"
        ) from None
    if not pairs:
        raise ValueError("folds is empty; a generator can be used only once")
    parts = [np.sort(as_indices("row", rows, n_rows)) for pair in pairs for rows in pair]
    return list(zip(parts[::2], parts[1::2], strict=True))


def _of_queries(sizes: Array, n_folds: int) -> Array:
    """The longest query goes first, each to the fold with the fewest rows."""
    fold_of, loads = np.empty(len(sizes), np.intp), [(0, k) for k in range(n_folds)]
    for query in sizes.argsort(kind="stable")[::-1].tolist():
        n_rows, fold_of[query] = loads[0]
        heapq.heapreplace(loads, (n_rows + sizes.item(query), loads[0][1]))
    return fold_of


def _of_classes(label: Array, n_folds: int, shuffled: Any) -> Array:
    """Deal the rows out class after class, in the order in which the classes first occur."""
    _, firsts, classes, counts = np.unique(label, True, True, True)
    if (label % 1).any() or counts.max() < n_folds:
        raise ValueError(
            f"stratified folds need labels that are classes, one with {n_folds} rows or more; "
            "pass stratified=False"
        )
    fold_of, n_dealt = np.empty(len(label), np.intp), 0
    members = np.split(classes.argsort(kind="stable"), counts.cumsum())
    for rows in (members[c] for c in firsts.argsort()):
        fold_of[rows] = shuffled(
            np.sort(np.arange(n_dealt, n_dealt := n_dealt + len(rows)) % n_folds)
        )
    return fold_of
