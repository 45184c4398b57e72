"""The categories behind the cells of a text column."""

from contextlib import suppress
from typing import Any
from unicodedata import normalize

import pyarrow as pa

from gbjit.api.inputs.notices import notify
from gbjit.api.inputs.readers.numbers import NotANumber, Spelling
from gbjit.api.inputs.readers.tables import coded
from gbjit.api.inputs.schema import Levels


def interpret(
    cells: list[str], known: Levels | None, spelling: Spelling, where: str
) -> tuple[Levels | None, dict[Any, float]]:
    """Levels, and a number for each distinct cell that is not missing.

    A column of numbers stays one, without levels, unless the reference had `known` ones.
    """
    spelled = {level.strip(): level for level in known or () if isinstance(level, str)}
    meanings: dict[str, Any] | None = None
    if spelled.keys().isdisjoint(cells) and not any(map(spelling.is_number, spelled)):
        with suppress(NotANumber):
            numbers = zip(cells, spelling.parse(pa.array(cells, pa.string())).tolist(), strict=True)
            # As integers, since ids may have more digits than a float keeps.
            meanings = {c: int(c) if c.isdecimal() else n for c, n in numbers if n == n}
            if known is None:
                return None, meanings
    if meanings is None:  # here letter case counts: "none" and "Na" are categories
        kept = [cell for cell in cells if cell in spelled or cell not in spelling.missing_words]
        meanings = {cell: spelled.get(cell, cell) for cell in kept}
        _notice_twins(sorted({*kept, *spelled}), set(spelled), where)
    if known and meanings and set(known).isdisjoint(meanings.values()):
        notify(
            f"{where} has values like {next(iter(meanings))!r}, and none is among the reference's "
            f"categories, which are like {known[0]!r}; all of them are missing"
        )
    levels, codes = coded(tuple(sorted(set(meanings.values()))))
    return levels, {cell: codes[meaning] for cell, meaning in meanings.items()}


def _notice_twins(levels: list[str], known: set[str], where: str) -> None:
    """They stay apart, as in a frame, but are more often one category typed in two ways."""
    firsts: dict[str, str] = {}
    for level in levels:
        first = firsts.setdefault(normalize("NFKC", level).casefold().rstrip("."), level)
        if first != level and not known.issuperset([first, level]):
            return notify(
                f"{where} has {first!a} and {level!a}, which are two categories; spell them alike "
                "if they are one"
            )
