"""TreeGrower: the options of growth, checked, and the parts that each tree needs."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any, Literal

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice, as_integer, as_real, check_threads, resolve_threads
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.dataset.histograms import is_row_wise
from gbjit.api.dataset.statistics import as_scales
from gbjit.api.inputs.settled import FixedOptions
from gbjit.api.trees.criterion import Criterion
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.leaf import Leaf, Search
from gbjit.api.trees.leaf_histograms import Hook, LeafHistograms
from gbjit.api.trees.own_gain import OwnGain
from gbjit.api.trees.partition import Partition
from gbjit.api.trees.tree import Tree

POLICIES = "leafwise", "depthwise", "oblivious"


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
        `tree.leaf_stats`, and rows are counted for you if you give `min_data_in_leaf`.
        `gain_params` is read anew for each tree, so you may change a list or an array in place.
    on_histogram : function, optional
        `on_histogram(hist, leaf)` may change each freshly summed histogram in place, before any
        subtraction. `hist` has the K statistics and then a row count, and is reused afterwards.
        All that the grower knows of the rows then comes from the changed histograms.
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

    __slots__ = (
        "_criterion", "_ds", "_hook", "_idle", "_max_depth", "_megabytes", "_n_threads",
        "_num_leaves", "_own_gain", "_partition", "_policy", "_row_wise", "_spare",
    )  # fmt: skip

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
        histogram_pool_size: float = -1.0,
        force_col_wise: bool = False,
        force_row_wise: bool = False,
        n_threads: int | None = None,
        **rules: Any,
    ) -> None:
        self._ds = check_dataset(ds)
        self._num_leaves = as_integer("num_leaves", num_leaves, 2)
        self._max_depth = max_depth if as_integer("max_depth", max_depth) > 0 else inf
        self._policy = as_choice("grow_policy", grow_policy, POLICIES)
        if on_histogram is not None and not callable(on_histogram):
            raise TypeError("on_histogram must be a function of (hist, leaf)")
        self._hook = on_histogram
        megabytes = as_real("histogram_pool_size", histogram_pool_size)
        self._megabytes = inf if megabytes < 0 else megabytes
        self._row_wise = is_row_wise(force_col_wise, force_row_wise)
        self._n_threads = check_threads(n_threads) or ds._n_threads
        self._criterion = Criterion(
            ds, gain, gain_params, category_key, rules, self._policy == "oblivious"
        )
        self._own_gain = None if gain is None else OwnGain(ds, gain, gain_params, category_key)
        self._partition: Partition | None = None
        self._spare: dict[int, list[Array]] = defaultdict(list)  # histograms, by their width
        # The last tree's search and builder, by what they were made for. Making them costs as
        # much as five small splits.
        self._idle: dict[Hashable, tuple[Search, Builder]] = {}

    @property
    def partition(self) -> Partition:
        """The rows in each leaf of the latest tree."""
        if self._partition is None:
            raise ValueError("the grower has no partition until it grows a tree")
        return self._partition

    def grow(
        self, stats: Any, *, rows: Any = None, features: Any = None, scales: Any = None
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
        """
        with self._keeping_partition_on_error():
            tree, steps = self._start(stats, rows, features, scales)
            deque(steps, maxlen=0)
        return tree

    def steps(
        self, stats: Any, *, rows: Any = None, features: Any = None, scales: Any = None
    ) -> Iterator[Tree]:
        """As `grow`, but yield the tree, always the same object, after each split.

        `stats` is read as the tree grows, so leave it unchanged until the end.
        """
        with self._keeping_partition_on_error():
            return self._start(stats, rows, features, scales)[1]

    def __repr__(self) -> str:
        return f"<TreeGrower: {self._policy}, up to {self._num_leaves:,} leaves>"

    def __reduce__(self) -> Any:
        # It holds the address of a compiled gain, which means nothing in another process.
        raise TypeError("a TreeGrower cannot be pickled or copied; make one where it is to run")

    def _forget_partition(self) -> None:
        """Or the last tree's rows would stay in memory beside the next one's."""
        self._partition = None

    def _set_gain_params(self, params: Array) -> None:
        assert self._own_gain is not None
        self._own_gain.given_params = params

    def _current_gain_params(self) -> bytes:
        if self._own_gain is None:
            return b""
        if self._own_gain.refresh():
            self._criterion.set_gain_params(self._own_gain.params)
        return self._own_gain.params.tobytes()

    @contextmanager
    def _keeping_partition_on_error(self) -> Iterator[None]:
        latest = self._partition
        try:
            yield
        except BaseException:
            self._partition = latest
            raise

    def _start(
        self, stats: Any, rows: Any, features: Any, scales: Any
    ) -> tuple[Tree, Iterator[Tree]]:
        ds, criterion, is_local = self._ds, self._criterion, self._hook is None
        n_threads = resolve_threads(self._n_threads)
        if scales is None:
            columns = ds._engine.float_columns(stats)
        else:
            scales = as_scales(scales, columns := ds._engine.columns(stats))
        wanted = ds._usable(features)
        can_split = self._has_any(wanted)
        counted = criterion.needs_counts or not is_local
        gain_params = self._current_gain_params()
        purpose = columns[0].dtype, len(columns), wanted.tobytes(), n_threads, gain_params
        try:
            search, builder = self._idle.pop(purpose)
        except KeyError:
            search, builder = self._new_tools(columns, counted, wanted, n_threads)
        tree, partition = Tree(ds), self._new_partition(rows, n_threads)
        builder.load(columns, partition._rows(0), scales)
        self._partition = partition  # before the root is built, because a hook may look at it
        histograms = LeafHistograms(
            builder, partition, self._hook, self._megabytes, self._spare[builder.n_sums]
        )
        root = Leaf(0, 0, partition._n_rows, None, wanted)
        if can_split:
            histograms.build(root)
        elif is_local:
            root.sums = (
                partition.sums(tuple(columns))[0] * (1 if scales is None else scales)
            ).tolist()
        else:
            raise ValueError(
                "no chosen feature has bins, so on_histogram would have nothing to change"
            )
        root.output = tree._values[0] = search.output(root)
        tree._root_stats = root.sums[: len(columns)]

        may_defer = is_local and self._policy != "oblivious"
        max_deferred = search.take_over(builder) if may_defer else -inf  # noise can make any count
        growth = Growth(
            tree, partition, histograms, criterion, search, len(columns), is_local,
            self._num_leaves, self._max_depth, max_deferred,
        )  # fmt: skip
        return tree, self._run(growth, root, purpose, builder)

    # A grower that shares its work with other processes replaces these three.
    def _has_any(self, wanted: Array) -> bool:
        return bool(wanted.any())

    def _new_partition(self, rows: Any, n_threads: int) -> Partition:
        return Partition(self._ds, rows=rows, n_threads=n_threads)

    def _new_tools(
        self, columns: list[Any], counted: bool, wanted: Array, n_threads: int
    ) -> tuple[Search, Builder]:
        ds, is_local = self._ds, self._hook is None
        search = self._criterion.search(
            ds._table, wanted, len(columns), is_local, counted, n_threads
        )
        return search, ds._engine.builder(columns, counted, wanted, self._row_wise, n_threads)

    def _run(
        self, growth: Growth, root: Leaf, purpose: Hashable, builder: Builder
    ) -> Iterator[Tree]:
        if root.hist is None:
            return
        if self._policy == "oblivious":
            yield from growth.oblivious(root)
        else:
            yield from growth.best_first(root, by_depth=self._policy == "depthwise")
        growth.histograms.release_all()
        builder.unload()  # the statistics are the caller's to free
        self._idle = {purpose: (growth.search, builder)}
