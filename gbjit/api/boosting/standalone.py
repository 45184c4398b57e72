"""The built-in objectives and metrics, for a user's own loop or hook."""

from typing import Any

import numpy as np

from gbjit.api.boosting import conflicts, idle
from gbjit.api.boosting.labels import LOCAL_ROWS
from gbjit.api.boosting.metrics import HIGHER_IS_BETTER, OF_PROBABILITIES, make_metric
from gbjit.api.boosting.objectives import make_objective
from gbjit.api.boosting.parameters import Parameters, by_main_name, read_parameters
from gbjit.api.boosting.scores import by_row, linked
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset, check_dataset, default_threads_of
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.settled import FixedOptions

_OF_LOSSES = (
    "alpha", "fair_c", "tweedie_variance_power", "aft_loss_distribution",
    "aft_loss_distribution_scale",
)  # fmt: skip
_OF_OBJECTIVES = [
    "num_class",
    "sigmoid",
    "is_unbalance",
    "scale_pos_weight",
    "label_gain",
    "lambdarank_norm",
    "lambdarank_truncation_level",
    "lambdarank_position_bias_regularization",
    "learning_rate",
    "objective_seed",
    "reg_sqrt",
    "poisson_max_delta_step",
    "num_threads",
    *_OF_LOSSES,
]
_OF_METRICS = (
    "num_class",
    "label_gain",
    "eval_at",
    "multi_error_top_k",
    "auc_mu_weights",
    *_OF_LOSSES,
)


class Objective(FixedOptions):
    """One of `train`'s objectives, for the labels and weights that a dataset has now.

    Call it with raw scores, (n_rows,) or (n_rows, num_class). It returns their float32 gradients
    and Hessians, each of that shape.

    Parameters
    ----------
    name : str
    ds : Dataset
    **params
        Those of `train` that bear on it, such as `num_class` or `sigmoid`.

    Examples
    --------
    >>> objective = Objective("binary", Dataset([[1.0], [2.0]], [0, 1]))
    >>> objective(np.full(2, objective.start))
    (array([ 0.5, -0.5], dtype=float32), array([0.25, 0.25], dtype=float32))
    """

    __slots__ = ("_n_rows", "_objective")

    def __init__(self, name: str, ds: Dataset, **params: Any) -> None:
        p = _parameters(ds, params, _OF_OBJECTIVES, objective=_as_name(name), metric="none")
        n_threads = resolve_threads(max(p.num_threads, 0) or default_threads_of(ds))
        self._objective, self._n_rows = make_objective(ds, p, n_threads), ds.n_rows

    @property
    def start(self) -> Any:
        """The best constant score, or one for each class."""
        start = self._objective.start
        return start.copy() if len(start) > 1 else float(start[0])

    @property
    def link(self) -> str:
        """As in `Booster`."""
        return self._objective.link

    def __call__(self, scores: Any) -> tuple[Array, Array]:
        lines = _lines("scores", scores, self._n_rows, len(self._objective.start))
        stats = np.empty((*lines.shape, 2), np.float32)
        self._objective.gradients(lines, stats)
        return by_row(stats[..., 0]), by_row(stats[..., 1])

    def predictions(self, scores: Any) -> Array:
        """Raw scores through the link, as a `Metric` takes them."""
        p = self._objective.parameters
        lines = _lines("scores", scores, None, p.num_class)
        return by_row(linked(lines, self.link, self._objective.link_scale))

    def __repr__(self) -> str:
        return f"<Objective: {self._objective.parameters.objective}, {self._n_rows:,} rows>"


class Metric(FixedOptions):
    """One of `train`'s metrics, for the labels and weights that a dataset has now.

    Call it with predictions, which have been through the link.

    Parameters
    ----------
    name : str
    ds : Dataset
    **params
        Those of `train` that bear on it. For "ndcg" and "map", `eval_at` is one position, by
        default 5.

    Examples
    --------
    >>> metric = Metric("rmse", Dataset([[1.0], [2.0]], [0, 1]))
    >>> metric([2, 3]), metric.higher_is_better
    (2.0, False)
    """

    __slots__ = ("_metric", "_name", "_shape")

    def __init__(self, name: str, ds: Dataset, **params: Any) -> None:
        # An objective of one's own fits any number of classes.
        p = _parameters(ds, params, _OF_METRICS, objective=Metric, metric=_as_name(name))
        p.objective = ""  # but predictions have been through a link
        p.eval_at = p.eval_at if "eval_at" in by_main_name(params) else (5,)
        if len(p.metric) != 1 or len(p.eval_at) != 1:
            raise ValueError("a Metric is one metric, and for ndcg or map at one position")
        self._name, self._shape = p.metric[0], (ds.n_rows, p.num_class)
        self._metric = make_metric(self._name, ds.info, p, LOCAL_ROWS)

    @property
    def higher_is_better(self) -> bool:
        return self._name in HIGHER_IS_BETTER

    def __call__(self, predictions: Any) -> float:
        lines = _lines("predictions", predictions, *self._shape)
        if self._name in OF_PROBABILITIES and not ((lines >= 0) & (lines <= 1)).all():
            raise ValueError(f"{self._name} needs probabilities; see Objective.predictions")
        return self._metric(by_row(lines))[0][1]

    def __repr__(self) -> str:
        return f"<Metric: {self._name}, {self._shape[0]:,} rows>"


def _as_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be text, not {type(name).__name__}")
    return name


def _parameters(ds: Dataset, params: dict[str, Any], allowed: Any, **own: Any) -> Parameters:
    given = by_main_name(params)
    for name in given.keys() - allowed:
        raise ValueError(f"{name} has no effect here, where only {', '.join(allowed)} can")
    p = read_parameters(given | own, check_dataset(ds), None)
    conflicts.check_parameters(p)
    idle.check_parameters(p, given, True)
    return p


def _lines(name: str, given: Any, n_rows: int | None, n_outputs: int) -> Array:
    """As kernels take them: a line for each output."""
    values = as_floats(as_numbers(name, given), np.float64)
    rows = values.shape[:1] if n_rows is None else (n_rows,)
    if not values.ndim or values.shape != (shape := (*rows, n_outputs)[: 1 + (n_outputs > 1)]):
        raise ValueError(f"{name} has shape {values.shape}, but needs {n_outputs} for each row")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite")
    return np.ascontiguousarray(values.reshape(shape[0], n_outputs).T)
