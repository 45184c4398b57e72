"""What a frame says about its columns, kept so that later frames can be matched to it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

Levels = tuple[Any, ...]  # a column's categories; the position of one is its code


@dataclass(frozen=True)
class Schema:
    names: tuple[str, ...] | None = None
    levels: Mapping[int, Levels] = field(default_factory=dict)
    ordered: frozenset[int] = frozenset()  # columns whose codes are ranks

    def describe(self, column: int) -> str:
        """A column as error messages name it."""
        named = self.names is not None and column < len(self.names)
        return f"column {self.names[column]!r}" if self.names and named else f"column {column}"


def are_numbers(levels: Levels) -> bool:
    """If so, a plain number could be a level or a code."""
    return bool(levels) and all(isinstance(level, Real) for level in levels)


def check_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{what} must be unique, but {name!r} occurs {count} times")
