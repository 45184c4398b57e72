"""Searching a user's histogram as the root of a tree. The set-up is kept for the next call."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from gbjit.api.backends.lineage import root_key
from gbjit.api.backends.nodes import ROOT
from gbjit.api.backends.search import Criterion, Layout, SplitSearch, UserGain
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.splitting import Split
from gbjit.api.trees.node import Node, key_of
from gbjit.api.trees.split_list import grown_splits, listed
from gbjit.kernels.search.loading import load_histogram
from gbjit.kernels.tree.nodes import NO_SPLIT

_load = load_histogram.specialize()
_FIRST_KEY = root_key(0, 0)


class LoneSearch:
    """`shape` is that of a histogram's bin: (K,) or (n_groups, K), perhaps with counts."""

    def __init__(
        self, matrix: BinMatrix, criterion: Criterion, shape: tuple[int, ...], n_threads: int
    ) -> None:
        self._matrix, self._n_threads = matrix, n_threads
        self._criterion = criterion._replace(inherits=False)
        n_groups, n_stats = shape[0] * (len(shape) > 1), shape[-1]
        self._has_count = criterion.needs_counts and n_stats > 1
        self._layout = Layout(n_stats - self._has_count, n_groups)
        self._nodes = criterion.new_nodes(matrix, self._layout.size + self._has_count)
        self._nodes.reset(0)
        self._nodes.reserve_slots(1)
        self._root = self._nodes.records[0]
        self._searches: dict[Layout, SplitSearch] = {}
        self._mask = np.empty(len(matrix.features), bool)

    def load(self, hist: Array, wanted: Array | None, n_rows: Any, node: Node | None) -> Array:
        """Returns the features that will be searched."""
        nodes, mask, flat = self._nodes, self._mask, hist
        if hist.ndim == 3 and self._has_count:
            flat = np.hstack([hist[..., :-1].reshape(len(hist), -1), hist[..., -1:].sum(axis=1)])
        slot = nodes.pool[1]
        if not _load.run(self._matrix.features, flat.ravel(), slot.shape[1], slot.ravel(), mask):
            b = np.argwhere(~np.isfinite(flat))[0, 0]
            raise ValueError(f"hist must be finite, but line {b} is {hist[b]}")
        if wanted is not None:
            mask &= wanted
        root, self._node = self._root, node
        place = (0, -np.inf, np.inf) if node is None else (node.depth, node.lower, node.upper)
        root["n_rows"], root["depth"], root["lower"], root["upper"] = n_rows, *place
        rules = self._criterion.rules
        if node is not None and node.depth:
            root["output"] = node.output
        elif not isinstance(rules, UserGain) and rules.path_smooth and slot.shape[1] > 1:
            totals = self._matrix.feature_totals(slot)[mask.argmax()]
            root["output"] = self._criterion.root_output(totals.tolist())
        return mask

    def run(self, goal: Callable[["LoneSearch", SplitSearch], Any]) -> Any:
        """As in a grower, the count is not among the gain's sums, unless the gain fails without."""
        if not self._has_count or self._layout.n_groups:
            return goal(self, self._seeing(self._layout))
        with suppress(IndexError, ValueError):
            return goal(self, self._seeing(self._layout))
        return goal(self, self._seeing(Layout(self._layout.n_stats + 1)))

    def best(self, search: SplitSearch, tiles: Any = None) -> Split | None:
        search.find(ROOT, tiles=tiles)
        nodes, (n_stats, n_groups) = self._nodes, self._layout
        if nodes.splits["feature"].item(0) == NO_SPLIT:
            return None
        n_kept = n_stats if n_groups else nodes.sums.shape[1]
        return listed(grown_splits(nodes, ROOT, n_kept, n_groups or 1))[0][1]

    def best_of_each(self, search: SplitSearch) -> list[Split | None]:
        features, one_tile = np.arange(len(self._mask))[:, None], np.arange(2)
        pairs = zip(features, self._mask.tolist(), strict=True)
        return [self.best(search, (j, one_tile)) if is_used else None for j, is_used in pairs]

    def gains(self, search: SplitSearch) -> Array:
        search.add_gains(ROOT, gains := np.full((self._matrix.n_bins, 2), -np.inf), -np.inf)
        return gains

    def _seeing(self, layout: Layout) -> SplitSearch:
        if (search := self._searches.get(layout)) is None:
            search = SplitSearch(
                self._matrix, self._criterion, self._nodes, layout, self._n_threads
            )
            self._searches[layout] = search
        search.choose(self._mask)
        if search.sees_node:
            node = self._node
            search.lineage.start(*((key_of(node), node.path) if node else (_FIRST_KEY,)))
        return search


def purpose_of(criterion: Criterion, shape: tuple[int, ...], n_threads: int) -> tuple[Any, ...]:
    """Calls with equal purposes can share a search."""
    rules, monotone = criterion.rules, criterion.monotone
    plain = (
        (*rules[:2], rules.params.tobytes(), *rules[3:]) if isinstance(rules, UserGain) else rules
    )
    return plain, None if monotone is None else monotone.tobytes(), shape, n_threads
