"""What is known of a leaf while a tree grows, and what a split search must offer."""

from dataclasses import dataclass
from math import inf, nan
from typing import Any, Protocol

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.dataset.splitting import SplitInfo, Threshold, bins_going_left
from gbjit.kernels.tree import leaves


@dataclass(slots=True)
class Leaf:
    number: int
    depth: int
    n_rows: float
    sums: Any  # a list, one for each column of the histogram; None until the root is built
    features: Array  # a mask of those still worth searching
    output: float = nan
    lower: float = -inf  # monotone constraints keep the outputs below it within these
    upper: float = inf
    hist: Any = None
    unsummed: Array | None = None  # its rows, if it is left to `find` to fill in `hist`
    best: SplitInfo | None = None  # with a sum for each column of the histogram
    surplus: float = 0.0  # its gain beyond min_gain_to_split, by which LightGBM ranks leaves
    outputs: tuple[float, ...] = 0.0, 0.0  # of its two sides
    rank: tuple[Any, ...] = ()  # the leaf with the least is split next


class Search(Protocol):
    """Finds splits in histograms. Without `inherit`, each feature's own bins give the sums."""

    def take_over(self, builder: Builder) -> float:
        """Up to how many `unsummed` rows `find` will sum by itself, when it subtracts; or -inf."""

    def find(self, built: Leaf, sibling: Leaf | None = None, subtract: bool = False) -> None:
        """Set each leaf's `best`. With `subtract`, first take `built.hist` from the sibling's."""

    def gains(self, leaf: Leaf) -> Array:
        """Every candidate's gain, laid out as by `split_gains`."""

    def impose(self, leaf: Leaf, gain: float, line: int, side: int) -> None:
        """Make the candidate at gains[line, side] the leaf's best, whether it is allowed or not."""

    def output(self, leaf: Leaf) -> float:
        """The value of a root."""


def side_sums(
    table: BinMatrix, hist: Array, feature: int, threshold: Threshold, default_left: bool
) -> tuple[list[float], list[float]]:
    bins = hist[table.bin_offsets[feature] : table.bin_offsets[feature + 1]]
    sums = np.zeros((2, hist.shape[1]))
    leaves.sum_sides(bins, bins_going_left(table.mappers[feature], threshold, default_left), sums)
    right, left = sums.tolist()
    return left, right


def locate(table: BinMatrix, line: int, side: int) -> tuple[int, Threshold, bool]:
    """The feature, threshold and default_left at gains[line, side], for a category by itself."""
    feature = int(table.bin_offsets.searchsorted(line, "right")) - 1
    b = line - int(table.bin_offsets[feature])
    return (
        (feature, (b,), False) if table.mappers[feature].is_categorical else (feature, b, side == 1)
    )
