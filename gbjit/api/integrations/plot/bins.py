"""A feature's bins."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.integrations.plot import canvas, wording
from gbjit.api.integrations.plot.bin_axis import MAX_CATEGORIES, BinAxis, finite_bounds


def bins(ds: Dataset, feature: int | str, *, ax: Axes | None = None) -> Axes:
    """Draw the rows in each of a feature's bins, and each bin's upper bound or category.

    Of many categories, the 40 with the most rows are drawn. "(other)" is the bin of missing, rare
    and unseen ones.

    Parameters
    ----------
    ds : Dataset
    feature : int or str
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
        Those of the bars. Upper bounds are on a twin, which is added to the figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ds = Dataset([[1.0], [2.0], [np.nan]], min_data_in_bin=1, feature_name=["age"])
    >>> bins(ds, "age", ax=Figure().subplots()).get_title("left")
    'age: 3 rows in 4 bins'
    """
    mapper = check_dataset(ds)._usable_mapper(feature)
    counts = np.bincount(ds.feature_bins(feature), minlength=mapper.n_bins)
    axis, notes = BinAxis.in_order(mapper), ["bin"]
    if mapper.is_categorical:
        shown, notes = _fullest(counts)
        axis = BinAxis(mapper, shown)

    ax = canvas.open_axes(ax)
    is_missing = np.arange(mapper.n_bins) == mapper.missing_bin
    entries: list[tuple[Artist, str]] = [(axis.bars(ax, counts, ~is_missing, canvas.SKY), "rows")]
    if is_missing.any():
        words = "missing, rare or unseen" if mapper.is_categorical else "missing"
        entries.append((axis.bars(ax, counts, is_missing, canvas.GREY), words))
    axis.label(ax, notes, by_value=False)
    if not axis.has_names:
        entries.append((_draw_bounds(ax, finite_bounds(mapper)), "upper bound"))
    ax.set_ylabel("rows")
    canvas.whole_ticks(ax.yaxis)
    name = wording.feature_name(ds._binning, ds._number(feature))
    title = f"{name}: {wording.counted(ds.n_rows, 'row')} in {mapper.n_bins:,} bins"
    canvas.heading(ax, title, entries)
    return ax


def _fullest(counts: Array) -> tuple[Array, list[str]]:
    """The bins of the categories to draw, and what to say of them."""
    order = 1 + np.argsort(-counts[1:], kind="stable")
    shown, rest = np.append(order[:MAX_CATEGORIES], 0), order[MAX_CATEGORIES:]
    if not len(rest):
        return shown, ["category"]
    share = counts[rest].sum() / max(1, counts.sum())
    return shown, [
        f"the {MAX_CATEGORIES} fullest of {len(order):,} categories",
        f"the rest hold {share:.1%} of the rows",
    ]


def _draw_bounds(ax: Axes, bounds: Array) -> Artist:
    twin = canvas.second_scale(ax, "upper bound")
    marker = "." if len(bounds) < 100 else ""
    return twin.plot(bounds, color=canvas.RED, marker=marker, linewidth=1.2)[0]
