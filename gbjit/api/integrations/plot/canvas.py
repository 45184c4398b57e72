"""What the plots share: the Axes, colours, bars, and text that is never read as markup."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from gbjit.api.common.arrays import Array

# From Okabe and Ito's palette, which suits colour-blind readers.
BLUE, SKY, ORANGE, RED, GREEN, PINK = (
    "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#009e73", "#cc79a7",
)  # fmt: skip
GREY = "#999999"
SCALE = LinearSegmentedColormap.from_list("gbjit", [BLUE, PINK, RED]).with_extremes(bad=GREY)

# For all text that holds a user's words: "$" would otherwise start a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
SMALL = 8  # points
POINTS = 72  # in an inch


def open_axes(ax: Any, width: float = 8, height: float = 4) -> Axes:
    """The user's Axes, or those of a new figure of this many inches."""
    if ax is None:
        from matplotlib import pyplot  # only here, so that a server can do without its state

        return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    scale = POINTS / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def width_of(text: str) -> float:
    """Roughly, in points, at the small size."""
    return 0.6 * SMALL * len(text)


def clauses(ax: Axes, parts: Sequence[str]) -> str:
    """On one line if that fits."""
    line = "; ".join(parts)
    return line if 1.1 * width_of(line) <= size_in_points(ax)[0] else "\n".join(parts)


def second_scale(ax: Axes, label: str) -> Axes:
    twin = ax.twinx()
    twin.set_ylabel(label, **LITERAL)
    twin.grid(False)
    return twin


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def boxes(ax: Axes, lefts: Any, rights: Any, bottoms: Any, tops: Any, color: str) -> PolyCollection:
    """Rectangles as one artist, so that 65,535 are quick. The edge keeps the thinnest visible."""
    x0, x1, y0, y1 = np.broadcast_arrays(lefts, rights, bottoms, tops)
    corners: Array = np.array([[x0, y0], [x0, y1], [x1, y1], [x1, y0]], float).transpose(2, 0, 1)
    drawn = PolyCollection(corners, color=color, linewidth=0.6)  # type: ignore[arg-type]
    ax.add_collection(drawn)
    return drawn


def heading(ax: Axes, title: str, entries: Sequence[tuple[Artist, str]] = ()) -> None:
    """A title, and below it a legend, where it can hide no data."""
    room, widths = size_in_points(ax)[0], [30 + width_of(words) for _, words in entries]
    n_columns = max(1, len(entries) if sum(widths) <= room else int(room // max(widths)))
    n_lines = -(-len(entries) // n_columns)
    ax.set_title(title, loc="left", fontsize="medium", pad=6 + 13 * n_lines, **LITERAL)
    if entries:
        legend(
            ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=n_columns, frameon=False,
            fontsize=SMALL, borderaxespad=0, columnspacing=1.2, handletextpad=0.5,
        )  # fmt: skip


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    # The words go in afterwards, because matplotlib drops labels that start with "_".
    drawn = ax.legend([artist for artist, _ in entries], ["-"] * len(entries), **options)
    for text, (artist, words) in zip(drawn.get_texts(), entries, strict=True):
        text.set(text=words, **LITERAL)
        # For a legend that the user makes later.
        artist.set_label(" " * words.startswith("_") + words.replace("$", r"\$"))
