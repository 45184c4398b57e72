"""How a dataset read its input: all that a tree needs to read more rows the same way."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.mapper import BinMapper, BinMappers
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_integer
from gbjit.api.inputs.batches import MAX_EMPTY_WIDTH, Batch, read_table
from gbjit.api.inputs.markers import with_markers_missing
from gbjit.api.inputs.matching import check_codes_are_clear, check_same_names, check_same_order
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.readers import Request
from gbjit.api.inputs.schema import Levels, Schema

# A stored model keeps the bins of features that it does not use only if they are no more than this.
MAX_UNUSED_BINS = 8192


@dataclass(frozen=True)
class Binning:
    kept: BinMappers  # of all the features, or else of those in `columns`
    feature_names: tuple[str, ...] | None
    column_names: tuple[str, ...] | None  # of the frame, however the features were renamed
    origin: Origin = field(default_factory=Origin)
    columns: tuple[int, ...] | None = None  # they ascend, and there is at least one
    width: int = 0  # with them, the number of features

    @property
    def n_features(self) -> int:
        return self.width or len(self.kept)

    @property
    def lacks_bins(self) -> bool:
        """Whether it may have no more bins than a model's splits need."""
        return self.columns is not None or self.origin.lacks_bins

    @cached_property
    def mappers(self) -> BinMappers:
        """Of all the features. Those that were not kept are unusable."""
        if self.columns is None:
            return self.kept
        if self.width > MAX_EMPTY_WIDTH:
            raise ValueError(
                f"the model has {self.width:,} features, and this needs a record for each; the "
                f"limit is {MAX_EMPTY_WIDTH:,}"
            )
        return self.over(BinMappers.from_fields(n_bins=[0], values=[]).read_like(self.kept))

    def over(self, others: BinMappers) -> BinMappers:
        """Our mappers, and for the rest `others`: one for each feature, or one for all."""
        if self.columns is None or len(others) not in (1, self.width):
            return self.mappers
        places = np.arange(self.width) % len(others)
        is_ours = (self.kept.n_bins > 0) | (len(others) == 1)
        places[np.array(self.columns)[is_ours]] = len(others) + np.flatnonzero(is_ours)
        return BinMappers.joined([others, self.kept]).take(places)

    def keeps(self, features: Array) -> bool:
        if self.columns is None:
            return bool(((features >= 0) & (features < len(self.kept))).all())
        return bool((self._columns.take(self.places(features), mode="clip") == features).all())

    def places(self, features: Array) -> Array:
        """Find kept features in `kept`."""
        return features if self.columns is None else self._columns.searchsorted(features)

    def mapper(self, feature: int) -> BinMapper:
        """Of a kept feature."""
        return self.kept[feature if self.columns is None else bisect_left(self.columns, feature)]

    @cached_property
    def _columns(self) -> Array:
        return np.array(self.columns)

    @cached_property
    def levels(self) -> dict[int, Levels]:
        columns = self.columns or range(len(self.kept))
        return {columns[place]: own for place, own in self.kept.levels.items()}

    @cached_property
    def known(self) -> Schema:
        return Schema(self.column_names or self.feature_names, self.levels, origin=self.origin)

    @cached_property
    def takes_arrays_as_they_are(self) -> bool:
        """Whether `read` has nothing to change or to refuse in an array of the right width."""
        try:
            check_codes_are_clear(Schema(), self.known)
        except ValueError:
            return False
        return not self.origin.markers

    def read(self, X: Any, n_threads: int = 1) -> Batch:
        """Read raw values, with a frame's columns and categories matched to ours."""
        rounded = self.kept.all_rounded
        batch = read_table(X, self.known, self.n_features, n_threads, rounded=rounded)
        return with_markers_missing(batch, self.origin.markers)

    def matching(self, request: Request) -> Request:
        """Ask that a file be read as ours was."""
        inherited = self.origin.file_options
        return replace(request, known=self.known, n_known=self.n_features, inherited=inherited)

    def check_aligned(self, other: "Binning", what: str) -> None:
        """Refuse binned data that is not in our bins, column for column."""
        theirs = other.mappers
        if self.columns is None or len(theirs) != self.width:
            is_same = self.columns is None and theirs == self.kept
        else:
            usable = np.flatnonzero(self.kept.n_bins)
            is_same = theirs.take(self._columns[usable]) == self.kept.take(usable)
        if not is_same:
            raise ValueError(f"{what} has other bins; build it with Dataset(X, reference=...)")
        check_same_names(other.column_names, self.column_names, what)
        check_same_order(other.feature_names, self.feature_names, what)
        check_same_order(other.known.names, self.known.names, what)

    def describe(self, feature: int) -> str:
        return f"x[{feature}]" if self.feature_names is None else self.feature_names[feature]

    def for_storing(self, used: Array) -> Self:
        """Without the bins of the other features, if those are many. Levels stay, for frames."""
        kept, places = self.kept, self.places(used)
        n_unused = len(kept.values) + len(kept) - kept.n_bins[places].sum() - len(places)
        if n_unused <= MAX_UNUSED_BINS:
            return self
        wanted = np.union1d(places, [0, *kept.levels])
        columns = wanted if self.columns is None else self._columns[wanted]
        few = kept.take(wanted).without_bins(~np.isin(wanted, places))
        return replace(self, kept=few, columns=tuple(columns.tolist()), width=self.n_features)

    def to_record(self) -> dict[str, Any]:
        """Return plain lists and dicts, for files and pickles."""
        return {
            "mappers": stored_mappers.to_records(self.kept),
            "feature_names": self.feature_names,
            "column_names": self.column_names,
            "origin": self.origin.to_record(),
            "columns": self.columns,
            "n_features": self.n_features,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], label_idx: int = 0) -> Self:
        mappers = stored_mappers.from_records(record["mappers"])
        columns, width = record.get("columns"), 0
        if columns is not None:
            width = as_integer("n_features", record["n_features"], 1)
            columns = tuple(as_integer("a column", j, 0, width - 1) for j in columns)
            if not 0 < len(columns) == len(mappers) or list(columns) != sorted(set(columns)):
                raise ValueError("its columns must ascend, and have a mapper each")
        names = [
            checked_names(record[key], width or len(mappers))
            for key in ("feature_names", "column_names")
        ]
        origin = Origin.from_record(record.get("origin"), label_idx, width or len(mappers))
        return cls(mappers, names[0], names[1], origin, columns, width)


def checked_names(names: Any, n_features: int) -> tuple[str, ...] | None:
    info = MetaInfo(0, n_features)
    info.feature_names = names
    return info.feature_names


class HasBins(ABC):
    """A model, whose bins a new dataset can take."""

    __slots__ = ()

    @abstractmethod
    def _reference_bins(self) -> Binning: ...
