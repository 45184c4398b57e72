"""A metric, round by round."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gbjit.api.boosting.booster import Booster
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import nearest_name
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.integrations.plot import canvas, wording

MAX_SETS = 10  # matplotlib's colours then repeat

Results = Mapping[str, Mapping[str, Sequence[float]]]


def learning_curves(
    booster: Booster | Results, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw one metric after each round, for each validation set, and mark `best_iteration`.

    Parameters
    ----------
    booster : Booster or dict
        From `train` with `valid_sets`, of which the first 10 are drawn. For a loop of your own,
        a dict like `evals_result`: {set's name: {metric's name: each round's value}}.
    metric : str, optional
        By default, the first.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = learning_curves({"test": {"loss": [0.9, 0.5, 0.4]}}, ax=Figure().subplots())
    >>> ax.get_ylabel(), ax.lines[0].get_xdata()
    ('loss', array([1, 2, 3]))
    """
    results = _checked_results(booster)
    metric = _chosen_metric(results, metric)
    curves = {name: _values(name, of[metric]) for name, of in results.items() if metric in of}

    ax = canvas.open_axes(ax, 7, 4)
    entries: list[tuple[Artist, str]] = []
    for name, values in list(curves.items())[:MAX_SETS]:
        marker = "." if len(values) <= 30 else ""
        (line,) = ax.plot(np.arange(1, len(values) + 1), values, marker=marker)
        entries.append((line, wording.one_line(name)))
    if isinstance(booster, Booster) and (best := booster.best_iteration) is not None:
        line = ax.axvline(best, color=canvas.GREY, linestyle=":")
        entries.append((line, f"best round: {best:,}"))
    ax.set_xlabel("round")
    ax.set_ylabel(wording.one_line(metric), **canvas.LITERAL)
    canvas.whole_ticks(ax.xaxis)
    if len(curves) > MAX_SETS:
        canvas.heading(ax, f"the first {MAX_SETS} of {len(curves):,} sets")
    canvas.legend(ax, entries, loc="best")
    return ax


def _checked_results(given: Any) -> Results:
    results = given.evals_result if isinstance(given, Booster) else given
    if not isinstance(results, Mapping):
        raise TypeError(f"booster must be a gbjit Booster or a dict, not {type(given).__name__}")
    if not all(isinstance(metrics, Mapping) for metrics in results.values()):
        raise TypeError("the dict must be like {set's name: {metric's name: each round's value}}")
    if not any(results.values()):
        raise ValueError("no metric was recorded; train with valid_sets")
    return results


def _chosen_metric(results: Results, metric: Any) -> str:
    known = list(dict.fromkeys(name for metrics in results.values() for name in metrics))
    if metric is None:
        return known[0]
    if not isinstance(metric, str):
        raise TypeError(f"metric must be one name, not {metric!r}")
    if metric not in known:
        names = list(map(str, known))
        raise ValueError(
            f"{metric!r} was not recorded, only {', '.join(names)}{nearest_name(metric, names)}"
        )
    return metric


def _values(name: str, given: Any) -> Array:
    values = as_floats(as_numbers(f"the values of {name!r}", given), np.float64)
    if values.ndim != 1 or not len(values):
        raise ValueError(f"{name!r} needs one value for each round, but has shape {values.shape}")
    return values
