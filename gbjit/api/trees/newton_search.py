"""Split search by LightGBM's rules, on gradients and Hessians."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.dataset.splitting import SplitInfo, Threshold, as_split_info
from gbjit.api.trees.leaf import Leaf, locate, side_sums
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.search import candidates
from gbjit.kernels.search import gain as newton
from gbjit.kernels.search import numerical as search
from gbjit.kernels.search.build_and_search import build_and_search
from gbjit.kernels.search.gain import EPSILON, SplitParams

WORK_PER_BIN = 4  # about the nanoseconds that a bin of two leaves takes
MAX_FUSED_ROWS = 2048  # a larger leaf is worth a call of its own, with its own share of threads

_UNKNOWN_SUMS = (nan, nan), (nan, nan)


class NewtonSearch:
    """A `Search`. The rows are counted in `count_column` of a histogram, unless that is 0."""

    def __init__(
        self,
        table: BinMatrix,
        wanted: Array,
        rules: SplitParams,
        monotone: Array | None,
        inherit: bool,
        count_column: int,
        n_threads: int,
    ) -> None:
        self._table, self._rules, self._inherit = table, rules, inherit
        self._monotone, self._count_column = monotone, count_column
        self._constrained = int(
            monotone is not None or rules.max_delta_step > 0 or rules.path_smooth > EPSILON
        )
        self._features = features = table.features[wanted]
        if monotone is not None:
            features["monotone"] = monotone[wanted]
        bin_ptr = np.append(0, features["n_bins"].cumsum())
        n_threads = min(n_threads, max(1, len(features)))
        self._n_threads = n = threads_for(WORK_PER_BIN * int(bin_ptr[-1]), n_threads)
        self._blocks = balanced_blocks(bin_ptr, n)
        room = int(features["n_bins"].max(initial=0)) + 16  # keeps threads a cache line apart
        self._orders, self._listed = np.empty((2, n, 2, room), np.int64)
        self._work = np.empty((n, candidates.N_LINES, room))
        self._best = np.empty((n, 2, search.N_FIELDS))
        self._found = self._best[0, :, : search.RIGHT_OUTPUT + 1]
        self._is_categorical = table.features["is_categorical"].tolist()
        self._root_hess = 0.0
        self._fused_arguments: tuple[Any, ...] = ()
        self._search_leaves = search.search_leaves.pinned()
        self._build_and_search = build_and_search.pinned()

    def take_over(self, builder: Builder) -> float:
        sweeper = builder.only_sweeper
        if sweeper is None or builder.n_sums != 2 or not sweeper.shares_evenly(self._n_threads):
            return -np.inf
        self._builder = builder
        self._fused_arguments = self._fused_arguments or (
            *sweeper.tile_walk, np.empty(2 * MAX_FUSED_ROWS, builder.columns[0].dtype),
            self._features, self._rules, self._constrained, self._orders, self._work, self._best,
            self._listed, np.empty(2),
        )  # fmt: skip
        return MAX_FUSED_ROWS

    def find(self, built: Leaf, sibling: Leaf | None = None, subtract: bool = False) -> None:
        splittable = self._run(built, sibling, subtract, None)
        first, second = self._found.tolist()
        built.features = splittable[0]
        self._adopt(built, 0, first)
        if sibling is not None:
            sibling.features = splittable[1]
            self._adopt(sibling, 1, second)

    def gains(self, leaf: Leaf) -> Array:
        gains = np.full((len(leaf.hist), 2), -np.inf)
        self._run(leaf, None, False, gains)
        # Where nothing is missing, only one direction was scanned, and it stands for both.
        np.copyto(gains[:, 0], gains[:, 1], where=self._table.lacks_missing_bin())
        return gains

    def impose(self, leaf: Leaf, gain: float, line: int, side: int) -> None:
        feature, threshold, default_left = locate(self._table, line, side)
        left, right = side_sums(self._table, leaf.hist, feature, threshold, default_left)
        hess = np.float64(left[1] + right[1] + 2 * EPSILON)
        if not leaf.depth:
            self._root_hess = abs(float(hess))
        node = newton.Node(nan, hess, leaf.n_rows, leaf.output, leaf.lower, leaf.upper)
        outputs = [self._imposed_output(sums, node) for sums in (left, right)]
        rise = 0 if self._monotone is None else self._monotone[feature]
        if rise * (outputs[1] - outputs[0]) < 0:
            outputs = [min(max(leaf.output, leaf.lower), leaf.upper)] * 2
        leaf.best = SplitInfo(feature, threshold, default_left, gain, left, right)
        leaf.outputs = outputs[0], outputs[1]

    def output(self, leaf: Leaf) -> float:
        return newton.lone_output(leaf.sums[0], leaf.sums[1], self._rules)

    def _imposed_output(self, sums: list[float], node: newton.Node) -> float:
        rules, (grad, hess) = self._rules, sums[:2]
        # The sums of an empty side are rounding errors, whose ratio could be anything.
        noise = max(1e-9 * node.hess, 1e-13 * self._root_hess, EPSILON)  # the node may be empty too
        if hess <= noise or hess < rules.min_sum_hessian_in_leaf:
            return min(max(0.0, node.lower), node.upper)
        n_rows = max(0.0, hess * node.n_rows / node.hess)
        return float(newton.child_output(grad, hess, n_rows, rules.lambda_l2, node, rules))

    def _run(self, built: Leaf, sibling: Leaf | None, subtract: bool, gains: Array | None) -> Array:
        splittable, other = np.empty((2, len(built.features)), bool), sibling or built
        sums, other_sums = (built.sums, other.sums) if self._inherit else _UNKNOWN_SUMS
        nodes = (
            sums[0], sums[1], built.n_rows, built.output, built.lower, built.upper,
            other_sums[0], other_sums[1], other.n_rows, other.output, other.lower, other.upper,
        )  # fmt: skip
        if built.unsummed is not None:
            arguments: tuple[Any, ...] = (
                self._builder.columns, built.unsummed, built.hist.ravel(), built.hist, other.hist,
                built.features, nodes, splittable,
            )  # fmt: skip
            self._build_and_search.run(None, self._fused_arguments + arguments, self._n_threads)
            return splittable
        arguments = (
            built.hist, other.hist, 1 if sibling is None else 2, subtract, self._features,
            self._blocks, built.features, nodes, self._count_column, self._rules, self._constrained,
            self._orders, self._work, gains, splittable, self._best, self._listed,
        )  # fmt: skip
        self._search_leaves.run(gains is None, arguments, self._n_threads)
        return splittable

    def _adopt(self, leaf: Leaf, side: int, found: list[float]) -> None:
        surplus, column, number, goes_left, left_g, left_h, right_g, right_h, left_w, right_w = (
            found
        )
        if column < 0:
            return
        feature, default_left = int(column), goes_left == 1.0
        threshold: Threshold = int(number)
        if self._is_categorical[feature]:
            threshold = tuple(sorted(self._listed[0, side, : int(number)].tolist()))
        left: Sequence[float] = left_g, left_h
        right: Sequence[float] = right_g, right_h
        if leaf.hist.shape[1] > 2:
            sides = side_sums(self._table, leaf.hist, feature, threshold, default_left)
            left, right = (*left, *sides[0][2:]), (*right, *sides[1][2:])
        gain = surplus + self._rules.min_gain_to_split
        leaf.best = as_split_info((feature, threshold, default_left, gain, left, right))
        leaf.surplus, leaf.outputs = surplus, (left_w, right_w)
