"""XGBoost's objectives for times to an event. `likelihoods.py` has their formulas."""

import numpy as np

from gbjit.api.boosting.likelihoods import Intervals, RiskSets
from gbjit.api.boosting.objectives.base import Objective
from gbjit.api.common.arrays import Array

# XGBoost's limits, for rows far out in a tail.
MAX_GRADIENT, MIN_HESSIAN, MAX_HESSIAN = 15.0, 1e-16, 15.0


class FailureTime(Objective):
    """Predicts the time."""

    link = "exp"

    def _prepare(self) -> None:
        self._times = times = Intervals(self._info, self.parameters)
        ends = np.array([times.lower, times.upper])
        is_known = np.isfinite(ends)
        middles = ends.sum(axis=0, where=is_known) / is_known.sum(axis=0).clip(1)
        self.start[0] = self._mean(middles)

    def gradients(self, scores: Array, stats: Array) -> None:
        grad, hess = self._times.derivatives(scores[0])
        weight = 1 if self.weight is None else self.weight
        stats[0, :, 0] = grad.clip(-MAX_GRADIENT, MAX_GRADIENT) * weight
        stats[0, :, 1] = hess.clip(MIN_HESSIAN, MAX_HESSIAN) * weight


class Cox(Objective):
    """Predicts the ratio of hazards."""

    link, is_local = "exp", True

    def _prepare(self) -> None:
        self._risk_sets = RiskSets(self._info)

    def gradients(self, scores: Array, stats: Array) -> None:
        stats[0, :, 0], stats[0, :, 1] = self._risk_sets.derivatives(scores[0])
