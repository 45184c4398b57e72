"""The objectives, by their main names. `names.py` has their other names, and default metrics."""

from typing import Any

from gbjit.api.boosting.labels import LOCAL_ROWS, Rows
from gbjit.api.boosting.objectives import classes, percentiles, ranking, regression, survival
from gbjit.api.boosting.objectives.base import Objective
from gbjit.api.boosting.objectives.custom import Custom
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.dataset.dataset import Dataset

__all__ = ["BUILT_IN", "Objective", "make_objective"]

BUILT_IN: dict[str, type[Objective]] = {
    "regression": regression.Regression,
    "huber": regression.Huber,
    "fair": regression.Fair,
    "poisson": regression.Poisson,
    "gamma": regression.Gamma,
    "tweedie": regression.Tweedie,
    "regression_l1": percentiles.Absolute,
    "quantile": percentiles.Quantile,
    "mape": percentiles.Relative,
    "binary": classes.Binary,
    "multiclass": classes.Multiclass,
    "multiclassova": classes.OneAgainstAll,
    "cross_entropy": classes.CrossEntropy,
    "cross_entropy_lambda": classes.CrossEntropyOfRate,
    "lambdarank": ranking.LambdaRank,
    "rank_xendcg": ranking.Listwise,
    "survival:aft": survival.FailureTime,
    "survival:cox": survival.Cox,
}


def make_objective(
    ds: Dataset, parameters: Parameters, n_threads: int, rows: Rows = LOCAL_ROWS
) -> Objective:
    if callable(parameters.objective):
        return Custom(ds, parameters, n_threads, rows)
    return BUILT_IN[parameters.objective](ds.info, parameters, n_threads, rows)


def check_link(objective: Objective, model: Any, name: str) -> None:
    """An objective would misread the raw scores of a model with another link."""
    ours, theirs = (
        f"the {own.link} link"
        + (f" with sigmoid={own.link_scale:g}" if own.link_scale != 1 else "")
        for own in (objective, model)
    )
    if ours != theirs and not callable(objective.parameters.objective):
        raise ValueError(
            f"the objective {objective.parameters.objective} has {ours}, and {name} {theirs}"
        )
