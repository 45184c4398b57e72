"""A decision tree over a dataset's bins."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gbjit.api.backends.interface import NewBackend
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import as_leaf, check_threads, resolve_threads
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset, check_dataset, outline_of
from gbjit.api.dataset.splitting import Split, as_sums, checked_split, record_of
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.trees import forest
from gbjit.api.trees.partition import LeafRows, Partition, leaf_rows_of
from gbjit.api.trees.printing import draw
from gbjit.api.trees.split_list import SplitList

PICKLE_VERSION = 3  # 1 lacks the mappers' missing_value, and 2 the origin; both have defaults

IN_TRAINING = (
    "The model cannot be changed while train runs, as the scores would not follow. Change it "
    "afterwards, or write your own loop with TreeGrower"
)


class Tree:
    """Splits, and a value for each leaf. It starts as one leaf, number 0, with the value 0.

    Parameters
    ----------
    ds : Dataset or gbjit.dask.Dataset
        The tree keeps its bin mappers and names, but none of its rows.

    Examples
    --------
    >>> ds = Dataset([[1.0], [2.0], [4.0]], min_data_in_bin=1, feature_name=["age"])
    >>> tree = Tree(ds)
    >>> tree.split(0, Split("age", ds.bin_threshold("age", 2)))
    1
    >>> tree.leaf_values = [-1, 1]
    >>> print(tree)
    if age <= 3:
        leaf 0: -1
    else:
        leaf 1: 1
    >>> tree.predict([[0.0], [9.0]])
    array([-1.,  1.])
    """

    # So that a misspelt attribute is an error.
    __slots__ = (
        "__weakref__", "_binning", "_is_in_training", "_n_threads", "_packed", "_root_stats",
        "_split_list", "_values",
    )  # fmt: skip

    def __init__(self, ds: Dataset) -> None:
        outline = outline_of(ds)
        self._plant(outline._binning, outline._n_threads)

    def _plant(self, binning: Binning, n_threads: int | None) -> None:
        self._binning, self._n_threads = binning, n_threads
        self._split_list = SplitList()
        self._values: Array = np.zeros(1)  # may have room for more leaves
        self._root_stats: list[float] | None = None
        self._packed: forest.Routes | None = None
        self._is_in_training = False

    @property
    def n_leaves(self) -> int:
        return len(self._split_list) + 1

    @property
    def splits(self) -> tuple[tuple[int, Split], ...]:
        """(leaf, split) pairs in the order they were made. Pair s made the leaf s + 1."""
        return tuple(self._split_list.listed())

    @property
    def leaf_values(self) -> Array:
        """float64, (n_leaves,) or (n_leaves, n_outputs). Set it, or change it in place."""
        values = self._values[: self.n_leaves]
        return read_only(values) if self._is_in_training else values

    @leaf_values.setter
    def leaf_values(self, given: Any) -> None:
        self._check_editable()
        values = as_floats(as_numbers("leaf_values", given), np.float64)
        if values.ndim not in (1, 2) or len(values) != self.n_leaves or not values.size:
            raise ValueError(
                f"leaf_values has shape {values.shape}, but must be ({self.n_leaves},) "
                f"or ({self.n_leaves}, n_outputs)"
            )
        self._values = _check_finite(values)

    @property
    def leaf_stats(self) -> Array | None:
        """Each leaf's K sums, read-only, as its split recorded them.

        A leaf whose split has no sums gets NaN. If no leaf has any, this is None.
        """
        known: dict[int, Any] = {0: self._root_stats}
        for s, (leaf, split) in enumerate(self.splits):
            known[leaf], known[s + 1] = split.left, split.right
        known = {leaf: sums for leaf, sums in known.items() if sums is not None}
        stats = np.full((self.n_leaves, width := max(map(len, known.values()), default=0)), np.nan)
        for leaf, sums in known.items():
            stats[leaf, : len(sums)] = sums
        return read_only(stats) if width else None

    def split(self, leaf: int, split: Split) -> int:
        """Divide a leaf. Both sides start with its value.

        The left side keeps the leaf's number. The right side gets the next one, which is returned.
        """
        self._check_editable()
        rule = checked_split(split, self._binning.mappers, self._binning.feature_names)
        leaf = as_leaf(leaf, self.n_leaves)
        return add_split(self, leaf, rule, self._values[leaf], self._values[leaf])

    def predict(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Each row's leaf value. `X` is raw values, a DMatrix, or data with this tree's bins."""
        values = self._finite_values()
        out = self._look_up(X, values, n_threads)
        return out[0] if values.ndim == 1 else out.T

    def apply(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Each row's leaf number, as int32. `X` is as in `predict`."""
        return self._look_up(X, np.arange(self.n_leaves, dtype=np.int32), n_threads)[0]

    def partition(
        self, ds: Dataset, *, rows: Any = None, n_threads: int | None = None
    ) -> Partition:
        """Send rows of a dataset with this tree's bins to its leaves, as for honest estimates."""
        self._binning.check_aligned(check_dataset(ds)._binning, "the dataset")
        partition = Partition(ds, rows=rows, n_threads=n_threads)
        leaf_rows_of(partition).splits = self._split_list.copy()
        return partition

    def __repr__(self) -> str:
        outputs = f", {self._values.shape[1]:,} outputs" if self._values.ndim == 2 else ""
        return f"<Tree: {self.n_leaves:,} leaves{outputs}>"

    def __str__(self) -> str:
        return draw(self._binning, self.splits, self.leaf_values)

    def __getstate__(self) -> dict[str, Any]:
        record, binning = self._to_record(), self._binning.to_record()
        return stamped(PICKLE_VERSION, tree=record, binning=binning, n_threads=self._n_threads)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        self._restore(state["tree"], Binning.from_record(state["binning"]))
        self._n_threads = check_threads(state["n_threads"])

    def _check_editable(self) -> None:
        if self._is_in_training:
            raise ValueError(IN_TRAINING)

    def _finite_values(self) -> Array:
        return _check_finite(self.leaf_values)  # they may have been changed in place

    def _term(self, values: Array, output: int) -> forest.TreeOutput:
        # Splits are only ever added, so their number says whether the packed ones are current.
        routes, n_splits = self._packed, len(values) - 1
        if routes is None or len(routes.splits) != n_splits:
            self._packed = routes = forest.pack(self._binning, self.splits[:n_splits])
        return forest.TreeOutput(routes, values, output)

    def _look_up(self, X: Any, values: Array, n_threads: int | None) -> Array:
        start = np.zeros(values.size // len(values), values.dtype)
        n_threads = resolve_threads(n_threads, self._n_threads)
        return forest.sum_terms(X, [self._term(values, 0)], start, n_threads)

    def _to_record(self) -> dict[str, Any]:
        """Plain lists and dicts, for files and pickles."""
        return {
            "splits": [{"leaf": leaf, **record_of(split)} for leaf, split in self.splits],
            "leaf_values": self._finite_values().tolist(),
            "root_stats": self._root_stats,
        }

    @classmethod
    def _from_record(cls, record: Mapping[str, Any], binning: Binning) -> Self:
        return cls.__new__(cls)._restore(record, binning)

    def _restore(self, record: Mapping[str, Any], binning: Binning) -> Self:
        self._plant(binning, None)
        for fields in map(dict, record["splits"]):
            self.split(fields.pop("leaf"), Split(**fields))
        self.leaf_values = record["leaf_values"]
        root_stats = as_sums("root_stats", record["root_stats"])
        self._root_stats = None if root_stats is None else root_stats.tolist()
        return self


def new_tree(
    binning: Binning, n_threads: int | None, splits: SplitList, values: Array, sums: list[float]
) -> Tree:
    """A tree from a grower's trusted parts. `sums` are the root's."""
    (tree := Tree.__new__(Tree))._plant(binning, n_threads)
    tree._split_list, tree._values, tree._root_stats = splits.copy(), values, sums
    return tree


def add_split(tree: Tree, leaf: int, split: Split, left_value: Any, right_value: Any) -> int:
    """`Tree.split` without its checks, and with a value for each side."""
    new_leaf = tree.n_leaves
    if new_leaf == len(tree._values):
        tree._values = np.concatenate([tree._values, tree._values])
    tree._values[leaf], tree._values[new_leaf] = left_value, right_value
    tree._split_list.added.append((leaf, split))
    return new_leaf


def scale_leaves(tree: Tree, factor: float) -> None:
    """As `tree.leaf_values *= factor`, for a new tree, in a quarter of the time."""
    tree._values = _check_finite(tree._values * factor)


def add_to_scores(tree: Tree, output: int, ds: Dataset, scores: Array, n_threads: int) -> None:
    """Add a tree's values for the rows of a dataset to scores[output]."""
    forest.add_term(ds, tree._term(tree.leaf_values, output), scores, n_threads)


def add_by_dividing(tree: Tree, values: Array, out: Any, new_backend: NewBackend, n: int) -> None:
    """The same, on `n` threads of a back end that cannot send a row down a tree by itself."""
    with LeafRows(new_backend, n, None, tree._split_list).divided() as backend:
        for k, of_output in enumerate(values.reshape(len(values), -1).T):
            backend.add_leaf_values(of_output.copy(), out[k])


def _check_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        at = tuple(np.argwhere(~np.isfinite(values))[0])
        raise ValueError(f"leaf_values must be finite, but leaf {at[0]} has {values[at]}")
    return values
