"""How a dataset read its input: all that a tree needs to read more rows the same way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gbjit.api.bins.mapper import BinMapper
from gbjit.api.dataset import construction
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.schema import Schema, are_numbers


@dataclass(frozen=True)
class Binning:
    mappers: tuple[BinMapper, ...]
    feature_names: tuple[str, ...] | None
    column_names: tuple[str, ...] | None  # of the frame, however the features were renamed

    def read(self, X: Any) -> DenseBatch:
        """Raw values, with a frame's columns and categories matched to ours."""
        levels = {j: m.levels for j, m in enumerate(self.mappers) if m.levels is not None}
        known = Schema(self.column_names or self.feature_names, levels)
        batch = construction.read_table(X, known, len(self.mappers))
        for j, categories in levels.items() if batch.schema.names is None else ():
            if are_numbers(categories) and categories != tuple(range(len(categories))):
                raise ValueError(
                    f"{known.describe(j)} had numbers for categories, so an array could hold "
                    "either those or their codes; pass a data frame"
                )
        return batch

    def check_aligned(self, mappers: tuple[BinMapper, ...], what: str) -> None:
        if mappers is not self.mappers and mappers != self.mappers:
            raise ValueError(f"{what} has other bins; build it with Dataset(X, reference=...)")

    def describe(self, feature: int) -> str:
        return f"x[{feature}]" if self.feature_names is None else self.feature_names[feature]

    def to_record(self) -> dict[str, Any]:
        """Plain lists and dicts, for files and pickles."""
        mappers = [mapper._to_record() for mapper in self.mappers]
        return {**vars(self), "mappers": mappers}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        mappers = tuple(map(BinMapper._from_record, record["mappers"]))
        info, names = MetaInfo(0, len(mappers)), []
        for key in "feature_names", "column_names":
            info.feature_names = record[key]  # checks them
            names.append(info.feature_names)
        return cls(mappers, *names)
