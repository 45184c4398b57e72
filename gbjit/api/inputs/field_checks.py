"""The checks of MetaInfo's fields. Each returns a copy that nothing can change."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.errors import RowError
from gbjit.api.common.scalars import MAX_SIZE, as_choice, as_integer
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.schema import check_unique

FEATURE_TYPES = "int", "float", "i", "q", "c"


class Extent(NamedTuple):
    """How many rows a field needs, and what each stands for."""

    size: int
    unit: str


def per_unit(name: str, value: Any, extent: Extent, dtype: type = np.float32) -> Array:
    """Read one row of numbers for each unit; a single column becomes 1-D."""
    given = as_numbers(name, value)
    if given.ndim not in (1, 2) or len(given) != extent.size or 0 in given.shape[1:]:
        raise ValueError(
            f"{name} has shape {given.shape}, but there are {extent.size:,} {extent.unit}s"
        )
    return as_floats(given[:, 0] if given.shape[1:] == (1,) else given, dtype)


def finite(name: str, value: Any, extent: Extent, dtype: type = np.float32) -> Array:
    array = per_unit(name, value, extent, dtype)
    _require(np.isfinite(array), f"{name} must be finite as {array.dtype}", array, extent)
    return read_only(array)


def labels(name: str, value: Any, extent: Extent) -> Array:
    """Read float32, as LightGBM does, unless that would blur them, as it does timestamps."""
    array = finite(name, given := as_numbers(name, value), extent)
    if array.size and max(-array.min(), array.max()) > 2**24:  # up to there, whole ones are exact
        exact = as_floats(given, np.float64).reshape(array.shape)
        error, spread = abs(exact - array).max(), exact.max() - exact.min()
        if error > spread / 100 > 0:
            raise ValueError(
                f"{name} is kept as float32, which would move it by {error:g} though it spans only "
                f"{spread:g}; subtract an offset, such as {exact.min():.0f}"
            )
    return array


def margins(name: str, value: Any, extent: Extent) -> Array:
    return finite(f"{name} (init_score)", value, extent, np.float64)


def weights(name: str, value: Any, extent: Extent, dtype: type = np.float32) -> Array:
    array = _one_column(name, finite(name, value, extent, dtype), extent)
    _require(array >= 0, f"{name} must not be negative", array, extent)
    return array


def bounds(name: str, value: Any, extent: Extent) -> Array:
    array = _one_column(name, per_unit(name, value, extent), extent)
    _require(~np.isnan(array), f"{name} must be a number or an infinity", array, extent)
    return read_only(array)


def group_offsets(name: str, value: Any, rows: Extent) -> Array:
    ptr = whole_numbers(name, value)
    if not len(ptr) or ptr[0] != 0 or ptr[-1] != rows.size or (np.diff(ptr) < 0).any():
        raise ValueError(f"{name} must rise from 0 to the number of rows, {rows.size:,}")
    return read_only(ptr)


def positions(name: str, value: Any, rows: Extent) -> Array:
    return read_only(integers_per_row(name, value, rows.size, np.int32))


def position_ids(name: str, value: Any, _: Extent) -> tuple[str, ...]:
    texts = _texts(name, value)
    check_unique(name, texts)
    return texts


def named_positions(position: Array | None, n_ids: int) -> None:
    if position is None:
        raise ValueError("position_ids needs positions; give position too")
    rule = f"with {n_ids:,} position_ids, position must be at least 0 and below {n_ids:,}"
    _require((position >= 0) & (position < n_ids), rule, position, Extent(len(position), "row"))


def label_place(name: str, value: Any, features: Extent) -> int | None:
    return as_integer(name, value, 0, features.size) or None


def names(name: str, value: Any, features: Extent) -> tuple[str, ...]:
    texts = _texts("feature names", value, features)
    check_unique("feature names", texts)
    return texts


def types(name: str, value: Any, features: Extent) -> tuple[str, ...]:
    texts = _texts("feature types", value, features)
    known = {text: as_choice("a feature type", text, FEATURE_TYPES) for text in set(texts)}
    return tuple(map(known.__getitem__, texts))


def types_as_binned(types: tuple[str, ...], is_categorical: Array) -> None:
    for j in np.flatnonzero((np.array(types, str) == "c") != is_categorical)[:1]:
        kind = "categorical" if is_categorical[j] else "numerical"
        raise ValueError(
            f"feature {j} is binned already, as {kind}; give categorical_feature or feature_types "
            "when you build from the raw values"
        )


def split_mode(name: str, value: Any, _: Extent) -> str | None:
    return "col" if as_choice(name, value, ("row", "col")) == "col" else None


def whole_numbers(name: str, value: Any) -> Array:
    array = as_floats(as_numbers(name, value), np.float64)
    if array.ndim != 1 or not ((array >= 0) & (array <= MAX_SIZE) & (array == array.round())).all():
        raise ValueError(f"{name} must be a 1-D sequence of whole numbers, none of them negative")
    return array.astype(np.int64)


def integers_per_row(name: str, value: Any, n_rows: int, dtype: type[np.integer[Any]]) -> Array:
    """Return an exact copy of one whole number for each row."""
    given = as_numbers(name, value)
    if given.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {given.shape}, but needs one number for each of {n_rows:,} rows"
        )
    given = given.reshape(n_rows)
    limits = np.iinfo(dtype)
    numbers = np.ma.getdata(given)
    if numbers.dtype.kind in "bf":
        numbers = as_floats(numbers, np.float64)
        fits = (numbers >= limits.min) & (numbers < limits.max + 1) & (numbers == numbers.round())
    else:
        fits = (numbers >= np.int64(limits.min)) & (numbers <= np.int64(limits.max))
    fits &= ~np.ma.getmaskarray(given)
    if not fits.all():
        row = fits.argmin()
        found = "missing" if given[row] is np.ma.masked else given[row]
        raise ValueError(
            f"{name} must be whole numbers that fit {limits.dtype}, but row {row} is {found}"
        )
    return numbers.astype(dtype)


def _texts(what: str, value: Any, features: Extent | None = None) -> tuple[str, ...]:
    in_order = isinstance(value, Iterable) and not isinstance(value, str | set | frozenset)
    texts = tuple(value) if in_order else None
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{what} must be a sequence of strings")
    if features is not None and len(texts) != features.size:
        raise ValueError(f"{len(texts):,} {what} for {features.size:,} features")
    return tuple(map(str, texts))


def _one_column(name: str, array: Array, extent: Extent) -> Array:
    if array.ndim != 1:
        raise ValueError(
            f"{name} must be one number per {extent.unit}, but has shape {array.shape}"
        )
    return array


def _require(is_valid: Array, rule: str, array: Array, extent: Extent) -> None:
    if not is_valid.all():
        at = np.unravel_index(is_valid.argmin(), array.shape)
        if extent.unit == "row":
            raise RowError(f"{rule}, but ", int(at[0]), f" is {array[at]}")
        raise ValueError(f"{rule}, but {extent.unit} {at[0]} is {array[at]}")
