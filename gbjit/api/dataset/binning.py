"""How a dataset read its input: all that a tree needs to read more rows the same way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.notices import notify
from gbjit.api.inputs.schema import Schema


@dataclass(frozen=True)
class Binning:
    mappers: MapperTable
    feature_names: tuple[str, ...] | None
    column_names: tuple[str, ...] | None  # of the frame, however the features were renamed

    @property
    def known(self) -> Schema:
        return Schema(self.column_names or self.feature_names, self.mappers.levels)

    def read(self, X: Any, n_threads: int = 1) -> Batch:
        """Raw values, with a frame's columns and categories matched to ours."""
        rounded = self.mappers.lookups.all_rounded
        batch = read_table(X, self.known, len(self.mappers), n_threads, rounded=rounded)
        for j, values in batch.schema.by_value.items():
            # Files that lack the levels hold codes, and do not say so. Codes start at 0.
            categories = self.mappers[j].categories
            known = set() if categories is None else set(categories.tolist())
            if 0 in known and 0 not in values and not known.issuperset(values):
                notify(
                    f"the categories of {batch.schema.describe(j)} are read by their values, but "
                    "the bins look as if made from codes, as in a file without levels; if so, "
                    "pass the codes"
                )
        return batch

    def check_aligned(self, mappers: tuple[BinMapper, ...], what: str) -> None:
        if mappers != self.mappers:
            raise ValueError(f"{what} has other bins; build it with Dataset(X, reference=...)")

    def describe(self, feature: int) -> str:
        return f"x[{feature}]" if self.feature_names is None else self.feature_names[feature]

    def to_record(self) -> dict[str, Any]:
        """Plain lists and dicts, for files and pickles."""
        return {**vars(self), "mappers": stored_mappers.to_records(self.mappers.packed)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        mappers = MapperTable.of(stored_mappers.from_records(record["mappers"]))
        info, names = MetaInfo(0, len(mappers)), []
        for key in "feature_names", "column_names":
            info.feature_names = record[key]  # checks them
            names.append(info.feature_names)
        return cls(mappers, *names)
