"""What is known about rows and features, besides their values."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np

from gbjit.api.inputs.arrays import Array, as_floats, as_numbers, read_only
from gbjit.api.inputs.scalars import MAX_SIZE, as_integer
from gbjit.api.inputs.schema import check_unique
from gbjit.api.inputs.versions import check_version, stamped

PICKLE_VERSION = 2  # version 1 had no position, so it needs no migration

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


class _RowField(_Field[Array]):
    """A field with one line for each row, which follows that row into other datasets."""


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


def group_ptr_of_runs(ids: Array) -> Array:
    """Each run of equal ids is a group."""
    starts = np.flatnonzero(ids[1:] != ids[:-1]) + 1
    return np.concatenate([[0], starts, [len(ids)]]) if len(ids) else np.zeros(1, np.int64)


def integers_per_row(name: str, value: Any, n_rows: int, dtype: type[np.integer[Any]]) -> Array:
    """An exact copy of one whole number for each row."""
    given = as_numbers(name, value)
    if given.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {given.shape}, but needs one number for each of {n_rows:,} rows"
        )
    given, limits = given.reshape(n_rows), np.iinfo(dtype)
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


def _check_position(info: "MetaInfo", value: Any) -> Array:
    return read_only(integers_per_row("position", value, info.n_rows, np.int32))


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
    position : read-only int32 array
        For ranking: where each row was shown. A custom objective can read it; `train` does not.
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

    label = _RowField(_check_label)
    weight = _RowField(_check_weight)
    base_margin = _RowField(_check_margin)
    group_ptr = _Field(_check_group_ptr)
    position = _RowField(_check_position)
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

    @property
    def query_weights(self) -> Array | None:
        """Each query's mean row weight as float32, 0 if it is empty. None without both fields."""
        if self.weight is None or self.group_ptr is None:
            return None
        sizes = np.diff(self.group_ptr)
        sums = np.bincount(np.arange(len(sizes)).repeat(sizes), self.weight, len(sizes))
        return read_only((sums / np.maximum(sizes, 1)).astype(np.float32))

    def _row_fields(self) -> dict[str, Array]:
        """Those that are set."""
        return {
            name: self._fields[name]
            for name, field in vars(MetaInfo).items()
            if isinstance(field, _RowField) and self._fields.get(name) is not None
        }

    def _take(self, rows: Array) -> Self:
        """For some checked row numbers. Each run of rows from one query becomes a query."""
        taken = type(self)(len(rows), self.n_features)
        taken._fields = {name: read_only(a[rows]) for name, a in self._row_fields().items()}
        if self.group_ptr is not None:
            taken.group_ptr = group_ptr_of_runs(self.group_ptr.searchsorted(rows, "right"))
        taken._fields["feature_names"] = self.feature_names
        return taken

    @classmethod
    def _stack(cls, parts: Sequence["MetaInfo"]) -> Self:
        """The row fields of one or more parts, in order. All must have the same ones."""
        whole = cls(sum(part.n_rows for part in parts), parts[0].n_features)
        for name in parts[0]._row_fields():
            whole._fields[name] = read_only(np.concatenate([part._fields[name] for part in parts]))
        return whole

    def _beside(self, other: "MetaInfo") -> Self:
        """For the features of both, unnamed. The other fills in the fields that are not set."""
        both = type(self)(self.n_rows, self.n_features + other.n_features)
        both._fields = other._row_fields() | self._row_fields()
        both.group_ptr = other.group_ptr if self.group_ptr is None else self.group_ptr
        return both

    def _set_given(
        self, label: Any, weight: Any, group: Any, init_score: Any, position: Any
    ) -> None:
        """Set the fields that are not None, from the arguments that `Dataset` has for them."""
        group_ptr = None if group is None else group_ptr_of(group, self.n_rows)
        names = "label", "weight", "base_margin", "group_ptr", "position"
        for name, value in zip(
            names, (label, weight, init_score, group_ptr, position), strict=True
        ):
            if value is not None:
                setattr(self, name, value)

    def __repr__(self) -> str:
        fields = ", ".join(name for name, value in self._fields.items() if value is not None)
        return (
            f"<MetaInfo: {self.n_rows:,} rows, {self.n_features:,} features; {fields or 'empty'}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return stamped(PICKLE_VERSION, shape=self._shape, fields=self._fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        MetaInfo.__init__(self, *state["shape"])
        for name, value in state["fields"].items():
            setattr(self, name, value)
