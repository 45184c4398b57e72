"""One feature's rule from raw values to bins."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, Self

import numpy as np

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.encoders import encode_dense
from gbjit.api.bins.lookup import Lookups
from gbjit.api.bins.packed import BIN_OF_ZERO, MISSING_TYPES, OF_SAMPLE, Packed, fingerprints
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import MAX_SIZE, as_index, resolve_threads
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.batches import read_dense
from gbjit.api.inputs.schema import Levels, are_numbers

MissingType = Literal["none", "zero", "nan", "last"]

MAX_BIN = 65_535
PICKLE_VERSION = 2  # version 1 had no missing_value, so it needs no migration


@dataclass(frozen=True)
class Bins:
    """The fields of a mapper, under the names that pickles use."""

    values: Array  # each bin's upper bound or category; none if the feature is unusable
    is_categorical: bool
    missing_type: MissingType
    most_freq_bin: int | None = None  # None stands for the bin of zero
    levels: Levels | None = None
    # The sample's min_value, max_value and sparse_rate, as LightGBM records them; least_merged.
    sample: dict[str, float] = field(default_factory=dict)
    missing_value: float | None = None

    @cached_property
    def default_bin(self) -> int:
        if self.is_categorical:
            return int((self.values == 0).argmax()) if len(self.values) else 0
        return int(self.values.searchsorted(0.0))

    @cached_property
    def nan_bin(self) -> int:
        if self.is_categorical or not len(self.values):
            return 0
        return len(self.values) - 1 if self.missing_type in ("nan", "last") else self.default_bin

    @cached_property
    def missing_bin(self) -> int | None:
        has_one = len(self.values) and (self.is_categorical or self.missing_type in ("zero", "nan"))
        return self.nan_bin if has_one else None

    @cached_property
    def lookups(self) -> Lookups:
        return Lookups(stored_mappers.pack_records([vars(self)]))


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

    # A dataset may have a million, so most are just a number in packed arrays until they are used.
    __slots__ = ("__weakref__", "_number", "_packed", "_unpacked")
    _number: int
    _packed: Packed | None
    _unpacked: Bins | None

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
        self._packed, self._unpacked = None, Bins(values, categories is not None, missing_type)

    @classmethod
    def _of(cls, bins: Bins) -> Self:
        mapper = cls.__new__(cls)
        mapper._packed, mapper._unpacked = None, bins
        return mapper

    @classmethod
    def _views(cls, packed: Packed) -> Iterator[Self]:
        for number in range(len(packed)):
            mapper = cls.__new__(cls)
            mapper._packed, mapper._number, mapper._unpacked = packed, number, None
            yield mapper

    @property
    def _bins(self) -> Bins:
        if self._unpacked is None:
            assert self._packed is not None
            self._unpacked = _unpack(self._packed, self._number)
        return self._unpacked

    @property
    def n_bins(self) -> int:
        """The number of bins, the missing one included; 0 if the feature is unusable."""
        return len(self._bins.values)

    @property
    def is_categorical(self) -> bool:
        return self._bins.is_categorical

    @property
    def upper_bounds(self) -> Array | None:
        """Each bin's inclusive upper edge, NaN for the NaN bin; None if categorical."""
        return None if self.is_categorical else read_only(self._bins.values)

    @property
    def categories(self) -> Array | None:
        """Each bin's category; None if numerical.

        Bin 0 is listed as -1, and takes missing, negative, rare and unseen values.
        """
        return read_only(self._bins.values) if self.is_categorical else None

    @property
    def levels(self) -> Levels | None:
        """For a frame's categorical column, the value that each code stands for; else None."""
        return self._bins.levels

    @property
    def missing_type(self) -> MissingType:
        """What has a missing bin: "nan", or "zero" and NaN; else NaN is 0 ("none") or "last"."""
        return self._bins.missing_type

    @property
    def missing_value(self) -> float | None:
        """None if raw values are read exactly, and an absent sparse entry as 0.

        Otherwise the mapper comes from a `DMatrix` or `QuantileDMatrix`, and this is its `missing`.
        Values are then rounded to float32, and this one and absent entries are read as NaN.
        """
        return self._bins.missing_value

    @property
    def missing_bin(self) -> int | None:
        """The bin of missing values, or None. For a categorical feature it is 0."""
        return self._bins.missing_bin

    @property
    def default_bin(self) -> int:
        """The bin of the value 0."""
        return self._bins.default_bin

    @property
    def most_freq_bin(self) -> int:
        """The bin with 70% or more of the sample, else `default_bin`. Histograms derive it."""
        return self.default_bin if self._bins.most_freq_bin is None else self._bins.most_freq_bin

    def value_to_bin(self, values: Any, *, n_threads: int | None = None) -> Any:
        """The bin of one value, as an int, or of each value in an array or a series.

        If the feature has `levels`, values are matched to them. Where those are not numbers, a
        number is taken for a code.
        """
        numbers = as_numbers("values", self._codes(values))
        bins = np.zeros((1, numbers.size), bin_dtype(self.n_bins))
        n_threads = resolve_threads(n_threads)
        if self.n_bins:
            column = read_dense(as_floats(numbers, np.float64).reshape(-1, 1))
            encode_dense(column, self._bins.lookups, np.zeros(1, np.int64), bins, n_threads)
        return bins.reshape(numbers.shape) if numbers.ndim else int(bins[0, 0])

    def bin_to_value(self, bin: int) -> Any:
        """The bin's upper edge, the real threshold of a split after it; or its category.

        If the feature has `levels`, this is the last of them in the bin, or None if it has none.
        """
        value = self._bins.values[as_index("bin", bin, self.n_bins)].item()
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
        return fingerprints(self._bins.values, np.array([0, self.n_bins]))[0]

    def __repr__(self) -> str:
        if not self.n_bins:
            return "<BinMapper: unusable>"
        kind = "categorical" if self.is_categorical else "numerical"
        return f"<BinMapper: {self.n_bins:,} {kind} bins, missing_bin={self.missing_bin}>"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(PICKLE_VERSION, bins=asdict(self._bins))

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        self._packed, self._unpacked = None, _checked_bins(state["bins"])

    def _identity(self) -> tuple[Any, ...]:
        # Adding 0 turns -0.0 into 0.0. A NaN can only be last, and may have any bits.
        values = np.fmax(self._bins.values + 0.0, -np.inf).tobytes()
        reading = None if self.missing_value is None else repr(self.missing_value + 0.0)
        nan_rule = self.missing_bin, self._bins.nan_bin
        return values, self.is_categorical and self.n_bins > 0, nan_rule, reading, self.levels

    def _codes(self, values: Any) -> Any:
        if self.levels is None:
            return values
        from gbjit.api.inputs import frames  # narwhals is slow to import

        series = frames.as_frame("values", values)
        if isinstance(series, frames.Series):
            return frames.category_codes("the series", series, self.levels, extend=False)[0]
        if np.asarray(values).dtype.kind in "biuf" and not are_numbers(self.levels):
            return values
        codes = {level: code for code, level in enumerate(self.levels)}
        return np.vectorize(lambda level: codes.get(level, np.nan), [float])(values)


def bin_dtype(n_bins: int) -> np.dtype[Any]:
    return np.min_scalar_type(max(0, n_bins - 1))


def pack(mappers: Iterable[BinMapper]) -> Packed:
    parts = []
    for source, run in groupby(mappers, lambda mapper: mapper._packed):
        if source is None:
            parts.append(stored_mappers.pack_records([vars(mapper._bins) for mapper in run]))
        else:
            parts.append(source.take(np.array([mapper._number for mapper in run])))
    return Packed.joined(parts)


def _unpack(packed: Packed, j: int) -> Bins:
    values = packed.values[packed.bin_offsets[j] : packed.bin_offsets[j + 1]]
    is_categorical, most_frequent = bool(packed.is_categorical[j]), int(packed.most_freq_bin[j])
    missing_type: Any = MISSING_TYPES[packed.missing_type[j]]
    return Bins(
        values.astype(np.int32) if is_categorical else values, is_categorical, missing_type,
        None if most_frequent == BIN_OF_ZERO else most_frequent, packed.levels.get(j),
        stored_mappers.known_sample(getattr(packed, name).item(j) for name in OF_SAMPLE),
        packed.missing_value.item(j) if packed.is_rounded[j] else None,
    )  # fmt: skip


def _checked_bins(record: Mapping[str, Any]) -> Bins:
    return _unpack(stored_mappers.from_records([record]), 0)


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
