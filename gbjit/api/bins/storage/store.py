"""What all stores have in common: feature groups, and a plan for their histograms."""

from abc import ABC, abstractmethod

import numpy as np

from gbjit.api.bins.binned import Columns, Entries
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import Allocator
from gbjit.kernels.binning.stores import ENTRIES, NIBBLE_BINS, NIBBLES, PLACE
from gbjit.kernels.histogram.layout import GROUP, GROUP_FEATURE, Plan, StoredBins

ROWS_PER_BIN = 4  # clearing and writing a bin takes about as long as adding so many rows


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def shared_bins(feature_info: Array) -> Array:
    """The bins that each FEATURE takes in a group that it shares."""
    return feature_info["n_bins"] - (feature_info["most_freq_bin"] == 0)


def group_offsets(number: int, feature_info: Array, group_ptr: Array) -> tuple[Array, Array]:
    """In a store of this kind, each feature's offset in its group, and each group's bins."""
    sizes, firsts = np.diff(group_ptr), group_ptr[:-1]
    if number == NIBBLES:
        is_second = np.arange(len(feature_info)) - firsts.repeat(sizes)
        return is_second * NIBBLE_BINS, np.full(len(sizes), 2 * NIBBLE_BINS)
    before = offsets_of(shared_bins(feature_info))  # a group's bin 0 stands for no feature
    offsets = before[:-1] - before[firsts].repeat(sizes) + (feature_info["most_freq_bin"] != 0)
    n_group_bins, is_plain = np.diff(before[group_ptr]) + 1, (sizes == 1) & (number != ENTRIES)
    offsets[firsts[is_plain]], n_group_bins[is_plain] = 0, feature_info["n_bins"][firsts[is_plain]]
    return offsets, n_group_bins


class Store(ABC):
    """Group g has the FEATUREs feature_info[group_ptr[g] : group_ptr[g + 1]]."""

    stored_bins: StoredBins  # as the histogram kernel reads them
    n_scratch_bins: int  # for one pass over the rows
    row_cost = 1  # additions for a group in the average row

    def __init__(self, number: int, feature_info: Array, group_ptr: Array) -> None:
        self.number = number
        self.feature_info = feature_info
        self.features = feature_info["column"]
        self.group_ptr = group_ptr
        self.offsets, self.n_group_bins = group_offsets(number, feature_info, group_ptr)
        self.group_info = np.zeros(len(self.n_group_bins), GROUP)  # a subclass says where each lies
        self.group_info["n_bins"] = self.n_group_bins
        self.places = places = np.empty(len(self.features), PLACE)
        places["store"], places["index"] = number, np.arange(len(places))
        places["group"] = np.arange(len(self.n_group_bins)).repeat(np.diff(group_ptr))
        places["offset"], places["n_group_bins"] = self.offsets, self.n_group_bins[places["group"]]

    @abstractmethod
    def unpack(self, memory: Allocator) -> tuple[list[Columns], list[Entries]]:
        """Its features in their plain form. What has to be made for that goes to `memory`."""

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """All that it holds, for a file."""

    @abstractmethod
    def read(self, places: Array, start: int, targets: Array, out: Array) -> None:
        """Fill out[targets[i]] with the bins of the feature at places[i], from row `start` on."""

    def plan(self, feature_mask: Array) -> Plan | None:
        """For the wanted features of the dataset, unless this store has none of them."""
        is_wanted = feature_mask[self.features]
        feature_ptr = offsets_of(is_wanted)[self.group_ptr]
        (kept,) = (feature_ptr[1:] > feature_ptr[:-1]).nonzero()
        if not len(kept):
            return None
        groups, feature_ptr = self.group_info.take(kept), np.append(0, feature_ptr[kept + 1])
        features = np.empty(feature_ptr[-1], GROUP_FEATURE)
        for name in "first_bin", "n_bins", "most_freq_bin":
            features[name] = self.feature_info[name][is_wanted]
        features["group"] = np.arange(len(kept)).repeat(feature_ptr[1:] - feature_ptr[:-1])
        features["offset"] = self.offsets[is_wanted]
        tile_ptr = groups["tile"].searchsorted(np.arange(groups["tile"][-1] + 2))
        fixed_cost = ROWS_PER_BIN * int(groups["n_bins"].sum()) // len(kept)
        return Plan(groups, features, feature_ptr, tile_ptr, self.row_cost, fixed_cost)
