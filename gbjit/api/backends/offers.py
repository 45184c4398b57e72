"""A search that keeps each feature's best split, for rules to pick among."""

from dataclasses import replace
from typing import Any

import numpy as np

from gbjit.api.backends import gain_errors
from gbjit.api.backends.nodes import empty_splits
from gbjit.api.backends.search import SplitSearch
from gbjit.api.common.arrays import Array, per_thread
from gbjit.kernels.search.numerical import LANES
from gbjit.kernels.search.offers import Terms, find_offers, take_offer
from gbjit.kernels.tree.nodes import NO_SPLIT, Splits

MAX_WAVE = 2  # the children of one split


class OfferSearch(SplitSearch):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        features, n_threads, splits = (
            self._search.features,
            self._n_threads,
            self._nodes.table.splits,
        )
        widths = splits.sides.shape[2], splits.categories.shape[1]
        self.offers = empty_splits(MAX_WAVE * len(features), *widths)
        self._search = replace(self._search, best=self.offers)
        self._by_node = self.offers.records.reshape(MAX_WAVE, -1)
        self._find_offers, self._take = find_offers.specialize(n_threads), take_offer.specialize()
        self.terms = Terms(
            states=np.empty(0, np.int64), bounds=np.empty((0, 0, 2)),
            only=per_thread(n_threads, LANES, np.int64),
            rest_bounds=np.empty((n_threads, features["n_bins"].max(initial=0) + 8, 2)),
        )  # fmt: skip

    def ask(self, **terms: Array) -> None:
        """Give the scans some of the arrays of `Terms`."""
        if any(getattr(self.terms, name) is not array for name, array in terms.items()):
            self.terms = replace(self.terms, **terms)

    def gather(self, wave: Array) -> Array:
        """Fill `offers`. Returns their (nodes, n_features) net gains, NaN where there is none."""
        own = self._own_gain and self._current_gain(self._own_gain)
        search, offered = self._current(0, self._search.goal), self._by_node[: len(wave)]
        offered["feature"], offered["net_gain"] = NO_SPLIT, np.nan
        self._find_offers.run(search, own, self.terms, self._tiles[0], wave, self._n_threads)
        if own is not None and np.count_nonzero(own.faults):
            gain_errors.raise_again(self.criterion.rules, own, search, self.layout.shape)
        return offered["net_gain"].copy()

    def take(self, offers: Splits, at: int, node: int, net_gain: float) -> None:
        """Make an offer the node's split, with the gain that the rules have left it."""
        search, is_own = self._current(0, self._search.goal), self._own_gain is not None
        self._take.run(search, offers, at, node, 0 if is_own else 2)
        split = self._nodes.splits[node]
        split["net_gain"] = net_gain
        split["gain"] = net_gain + self.criterion.rules.min_gain_to_split
        if is_own:
            self._bound_outputs(np.array([node]))
