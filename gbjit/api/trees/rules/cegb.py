"""Cost-efficient gradient boosting (Peter et al., 2017): a split pays for what predicting costs.

It pays for each row that it routes, once for a feature that the model has not used yet (coupled),
and for each row whose value of that feature no split has read yet (lazy).
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_real
from gbjit.api.trees.by_feature import checked_amounts
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.rules.rule import Rule, Setting
from gbjit.kernels.tree.nodes import NO_SPLIT, Splits


class CostEfficiency(Rule):
    options = (
        "cegb_tradeoff", "cegb_penalty_split", "cegb_penalty_feature_coupled",
        "cegb_penalty_feature_lazy",
    )  # fmt: skip

    def __init__(self, setting: Setting, cegb_tradeoff: Any = 1.0, **costs: Any) -> None:
        self.setting = setting
        ds, memory, (_, by_split, coupled, lazy) = setting.ds, setting.memory, self.options
        self._tradeoff = as_real("cegb_tradeoff", cegb_tradeoff, 0)
        self._of_row = self._tradeoff * as_real(by_split, costs.get(by_split, 0), 0)
        self._coupled = checked_amounts(coupled, costs.get(coupled, ()), ds)
        self._lazy = checked_amounts(lazy, costs.get(lazy, ()), ds)
        checked = {by_split: costs.get(by_split), coupled: self._coupled, lazy: self._lazy}
        self.name = next((name for name, cost in checked.items() if np.any(cost)), "")
        if self._tradeoff != 1 and not costs:
            raise ValueError(f"cegb_tradeoff has no effect without {by_split}, {coupled} or {lazy}")
        self._is_used = memory.setdefault("used features", np.zeros(ds.n_features, bool))
        self._is_read: dict[int, Array] = memory.setdefault("read values", {})  # by feature

    def start(self, growth: Growth, features: Array) -> None:
        self.growth = growth
        self._held: dict[int, tuple[Splits, Array]] = {}  # each leaf's offers, and their gains

    def weigh(self, wave: Array, gains: Array) -> None:
        for k, node in enumerate(wave.tolist()):
            n_rows = self.growth.nodes.records["n_rows"].item(node)
            costs = np.full(len(gains[k]), self._of_row * n_rows)
            if self._coupled is not None:
                costs += self._tradeoff * self._coupled * ~self._is_used
                own = slice(k * len(costs), (k + 1) * len(costs))
                offers = Splits(*(part[own].copy() for part in self.growth.backend.search.offers))
                self._held[node] = offers, gains[k].copy()
            if self._lazy is not None:
                rows, n_unread = self._rows(node), np.full(len(costs), n_rows)
                for j, is_read in self._is_read.items():
                    n_unread[j] -= np.count_nonzero(is_read[rows])
                costs += self._tradeoff * (self._lazy * n_unread)
            gains[k] -= costs

    def allowed(self, node: int, features: Array) -> Array:
        if node in self._held:
            self._held[node][1][~features] = np.nan
        return features

    def after_split(self, node: int) -> Iterable[int]:
        j = self.growth.nodes.splits["feature"].item(node)
        self._held.pop(node, None)
        if self._coupled is not None and not self._is_used[j]:
            self._is_used[j] = True
            self._offer_again(j, self._tradeoff * self._coupled[j])
        if self._lazy is not None and self._lazy[j]:
            is_read = self._is_read.setdefault(j, np.zeros(self.setting.ds.n_rows, bool))
            for child in self.growth.nodes.children(node):
                is_read[self._rows(child)] = True
        return ()

    def _offer_again(self, j: int, refund: float) -> None:
        """The feature is paid for. As in LightGBM, the refund comes on top of the whole gain."""
        growth = self.growth
        for leaf, (offers, gains) in self._held.items():
            best, gain = growth.nodes.splits[leaf], gains[j] + refund
            if best["feature"] != NO_SPLIT and (gain, -j) > (best["net_gain"], -best["feature"]):
                growth.restore(np.array([leaf]))
                growth.backend.search.take(offers, j, leaf, gain)

    def _rows(self, node: int) -> Array:
        return self.growth.backend.hand_out(self.growth.backend.rows_of(node), False)
