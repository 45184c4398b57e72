"""The metrics, by their main names."""

from collections.abc import Callable
from functools import partial

from gbjit.api.boosting.labels import Rows
from gbjit.api.boosting.metrics import ordering, pointwise, ranking, survival
from gbjit.api.boosting.metrics.base import Metric
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.inputs.meta_info import MetaInfo

# These take raw scores, because a link can round different scores to one prediction.
BY_RANK = "auc", "average_precision", "auc_mu", "ndcg", "map"
HIGHER_IS_BETTER = *BY_RANK, "r2", "interval-regression-accuracy"
OF_PROBABILITIES = (
    "binary_logloss", "binary_error", "multi_logloss", "cross_entropy", "kullback_leibler"
)  # fmt: skip

BUILT_IN: dict[str, Callable[[MetaInfo, Parameters, Rows], Metric]] = {
    **{name: partial(pointwise.mean_loss, name) for name in pointwise.LOSSES},
    "cross_entropy_lambda": pointwise.cross_entropy_of_rate,
    "r2": pointwise.r2,
    "auc": ordering.auc,
    "average_precision": ordering.average_precision,
    "auc_mu": ordering.auc_mu,
    "ndcg": ranking.ndcg,
    "map": ranking.mean_average_precision,
    "aft-nloglik": survival.failure_time_loss,
    "interval-regression-accuracy": survival.share_within_bounds,
    "cox-nloglik": survival.cox_loss,
}


def make_metric(name: str, info: MetaInfo, parameters: Parameters, rows: Rows) -> Metric:
    rows.check_has_weight(info)
    return BUILT_IN[name](info, parameters, rows)
