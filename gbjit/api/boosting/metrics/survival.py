"""XGBoost's metrics for times to an event. Predictions are times, or ratios of hazards."""

import numpy as np

from gbjit.api.boosting.labels import Rows
from gbjit.api.boosting.likelihoods import Intervals, RiskSets
from gbjit.api.boosting.metrics.base import Metric, Score, average
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo


def _logs(predicted: Array, p: Parameters) -> Array:
    """A user's objective has no link."""
    return predicted if callable(p.objective) else np.log(predicted.clip(1e-300, 1e300))


def failure_time_loss(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    times, weight = Intervals(info, p), info.row_weights
    return lambda at: [("aft-nloglik", average(times.losses(_logs(at, p)), weight, rows), False)]


def share_within_bounds(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    times, weight = Intervals(info, p), info.row_weights

    def measure(predicted: Array) -> list[Score]:
        is_within = (times.lower <= (logs := _logs(predicted, p))) & (logs <= times.upper)
        return [("interval-regression-accuracy", average(is_within, weight, rows), True)]

    return measure


def cox_loss(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    risk_sets = RiskSets(info)
    return lambda ratios: [("cox-nloglik", risk_sets.loss(_logs(ratios, p)), False)]
