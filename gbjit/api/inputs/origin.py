"""Where a table came from, as far as later data must be read in the same way."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from math import isnan
from typing import Any, NamedTuple, Self

from gbjit.api.common.scalars import as_flag, as_integer, as_real

ROLES = "label_column", "weight_column", "group_column", "ignore_column"
# Records have these only if they are set.
_RARE = "names_lack_spaces", "unplaced_levels", "lacks_bins", "n_reference_rows"


class Marker(NamedTuple):
    """In the features start:stop, this number stands for missing."""

    start: int
    stop: int
    number: float


@dataclass(frozen=True)
class Origin:
    """It travels with subsets, files, pickles and models."""

    # What later text files inherit, as plain JSON data; see readers/inherited.py.
    file_options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    markers: tuple[Marker, ...] = ()  # from the numbers among a file's `na_values`
    # Whether the rows came, or may have come, as a sparse matrix; None if stored without that.
    is_sparse: bool | None = None
    # A file without levels keeps a frame's categories as codes, and does not say so.
    may_hold_codes: bool = False
    # LightGBM's model has "_" for each space in a name. It also has levels for each categorical
    # column of a frame, without saying which those are; they are here if that is unclear.
    names_lack_spaces: bool = False
    unplaced_levels: tuple[tuple[Any, ...], ...] = ()
    # The bins are from a model that has only those that it splits on.
    lacks_bins: bool = False
    # Of the dataset whose bins these are, if it is another. LightGBM's `extra_trees` depends on it.
    n_reference_rows: int = field(default=0, compare=False)

    @classmethod
    def of_file(cls, file_options: Mapping[str, Any], n_features: int) -> Self:
        numbers = set(map(marked_number, file_options.get("csv", {}).get("na_values", ())))
        markers = (Marker(0, n_features, x) for x in sorted(x for x in numbers if x is not None))
        return cls(file_options, tuple(markers), is_sparse="libsvm" in file_options)

    @classmethod
    def of_label_place(cls, label_idx: int, n_features: int) -> Self:
        """For a format that knows no more of a text file than where its label was."""
        if not 0 < label_idx <= n_features:
            return cls()
        table = {
            "width": n_features + 1,
            "places": {role: [] for role in ROLES} | {"label_column": [label_idx]},
            "names": {role: [] for role in ROLES},
            "n_features": n_features,
            "unused": [],
            "in_order": True,
        }
        return cls({"table": table})

    @property
    def unused_names(self) -> set[str]:
        """Of the features that only keep the place of a weight, group or ignored column."""
        table = self.file_options.get("table")
        roles = ROLES[1:] if table and table["unused"] else ()
        return {name for role in roles for name in self.file_options["table"]["names"][role]}

    def following(self, reference: "Origin") -> Self:
        """For rows that got their bins from a reference."""
        return replace(
            self,
            file_options={**reference.file_options, **self.file_options},
            markers=tuple(dict.fromkeys(reference.markers + self.markers)),
            is_sparse=reference.is_sparse or self.is_sparse,
            may_hold_codes=reference.may_hold_codes,
            names_lack_spaces=reference.names_lack_spaces,
            unplaced_levels=reference.unplaced_levels,
            lacks_bins=reference.lacks_bins,
            n_reference_rows=reference.n_reference_rows,
        )

    def beside(self, other: "Origin", n_features: int) -> Self:
        """For our `n_features` and then the other's. Each keeps its own markers."""
        options = {**other.file_options, **self.file_options}
        if "csv" in options:
            spellings = (
                text
                for side in (self, other)
                for text in side.file_options.get("csv", {}).get("na_values", ())
            )
            words = [text for text in dict.fromkeys(spellings) if marked_number(text) is None]
            options["csv"] = options["csv"] | {"na_values": words}
        if "libsvm" in options and "libsvm" not in self.file_options:
            ignored = [n_features + j for j in options["libsvm"]["ignore_column"]]
            options["libsvm"] = options["libsvm"] | {"ignore_column": ignored}
        moved = (Marker(n_features + a, n_features + b, number) for a, b, number in other.markers)
        return replace(
            self,
            file_options=options,
            markers=(*self.markers, *moved),
            is_sparse=other.is_sparse or self.is_sparse,
            may_hold_codes=other.may_hold_codes or self.may_hold_codes,
            lacks_bins=other.lacks_bins or self.lacks_bins,
        )

    def to_record(self) -> dict[str, Any]:
        record = asdict(self) | {"markers": list(map(list, self.markers))}
        return {name: value for name, value in record.items() if value or name not in _RARE}

    @classmethod
    def from_record(
        cls, record: Mapping[str, Any] | None, label_idx: int | None = 0, n_features: int = 0
    ) -> Self:
        """What was stored without a record has at most the place of its label."""
        from gbjit.api.inputs.readers import checked_inherited  # the readers import this module

        if record is None:
            return cls.of_label_place(label_idx or 0, n_features)
        markers = (
            Marker(as_integer("a feature", a, 0), as_integer("a feature", b, 0), _as_marker(x))
            for a, b, x in record["markers"]
        )
        is_sparse = record["is_sparse"]
        return cls(
            checked_inherited(record["file_options"]),
            tuple(markers),
            None if is_sparse is None else as_flag("is_sparse", is_sparse),
            as_flag("may_hold_codes", record["may_hold_codes"]),
            as_flag("names_lack_spaces", record.get("names_lack_spaces", False)),
            as_level_lists(record.get("unplaced_levels", ())),
            as_flag("lacks_bins", record.get("lacks_bins", False)),
            as_integer("n_reference_rows", record.get("n_reference_rows", 0), 0),
        )


def marked_number(text: str) -> float | None:
    """Return the number that one of `na_values` spells, if any. NaN is missing in any case."""
    with suppress(ValueError):
        if not isnan(number := float(text.replace(",", "."))):
            return number
    return None


def as_level_lists(given: Any) -> tuple[tuple[Any, ...], ...]:
    for levels in given:
        is_plain = isinstance(levels, list | tuple) and all(
            isinstance(x, str | int | float) for x in levels
        )
        if not is_plain or len(set(levels)) < len(levels):
            raise ValueError("a column's categories must be a list of distinct texts or numbers")
    return tuple(map(tuple, given))


def _as_marker(number: Any) -> float:
    return as_real("a number that stands for missing", number, finite=False)
