"""TreeGrower: a `TreeLearner` as users call it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset, backends_of
from gbjit.api.dataset.splitting import Split
from gbjit.api.inputs.settled import FixedOptions
from gbjit.api.trees.growth import Hook
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.node import Node
from gbjit.api.trees.partition import Partition
from gbjit.api.trees.tree import Tree


class TreeGrower(FixedOptions):
    """Grows trees on one dataset. With nothing replaced, they are LightGBM's.

    Parameters
    ----------
    ds : Dataset
    num_leaves : int
        The most leaves of a tree.
    max_depth : int
        The most splits above a leaf. Below 1, there is no limit.
    grow_policy : {"leafwise", "depthwise", "oblivious"}
        Split the leaf that gains most; or do so level by level; or give a whole level one split.
        Oblivious leaves may be empty, and categories are tried one at a time.
    gain, gain_params, category_key, **rules
        As in `find_best_split`. With `gain`, leaf values are zero, for you to set from
        `tree.leaf_stats`, and rows are counted for you if you give `min_data_in_leaf`. With
        `monotone_constraints` they are bounded Newton steps; after you replace those, call
        `tree.make_monotone`.
        `gain_params` is read anew for each tree, so you may change a list or an array in place.
        The rules may also be LightGBM's for whole trees, such as `extra_trees`,
        `interaction_constraints` or `forcedsplits_filename`. They need the CPU.
    on_histogram : function, optional
        `on_histogram(hist, leaf)` may change each freshly summed histogram in place, before any
        subtraction. `hist` has the K statistics and then a row count, and is reused afterwards.
        All that the grower knows of the rows then comes from the changed histograms.
    choose : function, optional
        `choose(node, hist)` replaces the search. It gets a `Node` and a copy of its histogram, and
        returns a `Split`, or None for a leaf. The split with the greatest `gain` is made first.
        Leaf values are as with `gain`, and of the rules only `monotone_constraints` can be given.
    seed : int
        For the random numbers of `node`, and for `feature_fraction_bynode`. Each tree of a grower
        gets new ones.
    histogram_pool_size : float
        The most megabytes of histograms to keep, though two always are. Below 0, there is no
        limit. If a leaf's histogram was dropped, both of its children are summed from rows.
    force_col_wise, force_row_wise : bool
        As in `Dataset.construct_histograms`.
    n_threads : int, optional
        By default, the dataset's.

    Examples
    --------
    >>> import numpy as np
    >>> ds = Dataset(np.arange(100.0)[:, None], min_data_in_bin=1)
    >>> grad = np.where(np.arange(100) < 40, -2.0, 1.0)
    >>> print(TreeGrower(ds, num_leaves=2).grow((grad, np.ones(100))))
    if x[0] <= 39.5:
        leaf 0: 2
    else:
        leaf 1: -1
    """

    __slots__ = ("_learner",)

    def __init__(
        self,
        ds: Dataset,
        *,
        num_leaves: int = 31,
        max_depth: int = -1,
        grow_policy: Literal["leafwise", "depthwise", "oblivious"] = "leafwise",
        gain: Callable[..., float] | None = None,
        gain_params: Sequence[float] | Array = (),
        category_key: Callable[..., float] | None = None,
        on_histogram: Hook | None = None,
        choose: Callable[[Node, Array], Split | None] | None = None,
        seed: int = 0,
        histogram_pool_size: float = -1.0,
        force_col_wise: bool = False,
        force_row_wise: bool = False,
        n_threads: int | None = None,
        **rules: Any,
    ) -> None:
        self._learner = TreeLearner(
            ds, backends_of(ds), num_leaves=num_leaves, max_depth=max_depth,
            grow_policy=grow_policy, gain=gain, gain_params=gain_params, category_key=category_key,
            on_histogram=on_histogram, choose=choose, seed=seed,
            histogram_pool_size=histogram_pool_size, force_col_wise=force_col_wise,
            force_row_wise=force_row_wise, n_threads=n_threads, **rules,
        )  # fmt: skip

    @property
    def partition(self) -> Partition:
        """The rows in each leaf of the latest tree."""
        return self._learner.partition()

    def grow(
        self,
        stats: Any,
        *,
        rows: Any = None,
        features: Any = None,
        scales: Any = None,
        by: Any = None,
    ) -> Tree:
        """Grow a tree.

        Parameters
        ----------
        stats : (n_rows, K) array, one column, or a tuple of columns
            Summed as floats. Without `gain`, the first two are the gradient and the Hessian, and
            leaf values are Newton steps, not yet scaled by a learning rate.
        rows, features : integers or boolean mask, optional
            The sample to grow on, with repeats if you like, and the features to use.
        scales : K numbers, optional
            For quantized statistics, as from a `GradientDiscretizer`. `stats` must be int8; it is
            summed exactly, and faster, and each sum is then multiplied by its scale.
        by : whole numbers from 0, optional
            Each row's group, such as an era or an arm. The sums that `gain` gets are then
            (n_groups, K), and the tree keeps their totals.
        """
        return self._learner.grow(stats, rows, features, scales, by)

    def steps(
        self,
        stats: Any,
        *,
        rows: Any = None,
        features: Any = None,
        scales: Any = None,
        by: Any = None,
    ) -> Iterator[Tree]:
        """As `grow`, but yield the tree, always the same object, after each split.

        `stats` is read as the tree grows, so leave it unchanged until the end.
        """
        return self._learner.steps(stats, rows, features, scales, by)

    def __repr__(self) -> str:
        options = self._learner.options
        return f"<TreeGrower: {options.policy}, up to {options.num_leaves:,} leaves>"
