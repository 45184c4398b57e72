"""A dataset's labels, as each objective and metric needs them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo

DEFAULT_GAINS = 2.0 ** np.arange(31) - 1


class Rows:
    """How an objective or a metric reaches all of a set's rows. Here they are in this process."""

    def total(self, numbers: Any) -> Array:
        """From sums over this process's rows, those over all."""
        return np.asarray(numbers)

    def of_all(self, function: Callable[..., float], *columns: Array) -> float:
        """From this process's part of each column, a function of the whole columns."""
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


def binary_labels(info: MetaInfo, rows: Rows, user: str) -> Array:
    """Whether each row is positive."""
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
        self.labels = whole_labels(info, len(table), "one for each label_gain")
        if info.group_ptr is None:
            raise ValueError(
                "ranking needs queries; build the dataset with Dataset(X, y, group=sizes)"
            )
        self.ptr, self.gains = info.group_ptr, table[self.labels]
        self.sizes = np.diff(self.ptr)
        self.discounts = 1 / np.log2(2.0 + np.arange(self.sizes.max(initial=0)))
        self.query = np.arange(len(self.sizes)).repeat(self.sizes)
        self._rank = np.arange(info.n_rows) - self.ptr[self.query]

    def dcg(self, scores: Array, cutoffs: Sequence[int]) -> list[Array]:
        """For each cutoff, each query's discounted gain when its rows are ranked by `scores`."""
        terms = self.gains[np.lexsort((-scores, self.query))] * self.discounts[self._rank]
        return [np.bincount(self.query, terms * (self._rank < k), len(self.sizes)) for k in cutoffs]
