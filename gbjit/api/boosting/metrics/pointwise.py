"""Metrics that average a loss over the rows."""

from collections.abc import Callable

import numpy as np

from gbjit.api.boosting import labels
from gbjit.api.boosting.labels import Rows
from gbjit.api.boosting.metrics.base import Metric, Score, average
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.kernels.search.gain import EPSILON

# LightGBM's floors, some of which it rounds to float32.
_WORST_LOG_LOSS = float(np.float32(-np.log(EPSILON)))
_LEAST_MEAN, _LEAST_CHANCE = float(np.float32(1e-10)), 1e-12


def _log_loss(p_of_label: Array) -> Array:
    return np.where(p_of_label > EPSILON, -np.log(np.maximum(p_of_label, EPSILON)), _WORST_LOG_LOSS)


def _of_label(p: Array, y: Array) -> Array:
    return np.take_along_axis(p, y[:, None], axis=1)


def _huber(error: Array, alpha: float) -> Array:
    return np.where(error <= alpha, error * error / 2, alpha * (error - alpha / 2))


def _tweedie(mean: Array, y: Array, power: float) -> Array:
    if power == 1:  # the limit, but for a constant
        return mean - y * np.log(mean)
    return mean ** (2 - power) / (2 - power) - y * mean ** (1 - power) / (1 - power)


def _log(values: Array) -> Array:
    """-inf for a prediction that is not above 0."""
    return np.log(values, out=np.full(len(values), -np.inf), where=values > 0)


def _cross_entropy(p: Array, y: Array) -> Array:
    return -y * np.log(p.clip(_LEAST_CHANCE)) - (1 - y) * np.log((1 - p).clip(_LEAST_CHANCE))


def _entropy(y: Array) -> Array:
    return -y * np.log(y + (y == 0)) - (1 - y) * np.log(1 - y + (y == 1))


# Each row's loss, from its prediction, its label and the parameters.
LOSSES: dict[str, Callable[[Array, Array, Parameters], Array]] = {
    "l2": lambda p, y, _: (p - y) ** 2,
    "rmse": lambda p, y, _: (p - y) ** 2,
    "l1": lambda p, y, _: abs(p - y),
    "quantile": lambda p, y, o: (o.alpha - (y < p)) * (y - p),
    "mape": lambda p, y, _: abs(p - y) / np.maximum(1, abs(y)),
    "huber": lambda p, y, o: _huber(abs(p - y), o.alpha),
    "fair": lambda p, y, o: o.fair_c * (abs(p - y) - o.fair_c * np.log1p(abs(p - y) / o.fair_c)),
    "poisson": lambda p, y, _: _tweedie(p.clip(_LEAST_MEAN), y, 1),
    "tweedie": lambda p, y, o: _tweedie(p.clip(_LEAST_MEAN), y, o.tweedie_variance_power),
    "gamma": lambda p, y, _: np.where(p > 0, y / p.clip(1e-300) + _log(p), np.inf),
    "gamma_deviance": lambda p, y, _: (ratio := y / (p + 1e-9)) - _log(ratio) - 1,
    "binary_logloss": lambda p, y, _: _log_loss(np.where(y > 0, p, 1 - p)),
    "binary_error": lambda p, y, _: (p > 0.5) != (y > 0),
    "multi_logloss": lambda p, y, _: _log_loss(_of_label(p, y)[:, 0]),
    # A tie is an error.
    "multi_error": lambda p, y, o: (p >= _of_label(p, y)).sum(axis=1) > o.multi_error_top_k,
    "cross_entropy": lambda p, y, _: _cross_entropy(p, y),
    "kullback_leibler": lambda p, y, _: _cross_entropy(p, y) - _entropy(y.astype(float)),
}


def mean_loss(name: str, info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    label, weights = _labels(name, info, p, rows), _weights(info)
    k = p.multi_error_top_k
    shown = f"{name}@{k}" if name == "multi_error" and k > 1 else name
    factor = 1.0
    if name == "gamma_deviance":  # it is twice the sum, not the mean
        factor = 2 * float(rows.total(info.n_rows if weights is None else weights.sum()))

    def measure(predicted: Array) -> list[Score]:
        mean = average(LOSSES[name](predicted, label, p), weights, rows)
        return [(shown, mean**0.5 if name == "rmse" else factor * mean, False)]

    return measure


def _labels(name: str, info: MetaInfo, p: Parameters, rows: Rows) -> Array:
    user = f"the metric {name}"
    if name.startswith("binary"):
        return labels.binary_labels(info, rows, user)
    if name.startswith("multi"):
        return labels.whole_labels(info, p.num_class, "below num_class")
    if name.startswith("gamma"):
        return labels.within(info, 0, np.inf, user, is_open=True)
    if name in ("cross_entropy", "kullback_leibler"):
        return labels.within(info, 0, 1, user)
    return labels.one_target(info)


def _weights(info: MetaInfo) -> Array | None:
    return None if (weight := info.row_weights) is None else weight.astype(np.float64)


def cross_entropy_of_rate(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    name = "cross_entropy_lambda"
    label, times = labels.exposed(info, f"the metric {name}"), _weights(info)

    def measure(predicted: Array) -> list[Score]:
        rates = np.logaddexp(0, predicted) if callable(p.objective) else predicted
        chances = -np.expm1(-rates * (1 if times is None else times))
        return [(name, average(_cross_entropy(chances, label), None, rows), False)]

    return measure


def r2(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    label, weights = labels.one_target(info).astype(float), _weights(info)
    variance = average((label - average(label, weights, rows)) ** 2, weights, rows)

    def measure(predicted: Array) -> list[Score]:
        error = average((label - predicted) ** 2, weights, rows)
        return [("r2", 1 - error / variance if variance else float(not error), True)]

    return measure
