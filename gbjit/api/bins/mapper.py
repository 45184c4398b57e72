"""The rules from raw values to bins: `BinMappers` holds them, and `BinMapper` shows one.

All features share a few arrays, so that nothing has to loop over a million of them:

    feature       0                  1          2
    n_bins        4                  0          3
    values        0.5 2.0 inf nan               -1 7 3
                  upper bounds       unusable   categories
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, Self

import numpy as np

from gbjit.api.bins import search_tables
from gbjit.api.common.arrays import Array, offsets_of, read_only, spans
from gbjit.api.common.scalars import MAX_SIZE, as_index, resolve_threads
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.batches import read_dense
from gbjit.api.inputs.schema import Levels, are_numbers
from gbjit.kernels.binning.stores import FEATURE

MissingType = Literal["none", "zero", "nan", "last"]
MISSING_TYPES: tuple[MissingType, ...] = "none", "zero", "nan", "last"
NONE_MISSING, ZERO_MISSING, NAN_MISSING, LAST_MISSING = range(4)

MAX_BIN = 65_535
BIN_OF_ZERO = -1  # as a dominant bin
# XGBoost can part NaN from unseen categories. A last bin for it has this, which no float32 equals.
NAN_CATEGORY = MAX_SIZE
PICKLE_VERSION = 2  # version 1 had no missing_value, so it needs no migration

LIGHTGBM_SAMPLE_FIELDS = "min_value", "max_value", "sparse_rate"
SAMPLE_FIELDS = *LIGHTGBM_SAMPLE_FIELDS, "least_merged"
# The type of each array of `BinMappers`, and what fills it if it is not given.
FIELDS: dict[str, tuple[Any, float]] = {
    "n_bins": (np.int64, 0),
    "values": (np.float64, np.nan),
    "is_categorical": (np.uint8, False),
    "missing_type": (np.uint8, NONE_MISSING),
    "dominant_bin": (np.int64, BIN_OF_ZERO),
    **dict.fromkeys(SAMPLE_FIELDS, (np.float64, np.nan)),
    "is_rounded": (np.uint8, False),
    "missing_value": (np.float32, np.nan),
}


@dataclass(frozen=True, eq=False, repr=False)
class BinMappers:
    """The mappers of some features. `values` has an entry per bin, and the rest one per feature."""

    n_bins: Array
    values: Array  # upper bounds or categories
    is_categorical: Array
    missing_type: Array  # a place in MISSING_TYPES
    dominant_bin: Array  # the bin that holds most of the sample, or BIN_OF_ZERO
    min_value: Array  # these three describe the sample, and are NaN if there was none
    max_value: Array
    sparse_rate: Array
    least_merged: Array  # see merging.py
    is_rounded: Array  # whether values are read as XGBoost does; see BinMapper.missing_value
    missing_value: Array  # NaN unless they are
    levels: dict[int, Levels]  # of the features that have them, ascending

    @classmethod
    def from_fields(cls, levels: Mapping[int, Levels] | None = None, **fields: Any) -> Self:
        """Trust the fields, and fill in those that are left out."""
        n_features = len(fields["n_bins"])
        arrays = {
            name: np.asarray(fields[name], dtype)
            if name in fields
            else np.array(default, dtype).repeat(n_features)
            for name, (dtype, default) in FIELDS.items()
        }
        return cls(**arrays, levels=dict(sorted((levels or {}).items())))

    @staticmethod
    def of(mappers: Iterable["BinMapper"]) -> "BinMappers":
        """Gather single mappers."""
        parts = []
        for _, neighbours in groupby(mappers, lambda mapper: id(mapper._mappers)):
            run = list(neighbours)
            parts.append(run[0]._mappers.take(np.array([mapper._feature for mapper in run])))
        return BinMappers.joined(parts)

    @staticmethod
    def joined(parts: Sequence["BinMappers"]) -> "BinMappers":
        """Put the features of all the parts one after another."""
        parts = [part for part in parts if len(part)] or [NO_MAPPERS]
        if len(parts) == 1:
            return parts[0]
        levels: dict[int, Levels] = {}
        first = 0
        for part in parts:
            levels |= {first + j: own for j, own in part.levels.items()}
            first += len(part)
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in FIELDS}
        return BinMappers(**arrays, levels=levels)

    def take(self, features: Array) -> Self:
        """Select some features, in any order."""
        if len(features) == len(self) and (features == np.arange(len(self))).all():
            return self
        arrays = {name: getattr(self, name)[features] for name in FIELDS if name != "values"}
        values = self.values[spans(self.bin_offsets[features], arrays["n_bins"])]
        numbered = enumerate(features.tolist() if self.levels else ())
        levels = {i: self.levels[j] for i, j in numbered if j in self.levels}
        return type(self)(**arrays, values=values, levels=levels)

    def read_as(self, missing: float) -> Self:
        """Return the same bins, for values that are read as XGBoost does."""
        missing_value = np.full(len(self), missing, np.float32)
        return replace(self, is_rounded=np.ones(len(self), np.uint8), missing_value=missing_value)

    def read_like(self, other: "BinMappers") -> Self:
        return self.read_as(other.missing_value[0]) if other.all_rounded else self

    def without_bins(self, is_dropped: Array) -> Self:
        """Make some features unusable."""
        return replace(
            self, n_bins=self.n_bins * ~is_dropped, values=self.values[~self.per_bin(is_dropped)],
            dominant_bin=np.where(is_dropped, BIN_OF_ZERO, self.dominant_bin),
        )  # fmt: skip

    # What follows from the fields. `BinMapper` documents the special bins.

    @cached_property
    def bin_offsets(self) -> Array:
        return offsets_of(self.n_bins)

    def per_bin(self, per_feature: Array) -> Array:
        return per_feature.repeat(self.n_bins)

    def features_at(self, places: Array) -> Array:
        """Find the feature of each of some places in `values`."""
        return self.bin_offsets.searchsorted(places, "right") - 1

    @cached_property
    def default_bin(self) -> Array:
        negatives_before = (self.values < 0).nonzero()[0].searchsorted(self.bin_offsets)
        default = np.where(self.is_categorical, 0, negatives_before[1:] - negatives_before[:-1])
        zeros = (self.values == 0).nonzero()[0]
        zeros = zeros[self.is_categorical[self.features_at(zeros)] > 0]
        features = self.features_at(zeros)
        default[features] = zeros - self.bin_offsets[features]
        return default

    @cached_property
    def most_freq_bin(self) -> Array:
        return np.where(self.dominant_bin == BIN_OF_ZERO, self.default_bin, self.dominant_bin)

    @cached_property
    def nan_bin(self) -> Array:
        """NaN goes to this bin, whether or not that counts as missing."""
        numerical = np.where(self.missing_type >= NAN_MISSING, self.n_bins - 1, self.default_bin)
        bins = np.where((self.is_categorical > 0) | (self.n_bins == 0), 0, numerical)
        owners = self.features_at(np.flatnonzero(self.values == NAN_CATEGORY))
        owners = owners[(self.is_categorical[owners] > 0) & (self.is_rounded[owners] > 0)]
        owners = owners[self.values[self.bin_offsets[owners + 1] - 1] == NAN_CATEGORY]
        bins[owners] = self.n_bins[owners] - 1
        return bins

    @cached_property
    def missing_bin(self) -> Array:
        """It is -1 for a feature that has none."""
        is_set_apart = (self.missing_type == ZERO_MISSING) | (self.missing_type == NAN_MISSING)
        has_one = (self.n_bins > 0) & ((self.is_categorical > 0) | is_set_apart)
        return np.where(has_one, self.nan_bin, -1)

    @cached_property
    def all_rounded(self) -> bool:
        return bool(len(self) and self.is_rounded.all())

    @cached_property
    def features(self) -> Array:
        """Kernels know each feature by its FEATURE record."""
        features = np.zeros(len(self), FEATURE)
        features["column"] = np.arange(len(self))
        features["first_bin"] = self.bin_offsets[:-1]
        features["n_bins"] = self.n_bins
        features["most_freq_bin"] = self.most_freq_bin
        features["missing_bin"] = self.missing_bin
        features["nan_is_last"] = (self.missing_type == NAN_MISSING) & (self.is_categorical == 0)
        features["is_categorical"] = self.is_categorical
        return features

    # The tables that encoding searches.

    sorted_edges = cached_property(search_tables.sorted_edges)
    grids = cached_property(search_tables.grids)
    absent_as_zero = cached_property(search_tables.absent_as_zero)
    absent_as_missing = cached_property(search_tables.absent_as_missing)

    # As a sequence of `BinMapper`.

    def __len__(self) -> int:
        return len(self.n_bins)

    def __getitem__(self, feature: int) -> "BinMapper":
        return BinMapper._view(self, range(len(self))[feature])

    def __iter__(self) -> Iterator["BinMapper"]:
        return (BinMapper._view(self, feature) for feature in range(len(self)))

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, BinMappers):
            return self is other
        ours = self.identity(0, len(self))
        return ours == other.identity(0, len(other)) and self.levels == other.levels

    def __hash__(self) -> int:
        return hash(self.identity(0, len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the caches behind. This is for Dask's workers; files use stored_mappers.py."""
        return BinMappers, (*(getattr(self, name) for name in FIELDS), self.levels)

    def identity(self, start: int, stop: int) -> tuple[bytes, ...]:
        """Equal features bin every number alike, and so have equal bytes here."""
        some = slice(start, stop)
        arrays = (
            self.n_bins[some],
            _canonical(self.values[self.bin_offsets[start] : self.bin_offsets[stop]]),
            # LightGBM's files do not say of what kind an unusable feature is.
            self.is_categorical[some] * (self.n_bins[some] > 0),
            self.missing_bin[some],
            self.nan_bin[some],
            self.is_rounded[some],
            _canonical(self.missing_value[some]),
        )
        return tuple(array.tobytes() for array in arrays)

    @cached_property
    def fingerprints(self) -> Array:
        """Each feature has a hash of its values, so small that Python hashes it to itself."""
        sums = offsets_of(_canonical(self.values).view(np.int64))[self.bin_offsets]
        return np.diff(sums).view(np.uint64) >> 4


NO_MAPPERS = BinMappers.from_fields(n_bins=[])


class BinMapper:
    """Maps one feature's values to bins. A `Dataset` finds its own; make one to set the edges.

    Parameters
    ----------
    upper_bounds : sequence of float, optional
        Increasing, inclusive upper edges. A last bin up to infinity is added.
    categories : sequence of int, optional
        Instead of `upper_bounds`: the categories of bins 1, 2... Bin 0 takes all other values.
    missing_type : {"nan", "zero", "none", "last"}
        For `upper_bounds`. With "nan", NaN has a last bin of its own, and with "last" it joins
        the greatest values. Otherwise it counts as 0, whose bin is the missing one with "zero".

    Examples
    --------
    >>> mapper = BinMapper([0.5, 2.0])
    >>> mapper.value_to_bin([0.5, 1.0, 9.0, np.nan])
    array([0, 1, 2, 3], dtype=uint8)
    >>> mapper.bin_to_value(1)
    2.0
    """

    # A mapper is only a view of one feature. `_alone` is a copy of it, made to bin values.
    __slots__ = ("__weakref__", "_alone", "_feature", "_mappers")
    _mappers: BinMappers
    _feature: int
    _alone: BinMappers

    def __init__(
        self,
        upper_bounds: Sequence[float] | Array | None = None,
        *,
        categories: Sequence[int] | Array | None = None,
        missing_type: MissingType = "nan",
    ) -> None:
        if (upper_bounds is None) == (categories is None):
            raise TypeError("give either upper_bounds or categories")
        if missing_type not in MISSING_TYPES:
            raise ValueError(
                f'missing_type must be "nan", "zero", "none" or "last", not {missing_type!r}'
            )
        if categories is None:
            values = _own_bounds(upper_bounds, missing_type)
        elif missing_type == "nan":
            values = _own_categories(categories)
        else:
            raise ValueError("missing_type is for upper_bounds; with categories, bin 0 is missing")
        if not 2 <= len(values) <= MAX_BIN:
            raise ValueError(f"a feature needs 2 to {MAX_BIN:,} bins, not {len(values):,}")
        self._feature = 0
        self._mappers = BinMappers.from_fields(
            n_bins=[len(values)],
            values=values,
            is_categorical=[categories is not None],
            missing_type=[MISSING_TYPES.index(missing_type)],
        )

    @classmethod
    def _view(cls, mappers: BinMappers, feature: int) -> Self:
        mapper = cls.__new__(cls)
        mapper._mappers = mappers
        mapper._feature = feature
        return mapper

    @property
    def n_bins(self) -> int:
        """The number of bins, the missing one included; 0 if the feature is unusable."""
        return self._mappers.n_bins.item(self._feature)

    @property
    def is_categorical(self) -> bool:
        return bool(self._mappers.is_categorical.item(self._feature))

    @property
    def upper_bounds(self) -> Array | None:
        """Each bin's inclusive upper edge, NaN for the NaN bin; None if categorical."""
        return None if self.is_categorical else read_only(self._values)

    @property
    def categories(self) -> Array | None:
        """Each bin's category; None if numerical.

        Bin 0 is listed as -1, and takes missing, negative, rare and unseen values.
        """
        return read_only(self._values) if self.is_categorical else None

    @property
    def levels(self) -> Levels | None:
        """For a frame's categorical column, the value that each code stands for; else None."""
        return self._mappers.levels.get(self._feature)

    @property
    def missing_type(self) -> MissingType:
        """What has a missing bin: "nan", or "zero" and NaN; else NaN is 0 ("none") or "last"."""
        return MISSING_TYPES[self._mappers.missing_type[self._feature]]

    @property
    def missing_value(self) -> float | None:
        """None if raw values are read exactly, and an absent sparse entry as 0.

        Otherwise the mapper comes from a `DMatrix` or `QuantileDMatrix`, and this is its `missing`.
        Values are then rounded to float32, and this one and absent entries are read as NaN.
        """
        is_rounded = self._mappers.is_rounded.item(self._feature)
        return self._mappers.missing_value.item(self._feature) if is_rounded else None

    @property
    def missing_bin(self) -> int | None:
        """The bin of missing values, or None.

        For a categorical feature it is 0, but for some in a model imported from XGBoost.
        """
        missing_bin = self._mappers.missing_bin.item(self._feature)
        return None if missing_bin < 0 else missing_bin

    @property
    def default_bin(self) -> int:
        """The bin of the value 0."""
        return self._mappers.default_bin.item(self._feature)

    @property
    def most_freq_bin(self) -> int:
        """The bin with 70% or more of the sample, else `default_bin`. Histograms derive it."""
        return self._mappers.most_freq_bin.item(self._feature)

    def value_to_bin(self, values: Any, *, n_threads: int | None = None) -> Any:
        """The bin of one value, as an int, or of each value in an array or a series.

        If the feature has `levels`, values are matched to them. Where those are not numbers, a
        number is taken for a code.
        """
        from gbjit.api.bins.encoding import encode_dense  # which builds on this module

        numbers = as_numbers("values", self._codes(values))
        bins = np.zeros((1, numbers.size), bin_dtype(self.n_bins))
        n_threads = resolve_threads(n_threads)
        if not hasattr(self, "_alone"):
            self._alone = self._mappers.take(np.array([self._feature]))
        if self.n_bins:
            column = read_dense(as_floats(numbers, np.float64).reshape(-1, 1))
            encode_dense(column, self._alone, np.zeros(1, np.int64), bins, n_threads)
        return bins.reshape(numbers.shape) if numbers.ndim else int(bins[0, 0])

    def bin_to_value(self, bin: int) -> Any:
        """The bin's upper edge, the real threshold of a split after it; or its category.

        If the feature has `levels`, this is the last of them in the bin, or None if it has none.
        """
        place = self._mappers.bin_offsets[self._feature] + as_index("bin", bin, self.n_bins)
        value = self._mappers.values.item(place)
        value = int(value) if self.is_categorical else value
        if self.levels is None:
            return value
        has_one = (
            self.levels and value >= 0 and (not self.is_categorical or value < len(self.levels))
        )
        return self.levels[int(min(value, len(self.levels) - 1))] if has_one else None

    def __eq__(self, other: object) -> bool:
        """Whether both put every value in the same bin, and treat the same one as missing."""
        return self._identity() == other._identity() if isinstance(other, BinMapper) else False

    def __hash__(self) -> int:
        return self._mappers.fingerprints.item(self._feature)

    def __repr__(self) -> str:
        if not self.n_bins:
            return "<BinMapper: unusable>"
        kind = "categorical" if self.is_categorical else "numerical"
        return f"<BinMapper: {self.n_bins:,} {kind} bins, missing_bin={self.missing_bin}>"

    def __getstate__(self) -> dict[str, Any]:
        dominant_bin = self._mappers.dominant_bin.item(self._feature)
        record = {
            "values": self._values.copy(),
            "is_categorical": self.is_categorical,
            "missing_type": self.missing_type,
            "most_freq_bin": None if dominant_bin == BIN_OF_ZERO else dominant_bin,
            "levels": self.levels,
            "sample": self._sample,
            "missing_value": self.missing_value,
        }
        return stamped(PICKLE_VERSION, bins=record)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from gbjit.api.bins.stored_mappers import from_records  # which builds on this module

        check_version(state, PICKLE_VERSION)
        self._mappers = from_records([state["bins"]])
        self._feature = 0

    @property
    def _values(self) -> Array:
        """These are the upper bounds or the categories."""
        start, stop = self._mappers.bin_offsets[self._feature : self._feature + 2].tolist()
        values = self._mappers.values[start:stop]
        return values.astype(np.int32) if self.is_categorical else values

    @property
    def _nan_bin(self) -> int:
        return self._mappers.nan_bin.item(self._feature)

    @property
    def _sample(self) -> dict[str, float]:
        return known_sample(getattr(self._mappers, f).item(self._feature) for f in SAMPLE_FIELDS)

    def _identity(self) -> tuple[Any, ...]:
        return self._mappers.identity(self._feature, self._feature + 1), self.levels

    def _codes(self, values: Any) -> Any:
        if self.levels is None:
            return values
        from gbjit.api.inputs import frames, series  # narwhals is slow to import

        column = series.as_frame("values", values)
        if isinstance(column, series.Series):
            return frames.category_codes("the series", column, self.levels, extend=False)[0]
        if np.asarray(values).dtype.kind in "biuf" and not are_numbers(self.levels):
            return values
        codes = {level: code for code, level in enumerate(self.levels)}
        return np.vectorize(lambda level: codes.get(level, np.nan), [float])(values)


def bin_dtype(n_bins: int) -> np.dtype[Any]:
    return np.min_scalar_type(max(0, n_bins - 1))


def known_sample(numbers: Iterable[float]) -> dict[str, float]:
    """Name one feature's SAMPLE_FIELDS, without those that are NaN."""
    return {name: x for name, x in zip(SAMPLE_FIELDS, numbers, strict=True) if x == x}


def _canonical(numbers: Array) -> Array:
    """Give all NaNs the same bits, and both zeros too."""
    return np.where(np.isnan(numbers), np.nan, numbers + 0.0)


def _sequence(name: str, value: Any) -> Array:
    array = as_numbers(name, value)
    if array.ndim != 1:
        raise ValueError(f"{name} must have 1 dimension, not {array.ndim}")
    return as_floats(array, np.float64)


def _own_bounds(given: Any, missing_type: MissingType) -> Array:
    bounds = _sequence("upper_bounds", given)
    # Another mapper's bounds end in inf, and perhaps in the NaN of its missing bin.
    if len(bounds) > 1 and np.isnan(bounds[-1]) and bounds[-2] == np.inf:
        bounds = bounds[:-1]
    # Infinity alone may repeat: LightGBM's bounds do that when the data holds it.
    out_of_order = (bounds[1:] <= bounds[:-1]) & (bounds[1:] < np.inf)
    if np.isnan(bounds).any() or out_of_order.any():
        raise ValueError("upper_bounds must increase, and must not hold NaN")
    if np.inf not in bounds:
        bounds = np.append(bounds, np.inf)
    return np.append(bounds, np.nan) if missing_type == "nan" else bounds


def _own_categories(given: Any) -> Array:
    categories = _sequence("categories", given)
    if len(categories) and categories[0] == -1:  # as another mapper lists its bin 0
        categories = categories[1:]
    valid = (categories >= 0) & (categories <= MAX_SIZE) & (categories == np.floor(categories))
    if not valid.all() or len(np.unique(categories)) < len(categories):
        raise ValueError(f"categories must be distinct whole numbers from 0 to {MAX_SIZE:,}")
    return np.append(-1, categories).astype(np.int32)
