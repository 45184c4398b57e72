"""What each feature does for a booster: its importance, and its SHAP values."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from gbjit.api.boosting.booster import Booster
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_index, as_integer
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.integrations.plot import canvas, wording
from gbjit.api.trees.tree import data_of

MAX_ROWS = 2_000  # that a summary explains; more dots would only hide each other
SWARM_CELLS = 100  # across the plot; the dots in one of them spread out vertically


def importance(
    booster: Booster,
    importance_type: Literal["split", "gain"] = "split",
    *,
    max_features: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bar for each feature that the trees use, the most important on top.

    Parameters
    ----------
    booster : Booster
    importance_type : {"split", "gain"}
        As in `Booster.feature_importance`.
    max_features : int
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import gbjit as gb
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> ax = importance(gb.train({}, gb.Dataset(X, X[:, 2] > 0), 1), "gain", ax=Figure().subplots())
    >>> ax.get_yticklabels()[0].get_text()
    'x[2]'
    """
    binning, sizes = _binning_of(booster), booster.feature_importance(importance_type)
    features, n_used = _leading(sizes, booster, max_features)
    ax = _open_rows(ax, binning, features, n_used, "")
    ax.barh(range(len(features)), sizes[features], 0.7, color=canvas.BLUE)
    ax.set_xlabel("splits" if sizes.dtype.kind == "i" else "total gain")
    if sizes.dtype.kind == "i":
        canvas.whole_ticks(ax.xaxis)
    return ax


def shap_summary(
    booster: Booster,
    X: Any,
    *,
    output: int | None = None,
    max_features: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw a dot for each row and feature at its SHAP value, in the colour of the feature's value.

    Features lie in order of their mean absolute SHAP value. Colours follow the rank of a value's
    bin, and are grey for missing values and categories.

    Parameters
    ----------
    booster : Booster
    X : whatever `Dataset` takes, or a Dataset with the booster's bins
        Of more than 2,000 rows, so many evenly spaced ones are drawn.
    output : int, optional
        Needed if the booster has several.
    max_features : int
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import gbjit as gb
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> ax = shap_summary(gb.train({}, gb.Dataset(X, X[:, 2]), 5), X, ax=Figure().subplots())
    >>> ax.get_yticklabels()[0].get_text()
    'x[2]'
    """
    binning = _binning_of(booster)
    if output is None and booster.n_outputs > 1:
        raise ValueError(
            f"the booster has {booster.n_outputs} outputs, so say which `output` to draw"
        )
    output = as_index("output", output or 0, booster.n_outputs)
    whole = X if isinstance(X, Dataset) else Dataset(X, reference=booster)
    if not whole.n_rows:
        raise ValueError("X has no rows")
    rows = np.linspace(0, whole.n_rows - 1, min(whole.n_rows, MAX_ROWS)).round().astype(int)
    ds, used = whole.subset(rows), np.flatnonzero(booster.feature_importance())
    values = _shap_values(booster, ds, output, used)
    sizes = np.zeros(binning.n_features)
    sizes[used] = abs(values).mean(axis=0)
    features, n_used = _leading(sizes, booster, max_features)
    note = f"{len(rows):,} of {whole.n_rows:,} rows" if len(rows) < whole.n_rows else ""

    ax = _open_rows(ax, binning, features, n_used, note)
    ax.axvline(0, color=canvas.GREY, linewidth=0.6)
    shown = values[:, used.searchsorted(features)].T
    heights = [place + _swarm(own, np.ptp(shown) / SWARM_CELLS) for place, own in enumerate(shown)]
    ranks = np.concatenate([_ranks(ds, j) for j in features])
    dots = ax.scatter(
        shown.ravel(), np.concatenate(heights), 6, ranks, cmap=canvas.SCALE, vmin=0, vmax=1,
        linewidths=0, plotnonfinite=True, rasterized=True,
    )  # fmt: skip
    bar = ax.figure.colorbar(dots, ax=ax, aspect=40, label="the feature's value")
    bar.set_ticks([0, 1], labels=["low", "high"])
    ax.set_xlabel("SHAP value" + (f" for output {output}" if booster.n_outputs > 1 else ""))
    return ax


def _binning_of(booster: Any) -> Binning:
    if not isinstance(booster, Booster):
        advice = "; pass its booster_" * hasattr(booster, "fit")
        raise TypeError(f"booster must be a gbjit Booster, not {type(booster).__name__}{advice}")
    if not any(tree.n_leaves > 1 for tree in booster.trees):
        raise ValueError("the booster has no splits, so no feature matters to it")
    return data_of(booster.trees[0]).binning


def _leading(sizes: Array, booster: Booster, max_features: Any) -> tuple[list[int], int]:
    """The used features with the greatest sizes, and how many are used in all."""
    used = np.flatnonzero(booster.feature_importance())
    order = used[(-sizes[used]).argsort(kind="stable")]
    return order[: as_integer("max_features", max_features, 1)].tolist(), len(used)


def _open_rows(ax: Any, binning: Binning, features: list[int], n_used: int, note: str) -> Axes:
    ax = canvas.open_axes(ax, 7, 1.2 + 0.28 * len(features))
    names = [wording.feature_name(binning, j) for j in features]
    ax.set_yticks(range(len(features)), names, **canvas.LITERAL)
    ax.set_ylim(len(features) - 0.5, -0.5)
    left_out = f"{len(features):,} of the {n_used:,} used features" * (len(features) < n_used)
    if notes := [part for part in (left_out, note) if part]:
        canvas.heading(ax, "; ".join(notes))
    return ax


def _shap_values(booster: Booster, ds: Dataset, output: int, used: Array) -> Array:
    """In pieces, since a wide table's rows are long."""
    side = ds.n_features + 1
    step = max(1, (1 << 24) // (side * booster.n_outputs))
    pieces = (ds.subset(range(a, min(a + step, ds.n_rows))) for a in range(0, ds.n_rows, step))
    return np.vstack(
        [booster.predict(p, pred_contrib=True)[:, output * side + used] for p in pieces]
    )


def _ranks(ds: Dataset, feature: int) -> Array:
    """From 0 to 1, or NaN for what has no order."""
    mapper, bins = ds.bin_mappers[feature], ds.feature_bins(feature)
    is_known = (bins != mapper.missing_bin) & (not mapper.is_categorical)
    ordered = np.sort(bins[is_known])
    middles = (ordered.searchsorted(bins) + ordered.searchsorted(bins, "right")) / 2
    low, high = middles[is_known].min(initial=len(bins)), middles[is_known].max(initial=0)
    return np.where(is_known, (middles - low) / max(high - low, 1), np.nan)


def _swarm(values: Array, cell_width: float) -> Array:
    """Heights within ±0.4, spread most where the values are densest."""
    cells = np.unique(np.floor(values / (cell_width or 1)), return_inverse=True)[1]
    counts = np.bincount(cells)
    return (
        np.random.default_rng(0).uniform(-0.4, 0.4, len(values))
        * np.sqrt(counts / counts.max())[cells]
    )
