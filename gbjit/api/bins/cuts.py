"""XGBoost's cuts, and the bin mappers that bin as they do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gbjit.api.bins.finding import MOST_FREQUENT_SHARE
from gbjit.api.bins.mapper import BIN_OF_ZERO, LAST_MISSING, MAX_BIN, NAN_MISSING, BinMappers
from gbjit.api.common.arrays import Array, offsets_of, spans
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.field_checks import whole_numbers
from gbjit.api.inputs.schema import Levels, Schema
from gbjit.api.inputs.selection import feature_number

MAX_CUTS = MAX_BIN - 1  # of a numerical feature, which may need one more bin for missing values
MAX_CATEGORIES = 1 << 20  # every code up to the greatest has a bin, used or not
MARGIN = np.float32(1e-5)


class Presence(NamedTuple):
    """What each feature's mapper depends on besides its cuts, as masks."""

    has_missing_bin: Array
    is_usable: Array
    is_mostly_missing: Array  # for an unusable feature: all missing, rather than all present

    @classmethod
    def of(cls, cuts: "Cuts", counts: Array, n_rows: int, like: "Presence | None") -> "Presence":
        """Go by each feature's number of values, but keep at least the bins of `like`."""
        has_missing_bin = (counts < n_rows) | cuts.is_categorical
        is_usable = (cuts.sizes > 1) | cuts.is_categorical | (has_missing_bin & (counts > 0))
        if like is not None:
            is_usable |= like.is_usable
            has_missing_bin |= like.has_missing_bin & like.is_usable
        is_mostly_missing = has_missing_bin & (n_rows - counts >= MOST_FREQUENT_SHARE * n_rows)
        return cls(has_missing_bin, is_usable, is_mostly_missing)


@dataclass(frozen=True, eq=False)
class Cuts:
    """Feature j has values[indptr[j]:indptr[j + 1]]: exclusive upper edges, or the codes 0, 1..."""

    indptr: Array
    values: Array
    is_categorical: Array

    @classmethod
    def found(
        cls, indptr: Array, quantiles: Array, greatest: Array, is_categorical: Array, schema: Schema
    ) -> Self:
        """Build on `Sketch.quantiles` and each column's greatest value, whatever its weight."""
        quantiles[indptr[1:] - 1] = _past(quantiles[indptr[1:] - 1])
        features = np.flatnonzero(is_categorical)
        for j in features[greatest[features] >= MAX_CATEGORIES]:
            raise ValueError(
                f"{schema.describe(j)} has the category {greatest[j]:,.0f}, but each code up to "
                f"the greatest gets a bin, so they must be below {MAX_CATEGORIES:,}; renumber them"
            )
        sizes = greatest[features].clip(0).astype(np.int64) + 1
        codes = spans(np.zeros_like(sizes), sizes)
        return cls(indptr, quantiles, is_categorical)._replacing(features, sizes, codes)

    @classmethod
    def from_xgboost(cls, pair: Any, is_categorical: Array, schema: Schema) -> Self:
        """Invert `to_xgboost`, for a pair that cannot be trusted."""
        if not isinstance(pair, Sequence) or len(pair) != 2:
            raise TypeError(
                "cuts must be a dict from features to their thresholds, "
                "or the pair that get_quantile_cut returns"
            )
        indptr = whole_numbers("the cuts' indptr", pair[0])
        values = _floats("the cuts", pair[1])
        if len(indptr) != len(is_categorical) + 1 or indptr[0] or indptr[-1] != len(values):
            raise ValueError(
                f"the cuts' indptr must have {len(is_categorical) + 1:,} offsets, one more than "
                f"there are features, from 0 to the number of values, {len(values):,}"
            )
        sizes = np.diff(indptr) - ~is_categorical
        limits = np.where(is_categorical, MAX_CATEGORIES, MAX_CUTS)
        for j in np.flatnonzero((sizes < 1) | (sizes > limits))[:1]:
            bound = "" if is_categorical[j] else "a lower bound and "
            raise ValueError(f"{schema.describe(j)} needs {bound}1 to {limits[j]:,} cuts")
        values = np.delete(values, indptr[:-1][~is_categorical])
        return cls(offsets_of(sizes), values, is_categorical)._checked(schema)

    def with_thresholds(self, given: Mapping[Any, Any], schema: Schema) -> Self:
        """Replace the inner cuts of some numerical features."""
        own = {}
        for feature, value in given.items():
            j = feature_number(feature, len(self.sizes), schema.names)
            if self.is_categorical[j]:
                raise ValueError(f"{schema.describe(j)} is categorical, so its cuts are its codes")
            inner = _floats(f"the cuts of {schema.describe(j)}", value)
            if len(inner) >= MAX_CUTS or not np.isfinite(inner).all():
                raise ValueError(f"{schema.describe(j)} takes up to {MAX_CUTS - 1:,} finite cuts")
            own[j] = np.append(inner, _past(inner).max(initial=self.values[self.indptr[j + 1] - 1]))
        features = np.array(sorted(own), np.int64)
        sizes = np.array([len(own[j]) for j in features], np.int64)
        values = np.concatenate([self.values[:0], *(own[j] for j in features)])
        return self._replacing(features, sizes, values)._checked(schema)

    @property
    def sizes(self) -> Array:
        return np.diff(self.indptr)

    def to_xgboost(self) -> tuple[Array, Array]:
        """Put a lower bound ahead of each numerical feature's cuts."""
        is_numerical = ~self.is_categorical
        values = np.insert(self.values, self.indptr[:-1][is_numerical], -np.inf)
        return self.indptr + offsets_of(is_numerical), values

    def lower_edges(self) -> Array:
        """Pick a value in each bin: the cut before it, the float below the first, or its code."""
        edges = np.roll(self.values, 1)
        firsts = self.indptr[:-1]
        edges[firsts] = _just_below(self.values[firsts])
        return np.where(self.is_categorical.repeat(self.sizes), self.values, edges)

    def mappers(
        self, presence: Presence, missing: float, levels: Mapping[int, Levels]
    ) -> BinMappers:
        """A value's bin is XGBoost's, or for a category one more, as bin 0 is the missing one."""
        has_missing_bin, is_usable, is_mostly_missing = presence
        is_categorical = self.is_categorical
        ends = self.indptr[1:]
        values = np.where(is_categorical.repeat(self.sizes), self.values, _just_below(self.values))
        values[ends[~is_categorical] - 1] = np.inf  # greater values are clamped to the last bin
        # Where two go in at one place, the NaN that ends a feature comes first, as it is listed so.
        places = np.where(is_categorical, self.indptr[:-1], ends)[has_missing_bin]
        values = np.insert(values, places, np.where(is_categorical, -1, np.nan)[has_missing_bin])
        n_bins = self.sizes + has_missing_bin
        # Sparse storage leaves out the most frequent bin, if it is the one that NaN goes to.
        # That must not be a bin of values, or `QuantileDMatrix` would take them for missing.
        zero_is_last = np.diff(offsets_of(values < 0)[offsets_of(n_bins)]) == n_bins - 1
        dominant_bin = np.select(
            [~is_usable, is_mostly_missing & ~is_categorical, is_mostly_missing | zero_is_last],
            [BIN_OF_ZERO, n_bins - 1, 0],
            BIN_OF_ZERO,
        )
        return BinMappers.from_fields(
            levels,
            n_bins=n_bins * is_usable,
            values=values[is_usable.repeat(n_bins)],
            is_categorical=is_categorical,
            missing_type=np.where(has_missing_bin, NAN_MISSING, LAST_MISSING) * is_usable,
            dominant_bin=dominant_bin,
        ).read_as(missing)

    def _replacing(self, features: Array, sizes: Array, values: Array) -> Self:
        starts, all_sizes = self.indptr[:-1].copy(), self.sizes
        starts[features], all_sizes[features] = len(self.values) + offsets_of(sizes)[:-1], sizes
        pool = np.concatenate([self.values, values.astype(np.float32)])
        return replace(self, indptr=offsets_of(all_sizes), values=pool[spans(starts, all_sizes)])

    def _checked(self, schema: Schema) -> Self:
        places = spans(np.zeros_like(self.sizes), self.sizes)
        rises = self.values > np.where(places, np.roll(self.values, 1), np.finfo(np.float32).min)
        is_valid = np.where(self.is_categorical.repeat(self.sizes), self.values == places, rises)
        if not is_valid.all():
            j = int(self.indptr.searchsorted(is_valid.argmin(), "right")) - 1
            rule = "be its codes 0, 1, 2..." if self.is_categorical[j] else "increase as float32"
            raise ValueError(f"the cuts of {schema.describe(j)} must {rule}")
        return self


def _floats(name: str, value: Any) -> Array:
    array = as_numbers(name, value)
    if array.ndim != 1:
        raise ValueError(f"{name} must have 1 dimension, not {array.ndim}")
    return as_floats(array, np.float32)


def _past(greatest: Array) -> Array:
    """Return XGBoost's last cut, from release 3.3 on."""
    with np.errstate(over="ignore"):
        return greatest + (abs(greatest) + MARGIN)


def _just_below(values: Array) -> Array:
    return np.nextafter(values, np.float32(-np.inf))
