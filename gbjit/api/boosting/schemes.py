"""How a round's trees join the model: LightGBM's parameter `boosting`."""

from typing import TYPE_CHECKING, Any

from gbjit.api.common.arrays import Array
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.objectives.sampling import next_state

if TYPE_CHECKING:
    from gbjit.api.boosting.gbdt import GBDT


class Plain:
    """Each round corrects those before it."""

    holds_base = False  # whether trees take in the base score, which the booster then lacks
    averages = False  # whether all rounds start from the base score, and the model is their mean

    def __init__(self, gbdt: "GBDT") -> None:
        self._gbdt = gbdt

    def start_round(self) -> float:
        """Return what the round's trees are multiplied by."""
        return self._gbdt.parameters.learning_rate

    def gradients(self, scores: Array, stats: Array) -> None:
        self._gbdt.objective.gradients(scores, stats)

    def end_round(self, trees: list[TreeData]) -> None:
        """With the trees that the model gains: none if the round has failed, or found no split."""

    def forget_round(self) -> None:
        """The last round was taken out of the model."""


class RandomForest(Plain):
    holds_base = averages = True
    _first: Any = None

    def start_round(self) -> float:
        return 1.0

    def gradients(self, scores: Array, stats: Array) -> None:
        """They never change, but a sampler may rescale its copy."""
        if self._first is None:
            super().gradients(scores, stats)
            self._first = stats.copy()
        stats[:] = self._first


class Dart(Plain):
    """Rashmi and Gilad-Bachrach, 2015: a round is fitted without some of the earlier ones.

    It and those are then scaled down, so that together they do not overshoot.
    """

    holds_base = True

    def __init__(self, gbdt: "GBDT") -> None:
        super().__init__(gbdt)
        self._rounds: list[list[TreeData]] = []
        self._weights: list[float] = []  # what each round has been scaled by
        self._total = 0.0
        self._state = gbdt.parameters.drop_seed % 2**32

    def start_round(self) -> float:
        p, self._dropped = self._gbdt.parameters, self._choose()
        self._rescale(-1.0, self._gbdt.add_to_training)
        # The new round counts as so many of the dropped ones.
        self._share = p.learning_rate if p.xgboost_dart_mode and self._dropped else 1.0
        self._rate = p.learning_rate / (self._share + len(self._dropped))
        return self._rate

    def end_round(self, trees: list[TreeData]) -> None:
        gbdt, k = self._gbdt, len(self._dropped)
        if not trees:
            return self._rescale(-1.0, gbdt.add_to_training)
        is_xgboost = gbdt.parameters.xgboost_dart_mode
        self._rescale(self._rate if is_xgboost else 1 / (k + 1), gbdt.add_to_valid_sets)
        self._rescale(-k / self._share, gbdt.add_to_training)
        for i in self._dropped:
            self._total -= self._weights[i] * (1 / (k + self._share))
            self._weights[i] *= k / (k + self._share)
        self._rounds.append(trees)
        self._weights.append(self._rate)
        self._total += self._rate

    def forget_round(self) -> None:
        self._rounds.pop()
        self._total -= self._weights.pop()

    def _choose(self) -> list[int]:
        """A round's chance goes with its weight, unless `uniform_drop`."""
        p, weights = self._gbdt.parameters, self._weights
        if self._draw() < p.skip_drop or not weights:
            return []
        per_weight, rate, chosen = len(weights) / self._total, p.drop_rate, []
        if p.max_drop > 0 and p.uniform_drop:
            rate = min(rate, p.max_drop / len(weights))
        elif p.max_drop > 0:
            rate = min(rate, p.max_drop * per_weight / self._total)
        for i, weight in enumerate(weights):
            if self._draw() < (rate if p.uniform_drop else rate * weight * per_weight):
                chosen.append(i)
                if len(chosen) == p.max_drop:
                    break
        return chosen

    def _draw(self) -> float:
        self._state = next_state(self._state)
        return (self._state >> 16 & 0x7FFF) / 0x8000

    def _rescale(self, factor: float, add: Any) -> None:
        """Scale the dropped trees, and add what they then are to some scores."""
        if pairs := [pair for i in self._dropped for pair in enumerate(self._rounds[i])]:
            outputs, trees = zip(*pairs, strict=True)
            for tree in trees:
                tree.scale(factor)
            add(trees, outputs)


SCHEMES: dict[str, type[Plain]] = {"gbdt": Plain, "goss": Plain, "dart": Dart, "rf": RandomForest}
