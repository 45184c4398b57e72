"""A dataset's labels, as each objective and metric needs them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.kernels.objectives import ranking

DEFAULT_GAINS = 2.0 ** np.arange(31) - 1


class Rows:
    """How an objective or a metric reaches all of a set's rows. Here they are in this process."""

    def total(self, numbers: Any) -> Array:
        """Turn sums over this process's rows into those over all."""
        return np.asarray(numbers)

    def of_all(self, function: Callable[..., float], *columns: Array) -> float:
        """Apply a function to whole columns, given this process's part of each."""
        return function(*columns)

    def check_has_weight(self, info: MetaInfo) -> None:
        has_weight = info.n_rows > 0 and ((weights := info.row_weights) is None or weights.any())
        if not self.total(int(has_weight)):
            raise ValueError("the dataset has no rows, or none with any weight")


LOCAL_ROWS = Rows()


def one_target(info: MetaInfo) -> Array:
    if info.label is None:
        raise ValueError("the dataset has no labels; build it with Dataset(X, label=y)")
    if info.label.ndim != 1:
        raise ValueError(
            f"label has {info.label.shape[1]} targets, but built-in objectives and metrics take one"
        )
    return info.label


def within(info: MetaInfo, low: float, high: float, user: str, is_open: bool = False) -> Array:
    """With `is_open`, a label cannot be `low` itself."""
    label = one_target(info)
    if (is_bad := (label <= low if is_open else label < low) | (label > high)).any():
        span = f"from {low:g} to {high:g}" if high < np.inf else f"of {low:g} or more"
        raise ValueError(
            f"{user} needs labels {f'above {low:g}' if is_open else span}, but row "
            f"{is_bad.argmax()} is {label[is_bad.argmax()]:g}"
        )
    return label


def exposed(info: MetaInfo, user: str) -> Array:
    """Chances, whose weights are times of exposure."""
    if (weight := info.row_weights) is not None and not weight.all():
        raise ValueError(f"{user} needs weights above 0, but row {weight.argmin()} has none")
    return within(info, 0, 1, user)


def binary_labels(info: MetaInfo, rows: Rows, user: str) -> Array:
    """Check the labels, and return whether each row is positive."""
    label = one_target(info)
    need = f"{user} needs labels of 0 and 1, or -1 and 1"
    advice = "convert them, as by y == the positive class"
    if (is_bad := (label != 0) & (abs(label) != 1)).any():
        row = is_bad.argmax()
        raise ValueError(f"{need}, but row {row} is {label[row]:g}; {advice}")
    if rows.total([np.count_nonzero(label == 0), np.count_nonzero(label == -1)]).all():
        raise ValueError(f"{need}, not both -1 and 0; {advice}")
    return label > 0


def whole_labels(info: MetaInfo, n_values: int, why: str) -> Array:
    label = one_target(info)
    is_bad = (label < 0) | (label >= n_values) | (label != np.floor(label))
    if is_bad.any():
        row = is_bad.argmax()
        raise ValueError(
            f"labels must be whole numbers from 0 to {n_values - 1}, {why}, "
            f"but row {row} is {label[row]:g}"
        )
    return label.astype(np.intp)


class Queries:
    """The groups of a ranking dataset, and what each row's label is worth."""

    def __init__(self, info: MetaInfo, label_gain: Sequence[float]) -> None:
        table = np.array(label_gain) if label_gain else DEFAULT_GAINS
        labels = whole_labels(info, len(table), "one for each label_gain")
        if info.group_ptr is None:
            raise ValueError(
                "ranking needs queries; give their sizes as group, or in fit as eval_group too"
            )
        self.ptr = info.group_ptr
        self.gains = table[labels]
        self.sizes = np.diff(self.ptr)
        self.longest = int(self.sizes.max(initial=0))
        self.discounts = 1 / np.log2(2.0 + np.arange(self.longest))
        self.query = np.arange(len(self.sizes)).repeat(self.sizes)
        self.rank = np.arange(info.n_rows) - self.ptr[self.query]

    def ranked(self, scores: Array, blocks: Array) -> Array:
        """List each query's rows by falling score, with a thread for each block of queries."""
        n_threads = len(blocks) - 1
        order = np.empty(len(scores), np.uint32)
        spare = np.empty((n_threads, self.longest + 16), np.uint32)  # a cache line apart
        ranking.rank_rows(scores, self.ptr, blocks, spare, order, n_threads=n_threads)
        return order

    def dcg(self, scores: Array, cutoffs: Sequence[int]) -> list[Array]:
        """For each cutoff, sum each query's discounted gains in the order of `scores`."""
        order = self.ranked(scores, np.array([0, len(self.sizes)]))
        return self._discounted(order, cutoffs)

    def ideal_dcg(self, cutoffs: Sequence[int]) -> list[Array]:
        return self._discounted(np.lexsort((-self.gains, self.query)), cutoffs)

    def _discounted(self, order: Array, cutoffs: Sequence[int]) -> list[Array]:
        top = np.flatnonzero(self.rank < max(cutoffs))
        rank = self.rank[top]
        query = self.query[top]
        terms = self.gains[order[top]] * self.discounts[rank]
        return [np.bincount(query, terms * (rank < k), len(self.sizes)) for k in cutoffs]
