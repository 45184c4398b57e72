"""LightGBM's TreeLearner: setting up each tree for its growth policy, and collecting the result."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from itertools import count
from typing import Any

import numpy as np

from gbjit.api.backends.gain_errors import is_from_gain
from gbjit.api.backends.grouped import grouped_backend, with_groups
from gbjit.api.backends.interface import Backend, NewBackend
from gbjit.api.backends.lineage import root_key
from gbjit.api.backends.statistics import Stats, as_scales, over_groups
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset, state_of
from gbjit.api.inputs.selection import feature_mask
from gbjit.api.trees.feature_sampler import FeatureSampler
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.node import as_seed
from gbjit.api.trees.options import GrowthOptions
from gbjit.api.trees.partition import LeafRows, Partition, partition_of
from gbjit.api.trees.policies import POLICIES
from gbjit.api.trees.rules.policy import under_rules
from gbjit.api.trees.split_list import SplitList, grown_splits, listed
from gbjit.api.trees.tree import Tree, tree_of
from gbjit.api.trees.tree_data import TreeData

MAX_WAVE = 256  # nodes


class TreeLearner:
    """A `request` is the stats, rows, features, scales and groups of `TreeGrower.grow`."""

    backend: Backend  # of the tree that was finished last

    def __init__(
        self, ds: Dataset, new_backend: NewBackend, sampler: FeatureSampler | None = None, /,
        **options: Any,
    ) -> None:  # fmt: skip
        """`sampler` draws the features of nodes. By default it has the option `seed`."""
        self.data = state_of(ds)
        if self.data.origin.lacks_bins:
            raise ValueError(
                "the dataset's reference is a model that keeps only the bins that it splits on, so "
                "new trees would miss features or thresholds; build the dataset without it, and "
                "for init_model with free_raw_data=False"
            )
        self.new_backend = new_backend
        weights = self.data.info.feature_weights
        self._sampler = sampler or FeatureSampler(as_seed(options.get("seed", 0)), weights)
        self._memory: dict[str, Any] = {}  # of the rules
        self.configure(ds, **options)
        # The rows of the tree that advanced last. The back end's own will not do for users: nodes
        # that were split in vain have reordered them.
        self.latest: Partition | None = None
        self._numbers = count()  # of its trees, for their random numbers

    def configure(self, ds: Dataset, /, **options: Any) -> None:
        """Take other options for the next trees. Random numbers go on where they were."""
        checked = GrowthOptions(ds, **options)
        self.rules, self.options = checked.further_rules(ds, self._sampler, self._memory), checked
        if ds.device != "cpu":
            self.refuse_rules("growth on CUDA")
        # The last tree's back end, by its threads and whether it has groups. A tree that grows
        # meanwhile, in another Python thread or between two steps, gets a new one.
        self._idle: dict[tuple[int, bool], Backend] = {}

    def refuse_rules(self, place: str) -> None:
        for rule in self.rules:
            raise ValueError(f"{rule.name} cannot be combined with {place}")

    def grow(self, *request: Any) -> Tree:
        latest, number = self.latest, next(self._numbers)
        is_stepped = self.options.asks_python  # since a hook may look at the partition
        try:
            try:
                return deque(self._trees(number, MAX_WAVE, is_stepped, *request), 1)[0]
            except Exception as error:
                if is_stepped or self.rules or not is_from_gain(error):
                    raise
            # The user's code may have raised on a node that was only split ahead of its turn.
            return deque(self._trees(number, 1, False, *request), 1)[0]
        except BaseException:
            self.latest = latest
            raise

    def steps(self, *request: Any) -> Iterator[Tree]:
        latest = self.latest
        try:
            next(trees := self._trees(next(self._numbers), 1, True, *request))
        except BaseException:
            self.latest = latest
            raise
        return trees

    def skip_tree(self) -> None:
        next(self._numbers)

    def partition(self) -> Partition:
        if self.latest is None:
            raise ValueError("the grower has no partition until it grows a tree")
        return self.latest

    def leaf_sums(self) -> Array:
        """Of the tree that `grow` has just returned. They are zeros if a leaf has no rows."""
        nodes, (n_stats, n_groups) = self.backend.nodes, self.backend.search.layout
        sums = over_groups(nodes.sums[nodes.leaves], n_stats, n_groups or 1)
        return sums * (nodes.records["n_rows"][nodes.leaves] > 0)[:, None]

    def _trees(
        self, number: int, wave_size: int, is_stepped: bool, given: Any, sample: Any, features: Any,
        scales: Any, by: Any = None,
    ) -> Iterator[Tree]:  # fmt: skip
        """Yield the whole tree; or if it `is_stepped`, its root and then each of its stages."""
        options, mask = self.options, self.data.table.is_usable
        n_threads, is_grouped = resolve_threads(options.n_threads), by is not None
        criterion = options.current_criterion(is_grouped)
        if (backend := self._idle.pop((n_threads, is_grouped), None)) is None:
            backend = self.new_backend(n_threads)
            backend = grouped_backend(backend) if is_grouped else backend
        columns, interleaved, *_ = backend.read_stats(given, scales is None)
        scales = None if scales is None else as_scales(scales, columns)
        if features is not None:
            mask = mask & feature_mask(features, len(mask), self.data.info.feature_names)
        of_tree, rules = mask, [copy(rule) for rule in self.rules]  # trees may grow side by side
        for rule in rules:
            mask = rule.widen(mask)
        counted = criterion.needs_counts or options.hook is not None
        stats = Stats(columns, interleaved, mask, counted, scales, options.row_wise)
        if is_grouped and options.hook is not None:
            raise ValueError("on_histogram cannot be combined with by=; change hist in choose")
        stats = with_groups(stats, by, self.data.table) if is_grouped else stats
        sample = None if sample is None else backend.read_rows(sample).copy()

        can_split = backend.start(sample, stats, criterion)
        if backend.search.sees_node:
            backend.search.lineage.start(root_key(options.seed, number))
        growth, nodes, n_stats = Growth(backend, options, wave_size), backend.nodes, len(columns)
        rows = LeafRows(self.new_backend, n_threads, sample)
        self.latest = partition = partition_of(self.data, rows)
        if can_split:
            growth.build_root()
        elif options.hook is None:
            nodes.sums[0] = 0
            nodes.sums[0, :n_stats] = backend.sum_leaves(stats) * (1 if scales is None else scales)
        else:
            raise ValueError("no chosen feature has bins, so on_histogram has nothing to change")
        root_sums = over_groups(nodes.sums[0], n_stats, stats.n_groups).tolist()
        nodes.records["output"][0] = criterion.root_output(root_sums)
        if rules and can_split:
            waves = under_rules(growth, rules, of_tree, options.policy == "depthwise")
        else:
            waves = POLICIES[options.policy](growth) if can_split else iter(())
        if not is_stepped:
            deque(waves, maxlen=0)
        splits = grown_splits(
            nodes, nodes.table.accepted[: nodes.n_leaves - 1], n_stats, stats.n_groups
        )
        rows.splits, leaves = SplitList(splits), nodes.leaves
        data = TreeData(
            self.data.binning, options.tree_threads, splits, nodes.records["output"][leaves],
            growth.counts(leaves), root_sums,
        )  # fmt: skip
        yield (tree := tree_of(data))

        n_shown = nodes.n_leaves - 1
        for _ in waves:
            for node in nodes.table.accepted[n_shown : nodes.n_leaves - 1].tolist():
                ((leaf, split),) = listed(
                    grown_splits(nodes, np.array([node]), n_stats, stats.n_groups)
                )
                counts = growth.counts(nodes.records["left"][node] + np.arange(2))
                n_shown += 1
                in_tree = data.add_split(leaf, split, nodes.splits["outputs"][node], counts)
                if not n_shown == in_tree == rows.split(leaf, split):
                    raise RuntimeError("the growing tree or its partition was split by hand")
                self.latest = partition  # another tree may have grown meanwhile
                yield tree
                self.latest = partition
        backend.finish()
        self.latest, self.backend = partition, backend
        self._idle = {(n_threads, is_grouped): backend}
