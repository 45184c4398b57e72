"""The buffers and the kernel calls that search a wave's histograms, by either gain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gbjit.api.backends import gain_errors
from gbjit.api.backends.nodes import Nodes, empty_splits
from gbjit.api.backends.pool import Pool
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array, aligned_empty, offsets_of
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.search import custom, numerical
from gbjit.kernels.search.callbacks import gain_loop, key_loop
from gbjit.kernels.search.find import Tiles, find_splits
from gbjit.kernels.search.forced import complete_splits
from gbjit.kernels.search.gain import EPSILON, SplitParams, leaf_output
from gbjit.kernels.search.state import LANES, Gains, Newton, Search

WORK_PER_BIN = 16  # about its nanoseconds in the average wave
TILE_BINS = 256  # for each lane: a tile of features has about so many, or one batch
FEATURE_COST = 8  # setting up a feature's scan takes as long as so many bins
NO_GAINS = Gains(np.empty((0, 0, 2)), 0, 0.0)


class UserGain(NamedTuple):
    """A user's functions, compiled, and the limits that apply to them."""

    gain: Callable[..., float]
    category_key: Callable[..., float] | None
    params: Array
    min_gain_to_split: float
    min_data_in_leaf: float  # counted in a histogram's last column; -inf for no limit


class Criterion(NamedTuple):
    """What makes a split good."""

    rules: SplitParams | UserGain
    monotone: Array | None = None
    inherits: bool = True  # whether a node's sums come from its parent's split, or from its bins

    @property
    def needs_counts(self) -> bool:
        """Whether a histogram's last column must count its rows."""
        return isinstance(self.rules, UserGain) and self.rules.min_data_in_leaf > -np.inf

    def most_categories(self, matrix: BinMatrix) -> int:
        """That one split can send left."""
        rules, features = self.rules, matrix.features
        n_bins = int(features["n_bins"][features["is_categorical"]].max(initial=0))
        if isinstance(rules, UserGain):
            return min(n_bins, 1) if rules.category_key is None else n_bins
        return int(min(n_bins, rules.max_cat_threshold))

    def root_output(self, sums: list[float]) -> float:
        if isinstance(self.rules, UserGain):
            return 0.0
        return leaf_output(sums[0], sums[1], self.rules)


class SplitSearch:
    """For histograms of `n_stats` statistics, then a count if `n_sums` is one more."""

    def __init__(
        self, matrix: BinMatrix, criterion: Criterion, n_stats: int, n_sums: int, n_threads: int
    ) -> None:
        self.criterion = criterion
        self._n_threads = n_threads = threads_for(WORK_PER_BIN * matrix.n_bins, n_threads)
        self._features = matrix.features.copy()
        if criterion.monotone is not None:
            self._features["monotone"] = criterion.monotone
        most_bins = int(self._features["n_bins"].max(initial=0))
        n_floats = numerical.STEPS + numerical.STEP_SIZE * most_bins
        self._floats = _for_each(n_threads, n_floats, np.float64)
        self._integers = _for_each(n_threads, numerical.N_INTEGERS + 2 * most_bins, np.int64)
        self._best = empty_splits(0, n_sums, criterion.most_categories(matrix))
        self._search: Search | None = None
        self._mask_bytes: bytes | None = None
        self._find_splits = find_splits.specialize(n_threads)
        self._newton: Newton | None = None
        self._own_gain: custom.OwnGain | None = None
        if isinstance(rules := criterion.rules, UserGain):
            self._prepare_own_gain(rules, n_stats, n_sums, most_bins)
        elif n_stats < 2:
            raise ValueError(
                f"LightGBM's rules need gradients and Hessians, but there is {n_stats} statistic; "
                "pass (grad, hess), or a gain of your own"
            )
        else:
            is_clipped = rules.max_delta_step > 0 or rules.path_smooth > EPSILON
            is_constrained = is_clipped or criterion.monotone is not None
            self._newton = Newton(rules, int(is_constrained), n_stats * (n_sums > n_stats))

    def choose(self, feature_mask: Array) -> None:
        """Search only these features from now on. They must all have bins."""
        if (mask_bytes := feature_mask.tobytes()) != self._mask_bytes:
            self._tiles = _tiles_of(self._features.take(feature_mask.nonzero()[0]))
            self._mask_bytes = mask_bytes

    def force(self, nodes: Nodes, pool: Pool, wave: Array, at_bin: int, side: int) -> None:
        """As `Backend.force_splits`. A node that does not allow the split gains 0 by it."""
        j = int(self._features["first_bin"].searchsorted(at_bin, "right")) - 1
        feature = self._features[j]
        first_bin = int(feature["first_bin"])
        values = np.full((len(wave), feature["n_bins"], 2), -np.inf)
        gains = Gains(values, first_bin, self.criterion.rules.min_gain_to_split)
        self.find(nodes, pool, wave, gains, _tiles_of(self._features[j : j + 1]))
        b, own = at_bin - first_bin, values[:, at_bin - first_bin, side]
        if feature["is_categorical"]:
            nodes.splits[wave] = j, 1, False, True, 0.0, 0.0, 0.0, 0.0
            nodes.table.splits.categories[wave, 0] = b
        else:
            nodes.splits[wave] = j, b, side, False, 0.0, 0.0, 0.0, 0.0
        nodes.splits["gain"][wave] = np.where(own > -np.inf, own, 0.0)
        complete_splits(self._search, self._newton, self._features, wave)

    def find(
        self, nodes: Nodes, pool: Pool, wave: Array, gains: Gains = NO_GAINS,
        tiles: Tiles | None = None,
    ) -> None:  # fmt: skip
        """Give each node its best split, or with `gains`, only add to those."""
        tiles = tiles or self._tiles
        n_threads = self._n_threads
        if n_threads * len(wave) > len(self._best.records):
            n_sums, n_categories = self._best.sides.shape[2], self._best.categories.shape[1]
            self._best = empty_splits(2 * n_threads * len(wave), n_sums, n_categories)
        search = self._search
        is_current = search and search.table is nodes.table and search.pool is pool.by_bin
        if not (search and is_current and search.gains is gains and search.best is self._best):
            self._search = search = Search(
                nodes.table, pool.by_bin, pool.slots.ravel(), pool.n_bins, self.criterion.inherits,
                gains, self._best, self._floats, self._integers,
            )  # fmt: skip
        self._find_splits.run(
            search, self._newton, self._own_gain, tiles, self._features, wave, n_threads
        )
        if self._own_gain is not None:
            for thread, fault in enumerate(self._own_gain.faults.tolist()):
                if fault[0] != custom.NO_FAULT:
                    rules = self.criterion.rules
                    assert isinstance(rules, UserGain)
                    function = rules.category_key if fault[1] else rules.gain
                    gain_errors.raise_again(function, self._own_gain, thread, self._floats[thread])

    def _prepare_own_gain(self, rules: UserGain, n_seen: int, n_sums: int, most_bins: int) -> None:
        self._loops = [gain_loop(rules.gain, n_seen, len(rules.params))]
        if rules.category_key is not None:
            self._loops.append(key_loop(rules.category_key, n_seen))
        n_threads = self._n_threads
        lefts, rights = (_for_each(n_threads, (most_bins + 1) * n_sums, float) for _ in range(2))
        self._own_gain = custom.OwnGain(
            rate=self._loops[0].address, key=self._loops[-1].address,
            has_key=rules.category_key is not None, params=rules.params,
            min_gain=rules.min_gain_to_split, min_rows=rules.min_data_in_leaf, n_sums=n_sums,
            n_seen=n_seen, parents=_for_each(n_threads, n_sums, float), lefts=lefts, rights=rights,
            faults=np.zeros(n_threads, custom.FAULT),
        )  # fmt: skip


def _for_each(n_threads: int, size: int, dtype: type) -> Array:
    """Scratch for each thread, on cache lines of its own."""
    return aligned_empty((n_threads, size // 8 * 8 + 16), dtype)


def _tiles_of(features: Array) -> Tiles:
    """Cut features into tiles. A batch takes as long as its longest scan, so like joins like."""
    n_bins, is_categorical = features["n_bins"], features["is_categorical"]
    n_scans = 1 + ((features["missing_bin"] >= 0) & ~is_categorical & (n_bins > 2))
    kinds = np.frexp(n_bins - 1)[1] + 64 * n_scans + 256 * is_categorical
    order = kinds.argsort(kind="stable")
    costs = (n_bins * n_scans + FEATURE_COST)[order]
    n_numerical = len(order) - np.count_nonzero(is_categorical)
    # A tile is whole batches of numerical features, or any number of categorical ones.
    ends = np.concatenate(
        [np.arange(0, n_numerical, LANES), np.arange(n_numerical, len(order) + 1)]
    )
    cost_ptr = offsets_of(costs)[ends]
    is_kept = np.ones(len(ends), bool)
    steps = cost_ptr // (LANES * TILE_BINS // 2)
    is_kept[1:-1] = steps[1:-1] > steps[:-2]
    return Tiles(features.take(order), ends[is_kept], cost_ptr[is_kept])
