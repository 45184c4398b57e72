"""The likelihoods of censored times, for the survival objectives and their metrics."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gbjit.api.boosting.labels import LOCAL_ROWS, one_target
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo

LEAST_LIKELIHOOD = 1e-12  # of a row, as in XGBoost

Curve = Callable[[Array], Array]


class Noise(NamedTuple):
    log_density: Curve
    slope: Curve  # of that
    bend: Curve  # the slope's slope
    log_below: Curve
    log_above: Curve
    reach: tuple[float, float]  # past these, nothing changes that float32 could show


def _log_normal_below(z: Array) -> Array:
    from scipy.special import log_ndtr  # slow to import

    return log_ndtr(z)


def _log_sigmoid(z: Array) -> Array:
    return -np.log1p(np.exp(-z))


NOISES = {
    "normal": Noise(
        lambda z: -(z * z + np.log(2 * np.pi)) / 2, np.negative, lambda z: -np.ones_like(z),
        _log_normal_below, lambda z: _log_normal_below(-z), (-100, 100),
    ),
    "logistic": Noise(
        lambda z: 2 * _log_sigmoid(z) - z, lambda z: -np.tanh(z / 2),
        lambda z: -1 / (1 + np.cosh(z)), _log_sigmoid, lambda z: _log_sigmoid(-z), (-60, 60),
    ),
    "extreme": Noise(
        lambda z: z - np.exp(z), lambda z: -np.expm1(z), lambda z: -np.exp(z),
        lambda z: np.log(-np.expm1(-np.exp(z))), lambda z: -np.exp(z), (-60, 10),
    ),
}  # fmt: skip


class Intervals:
    """Accelerated failure time: the log of a row's time is its score plus scaled noise."""

    def __init__(self, info: MetaInfo, p: Parameters) -> None:
        lower, upper = info.label_lower_bound, info.label_upper_bound
        if lower is None or upper is None:
            raise ValueError(
                "survival:aft and its metrics need each row's interval; set the dataset's "
                "info.label_lower_bound and info.label_upper_bound"
            )
        if (is_bad := ~((lower >= 0) & (lower <= upper) & (upper > 0) & (lower < np.inf))).any():
            raise ValueError(
                "a time must be above 0, with a finite lower bound from 0 to its upper bound, but "
                f"row {(row := is_bad.argmax())} has {lower[row]:g} and {upper[row]:g}"
            )
        with np.errstate(divide="ignore"):
            self.lower, self.upper = np.log([lower, upper], dtype=float)
        self._noise, self._scale = NOISES[p.aft_loss_distribution], p.aft_loss_distribution_scale

    def losses(self, scores: Array) -> Array:
        low, high, spans = self._noises(scores)
        logs = self._noise.log_density(low) - np.log(self._scale) - self.lower
        logs[self.lower < self.upper] = -np.inf
        logs[spans] = self._log_between(low[spans], high[spans])
        return -np.maximum(logs, np.log(LEAST_LIKELIHOOD))

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        noise, (low, high, spans) = self._noise, self._noises(scores)
        grad, hess = noise.slope(low), -noise.bend(low)
        low, high = low[spans], high[spans]
        log_chance = self._log_between(low, high)
        at_low, at_high = (np.exp(noise.log_density(z) - log_chance) for z in (low, high))
        grad[spans] = at_high - at_low
        hess[spans] = grad[spans] ** 2 - at_high * noise.slope(high) + at_low * noise.slope(low)
        return grad / self._scale, hess / self._scale**2

    def _noises(self, scores: Array) -> tuple[Array, Array, Array]:
        """At each row's two bounds; and the rows where those differ. The others count as exact."""
        low, high = (
            ((end - scores) / self._scale).clip(*self._noise.reach)
            for end in (self.lower, self.upper)
        )
        return low, high, np.flatnonzero(high - low > 1e-9)

    def _log_between(self, low: Array, high: Array) -> Array:
        """From the nearer tail, where the difference does not cancel."""
        noise, is_above = self._noise, low > 0
        more, less = np.empty((2, len(low)))
        more[is_above], less[is_above] = (noise.log_above(z[is_above]) for z in (low, high))
        more[~is_above], less[~is_above] = (noise.log_below(z[~is_above]) for z in (high, low))
        return more + np.log(-np.expm1(less - more))


class RiskSets:
    """Cox's partial likelihood, with Breslow's ties. A label is a time, negative if censored."""

    def __init__(self, info: MetaInfo) -> None:
        LOCAL_ROWS.check_has_weight(info)
        label, weight = one_target(info), info.row_weights
        self._weight = np.ones(len(label)) if weight is None else weight.astype(float)
        self._events = self._weight * (label > 0)
        if not self._events.any():
            raise ValueError("survival:cox and its metric need an event: a label above 0")
        self._times = np.unique(abs(label), return_inverse=True)[1]
        self._events_at = np.bincount(self._times, self._events)

    def loss(self, scores: Array) -> float:
        """For each event, on average."""
        at_risk = self._hazards(scores)[1]
        total = self._events_at @ np.log(at_risk) - self._events @ (scores - scores.max())
        return float(total / self._events.sum())

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        hazards, at_risk = self._hazards(scores)
        first, second = ((self._events_at / at_risk**k).cumsum()[self._times] for k in (1, 2))
        return hazards * first - self._events, (hazards * first - hazards**2 * second).clip(0)

    def _hazards(self, scores: Array) -> tuple[Array, Array]:
        """Each row's; and at each time, that of all the rows that are still there."""
        hazards = self._weight * np.exp((scores - scores.max()).clip(-300))
        return hazards, np.bincount(self._times, hazards)[::-1].cumsum()[::-1].clip(1e-150)
