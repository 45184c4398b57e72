"""Which features share a store."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.integrations.plot import canvas, wording

MAX_LINES = 24
MAX_NAMED = 40  # features
MAX_MARKS = 200  # in a line
FAINTEST = 0.35
COLORS = {
    "dense": canvas.BLUE,
    "4-bit": canvas.GREEN,
    "bundle": canvas.ORANGE,
    "multi-value": canvas.PINK,
    "unusable": canvas.GREY,
}


class Line(NamedTuple):
    kind: str
    features: Array  # ascending
    n_groups: int = 1


def feature_groups(ds: Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw `ds.feature_groups`: a line for each column or store, marking the features in it.

    If there are more than 24, all dense columns share a line, and so do all 4-bit ones, and the
    smaller bundles. Features without bins get a last line. Beyond 200 features, a mark stands for
    several neighbours, and is darker the more of them are in the line.

    Parameters
    ----------
    ds : Dataset
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ds = Dataset(np.eye(5).repeat(20, axis=0))
    >>> ax = feature_groups(ds, ax=Figure().subplots())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['bundle: 5 features']
    """
    groups = check_dataset(ds).feature_groups
    lines = [Line(kind, np.sort(features)) for kind, features in groups]
    if len(lines) > MAX_LINES:
        lines = _merged(lines)
    if len(unusable := np.flatnonzero(np.diff(ds.bin_offsets) == 0)):
        lines.append(Line("unusable", unusable))

    is_named = ds.feature_names is not None and ds.n_features <= MAX_NAMED
    ax = canvas.open_axes(ax, 8, 1.2 + is_named + 0.22 * len(lines))
    for y, line in enumerate(lines):
        _draw_line(ax, y, line, ds.n_features)
    labels = [_label(ds, line) for line in lines]
    ax.set_yticks(range(len(lines)), labels, fontsize=canvas.SMALL, **canvas.LITERAL)
    ax.set_ylim(max(1, len(lines)) - 0.4, -0.6)
    ax.grid(axis="y", linewidth=0.4, alpha=0.5)
    ax.set_axisbelow(True)
    _label_features(ax, ds, is_named)
    features, stored = wording.counted(ds.n_features, "feature"), _size(ds.nbytes)
    canvas.heading(ax, f"{features} in {wording.counted(len(groups), 'group')}, {stored}")
    return ax


def _merged(lines: list[Line]) -> list[Line]:
    """The largest bundles keep their lines, and the rest get one for each kind."""
    bundles = [i for i, line in enumerate(lines) if line.kind == "bundle"]
    kept = set(sorted(bundles, key=lambda i: -len(lines[i].features))[: MAX_LINES - 4])
    merged = []
    for kind in COLORS:
        merged += [lines[i] for i in sorted(kept) if kind == "bundle"]
        rest = [
            line.features for i, line in enumerate(lines) if line.kind == kind and i not in kept
        ]
        if rest:
            merged.append(Line(kind, np.sort(np.concatenate(rest)), len(rest)))
    return merged


def _span(n_features: int) -> int:
    """How many neighbouring features one mark stands for."""
    return max(1, -(-n_features // MAX_MARKS))


def _draw_line(ax: Axes, y: int, line: Line, n_features: int) -> None:
    span, inset = _span(n_features), 0.1 * (n_features <= MAX_NAMED)
    marks, counts = np.unique(line.features // span, return_counts=True)
    starts, stops = marks * span, np.minimum(n_features, (marks + 1) * span)
    lefts, rights = starts - 0.5 + inset, stops - 0.5 - inset
    drawn = canvas.boxes(ax, lefts, rights, y - 0.35, y + 0.35, COLORS[line.kind])
    # Even one feature in thousands must show.
    drawn.set(alpha=FAINTEST + (1 - FAINTEST) * counts / (stops - starts), linewidth=0)


def _label(ds: Dataset, line: Line) -> str:
    if line.n_groups == 1 and len(line.features) <= 2:
        names = [wording.feature_name(ds._binning, j) for j in line.features.tolist()]
        return f"{line.kind}: {wording.listing(names)}"
    times = f"{line.n_groups:,} × " if line.n_groups > 1 else ""
    return f"{times}{line.kind}: {wording.counted(len(line.features), 'feature')}"


def _label_features(ax: Axes, ds: Dataset, is_named: bool) -> None:
    margin = 0.6 + ds.n_features / 100
    ax.set_xlim(-margin, ds.n_features - 1 + margin)
    if is_named:
        names = [wording.one_line(name, wording.MAX_CATEGORY) for name in ds.feature_names or ()]
        ax.set_xticks(
            range(len(names)), names, rotation=90, fontsize=canvas.SMALL, **canvas.LITERAL
        )
    else:
        canvas.whole_ticks(ax.xaxis)
        notes, span = ["feature"], _span(ds.n_features)
        if span > 1:
            notes.append(f"a mark spans {span:,}, and is darker the more of them it has")
        ax.set_xlabel(canvas.clauses(ax, notes))


def _size(n_bytes: int) -> str:
    for unit, size in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return wording.counted(n_bytes, "byte")
