"""Rules that multiply a feature's gains."""

from typing import Any

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_real
from gbjit.api.trees.by_feature import checked_amounts
from gbjit.api.trees.rules.rule import Rule, Setting
from gbjit.kernels.search.gain import EPSILON


class Contributions(Rule):
    options = ("feature_contri",)

    def __init__(self, setting: Setting, feature_contri: Any) -> None:
        self._factors = checked_amounts("feature_contri", feature_contri, setting.ds)
        self.name = "feature_contri" * (self._factors is not None)

    def weigh(self, wave: Array, gains: Array) -> None:
        gains *= self._factors


class MonotonePenalty(Rule):
    """Constrained splits near the root bind the most leaves, so they are put off."""

    options = ("monotone_penalty",)

    def __init__(self, setting: Setting, monotone_penalty: Any) -> None:
        self._penalty = as_real("monotone_penalty", monotone_penalty, 0)
        if self._penalty and setting.monotone is None:
            raise ValueError("monotone_penalty has no effect without monotone_constraints")
        self.name, self._is_monotone = (
            "monotone_penalty" * (self._penalty > 0),
            setting.monotone != 0,
        )

    def weigh(self, wave: Array, gains: Array) -> None:
        depth, penalty = self.growth.nodes.records["depth"].item(wave[0]), self._penalty
        lost = penalty * 0.5**depth if penalty <= 1 else 2 ** min(0.0, penalty - 1 - depth)
        gains[:, self._is_monotone] *= 1 - lost + EPSILON
