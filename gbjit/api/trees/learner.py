"""LightGBM's TreeLearner: setting up each tree for its growth policy, and collecting the result."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.backends.gain_errors import is_from_gain
from gbjit.api.backends.interface import Backend, NewBackend, Vector
from gbjit.api.backends.nodes import ROOT, Nodes
from gbjit.api.backends.statistics import Stats, as_scales
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.selection import feature_mask
from gbjit.api.trees.growth import POLICIES, Growth
from gbjit.api.trees.node_histograms import NodeHistograms
from gbjit.api.trees.options import GrowthOptions
from gbjit.api.trees.partition import GrownRows, LeafRows
from gbjit.api.trees.split_list import SplitList, split_infos
from gbjit.api.trees.tree import Tree, add_split, new_tree

MAX_WAVE = 256  # nodes


class Request(NamedTuple):
    """The arguments of `TreeGrower.grow`."""

    stats: Any
    rows: Any = None
    features: Any = None
    scales: Any = None


class Growing(NamedTuple):
    """A tree whose root is built. `waves` grows it."""

    growth: Growth
    waves: Iterator[Array]
    rows: GrownRows
    n_stats: int


class TreeLearner:
    def __init__(self, data: DatasetState, new_backend: NewBackend, options: GrowthOptions) -> None:
        self.options = options
        self.latest: GrownRows | None = None  # a call that raises leaves it as it was
        self._data = data
        self._new_backend = new_backend
        self._criterion = options.criterion
        # The last tree's back end and buffers, by their threads. A tree that grows meanwhile, in
        # another Python thread or between two steps, gets new ones.
        self._idle: dict[int, Growth] = {}

    def grow(self, request: Request) -> Tree:
        latest = self.latest
        try:
            if self.options.hook is None:
                return self._grow_in_waves(request, MAX_WAVE)
            tree, steps = self.steps(request)  # since the hook may look at the partition
            deque(steps, maxlen=0)
            return tree
        except BaseException:
            self.latest = latest
            raise

    def steps(self, request: Request) -> tuple[Tree, Iterator[Tree]]:
        """Return a tree of one leaf, and an iterator that splits it."""
        latest = self.latest
        try:
            growing = self._start(request, wave_size=1)
        except BaseException:
            self.latest = latest
            raise
        values = growing.growth.nodes.records["output"][:1].copy()
        tree = self._tree_of(growing, SplitList(), values)
        return tree, self._follow(growing, tree)

    def grown_rows(self) -> GrownRows:
        if self.latest is None:
            raise ValueError("the grower has no partition until it grows a tree")
        return self.latest

    # These two are for the tree that `grow` has just returned.

    def leaf_sums(self) -> Array:
        """Return the sums in each leaf, which are zeros if it has no rows."""
        (growth,) = self._idle.values()
        leaves = growth.nodes.leaves()
        return growth.nodes.sums[leaves] * (growth.nodes.records["n_rows"][leaves] > 0)[:, None]

    def add_leaf_values(self, values: Array, out: Vector) -> None:
        """Add values[leaf] to out[row], for every row of the dataset."""
        (growth,), grown = self._idle.values(), self.grown_rows()
        if grown.sample is None:
            growth.backend.add_leaf_values(values, out)
        else:
            whole = LeafRows(self._new_backend, grown.n_threads, None)
            whole.follow(grown.splits.infos()).add_leaf_values(values, out)

    def _grow_in_waves(self, request: Request, wave_size: int) -> Tree:
        growing = self._start(request, wave_size)
        try:
            deque(growing.waves, maxlen=0)
        except Exception as error:
            if wave_size == 1 or not is_from_gain(error):
                raise
        else:
            accepted = growing.growth.nodes.accepted()
            growing.rows.splits = SplitList(accepted, growing.n_stats)
            splits = SplitList(accepted, growing.n_stats)  # the user may add to this one
            tree = self._tree_of(growing, splits, accepted.leaf_values)
            self._finish(growing)
            return tree
        # The user's code may have raised on a node that was only split ahead of its turn.
        return self._grow_in_waves(request, 1)

    def _follow(self, growing: Growing, tree: Tree) -> Iterator[Tree]:
        """Make each split in the tree too, as soon as it is accepted."""
        nodes, n_splits = growing.growth.nodes, 0
        for _ in growing.waves:
            for node in nodes.table.accepted[n_splits : nodes.n_leaves - 1].tolist():
                (split,) = split_infos(nodes.table.splits, [node], growing.n_stats)
                leaf, record = nodes.records["leaf"].item(node), nodes.splits[node]
                n_splits += 1
                in_tree = add_split(
                    tree, leaf, split, record["left_output"], record["right_output"]
                )
                if not n_splits == in_tree == growing.rows.split(leaf, split):
                    raise RuntimeError(
                        "the tree or its partition was split by hand while it was growing"
                    )
                self.latest = growing.rows  # another tree may have grown meanwhile
                yield tree
                self.latest = growing.rows
        self._finish(growing)

    def _start(self, request: Request, wave_size: int) -> Growing:
        """Check the arguments, and build the root."""
        options, data = self.options, self._data
        n_threads = resolve_threads(options.n_threads)
        growth = self._idle.pop(n_threads, None)
        backend = growth.backend if growth else self._new_backend(n_threads)
        self._criterion = criterion = options.current_criterion(self._criterion)
        stats = self._read_stats(backend, request)
        mask = data.table.is_usable
        if request.features is not None:
            mask = feature_mask(request.features, len(mask), data.info.feature_names)
        sample = None if request.rows is None else backend.read_rows(request.rows).copy()
        if growth is None or growth.nodes.sums.shape[1] != stats.n_sums:
            growth = self._new_growth(backend, stats.n_sums)
        growth.wave_size = wave_size if growth.histograms.capacity == np.inf else 1

        nodes = growth.nodes
        backend.start(nodes, sample)
        can_split = backend.load(stats, mask, criterion)
        self.latest = rows = GrownRows(data, self._new_backend, n_threads, sample)
        if can_split:
            growth.histograms.build_root(mask)
        elif options.hook is None:
            sums = backend.sum_leaves(ROOT, stats)[0]
            nodes.sums[0, : len(sums)] = sums if stats.scales is None else sums * stats.scales
        else:
            raise ValueError(
                "no chosen feature has bins, so on_histogram would have nothing to change"
            )
        nodes.records["output"][0] = criterion.root_output(nodes.sums[0].tolist())
        waves = POLICIES[options.policy](growth) if can_split else iter(())
        return Growing(growth, waves, rows, len(stats.columns))

    def _finish(self, growing: Growing) -> None:
        growing.growth.backend.unload()
        self.latest = growing.rows
        self._idle = {growing.rows.n_threads: growing.growth}

    def _tree_of(self, growing: Growing, splits: SplitList, values: Array) -> Tree:
        root_stats = growing.growth.nodes.sums[0, : growing.n_stats].tolist()
        return new_tree(self._data.binning, self.options.tree_threads, splits, values, root_stats)

    def _read_stats(self, backend: Backend, request: Request) -> Stats:
        stats = backend.read_stats(request.stats, as_floats=request.scales is None)
        scales = None if request.scales is None else as_scales(request.scales, stats.columns)
        counted = self._criterion.needs_counts or self.options.hook is not None
        return Stats(stats.columns, stats.interleaved, counted, scales, self.options.row_wise)

    def _new_growth(self, backend: Backend, n_sums: int) -> Growth:
        options, matrix, criterion = self.options, self._data.table, self._criterion
        capacity = np.inf
        if (pool_bytes := options.pool_megabytes * 2**20) < np.inf:
            capacity = max(2, pool_bytes // max(1, 8 * backend.n_bins * n_sums))
        nodes = Nodes(
            n_sums, len(matrix.features), criterion.most_categories(matrix), criterion.monotone,
            max_slots=int(min(capacity, options.num_leaves)),
        )  # fmt: skip
        histograms = NodeHistograms(
            nodes, backend, matrix, options.hook, capacity, options.max_depth,
            criterion.rules.min_data_in_leaf,
        )  # fmt: skip
        return Growth(nodes, backend, histograms, options.num_leaves, options.max_depth, 1)
