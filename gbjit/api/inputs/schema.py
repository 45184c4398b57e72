"""What a table says about its columns, kept so that later ones can be matched to it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

from gbjit.api.inputs.origin import Origin

Names = Sequence[str] | None
Levels = tuple[Any, ...]  # a column's categories; the position of one is its code


@dataclass(frozen=True)
class Schema:
    names: tuple[str, ...] | None = None
    levels: Mapping[int, Levels] = field(default_factory=dict)
    ordered: frozenset[int] = frozenset()  # columns whose codes are ranks
    types: tuple[str, ...] | None = None  # as MetaInfo.feature_types
    # Set if values are read as XGBoost does: as float32, with this and absent entries missing.
    missing: float | None = None
    origin: Origin = field(default_factory=Origin)

    @property
    def categorical(self) -> list[int]:
        """As in LightGBM, a frame's ranked categories are numerical. XGBoost goes by the types."""
        if self.missing is None:
            return sorted(self.levels.keys() - self.ordered)
        return [j for j, kind in enumerate(self.types or ()) if kind == "c"]

    def spelled(self, names: Iterable[str]) -> tuple[str, ...]:
        """Later data's names, as ours would have them."""
        if self.origin.names_lack_spaces:
            return tuple(name.replace(" ", "_") for name in names)
        return tuple(names)

    def reordered(self, order: Sequence[int]) -> Self:
        """Describe the columns order[0], order[1]..."""
        return replace(
            self,
            names=self.names and tuple(self.names[j] for j in order),
            levels={i: self.levels[j] for i, j in enumerate(order) if j in self.levels},
            ordered=frozenset(i for i, j in enumerate(order) if j in self.ordered),
            types=self.types and tuple(self.types[j] for j in order),
        )

    def describe(self, column: int) -> str:
        """Name a column as error messages do."""
        named = self.names is not None and column < len(self.names)
        return f"column {self.names[column]!r}" if self.names and named else f"column {column}"


def are_numbers(levels: Levels) -> bool:
    """If so, a plain number could be a level or a code."""
    return bool(levels) and all(isinstance(level, Real) for level in levels)


def check_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{what} must be unique, but {name!r} occurs {count} times")
