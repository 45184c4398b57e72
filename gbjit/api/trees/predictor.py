"""A sum of trees that is ready to predict, and that knows when its trees have changed."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_threads, resolve_threads
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.forest import Forest
from gbjit.api.trees.rows import count_rows, pieces_of, read_whole
from gbjit.api.trees.tree_data import Edits, TreeData, check_finite


class Predictor:
    """Tree t adds to the outputs from outputs[t] on. Neighbours with equal bins share a forest."""

    def __init__(
        self, trees: Sequence[TreeData], outputs: Sequence[int], watched: Sequence[TreeData] = ()
    ) -> None:
        """It is out of date once one of its trees, or of the `watched`, has another shape."""
        self.trees = trees
        self._watched = watched or trees
        self._n_reshapes = [tree.n_reshapes for tree in self._watched]
        self.forests = list(self._forests(outputs, [tree.width or 1 for tree in trees]))
        self._of_leaves: list[tuple[Forest, slice]] | None = None
        self._read_values(Edits.latest)

    def _forests(self, outputs: Sequence[int], widths: list[int]) -> Iterator[tuple[Forest, slice]]:
        stop = 0
        for _, run in groupby(self.trees, lambda tree: tree.binning):
            own = slice(stop, stop := stop + len(list(run)))
            yield Forest(self.trees[own], outputs[own], widths[own]), own

    def _read_values(self, latest: object) -> None:
        is_lent = any([tree.is_lent for tree in self.trees])  # noqa: C419 - a list is faster
        parts = [tree.values for tree in self.trees]
        values = [np.concatenate(parts[own], axis=None) for _, own in self.forests]
        if not all(np.isfinite(flat).all() for flat in values):
            for part in parts:
                check_finite(part)
        self.values, self._checked = values, None if is_lent else latest

    def is_current(self) -> bool:
        """If only leaf values may have changed, this reads them again."""
        if (latest := Edits.latest) is not self._checked:
            if [tree.n_reshapes for tree in self._watched] != self._n_reshapes:
                return False
            self._read_values(latest)
        return True

    def sums(self, X: Any, start: Array, n_threads: Any, default_threads: int | None) -> Array:
        """(n_outputs, n_rows): the column `start` plus the trees. It checks `n_threads`."""
        if len(self.forests) == 1 and (n_threads is None or check_threads(n_threads)):
            out = self.forests[0][0].add_few(X, self.values[0], start)
            if out is not None:
                return out
        return _added(
            X, self.forests, self.values, start, resolve_threads(n_threads, default_threads)
        )

    def leaves(self, X: Any, n_threads: int) -> Array:
        """(n_trees, n_rows) int32: each tree is a sum of its own, with leaf numbers for values."""
        if self._of_leaves is None:
            self._of_leaves = list(self._forests(range(len(self.trees)), [1] * len(self.trees)))
        numbers = [np.arange(tree.n_leaves, dtype=np.int32) for tree in self.trees]
        values = [np.concatenate(numbers[own]) for _, own in self._of_leaves]
        return _added(X, self._of_leaves, values, np.zeros((len(numbers), 1), np.int32), n_threads)


def _added(
    X: Any, forests: list[tuple[Forest, slice]], values: list[Array], start: Array, n_threads: int
) -> Array:
    out = None
    for (forest, _), own in zip(forests, values, strict=True):
        with pieces_of(X, forest.binning, n_threads) as (n_rows, pieces):
            out = start.repeat(n_rows, 1) if out is None else out
            for first, piece in pieces:
                forest.add(piece, own, first, out, n_threads)
    return start.repeat(count_rows(X, n_threads), 1) if out is None else out


def add_to_scores(tree: TreeData, output: int, ds: Dataset, scores: Array, n_threads: int) -> None:
    """Add a tree's values for the rows of a dataset to the scores from `output` on."""
    source = read_whole(ds, tree.binning, n_threads)
    Forest([tree], [output], [tree.width or 1]).add(
        source, tree.values.ravel(), 0, scores, n_threads
    )
