"""What is known about rows and features, besides their values."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, Self, TypeVar

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of, read_only
from gbjit.api.common.scalars import as_integer, check_shape, nearest_name
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs import field_checks as checks
from gbjit.api.inputs import groups
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.selection import as_indices, in_feature_order

PICKLE_VERSION = 3  # earlier versions only had fewer fields, so they need no migration

# What a field has an entry for. That decides how it is sliced and joined.
ROW, GROUP, BOUNDARY, FEATURE, WHOLE = "row", "group", "boundary", "feature", "whole"
ORIGIN = "origin"  # it tells of the file that the rows came from, so joined parts may differ

Value = TypeVar("Value")


class Field(Generic[Value]):
    """An attribute that is checked before it is stored. `in_file` is XGBoost's name for it."""

    def __init__(
        self,
        axis: str,
        check: Callable[[str, Any, checks.Extent], Value],
        in_file: str | None = None,
        default: Value | None = None,
    ) -> None:
        self.axis = axis
        self.check = check
        self.in_file = in_file
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, info: "MetaInfo | None", owner: type) -> Value | None:
        return None if info is None else info._fields.get(self._name, self._default)

    def __set__(self, info: "MetaInfo", value: Any) -> None:
        info._update({self._name: value})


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
    weight, group_weight, feature_weights : read-only float32 array
        One finite, non-negative number for each row, group or feature.
    base_margin : read-only float64 array
        Raw scores to start boosting from; (n_rows,) or (n_rows, n_outputs).
    group_ptr : read-only int64 array
        For ranking: query q is the rows group_ptr[q]:group_ptr[q + 1].
    label_lower_bound, label_upper_bound : read-only float32 array
        For survival: the interval in which each row's event lies. It may be infinite.
    position : read-only int32 array
        For ranking: where each row was shown. A custom objective can read it.
    position_ids : tuple of str
        The word behind each number in `position`, as from a ".position" file. Setting `position`
        alone unsets it.
    label_idx : int
        For a `Dataset` from a file, the number of features before the label's column; else 0.
        LightGBM's files and models record it, to leave that column out when they predict a file.
    feature_names : tuple of str
        Any distinct strings.
    feature_types : tuple of str
        "c" for a categorical feature; "float", "int", "i" or "q" for a numerical one. Once
        the data is binned, a feature cannot change between the two.
    data_split_mode : {"row", "col"}
        "col" if the data is one share of the columns, as from `DMatrix.slice_col`.

    Examples
    --------
    >>> info = MetaInfo(3, 2)
    >>> info.label = [0, 1, 1]
    >>> info.label, info.weight
    (array([0., 1., 1.], dtype=float32), None)
    >>> info.set_info(qid=[7, 7, 2], group_weight=[0.5, 2])
    >>> info.slice([2]).row_weights
    array([2.], dtype=float32)
    """

    # So that a misspelt field is an error.
    __slots__ = ("_fields", "_is_binned_as_categorical", "_nnz", "_shape")

    # The table of fields, in the order of XGBoost's file. All the methods go by it.
    label = Field(ROW, checks.labels, "labels")
    group_ptr = Field(BOUNDARY, checks.group_offsets, "group_ptr")
    weight = Field(ROW, checks.weights, "weights")
    group_weight = Field(GROUP, checks.weights, "weights")
    base_margin = Field(ROW, checks.margins, "base_margin")
    label_lower_bound = Field(ROW, checks.bounds, "labels_lower_bound")
    label_upper_bound = Field(ROW, checks.bounds, "labels_upper_bound")
    feature_names = Field(FEATURE, checks.names, "feature_names")
    feature_types = Field(FEATURE, checks.types, "feature_types")
    feature_weights = Field(FEATURE, checks.weights, "feature_weights")
    position = Field(ROW, checks.positions)
    data_split_mode = Field[str | None](WHOLE, checks.split_mode, default="row")
    position_ids = Field(ORIGIN, checks.position_ids)
    label_idx = Field[int | None](ORIGIN, checks.label_place, default=0)

    def __init__(self, n_rows: int, n_features: int) -> None:
        self._shape = as_integer("n_rows", n_rows, 0), as_integer("n_features", n_features, 0)
        self._nnz: int | None = None
        self._is_binned_as_categorical: Array | None = None  # if it belongs to binned data
        self._fields: dict[str, Any] = {}  # those that are set; replaced, never changed

    @property
    def n_rows(self) -> int:
        return self._shape[0]

    @property
    def n_features(self) -> int:
        return self._shape[1]

    @property
    def nnz(self) -> int | None:
        """The values that are not missing, if a `DMatrix` or `QuantileDMatrix` counted them."""
        return self._nnz

    @property
    def has_categorical(self) -> bool:
        """Whether `feature_types` has a "c"."""
        return "c" in (self.feature_types or ())

    @property
    def row_weights(self) -> Array | None:
        """Each row's `weight` times its group's `group_weight`. None if neither is set."""
        if self.group_weight is None or self.group_ptr is None:
            return self.weight
        spread = self.group_weight.repeat(np.diff(self.group_ptr))
        if self.weight is None:
            return read_only(spread)
        product = np.multiply(spread, self.weight, dtype=np.float64)
        return checks.weights("weight times group_weight", product, self._extent(ROW, {}))

    @property
    def query_weights(self) -> Array | None:
        """Each query's mean of `row_weights`, 0 if it is empty. None without groups and weights."""
        if self.group_ptr is None or (weights := self.row_weights) is None:
            return None
        sizes = np.diff(self.group_ptr)
        sums = np.bincount(np.arange(len(sizes)).repeat(sizes), weights, len(sizes))
        return read_only((sums / np.maximum(sizes, 1)).astype(np.float32))

    def set_info(self, *, group: Any = None, qid: Any = None, **fields: Any) -> None:
        """Set several fields by name, or none of them if one is refused. None is skipped.

        `group` gives `group_ptr` as sizes, and `qid` as each row's query, whose rows must be
        adjacent. A flat `label` or `base_margin` may hold several values for each row in turn.
        """
        for name in fields.keys() - FIELDS:
            raise TypeError(f"there is no field {name!r}{nearest_name(name, [*FIELDS, 'group'])}")
        given = {name: value for name, value in fields.items() if value is not None}
        if (group is not None) + (qid is not None) + ("group_ptr" in given) > 1:
            raise TypeError("give only one of group, qid and group_ptr")
        if qid is not None:
            group = groups.runs_of(qid, self.n_rows).sizes
        if group is not None:
            given["group_ptr"] = groups.group_ptr_of(group, self.n_rows)
        for name in given.keys() & {"label", "base_margin"}:
            flat = as_numbers(name, given[name])
            if flat.ndim == 1 and 0 < self.n_rows < len(flat) and len(flat) % self.n_rows == 0:
                given[name] = flat.reshape(self.n_rows, -1)
        self._update(given)

    def label_abs_sort(self) -> Array:
        """The rows in stable order of their labels' absolute values, as the Cox loss reads them."""
        if self.label is None or self.label.ndim != 1:
            raise ValueError("label_abs_sort needs one label for each row")
        return abs(self.label).argsort(kind="stable")

    def slice(self, rows: Any) -> Self:
        """The fields of some rows, in the given order. Groups may repeat, but must stay whole."""
        chosen = as_indices("row", rows, self.n_rows)
        ptr = None if self.group_ptr is None else groups.whole_groups(chosen, self.group_ptr)
        return self._take(chosen, ptr)

    def extend(self, other: "MetaInfo") -> Self:
        """A new object for these rows and then the other's. Both need the same fields."""
        if not isinstance(other, MetaInfo):
            raise TypeError(f"other must be a MetaInfo, not {type(other).__name__}")
        return self._stack([self, other])

    def copy(self) -> Self:
        """An object with the same fields, which can be set apart from these."""
        twin = type(self)(*self._shape)
        twin._nnz, twin._fields = self._nnz, self._fields
        return twin

    def clear(self) -> None:
        """Unset every field. The sizes stay, since they belong to the data."""
        self._fields = {}

    def _update(self, given: Mapping[str, Any]) -> None:
        """Set some fields, or with None unset them: all, or none if one is refused."""
        fields = {name: value for name, value in self._fields.items() if name not in given}
        if "position" in given:
            fields.pop("position_ids", None)
        for name, field in FIELDS.items():  # in this order, as group_weight needs group_ptr
            if given.get(name) is not None:
                if field.axis == GROUP and "group_ptr" not in fields:
                    raise ValueError(f"{name} needs groups; give group or qid too")
                if name == "weight":
                    self._refuse_group_weights(given[name], fields)
                value = given[name]
                if name in ("feature_types", "feature_weights"):
                    value = in_feature_order(name, value, fields.get("feature_names"))
                value = field.check(name, value, self._extent(field.axis, fields))
                if name == "feature_types" and self._is_binned_as_categorical is not None:
                    checks.types_as_binned(value, self._is_binned_as_categorical)
                fields |= {} if value is None else {name: value}
        kept = fields.get("group_weight")
        if kept is not None and len(kept) != len(fields.get("group_ptr", ())) - 1:
            raise ValueError(
                f"group_weight is for {len(kept):,} groups; set it to None before changing them"
            )
        if given.get("position_ids") is not None:
            checks.named_positions(fields.get("position"), len(fields["position_ids"]))
        self._fields = fields

    def _extent(self, axis: str, fields: Mapping[str, Any]) -> checks.Extent:
        if axis == GROUP:
            return checks.Extent(len(fields["group_ptr"]) - 1, GROUP)
        if axis in (FEATURE, ORIGIN):
            return checks.Extent(self.n_features, FEATURE)
        return checks.Extent(self.n_rows, ROW)

    def _refuse_group_weights(self, weight: Any, fields: Mapping[str, Any]) -> None:
        n_groups = len(fields.get("group_ptr", ())) - 1
        if 0 < n_groups != self.n_rows and as_numbers("weight", weight).shape == (n_groups,):
            raise ValueError(
                f"weight has shape ({n_groups},), but there are {self.n_rows:,} rows; "
                "one weight for each group is group_weight"
            )

    def _along(self, *axes: str) -> dict[str, Any]:
        """The fields that are set, among those with one of these axes."""
        return {name: value for name, value in self._fields.items() if FIELDS[name].axis in axes}

    def _take(self, rows: Array, ptr: Array | None = None) -> Self:
        """For checked rows, whose groups are `ptr`: by default, each run from one group."""
        taken = type(self)(len(rows), self.n_features)
        fields = self._along(FEATURE, WHOLE, ORIGIN)
        fields |= {name: read_only(array[rows]) for name, array in self._along(ROW).items()}
        if self.group_ptr is not None:
            owners = groups.owners_of(rows, self.group_ptr)
            ptr = groups.group_ptr_of_runs(owners) if ptr is None else ptr
            fields["group_ptr"] = read_only(ptr)
            kept = owners[ptr[:-1]]
            fields |= {name: read_only(array[kept]) for name, array in self._along(GROUP).items()}
        taken._fields = fields
        return taken

    @classmethod
    def _stack(cls, parts: Sequence["MetaInfo"]) -> Self:
        """For the rows of one or more parts, in order."""
        first = parts[0]
        n_rows = sum(part.n_rows for part in parts)
        check_shape(n_rows, first.n_features)
        for part in parts[1:]:
            first._check_continued_by(part)
        whole = cls(n_rows, first.n_features)
        fields = first._along(FEATURE, WHOLE)
        for name in first._along(ROW, GROUP):
            fields[name] = read_only(np.concatenate([part._fields[name] for part in parts]))
        for name in first._along(BOUNDARY):
            sizes = np.concatenate([np.diff(part._fields[name]) for part in parts])
            fields[name] = read_only(offsets_of(sizes))
        if all(part.position_ids for part in parts):
            fields |= _joined_positions(parts)
        if first.label_idx and all(part.label_idx == first.label_idx for part in parts):
            fields["label_idx"] = first.label_idx
        counts = [part._nnz for part in parts if part._nnz is not None]
        whole._nnz, whole._fields = sum(counts) if len(counts) == len(parts) else None, fields
        return whole

    def _check_continued_by(self, later: "MetaInfo") -> None:
        if later.n_features != self.n_features:
            raise ValueError(
                f"the later rows have {later.n_features:,} features, "
                f"but the earlier ones have {self.n_features:,}"
            )
        for name, field in FIELDS.items():
            if field.axis == ORIGIN:
                continue
            ours, theirs = getattr(self, name), getattr(later, name)
            if (ours is None) != (theirs is None):
                side = "later" if ours is None else "earlier"
                raise ValueError(f"only the {side} rows have {name}; give it for all, or for none")
            if field.axis in (FEATURE, WHOLE):
                if not (ours is theirs or np.array_equal(_objects(ours), _objects(theirs))):
                    raise ValueError(f"the later rows have other {name} than the earlier ones")
            elif ours is not None and ours.shape[1:] != theirs.shape[1:]:
                raise ValueError(
                    f"{name} has shape {theirs.shape} in the later rows, "
                    f"but {ours.shape} in the earlier ones"
                )

    def _beside(self, other: "MetaInfo") -> Self:
        """For the features of both, unnamed. The other fills in the fields that are not set."""
        both = type(self)(self.n_rows, self.n_features + other.n_features)
        grouped = other if self.group_ptr is None else self
        both._fields = other._along(ROW) | self._along(ROW) | grouped._along(BOUNDARY, GROUP)
        for name, plain in ("feature_types", "q"), ("feature_weights", 1):
            if name in self._fields or name in other._fields:
                parts = (
                    each._fields.get(name, [plain] * each.n_features) for each in (self, other)
                )
                both._update({name: list(chain(*parts))})
        placed = other if self.position is None else self
        both._update({"position_ids": placed.position_ids, "label_idx": self.label_idx})
        return both

    def _set_given(
        self, label: Any, weight: Any, group: Any, init_score: Any, position: Any
    ) -> None:
        """Set the fields that are not None, from the arguments that `Dataset` has for them."""
        group_ptr = None if group is None else groups.group_ptr_of(group, self.n_rows)
        names = "label", "weight", "base_margin", "group_ptr", "position"
        given = zip(names, (label, weight, init_score, group_ptr, position), strict=True)
        self._update({name: value for name, value in given if value is not None})

    def __repr__(self) -> str:
        fields = ", ".join(name for name in FIELDS if name in self._fields)
        return (
            f"<MetaInfo: {self.n_rows:,} rows, {self.n_features:,} features; {fields or 'empty'}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return stamped(PICKLE_VERSION, shape=self._shape, nnz=self._nnz, fields=self._fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        MetaInfo.__init__(self, *state["shape"])
        if state.get("nnz") is not None:
            self._nnz = as_integer("nnz", state["nnz"], 0, self.n_rows * self.n_features)
        self._restore(state["fields"])

    def _restore(self, stored: Mapping[str, Any]) -> None:
        for name in sorted(stored.keys() - FIELDS):
            raise ValueError(f"its field {name!r} is unknown; if it is a new one, upgrade gbjit")
        self._update(stored)


FIELDS = {name: member for name, member in vars(MetaInfo).items() if isinstance(member, Field)}


def _joined_positions(parts: Sequence[MetaInfo]) -> dict[str, Any]:
    """Each part has numbered its words in an order of its own."""
    numbers: dict[str, int] = {}
    positions = []
    for part in parts:
        own = [numbers.setdefault(word, len(numbers)) for word in part._fields["position_ids"]]
        positions.append(np.array(own, np.int32)[part._fields["position"]])
    return {"position": read_only(np.concatenate(positions)), "position_ids": tuple(numbers)}


def _objects(value: Any) -> Array:
    return np.asarray(value, object)  # NumPy's own strings would drop a name's trailing NULs
