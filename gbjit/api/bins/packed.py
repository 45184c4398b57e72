"""Many mappers as a few arrays, so that nothing has to loop over a million of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.schema import Levels
from gbjit.kernels.features import FEATURE

MISSING_TYPES = "none", "zero", "nan", "last"
NONE_MISSING, ZERO_MISSING, NAN_MISSING, LAST_MISSING = range(4)
SAMPLE = "min_value", "max_value", "sparse_rate"
OF_SAMPLE = *SAMPLE, "least_merged"  # LightGBM's files have only the first three
BIN_OF_ZERO = -1  # as a most frequent bin

DTYPES = {
    "n_bins": np.int64,
    "values": np.float64,
    "is_categorical": np.uint8,
    "missing_type": np.uint8,
    "most_freq_bin": np.int64,
    **dict.fromkeys(OF_SAMPLE, np.float64),
    "is_rounded": np.uint8,
    "missing_value": np.float32,
}
DEFAULTS = {"is_rounded": 0, "missing_value": np.nan, "least_merged": np.nan}


@dataclass(frozen=True, eq=False)
class Packed:
    """`values` has an entry for each bin, and the other arrays one for each feature."""

    n_bins: Array
    values: Array  # upper bounds or categories
    is_categorical: Array
    missing_type: Array  # a place in MISSING_TYPES
    most_freq_bin: Array  # or BIN_OF_ZERO
    min_value: Array  # these three describe the sample, and are NaN if there was none
    max_value: Array
    sparse_rate: Array
    least_merged: Array  # see merging.py
    is_rounded: Array  # whether values are read as XGBoost does; see BinMapper.missing_value
    missing_value: Array  # NaN unless they are
    levels: dict[int, Levels]  # of the features that have them

    @classmethod
    def of(cls, fields: Mapping[str, Any], levels: Mapping[int, Levels]) -> Self:
        n_features = np.size(fields["n_bins"])
        fields = {name: np.full(n_features, x) for name, x in DEFAULTS.items()} | dict(fields)
        arrays = (np.asarray(fields[name], dtype) for name, dtype in DTYPES.items())
        return cls(**dict(zip(DTYPES, arrays, strict=True)), levels=dict(sorted(levels.items())))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        firsts = offsets_of(np.array([len(part) for part in parts], np.int64)).tolist()
        levels = {
            first + j: own
            for first, part in zip(firsts, parts, strict=False)
            for j, own in part.levels.items()
        }
        fields = {
            name: np.concatenate([np.empty(0, dtype), *(getattr(part, name) for part in parts)])
            for name, dtype in DTYPES.items()
        }
        return cls.of(fields, levels)

    def __len__(self) -> int:
        return len(self.n_bins)

    def take(self, features: Array) -> Self:
        fields = {name: getattr(self, name)[features] for name in DTYPES if name != "values"}
        offsets = offsets_of(fields["n_bins"])
        places = (self.bin_offsets[features] - offsets[:-1]).repeat(fields["n_bins"])
        places += np.arange(len(places))
        numbered = enumerate(features.tolist() if self.levels else ())
        levels = {i: self.levels[j] for i, j in numbered if j in self.levels}
        return self.of({**fields, "values": self.values[places]}, levels)

    def read_as(self, missing: float) -> Self:
        """The same bins, for values that are read as XGBoost does."""
        missing_value = np.full(len(self), missing, np.float32)
        return replace(self, is_rounded=np.ones(len(self), np.uint8), missing_value=missing_value)

    def per_bin(self, of_feature: Array) -> Array:
        return of_feature.repeat(self.n_bins)

    def owners(self, places: Array) -> Array:
        """The feature of each of some places in `values`."""
        return self.bin_offsets.searchsorted(places, "right") - 1

    def bins_alike(self, other: Self) -> bool:
        """Whether each feature's mapper equals the other's."""
        ours, theirs = self.features, other.features
        fields, usable = ("n_bins", "missing_bin"), ours["n_bins"] > 0
        return (
            all(np.array_equal(ours[name], theirs[name]) for name in fields)
            # LightGBM's files do not say of what kind an unusable feature is.
            and np.array_equal(self.is_categorical[usable], other.is_categorical[usable])
            and np.array_equal(self.values, other.values, equal_nan=True)
            and np.array_equal(self.nan_bin, other.nan_bin)
            and np.array_equal(self.is_rounded, other.is_rounded)
            and np.array_equal(self.missing_value, other.missing_value, equal_nan=True)
            and self.levels == other.levels
        )

    @cached_property
    def bin_offsets(self) -> Array:
        return offsets_of(self.n_bins)

    @cached_property
    def default_bin(self) -> Array:
        negative = np.diff(offsets_of(self.values < 0)[self.bin_offsets])
        default = np.where(self.is_categorical, 0, negative)
        zeros = np.flatnonzero((self.values == 0) & self.per_bin(self.is_categorical > 0))
        owners = self.owners(zeros)
        default[owners] = zeros - self.bin_offsets[owners]
        return default

    @property
    def most_frequent(self) -> Array:
        return np.where(self.most_freq_bin == BIN_OF_ZERO, self.default_bin, self.most_freq_bin)

    @cached_property
    def nan_bin(self) -> Array:
        numerical = np.where(self.missing_type >= NAN_MISSING, self.n_bins - 1, self.default_bin)
        return np.where((self.is_categorical > 0) | (self.n_bins == 0), 0, numerical)

    @cached_property
    def features(self) -> Array:
        is_categorical = self.is_categorical > 0
        is_set_apart = (self.missing_type == ZERO_MISSING) | (self.missing_type == NAN_MISSING)
        has_missing = (self.n_bins > 0) & (is_categorical | is_set_apart)
        features = np.zeros(len(self), FEATURE)
        features["column"], features["first_bin"] = np.arange(len(self)), self.bin_offsets[:-1]
        features["n_bins"], features["most_frequent"] = self.n_bins, self.most_frequent
        features["missing_bin"] = np.where(has_missing, self.nan_bin, -1)
        features["nan_is_last"] = (self.missing_type == NAN_MISSING) & ~is_categorical
        features["is_categorical"] = is_categorical
        return features


def fingerprints(values: Array, bin_offsets: Array) -> list[int]:
    """For each feature, a hash of its values: so small that Python hashes it to itself."""
    bits = (np.where(np.isnan(values), 0.0, values) + 0.0).view(np.int64)  # -0.0 becomes 0.0
    return (np.diff(offsets_of(bits)[bin_offsets]).view(np.uint64) >> 4).tolist()
