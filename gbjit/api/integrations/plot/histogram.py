"""One feature's histogram, with the gain of each split and the best one."""

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_index
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.dataset.splitting import Split
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.integrations.plot import canvas, wording
from gbjit.api.integrations.plot.bin_axis import BinAxis
from gbjit.api.integrations.plot.candidates import Candidates, lay_out
from gbjit.api.trees.options import OPTIONS, checked_criterion
from gbjit.api.trees.search import find_best_split, split_gains
from gbjit.api.trees.structure import bins_going_left


def histogram(
    ds: Dataset,
    hist: Array,
    feature: int | str | None = None,
    *,
    column: int = 0,
    ax: Axes | None = None,
    **search: Any,
) -> Axes:
    """Draw one feature's histogram, the gain of each split in it, and the best of them.

    Bars have the colour of their side in the best split. Categories lie in the order in which the
    search sorts them, or by gain if it tries each alone. Of more than 40, some are left out, but
    none that the best split sends left.

    Parameters
    ----------
    ds : Dataset
    hist : (total_bins, K) array
        From `ds.construct_histograms`.
    feature : int or str, optional
        By default, that of the best split.
    column : int
        The column of `hist` that the bars show. With `count=True`, the last counts rows.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    **search
        The keywords of `find_best_split`, such as `n_rows`, `gain` and `lambda_l2`.

    Returns
    -------
    Axes
        Those of the bars. Gains are on a twin, which is added to the figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ds = Dataset([[1.0], [2.0], [3.0], [4.0]], min_data_in_bin=1)
    >>> hist = ds.construct_histograms(np.array([-1.0, -1.0, 3.0, 3.0]), count=True)
    >>> histogram(ds, hist, min_data_in_leaf=1, ax=Figure().subplots()).get_title("left")
    'x[0] ≤ 2.5: gain 16'
    """
    j = _chosen_feature(check_dataset(ds), hist, feature, search)
    search["features"], lines = [j], slice(*ds.bin_offsets[j : j + 2])
    best, gains = find_best_split(ds, hist, **search), split_gains(ds, hist, **search)[lines]
    sums = as_floats(as_numbers("hist", hist), np.float64)[lines]
    column = as_index("column", column, sums.shape[1])
    found = _candidates(ds, j, sums, gains, best, search)

    ax = canvas.open_axes(ax, 10 if found.axis.has_names and len(found.axis.bins) > 45 else 8)
    entries = _draw_bars(ax, found.axis, sums[:, column], best)
    name = wording.feature_name(ds._binning, j)
    found.axis.label(ax, [f"{name}: {found.notes[0]}", *found.notes[1:]], by_value=True)
    known = {0: "sum of gradients", 1: "sum of Hessians"} if search.get("gain") is None else {}
    ax.set_ylabel(known.get(column, f"hist[:, {column}]"))
    entries += _draw_gains(canvas.second_scale(ax, "gain"), found, best)
    title = f"{name}: no split gains enough"
    if best is not None:
        title = f"{wording.condition(ds._binning, best)}: gain {best.gain:,.6g}"
    canvas.heading(ax, title, entries)
    return ax


def _chosen_feature(ds: Dataset, hist: Any, feature: Any, search: dict[str, Any]) -> int:
    if feature is None:
        if (best := find_best_split(ds, hist, **search)) is None:
            raise ValueError("no split gains enough, so say which feature to draw")
        return ds._number(best.feature)
    if search.get("features") is not None:
        raise TypeError("give feature or features, not both")
    ds._usable_mapper(feature)
    return ds._number(feature)


def _candidates(
    ds: Dataset, j: int, sums: Array, gains: Array, best: Split | None, search: dict[str, Any]
) -> Candidates:
    own = search.get("gain"), search.get("gain_params", ()), search.get("category_key")
    criterion = checked_criterion(ds, *own, {name: search.get(name) for name in OPTIONS})
    n_rows = ds.n_rows if search.get("n_rows") is None else search["n_rows"]
    return lay_out(ds.bin_mappers[j], sums, gains, best, criterion.rules, n_rows)


def _draw_bars(
    ax: Axes, axis: BinAxis, heights: Array, best: Split | None
) -> list[tuple[Artist, str]]:
    if best is None:
        return [(axis.bars(ax, heights, np.ones(len(heights), bool), canvas.GREY), "bins")]
    left = bins_going_left(axis.mapper, best.threshold, best.default_left).astype(bool)
    return [
        (axis.bars(ax, heights, left, canvas.SKY), "goes left"),
        (axis.bars(ax, heights, ~left, canvas.ORANGE), "goes right"),
    ]


def _draw_gains(ax: Axes, found: Candidates, best: Split | None) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    ink = rcParams["text.color"]
    for curve, color, dashes in zip(found.curves, (ink, canvas.GREEN), ("-", "--"), strict=False):
        gains = np.where(curve.gains > -np.inf, curve.gains, np.nan)
        if not np.isnan(gains).all():
            (line,) = ax.plot(
                curve.x, gains, color=color, linestyle=dashes if found.are_cuts else "",
                linewidth=1.2, marker="o", markersize=3.5 if len(gains) < 70 else 1,
            )  # fmt: skip
            entries.append((line, curve.label))
    if not entries:
        ax.set_yticks([])
    if best is not None and best.gain is not None and found.best_x is not None:
        if found.are_cuts:
            ax.axvline(found.best_x, color=canvas.RED, linewidth=0.8, linestyle=":")
        (star,) = ax.plot(found.best_x, best.gain, "*", color=canvas.RED, markersize=11)
        entries.append((star, "best split"))
    return entries
