"""One feature's bins along the x axis, each as wide as the next."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from gbjit.api.bins.mapper import BinMapper
from gbjit.api.common.arrays import Array
from gbjit.api.integrations.plot import canvas, wording
from gbjit.kernels.binning.bounds import ZERO

MAX_CATEGORIES = 40  # beyond these, a plot leaves out the least telling
MAX_NUMBERS = 16  # ticks
GAP = -1  # in place of a bin: some are left out here


@dataclass(frozen=True)
class BinAxis:
    """bins[i] lies at x = i. The missing bin stands apart, unless it is zero's."""

    mapper: BinMapper
    bins: Array

    @classmethod
    def in_order(cls, mapper: BinMapper) -> "BinAxis":
        return cls(mapper, np.arange(mapper.n_bins))

    @property
    def has_names(self) -> bool:
        return self.mapper.is_categorical or self.mapper.levels is not None

    @property
    def n_joined(self) -> int:
        return len(self.bins) - int(self.bins[-1] == self.mapper.missing_bin)

    def bars(self, ax: Axes, heights: Array, chosen: Array, color: str) -> PolyCollection:
        """`heights`, and the mask `chosen`, are indexed by bin."""
        at = np.flatnonzero(chosen[self.bins] & (self.bins != GAP))
        centres, half = self._centres()[at], np.full(len(at), 0.4 if len(self.bins) < 100 else 0.5)
        half[at >= self.n_joined] = 0.4 * self._missing_width()
        drawn = canvas.boxes(ax, centres - half, centres + half, 0, heights[self.bins[at]], color)
        drawn.sticky_edges.y.append(0)
        ax.autoscale_view()
        return drawn

    def label(self, ax: Axes, notes: list[str], *, by_value: bool) -> None:
        """Ticks name categories. Otherwise they give bin numbers, or the bounds between bins."""
        end = self._centres()[-1] + self._missing_width()
        ax.set_xlim(-self._missing_width(), end)
        room = canvas.size_in_points(ax)[0] * self.n_joined / (end + 1)
        ticks = self._names(room) if self.has_names else self._numbers(room, by_value)
        if self.has_names and len(ticks) < self.n_joined:
            notes = [*notes, f"{len(ticks):,} of {self.n_joined:,} bars are named"]
        is_tight = self.has_names and not _fit(ticks, room)
        if self.n_joined < len(self.bins):
            ticks[self._centres()[-1]] = "(other)" if self.mapper.is_categorical else "(missing)"
        ax.set_xticks(
            list(ticks), list(ticks.values()), rotation=90 * is_tight, fontsize=canvas.SMALL,
            **canvas.LITERAL,
        )  # fmt: skip
        ax.set_xlabel(canvas.clauses(ax, notes), **canvas.LITERAL)

    def _missing_width(self) -> float:
        return max(1, len(self.bins) / 50)

    def _centres(self) -> Array:
        centres = np.arange(len(self.bins), dtype=float)
        centres[self.n_joined :] += 2 * self._missing_width() - 1.5
        return centres

    def _names(self, room: float) -> dict[float, str]:
        step = int(np.ceil(self.n_joined * canvas.SMALL / max(room, 1))) or 1
        step *= 2 if step > 2 else 1  # a sample of the names need not be dense
        return {
            x: "…" if b == GAP else wording.bin_name(self.mapper, b)
            for x, b in list(enumerate(self.bins[: self.n_joined].tolist()))[::step]
        }

    def _numbers(self, room: float, by_value: bool) -> dict[float, str]:
        """At every bin, or every 2nd, 5th, 10th... whichever first fits."""
        for step in (m * 10**e for e in range(6) for m in (1, 2, 5)):
            if self.n_joined > MAX_NUMBERS * step:
                continue
            chosen = np.arange(0, self.n_joined - step // 2, step)  # clear of "(missing)"
            ticks = self._bounds(chosen) if by_value else {b: f"{b:,}" for b in chosen.tolist()}
            if _fit(ticks, room):
                break
        return ticks

    def _bounds(self, chosen: Array) -> dict[float, str]:
        bounds = finite_bounds(self.mapper)
        chosen = chosen[np.isfinite(bounds[chosen])]
        texts = wording.distinct_numbers(bounds[chosen].tolist())
        return dict(zip((chosen + 0.5).tolist(), texts, strict=True))


def finite_bounds(mapper: BinMapper) -> Array:
    """NaN for those that stand for infinity, and 0 for those that lie a hair from it."""
    bounds = np.array(mapper.upper_bounds)
    bounds[abs(bounds) >= 1e300] = np.nan
    bounds[abs(bounds) == ZERO] = 0
    return bounds


def _fit(ticks: dict[float, str], room: float) -> bool:
    """Whether the labels can stand side by side."""
    return all(len(ticks) * (canvas.width_of(text) + 12) <= room for text in ticks.values())
