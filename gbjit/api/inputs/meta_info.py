"""What is known about rows and features, besides their values."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import numpy as np

from gbjit.api.inputs.arrays import Array, as_floats, as_numbers, read_only
from gbjit.api.inputs.scalars import MAX_SIZE, as_integer
from gbjit.api.inputs.schema import check_unique
from gbjit.api.inputs.versions import check_version, stamped

Value = TypeVar("Value")


class _Field(Generic[Value]):
    """An attribute that is None until set, and is checked before it is stored."""

    def __init__(self, check: Callable[["MetaInfo", Any], Value]) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, info: "MetaInfo | None", owner: type) -> Value | None:
        return None if info is None else info._fields.get(self._name)

    def __set__(self, info: "MetaInfo", value: Any) -> None:
        info._fields[self._name] = None if value is None else self._check(info, value)


def _per_row(name: str, info: "MetaInfo", value: Any, dtype: type = np.float32) -> Array:
    """A finite copy with one line for each row; a single column becomes 1-D."""
    given = as_numbers(name, value)
    if given.ndim not in (1, 2) or len(given) != info.n_rows or 0 in given.shape[1:]:
        raise ValueError(f"{name} has shape {given.shape}, but there are {info.n_rows:,} rows")
    array = as_floats(given[:, 0] if given.shape[1:] == (1,) else given, dtype)
    if not np.isfinite(array).all():
        at = tuple(np.argwhere(~np.isfinite(array))[0])
        raise ValueError(f"{name} must be finite as {array.dtype}, but row {at[0]} is {array[at]}")
    return read_only(array)


def _check_label(info: "MetaInfo", value: Any) -> Array:
    return _per_row("label", info, value)


def _check_weight(info: "MetaInfo", value: Any) -> Array:
    weight = _per_row("weight", info, value)
    if weight.ndim != 1:
        raise ValueError(f"weight must be one number per row, but has shape {weight.shape}")
    if (weight < 0).any():
        row = (weight < 0).argmax()
        raise ValueError(f"weight must not be negative, but row {row} is {weight[row]}")
    return weight


def _check_margin(info: "MetaInfo", value: Any) -> Array:
    return _per_row("base_margin (init_score)", info, value, np.float64)


def _whole_numbers(name: str, value: Any) -> Array:
    array = as_floats(as_numbers(name, value), np.float64)
    if array.ndim != 1 or not ((array >= 0) & (array <= MAX_SIZE) & (array == array.round())).all():
        raise ValueError(f"{name} must be a 1-D sequence of whole numbers, none of them negative")
    return array.astype(np.int64)


def _check_group_ptr(info: "MetaInfo", value: Any) -> Array:
    ptr = _whole_numbers("group_ptr", value)
    if not len(ptr) or ptr[0] != 0 or ptr[-1] != info.n_rows or (np.diff(ptr) < 0).any():
        raise ValueError(f"group_ptr must rise from 0 to the number of rows, {info.n_rows:,}")
    return read_only(ptr)


def group_ptr_of(sizes: Any, n_rows: int) -> Array:
    ptr = np.append(0, _whole_numbers("group", sizes).cumsum())
    if ptr[-1] != n_rows:
        raise ValueError(
            f"group must be the size of each run of rows, but adds up to {ptr[-1]:,} "
            f"for {n_rows:,} rows"
        )
    return ptr


def _check_names(info: "MetaInfo", value: Any) -> tuple[str, ...]:
    in_order = isinstance(value, Iterable) and not isinstance(value, str | set | frozenset)
    names = tuple(value) if in_order else None
    if names is None or not all(isinstance(name, str) for name in names):
        raise TypeError("feature names must be a sequence of strings")
    if len(names) != info.n_features:
        raise ValueError(f"{len(names):,} feature names for {info.n_features:,} features")
    check_unique("feature names", names)
    return tuple(map(str, names))


class MetaInfo:
    """Labels, weights, groups and names. A field is None until set, which checks and copies it.

    Parameters
    ----------
    n_rows, n_features : int
        The shape of the data described.

    Attributes
    ----------
    label : read-only float32 array
        Finite; (n_rows,) for one target, (n_rows, n_targets) for several.
    weight : read-only float32 array
        One finite, non-negative number per row.
    base_margin : read-only float64 array
        Raw scores to start boosting from; (n_rows,) or (n_rows, n_outputs).
    group_ptr : read-only int64 array
        For ranking: query q is the rows group_ptr[q]:group_ptr[q + 1].
    feature_names : tuple of str
        Any distinct strings.

    Examples
    --------
    >>> info = MetaInfo(3, 2)
    >>> info.label = [0, 1, 1]
    >>> info.label, info.weight
    (array([0., 1., 1.], dtype=float32), None)
    """

    __slots__ = ("_fields", "_shape")  # so that a misspelt field is an error

    label = _Field(_check_label)
    weight = _Field(_check_weight)
    base_margin = _Field(_check_margin)
    group_ptr = _Field(_check_group_ptr)
    feature_names = _Field(_check_names)

    def __init__(self, n_rows: int, n_features: int) -> None:
        self._shape = as_integer("n_rows", n_rows, 0), as_integer("n_features", n_features, 0)
        self._fields: dict[str, Any] = {}

    @property
    def n_rows(self) -> int:
        return self._shape[0]

    @property
    def n_features(self) -> int:
        return self._shape[1]

    def __repr__(self) -> str:
        fields = ", ".join(name for name, value in self._fields.items() if value is not None)
        return (
            f"<MetaInfo: {self.n_rows:,} rows, {self.n_features:,} features; {fields or 'empty'}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return stamped(shape=self._shape, fields=self._fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state)
        MetaInfo.__init__(self, *state["shape"])
        for name, value in state["fields"].items():
            setattr(self, name, value)
