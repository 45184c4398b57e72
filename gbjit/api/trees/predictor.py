"""A sum of trees that is ready to predict, and that knows when its trees have changed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_threads, resolve_threads
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.matrix.quantile import QuantileDMatrix
from gbjit.api.trees.forest import Forest
from gbjit.api.trees.linear import Values, in_chunks
from gbjit.api.trees.rows import count_rows, pieces_of, raw_rows
from gbjit.api.trees.tree_data import Edits, TreeData, check_finite
from gbjit.kernels.prediction.routing import BLOCK

LINEAR_CELLS = 1 << 20  # of leaves and raw values that are held at a time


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
        self._is_linear = any(tree.linear for tree in trees)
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
        if self._is_linear:
            X = (
                raw_rows(X, self.trees[0].binning)
                if isinstance(X, Dataset | QuantileDMatrix)
                else X
            )
            n_threads = resolve_threads(n_threads, default_threads)
            return _added(X, self._with_models, self.values, start, n_threads)
        if len(self.forests) == 1 and (n_threads is None or check_threads(n_threads)):
            out = self.forests[0][0].add_few(X, self.values[0], start)
            if out is not None:
                return out
        return _added(
            X, self.forests, self.values, start, resolve_threads(n_threads, default_threads)
        )

    @cached_property
    def _with_models(self) -> list[tuple[Any, slice]]:
        parts = [(forest, self.trees[own], own) for forest, own in self.forests]
        return [
            (_WithModels(forest, trees) if any(tree.linear for tree in trees) else forest, own)
            for forest, trees, own in parts
        ]

    def leaves(self, X: Any, n_threads: int) -> Array:
        """(n_trees, n_rows) int32: each tree is a sum of its own, with leaf numbers for values."""
        if self._of_leaves is None:
            self._of_leaves = list(self._forests(range(len(self.trees)), [1] * len(self.trees)))
        values = [_leaf_numbers(self.trees[own]) for _, own in self._of_leaves]
        start = np.zeros((len(self.trees), 1), np.int32)
        return _added(X, self._of_leaves, values, start, n_threads)

    def refuse_linear(self, action: str) -> None:
        for tree in self.trees if self._is_linear else ():
            tree.refuse_linear(action)


def _added(
    X: Any, forests: Sequence[tuple[Any, slice]], values: list[Array], start: Array, n_threads: int
) -> Array:
    out = None
    for (forest, _), own in zip(forests, values, strict=True):
        with pieces_of(X, forest.binning, n_threads) as (n_rows, pieces):
            out = start.repeat(n_rows, 1) if out is None else out
            for first, piece in pieces:
                forest.add(piece, own, first, out, n_threads)
    return start.repeat(count_rows(X, n_threads), 1) if out is None else out


def _leaf_numbers(trees: Sequence[TreeData]) -> Array:
    return np.concatenate([np.arange(tree.n_leaves, dtype=np.int32) for tree in trees])


class _WithModels:
    """A forest of which some trees have linear leaves. It takes only raw values."""

    def __init__(self, forest: Forest, trees: Sequence[TreeData]) -> None:
        self._forest, self.binning = forest, forest.binning
        outputs = forest.trees["first_output"].tolist()
        self._models: list[Any] = [(t, k) for t, k in zip(trees, outputs, strict=True) if t.linear]
        linear = [tree for tree, _ in self._models]
        self._of_leaves = Forest(linear, range(len(linear)), [1] * len(linear))
        self._numbers = _leaf_numbers(linear)
        self._features = np.unique(np.concatenate([t.linear.features for t, _ in self._models]))

    def add(self, source: Any, values: Array, first_row: int, out: Array, n_threads: int) -> None:
        self._forest.add(source, values, first_row, out, n_threads)
        step = max(BLOCK, LINEAR_CELLS // (len(self._models) + len(self._features)))
        for first, rows in in_chunks(source, step):
            leaves = np.zeros((len(self._models), rows.n_rows), np.int32)
            self._of_leaves.add(rows, self._numbers, 0, leaves, n_threads)
            raw = Values.of(rows, self._features, np.float64)
            for (tree, output), own in zip(self._models, leaves, strict=True):
                raw.add(tree.linear, own, out[output, first_row + first :], n_threads)


class Router:
    """Adds trees to the scores of a dataset's rows, as training does."""

    def __init__(self, ds: Dataset, n_threads: int) -> None:
        self._ds, self._n_threads = ds, n_threads

    @cached_property
    def raw(self) -> Values:
        """For linear leaves. LightGBM trains them on float32."""
        return Values.of(raw_rows(self._ds), self._ds._table.usable, np.float32)

    def add(self, trees: Sequence[TreeData], outputs: Sequence[int], scores: Array) -> None:
        """Tree t adds to the outputs from outputs[t] on. All have the dataset's bins."""
        table, n_threads = self._ds._table, self._n_threads
        values = np.concatenate([tree.values for tree in trees], axis=None)
        forest = Forest(trees, outputs, [tree.width or 1 for tree in trees])
        forest.add(table, values, 0, scores, n_threads)
        for tree, output in zip(trees, outputs, strict=True):
            if tree.linear is not None:
                leaves = np.zeros((1, table.n_rows), np.int32)
                Forest([tree], [0], [1]).add(table, _leaf_numbers([tree]), 0, leaves, n_threads)
                self.raw.add(tree.linear, leaves[0], scores[output], n_threads)
