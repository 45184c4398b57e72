"""What all stores have in common: feature groups, and a plan for their histograms."""

from abc import ABC, abstractmethod

import numpy as np

from gbjit.api.bins.binned import Columns, Entries
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import Allocator
from gbjit.kernels.binning.stores import ENTRIES, PLACE
from gbjit.kernels.histogram.accumulate import FEW_LANES
from gbjit.kernels.histogram.layout import GROUP, GROUP_FEATURE, Plan, StoredBins

ROWS_PER_BIN = 4  # clearing and writing a bin takes about as long as adding so many rows


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def shared_bins(feature_info: Array) -> Array:
    """The bins that each FEATURE takes in a group that it shares."""
    return feature_info["n_bins"] - (feature_info["most_freq_bin"] == 0)


def shared_offsets(feature_info: Array, group_ptr: Array) -> tuple[Array, Array]:
    """Each feature's offset and each group's number of bins, if bin 0 stands for no feature."""
    before = offsets_of(shared_bins(feature_info))
    in_group = before[:-1] - before[group_ptr[:-1]].repeat(np.diff(group_ptr))
    return in_group + (feature_info["most_freq_bin"] != 0), np.diff(before[group_ptr]) + 1


class Store(ABC):
    """Group g has the FEATUREs feature_info[group_ptr[g] : group_ptr[g + 1]]."""

    n_scratch_bins: int  # for one pass over the rows
    row_cost = 1  # additions for a group in the average row
    # For each group:
    _tile_numbers: Array
    _lanes: Array
    _column_starts: Array
    _tile_starts: Array

    def __init__(
        self,
        number: int,
        feature_info: Array,
        group_ptr: Array,
        offsets: Array,
        n_group_bins: Array,
    ) -> None:
        self.number = number
        self.feature_info = feature_info
        self.features = feature_info["column"]
        self.group_ptr = group_ptr
        self.offsets = offsets
        self.n_group_bins = n_group_bins

    @abstractmethod
    def stored_bins(self) -> StoredBins:
        """As the histogram kernel reads them."""

    @abstractmethod
    def unpack(self, memory: Allocator) -> tuple[list[Columns], list[Entries]]:
        """Its features in their plain form. What has to be made for that goes to `memory`."""

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """All that it holds, for a file."""

    @abstractmethod
    def read(self, places: Array, start: int, targets: Array, out: Array) -> None:
        """Fill out[targets[i]] with the bins of the feature at places[i], from row `start` on."""

    @abstractmethod
    def groups(self) -> list[tuple[str, tuple[int, ...]]]:
        """As in `Dataset.feature_groups`."""

    def places(self) -> Array:
        sizes = np.diff(self.group_ptr)
        places = np.empty(len(self.features), PLACE)
        places["store"] = self.number
        places["group"] = np.arange(len(sizes)).repeat(sizes)
        places["offset"] = self.offsets
        places["n_group_bins"] = self.n_group_bins.repeat(sizes)
        places["index"] = np.arange(len(places))
        return places

    def plan(self, feature_mask: Array) -> Plan | None:
        """For the wanted features of the dataset, unless this store has none of them."""
        is_wanted = feature_mask[self.features]
        feature_ptr = offsets_of(is_wanted)[self.group_ptr]
        (kept,) = (feature_ptr[1:] > feature_ptr[:-1]).nonzero()
        if not len(kept):
            return None
        groups = np.empty(len(kept), GROUP)
        groups["lane"] = self._lanes[kept]
        groups["n_bins"] = n_bins = self.n_group_bins[kept]
        groups["first_feature"] = feature_ptr[kept]
        groups["stop_feature"] = feature_ptr[kept + 1]
        features = np.empty(feature_ptr[-1], GROUP_FEATURE)
        for name in "first_bin", "n_bins", "most_freq_bin":
            features[name] = self.feature_info[name][is_wanted]
        features["group"] = np.arange(len(kept)).repeat(feature_ptr[kept + 1] - feature_ptr[kept])
        features["offset"] = self.offsets[is_wanted]
        tiles = self._tile_numbers[kept]
        padded = kept.take(np.arange(len(kept) + FEW_LANES), mode="clip")
        tile_ptr = tiles.searchsorted(np.arange(tiles[-1] + 2))
        whole_ptr = tile_ptr if self.number == ENTRIES else np.array([0, len(kept)])
        return Plan(
            groups, features, tile_ptr, whole_ptr, self._column_starts[padded],
            self._tile_starts[padded], self.row_cost, ROWS_PER_BIN * int(n_bins.sum()) // len(kept),
        )  # fmt: skip
