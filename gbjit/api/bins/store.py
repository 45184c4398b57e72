"""What all stores have in common: lines of features, and walks through their cells."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gbjit.api.bins.binned import Columns, Entries
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import Allocator
from gbjit.kernels.binning.stores import PLACE

COLUMN_LANES = 5  # swept at once; more would crowd the first cache


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def slot_counts(known: Array) -> Array:
    """The slots that each FEATURE needs in a line that it shares."""
    return known["n_bins"] - (known["most_frequent"] == 0)


def share_slots(known: Array, line_ptr: Array) -> tuple[Array, Array]:
    """Each member's first slot and each line's number of slots, if slot 0 stands for none."""
    before = np.append(0, slot_counts(known).cumsum())
    in_line = before[:-1] - before[line_ptr[:-1]].repeat(np.diff(line_ptr))
    return in_line + (known["most_frequent"] != 0), np.diff(before[line_ptr]) + 1


class Walk(NamedTuple):
    """One way through a store's cells: the first arguments of `histogram.build_histograms`."""

    cells: Array
    row_ptr: Array | None
    stride: int
    tiled: int
    nibbles: int
    n_lanes: int
    lane_slots: int
    lines: Array


class Store(ABC):
    """Line i has the members line_ptr[i]:line_ptr[i + 1], each a FEATURE of `known`."""

    plain_walk: Walk
    n_scratch_slots: int  # for one sweep
    cells_per_line: float = 1  # in the average row

    def __init__(
        self, number: int, known: Array, line_ptr: Array, first_slots: Array, n_slots: Array
    ) -> None:
        self.number, self.known, self.line_ptr, self.n_slots = number, known, line_ptr, n_slots
        self.features, self.first_slots = known["column"], first_slots
        self.in_order = bool((np.diff(self.features) > 0).all())
        self.members = np.column_stack(
            [known["first_bin"], known["n_bins"], known["most_frequent"], first_slots]
        )
        self.most_members = int(np.diff(line_ptr).max())
        self.mean_slots = int(n_slots.mean())

    @property
    def tile_walk(self) -> Walk:
        """The plain one, unless the store has tiles and is large enough to need them."""
        return self.plain_walk

    def is_dense_sample(self, rows: Array, n_lines: int) -> bool:
        """Whether a thread with so many lines should pick these rows from columns, not tiles."""
        return False

    def has_whole_tiles(self, n_blocks: int) -> bool:
        """Whether so many threads each get whole tiles, which beat columns on dense samples too."""
        return False

    @abstractmethod
    def unpack(self, memory: Allocator) -> tuple[list[Columns], list[Entries]]:
        """Its features in their plain form. What has to be made for that goes to `memory`."""

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """All that it holds, for a file."""

    @abstractmethod
    def read(self, places: Array, start: int, lines: Array, out: Array) -> None:
        """Fill out[lines[i]] with the bins of the member at places[i], from the row `start` on."""

    @abstractmethod
    def groups(self) -> list[tuple[str, tuple[int, ...]]]:
        """As in `Dataset.feature_groups`."""

    def places(self) -> Array:
        places, sizes = np.empty(len(self.known), PLACE), np.diff(self.line_ptr)
        places["store"], places["member"] = self.number, np.arange(len(places))
        places["line"] = np.arange(len(sizes)).repeat(sizes)
        places["first_slot"], places["n_slots"] = self.first_slots, self.n_slots.repeat(sizes)
        return places

    def _lines(self, first_cells: Array) -> Array:
        return np.column_stack([first_cells, self.n_slots, self.line_ptr[:-1], self.line_ptr[1:]])
