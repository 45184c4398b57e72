"""A decision tree over a dataset's bins."""

from typing import Any

import numpy as np

from gbjit.api.backends.interface import NewBackend
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import as_integer, as_leaf, check_threads, resolve_threads
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.dataset.binning import Binning, HasBins
from gbjit.api.dataset.dataset import (
    Dataset,
    as_reference,
    default_threads_of,
    outline_of,
    state_of,
)
from gbjit.api.dataset.splitting import Split, checked_split
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.selection import as_indices
from gbjit.api.trees import stored_trees, structure
from gbjit.api.trees.by_feature import checked_monotone
from gbjit.api.trees.partition import LeafRows, Partition, leaf_rows_of
from gbjit.api.trees.predictor import Predictor
from gbjit.api.trees.printing import draw
from gbjit.api.trees.tree_data import TreeData

# Up to 3, a dict for each split and no row counts; 1 also lacks missing_value, and 2 origin.
# 4 lacks shrinkage and linear leaves.
PICKLE_VERSION = 5


class Tree(HasBins):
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

    __slots__ = ("__weakref__", "_data", "_predictor")  # so that a misspelt attribute is an error
    _predictor: Predictor

    def __init__(self, ds: Dataset) -> None:
        outline = outline_of(ds)
        self._data = TreeData(state_of(outline).binning, default_threads_of(outline))

    @property
    def n_leaves(self) -> int:
        return self._data.n_leaves

    @property
    def splits(self) -> tuple[tuple[int, Split], ...]:
        """(leaf, split) pairs in the order they were made. Pair s made the leaf s + 1."""
        return tuple(self._data.splits.listed())

    @property
    def leaf_values(self) -> Array:
        """float64, (n_leaves,) or (n_leaves, n_outputs). Set it, or change it in place."""
        return self._data.lend_values()

    @leaf_values.setter
    def leaf_values(self, given: Any) -> None:
        self._data.check_editable()
        values = stored_trees.checked_values(given, self.n_leaves)
        if values.ndim > 1:
            self._data.refuse_linear("a vector in each leaf")
        self._data.set_values(values)

    @property
    def leaf_models(self) -> tuple[tuple[float, dict[int, float]], ...] | None:
        """With `linear_tree`, each leaf's intercept, and its coefficients by feature.

        A row with NaN or infinity in one of those gets the leaf's value. A change of that value
        moves the intercept with it, and leaves the coefficients as they are.
        """
        if (linear := self._data.linear) is None:
            return None
        intercepts = (self._data.values + linear.offsets).tolist()
        return tuple((intercept, linear.terms(k)) for k, intercept in enumerate(intercepts))

    @property
    def leaf_stats(self) -> Array | None:
        """Each leaf's K sums, read-only, as its split recorded them.

        A leaf whose split has no sums gets NaN. If no leaf has any, this is None.
        """
        return structure.leaf_stats(self._data)

    @property
    def leaf_counts(self) -> Array | None:
        """Each leaf's training rows, as read-only floats, by which SHAP values weigh it.

        A grower records them. They are None after a split by hand, until you set them.
        """
        counts = self._data.counts
        return None if counts is None else read_only(counts.copy())

    @leaf_counts.setter
    def leaf_counts(self, given: Any) -> None:
        self._data.check_editable()
        counts = None if given is None else as_floats(as_numbers("leaf_counts", given), np.float64)
        if counts is not None and counts.shape != (self.n_leaves,):
            raise ValueError(
                f"leaf_counts has shape {counts.shape}, but must be ({self.n_leaves},)"
            )
        if counts is not None and not (((counts >= 0) & (counts < 1e300)).all() and counts.any()):
            raise ValueError("leaf_counts must be finite and not negative, and not all be 0")
        self._data.set_counts(counts)

    @property
    def nodes(self) -> np.recarray[Any, Any]:
        """Read-only records: the splits in the order they were made, and then the leaves in theirs.

        `left`, `right` and `parent` are node numbers, or -1. `leaf` is -1 for a split, and
        `feature` for a leaf. A value up to `threshold` goes left; or for a categorical feature,
        one of `categories`, in which None stands for all that have no bin. `default_left` is where
        NaN goes. `depth`, `n_rows` and `gain` follow, NaN where unknown. A split's `value` is the
        mean of its leaves, weighted as for SHAP values.
        """
        return structure.node_records(self._data)

    def to_dataframe(self, *, backend: str = "pandas") -> Any:
        """`nodes` as a frame of "pandas", "polars" or "pyarrow", with categories as text."""
        return structure.node_frame([self._data], backend)

    def split(self, leaf: int, split: Split) -> int:
        """Divide a leaf. Both sides start with its value.

        The left side keeps the leaf's number. The right side gets the next one, which is returned.
        """
        data = self._data
        data.check_editable()
        data.refuse_linear("split")
        rule = checked_split(split, data.binning.mappers, data.binning.feature_names)
        leaf = as_leaf(leaf, self.n_leaves)
        return data.add_split(leaf, rule, (data.values[leaf].copy(),) * 2)

    def prune(self, nodes: Any) -> None:
        """Turn a node into a leaf with its `value`; or several, given as numbers or as a mask.

        Nodes and leaves are then numbered as if the remaining splits alone had been made.
        """
        self._data.check_editable()
        given = [as_integer("node", nodes)] if np.isscalar(nodes) else nodes
        structure.prune(self._data, as_indices("node", given, 2 * self.n_leaves - 1))

    def make_monotone(self, monotone_constraints: Any) -> None:
        """Clip the leaf values until each output keeps the constraints, given as to a grower.

        At a constrained split, all of one side must then lie below all of the other. Values that do
        so already stay, and so does an order that a leaf's outputs have in every leaf.
        """
        self._data.check_editable()
        monotone = checked_monotone(monotone_constraints, as_reference(self))
        if monotone is not None:
            structure.make_monotone(self._data, monotone)

    def predict(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Each row's leaf value. `X` is raw values, a DMatrix, or data with this tree's bins."""
        data = self._data
        out = self._ready().sums(X, np.zeros((data.width or 1, 1)), n_threads, data.n_threads)
        return out.T if data.width else out[0]

    def apply(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Each row's leaf number, as int32. `X` is as in `predict`."""
        return self._ready().leaves(X, resolve_threads(n_threads, self._data.n_threads))[0]

    def partition(
        self, ds: Dataset, *, rows: Any = None, n_threads: int | None = None
    ) -> Partition:
        """Send rows of a dataset with this tree's bins to its leaves, as for honest estimates."""
        self._data.binning.check_aligned(state_of(ds).binning, "the dataset")
        partition = Partition(ds, rows=rows, n_threads=n_threads)
        leaf_rows_of(partition).splits = self._data.splits.copy()
        return partition

    def __repr__(self) -> str:
        outputs = f", {self._data.width:,} outputs" if self._data.width else ""
        return f"<Tree: {self.n_leaves:,} leaves{outputs}>"

    def __str__(self) -> str:
        return draw(self._data.binning, self.splits, self._data.values, self.leaf_models)

    def __copy__(self) -> "Tree":
        return tree_of(self._data.copy())

    def __deepcopy__(self, _: Any) -> "Tree":
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        data = self._data
        arrays, binning = stored_trees.to_bytes([data]), data.binning.to_record()
        return stamped(PICKLE_VERSION, tree=arrays, binning=binning, n_threads=data.n_threads)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        binning = Binning.from_record(state["binning"])
        if state["version"] < 4:
            self._data = stored_trees.from_listed(state["tree"], binning)
        else:
            arrays = state["tree"]
            arrays = stored_trees.upgraded(arrays, 1) if state["version"] == 4 else arrays
            (self._data,) = stored_trees.from_bytes(arrays, [binning])
        self._data.n_threads = check_threads(state["n_threads"])

    def _reference_bins(self) -> Binning:
        return self._data.binning

    def _ready(self) -> Predictor:
        if not (hasattr(self, "_predictor") and self._predictor.is_current()):
            self._predictor = Predictor([self._data], [0])
        return self._predictor


def tree_of(data: TreeData) -> Tree:
    tree = Tree.__new__(Tree)
    tree._data = data
    return tree


def data_of(tree: Tree) -> TreeData:
    return tree._data


def add_by_dividing(
    tree: TreeData, values: Array, out: Any, new_backend: NewBackend, n: int
) -> None:
    """As `Router.add`, on `n` threads of a back end that cannot route a row by itself."""
    with LeafRows(new_backend, n, None, tree.splits).divided() as backend:
        for k, of_output in enumerate(values.reshape(len(values), -1).T):
            backend.add_leaf_values(of_output.copy(), out[k])
