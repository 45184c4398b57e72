"""How a dataset read its input: all that a tree needs to read more rows the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.markers import with_markers_missing
from gbjit.api.inputs.matching import check_same_names, check_same_order
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.readers import Request
from gbjit.api.inputs.schema import Schema


@dataclass(frozen=True)
class Binning:
    mappers: BinMappers
    feature_names: tuple[str, ...] | None
    column_names: tuple[str, ...] | None  # of the frame, however the features were renamed
    origin: Origin = field(default_factory=Origin)

    @property
    def known(self) -> Schema:
        names = self.column_names or self.feature_names
        return Schema(names, self.mappers.levels, origin=self.origin)

    def read(self, X: Any, n_threads: int = 1) -> Batch:
        """Read raw values, with a frame's columns and categories matched to ours."""
        rounded = self.mappers.all_rounded
        batch = read_table(X, self.known, len(self.mappers), n_threads, rounded=rounded)
        return with_markers_missing(batch, self.origin.markers)

    def matching(self, request: Request) -> Request:
        """Ask that a file be read as ours was."""
        inherited = self.origin.file_options
        return replace(request, known=self.known, n_known=len(self.mappers), inherited=inherited)

    def check_aligned(self, other: "Binning", what: str) -> None:
        """Refuse binned data that is not in our bins, column for column."""
        if other.mappers != self.mappers:
            raise ValueError(f"{what} has other bins; build it with Dataset(X, reference=...)")
        check_same_names(other.column_names, self.column_names, what)
        check_same_order(other.feature_names, self.feature_names, what)
        check_same_order(other.known.names, self.known.names, what)

    def describe(self, feature: int) -> str:
        return f"x[{feature}]" if self.feature_names is None else self.feature_names[feature]

    def to_record(self) -> dict[str, Any]:
        """Return plain lists and dicts, for files and pickles."""
        mappers = stored_mappers.to_records(self.mappers)
        return {**vars(self), "mappers": mappers, "origin": self.origin.to_record()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], label_idx: int = 0) -> Self:
        mappers = stored_mappers.from_records(record["mappers"])
        info = MetaInfo(0, len(mappers))
        names = []
        for key in "feature_names", "column_names":
            info.feature_names = record[key]  # checks them
            names.append(info.feature_names)
        origin = Origin.from_record(record.get("origin"), label_idx, len(mappers))
        return cls(mappers, names[0], names[1], origin)
