"""The buffers and the kernel calls that search a wave's histograms, by either gain."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.backends import gain_errors
from gbjit.api.backends.lineage import Lineage
from gbjit.api.backends.nodes import Nodes, empty_splits
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array, offsets_of, per_thread
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.search.callbacks import gain_loop, key_loop, sees_node
from gbjit.kernels.search.custom import OwnGain, bound_outputs
from gbjit.kernels.search.find import complete_splits, find_splits
from gbjit.kernels.search.gain import EPSILON, SplitParams, leaf_output
from gbjit.kernels.search.numerical import LANE, LANES, STEP_SIZE
from gbjit.kernels.search.state import BEST, FORCED, TABLE, Goal, Search

WORK_PER_BIN = 16  # about its nanoseconds in the average wave
FEATURE_COST = 8  # setting up a feature's scan takes as long as so many bins

_bound_outputs = bound_outputs.specialize()
_BEST_SPLITS = Goal(BEST, np.empty((0, 2)), 0, 0.0)


class UserGain(NamedTuple):
    """A user's functions, compiled, and the limits that apply to them."""

    gain: Callable[..., float] | None  # None if a hook chooses the splits
    category_key: Callable[..., float] | None
    params: Array
    min_gain_to_split: float
    min_data_in_leaf: float  # counted in a histogram's last column; -inf for no limit


class Layout(NamedTuple):
    """Of the sums that a gain sees. One more may follow them, which counts rows."""

    n_stats: int
    n_groups: int = 0  # 0 unless there are statistics for each group

    @property
    def size(self) -> int:
        return self.n_stats * (self.n_groups or 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n_groups, self.n_stats) if self.n_groups else (self.n_stats,)


class Criterion(NamedTuple):
    """What makes a split good."""

    rules: SplitParams | UserGain
    monotone: Array | None = None
    inherits: bool = True  # whether a node's sums come from its parent's split, or from its bins
    choose: Callable[..., Any] | None = None  # see choosing.py
    by_offers: bool = False  # see offers.py

    @property
    def needs_counts(self) -> bool:
        """Whether a histogram's last column must count its rows."""
        return isinstance(self.rules, UserGain) and self.rules.min_data_in_leaf > -np.inf

    @property
    def is_constrained(self) -> bool:
        """Whether the built-in gain's outputs are clipped, smoothed or bounded."""
        rules = self.rules
        return isinstance(rules, SplitParams) and (
            rules.max_delta_step > 0 or rules.path_smooth > EPSILON or self.monotone is not None
        )

    def new_nodes(self, matrix: BinMatrix, n_sums: int) -> Nodes:
        rules, features = self.rules, matrix.features
        most = int(features["n_bins"][features["is_categorical"]].max(initial=0))
        if isinstance(rules, SplitParams) or rules.category_key is None:
            most = int(min(most, getattr(rules, "max_cat_threshold", 1)))  # that a split sends left
        return Nodes(n_sums, len(features), matrix.n_bins, most, self.monotone)

    def root_output(self, sums: list[float]) -> float:
        rules = self.rules
        return 0.0 if isinstance(rules, UserGain) else leaf_output(sums[0], sums[1], rules)


class SplitSearch:
    def __init__(
        self, matrix: BinMatrix, criterion: Criterion, nodes: Nodes, layout: Layout, n_threads: int
    ) -> None:
        self.criterion = criterion
        self.layout = layout
        self.lineage = Lineage(len(matrix.features))
        self._nodes = nodes
        self._n_threads = n_threads = threads_for(
            WORK_PER_BIN * matrix.n_bins * (layout.n_groups or 1), n_threads
        )
        self._find_splits = find_splits.specialize(n_threads)
        self._mask_bytes: bytes | None = None
        features = matrix.features.copy()
        features["monotone"] = 0 if criterion.monotone is None else criterion.monotone
        n_sums, most_bins = nodes.sums.shape[1], int(features["n_bins"].max(initial=0))
        rules, params, self._own_gain = criterion.rules, None, None
        n_stats, self.sees_node = layout.n_stats, criterion.choose is not None
        if isinstance(rules, UserGain):
            if n_stats < 2 and criterion.monotone is not None:
                raise ValueError(
                    "monotone_constraints judge a side by its Newton step, so the first two "
                    "statistics must be a gradient and a Hessian, but there is only one"
                )
            if rules.gain is not None:
                self._own_gain = self._prepare_own_gain(rules, rules.gain, n_sums, most_bins)
        elif layout.n_groups:
            raise ValueError("LightGBM's rules know no groups, so by= needs gain= or choose=")
        elif n_stats < 2:
            raise ValueError(
                f"LightGBM's rules need gradients and Hessians, but there is {n_stats} statistic; "
                "pass (grad, hess), or a gain of your own"
            )
        else:
            params = rules
        self._search = Search(
            goal=_BEST_SPLITS, table=nodes.table, pool=np.empty((0, 0)), flat_pool=np.empty(0),
            n_bins=matrix.n_bins, features=features, inherits=criterion.inherits,
            best=empty_splits(0, 0, 0), params=params, constrained=int(criterion.is_constrained),
            count_column=n_stats * (n_sums > n_stats), lanes=per_thread(n_threads, LANES, LANE),
            floats=per_thread(n_threads, STEP_SIZE * most_bins, np.float64),
            integers=per_thread(n_threads, 3 * most_bins, np.int64),
        )  # fmt: skip
        # A tile takes as long as its longest scan, so like joins like.
        n_bins, is_categorical = features["n_bins"], features["is_categorical"]
        n_scans = 1 + ((features["missing_bin"] >= 0) & ~is_categorical & (n_bins > 2))
        self._order = np.lexsort((np.frexp(n_bins - 1)[1], n_scans, is_categorical))
        self._costs = n_bins * n_scans + FEATURE_COST

    def choose(self, feature_mask: Array) -> None:
        """Search only these features of the next root. They must all have bins."""
        self._nodes.table.feature_masks[0] = feature_mask
        if (mask_bytes := feature_mask.tobytes()) != self._mask_bytes:
            wanted = self._order[feature_mask[self._order]]
            cost_ptr = offsets_of(self._costs[wanted])
            self._tiles = wanted, np.append(cost_ptr[::LANES], cost_ptr[-1] + 1)
            self._mask_bytes = mask_bytes

    def add_gains(self, wave: Array, total: Array, floor: float) -> None:
        self.find(wave, Goal(TABLE, total, 0, floor))

    def force(self, wave: Array, at_bin: int, side: int) -> None:
        features = self._search.features
        j = int(features["first_bin"].searchsorted(at_bin, "right")) - 1
        b, is_numerical = at_bin - features["first_bin"].item(j), not features["is_categorical"][j]
        self._nodes.set_split(wave, j, b if is_numerical else (b,), is_numerical and side == 1)
        floor = self.criterion.rules.min_gain_to_split
        goal = Goal(FORCED, _BEST_SPLITS.gains, 2 * at_bin + side, floor)
        self.find(wave, goal, (np.array([j]), np.arange(2)))
        self._complete(wave)

    def find(
        self, wave: Array, goal: Goal = _BEST_SPLITS, tiles: tuple[Array, Array] | None = None
    ) -> None:
        if not len(wave):
            return
        own = self._own_gain and self._current_gain(self._own_gain)
        wanted, cost_ptr = tiles or self._tiles
        search = self._current(self._n_threads * len(wave), goal)
        self._find_splits.run(search, own, wanted, cost_ptr, wave, self._n_threads)
        if own is not None and np.count_nonzero(own.faults):
            gain_errors.raise_again(self.criterion.rules, own, search, self.layout.shape)
        if own is not None and goal.kind == BEST:
            self._bound_outputs(wave)

    def adopt(self, criterion: Criterion, layout: Layout) -> bool:
        """Go on with this criterion, if it differs at most in the values of a gain's `params`."""
        old, new, own = self.criterion.rules, criterion.rules, self._own_gain
        if criterion is self.criterion or layout != self.layout or own is None:
            return criterion is self.criterion and layout == self.layout
        assert isinstance(old, UserGain) and isinstance(new, UserGain)  # of one grower
        if new[:2] != old[:2] or len(new.params) != len(old.params):
            return False
        self.criterion, self._own_gain = criterion, replace(own, params=new.params)
        return True

    def _complete(self, wave: Array) -> None:
        """Give sums and outputs to splits that no scan has found."""
        search = self._current(0, self._search.goal)
        complete_splits(search, search.params, wave)
        if search.params is None:
            self._bound_outputs(wave)

    def _bound_outputs(self, wave: Array) -> None:
        if self.criterion.monotone is not None:
            _bound_outputs.run(self._nodes.table, wave, self.layout.n_stats, self.layout.size)

    def _current_gain(self, own: OwnGain) -> OwnGain:
        if self.sees_node:
            (lineage := self.lineage).follow(self._nodes)
            if own.keys is not lineage.keys:
                self._own_gain = own = replace(own, paths=lineage.paths, keys=lineage.keys)
        return own

    def _current(self, n_best: int, goal: Goal) -> Search:
        """The kernels' argument, with the arrays that the nodes have now."""
        nodes, search = self._nodes, self._search
        if n_best > len((best := search.best).records):
            n_categories = nodes.table.splits.categories.shape[1]
            best = empty_splits(4 * n_best, nodes.sums.shape[1], n_categories)
        is_stale = search.table is not nodes.table or search.flat_pool.size != nodes.pool.size
        if is_stale or search.goal is not goal or search.best is not best:
            flat = nodes.pool.ravel()
            self._search = search = replace(
                search, goal=goal, table=nodes.table, best=best, flat_pool=flat,
                pool=flat.reshape(-1, nodes.pool.shape[2]),
            )  # fmt: skip
        return search

    def _prepare_own_gain(self, rules: UserGain, gain: Any, n_sums: int, n_bins: int) -> OwnGain:
        key, n_threads, (n_stats, n_groups) = rules.category_key, self._n_threads, self.layout
        self.sees_node = sees_node(gain)
        # These two hold the code.
        self._rate = rate = gain_loop(gain, n_stats, len(rules.params), n_groups > 0)
        self._sort = sort = None if key is None else key_loop(key, n_stats, n_groups > 0)
        lefts, rights = (per_thread(n_threads, (n_bins + 1) * n_sums, float) for _ in range(2))
        return OwnGain(
            rate=rate.address, key=sort.address if sort else 0, params=rules.params,
            min_gain=rules.min_gain_to_split, min_rows=rules.min_data_in_leaf, n_sums=n_sums,
            n_seen=self.layout.size, n_stats=n_stats, n_lanes=1 if n_groups else n_sums,
            paths=self.lineage.paths, keys=self.lineage.keys,
            parents=per_thread(n_threads, n_sums, float), lefts=lefts, rights=rights,
            faults=np.zeros((n_threads, 5), np.int64),
        )  # fmt: skip
