"""What a `Tree` holds, and how whatever is derived from it learns of an edit."""

import weakref
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array, read_only
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.splitting import Split
from gbjit.api.trees.linear import LinearLeaves
from gbjit.api.trees.split_list import NO_SPLITS, SplitList, SplitTable

IN_TRAINING = (
    "The model cannot be changed while train runs, as the scores would not follow. Change it "
    "afterwards, or write your own loop with TreeGrower"
)


class Edits:
    """While `latest` is the same object, no tree has been changed or has lent its values."""

    latest = object()


class TreeData:
    __slots__ = (
        "_counts", "_lent", "_values", "binning", "is_in_training", "linear", "n_reshapes",
        "n_threads", "root_stats", "shrinkage", "splits",
    )  # fmt: skip

    def __init__(
        self, binning: Binning, n_threads: int | None = None, splits: SplitTable = NO_SPLITS,
        values: Array | None = None, counts: Array | None = None,
        root_stats: list[float] | None = None,
    ) -> None:  # fmt: skip
        """All are trusted, and `values` becomes its own."""
        self.binning, self.n_threads = binning, n_threads
        self.splits = SplitList(splits)
        self.root_stats = root_stats
        # These two may have room for more leaves.
        self._values = np.zeros(1) if values is None else values
        self._counts = counts
        self._lent: Any = None  # a weak reference to the view that the user can write through
        self.n_reshapes = 0  # edits of its splits, or of the shape of its values
        self.is_in_training = False
        self.linear: LinearLeaves | None = None
        self.shrinkage: float | None = None  # what its Newton steps were multiplied by, if known

    @property
    def n_leaves(self) -> int:
        return len(self.splits) + 1

    @property
    def values(self) -> Array:
        """To read. They may not be finite, if the user has changed them in place."""
        return self._values[: len(self.splits) + 1]

    @property
    def width(self) -> int:
        """The outputs of vector leaves, or else 0."""
        return self._values.shape[1] if self._values.ndim == 2 else 0

    @property
    def counts(self) -> Array | None:
        return None if self._counts is None else self._counts[: self.n_leaves]

    @property
    def is_lent(self) -> bool:
        """Whether the values can change unnoticed."""
        return self._lent is not None and self._lent() is not None

    def lend_values(self) -> Array:
        if self.is_in_training:
            return read_only(self.values)
        if (owner := self._lent and self._lent()) is None:
            # Through a buffer, so that every view of this array keeps it alive, not its base.
            owner = np.asarray(self.values.data)
            self._lent = weakref.ref(owner)
        Edits.latest = object()
        return owner[:]

    def set_values(self, values: Array) -> None:
        self.n_reshapes += values.shape != self.values.shape
        self._values, self._lent = values, None
        Edits.latest = object()

    def scale(self, factor: float) -> None:
        self.set_values(check_finite(self.values * factor))
        self.shrinkage = (self.shrinkage or 1.0) * factor
        if (linear := self.linear) is not None:
            slopes, offsets = linear.coefficients * factor, linear.offsets * factor
            self.linear = linear._replace(coefficients=slopes, offsets=offsets)

    def take_in(self, base_score: float) -> None:
        """A refit must then find all of the values again, and not a share of a step."""
        if base_score:
            self.set_values(self.values + base_score)
            self.shrinkage = 1.0

    def refuse_linear(self, action: str) -> None:
        if self.linear is not None:
            raise ValueError(f"{action} cannot be combined with linear leaves (linear_tree)")

    def set_counts(self, counts: Array | None) -> None:
        self._counts = counts

    def set_splits(self, splits: SplitTable, values: Array, counts: Array | None) -> None:
        self.splits, self._counts = SplitList(splits), counts
        self.n_reshapes += 1
        self.set_values(values)

    def add_split(self, leaf: int, split: Split, values: Any, counts: Any = None) -> int:
        """With the values and any row counts of its two sides. Returns the new leaf."""
        new_leaf = self.n_leaves
        self._values = _with_sides(self._values, self.is_lent, leaf, new_leaf, values)
        has_counts = self._counts is not None and counts is not None
        self._counts = (
            _with_sides(self._counts, False, leaf, new_leaf, counts) if has_counts else None
        )
        self.splits.added.append((leaf, split))
        self.n_reshapes += 1
        self._lent, Edits.latest = None, object()
        return new_leaf

    def check_editable(self) -> None:
        if self.is_in_training:
            raise ValueError(IN_TRAINING)

    def copy(self) -> "TreeData":
        counts = None if self.counts is None else self.counts.copy()
        splits, values = self.splits.table(), self.values.copy()
        twin = TreeData(self.binning, self.n_threads, splits, values, counts, self.root_stats)
        twin.linear, twin.shrinkage = self.linear, self.shrinkage
        return twin


def _with_sides(of_leaves: Any, must_copy: bool, leaf: int, new_leaf: int, sides: Any) -> Array:
    if must_copy or new_leaf == len(of_leaves):
        of_leaves = np.concatenate([of_leaves[:new_leaf]] * 2)
    of_leaves[leaf], of_leaves[new_leaf] = sides
    return of_leaves


def check_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        at = tuple(np.argwhere(~np.isfinite(values))[0])
        raise ValueError(f"leaf_values must be finite, but leaf {at[0]} has {values[at]}")
    return values
