"""The categories behind the cells of a text column."""

import re
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any
from unicodedata import normalize

import pyarrow as pa

from gbjit.api.common.notices import notify
from gbjit.api.inputs.matching import sorted_levels
from gbjit.api.inputs.readers.numbers import NotANumber, Spelling
from gbjit.api.inputs.readers.tables import coded
from gbjit.api.inputs.schema import Levels, are_numbers


def interpret(
    cells: list[str], known: Levels | None, spelling: Spelling, path: str, column: str
) -> tuple[Levels | None, dict[Any, float]]:
    """Levels, and a number for each distinct cell that is not missing.

    A column of numbers stays one, without levels, unless the reference had `known` ones.
    """
    where = f"in {path}, {column}"
    spelled = (
        {} if are_numbers(known or ()) else {str(level).strip(): level for level in known or ()}
    )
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
        alike = {_as_shown(text): level for text, level in spelled.items()}
        meanings = {cell: spelled.get(cell, alike.get(_as_shown(cell), cell)) for cell in kept}
        _notice_twins(sorted(set(meanings.values()).difference(known or ())), where)
    known_levels = set(known or ())
    new = [cell for cell, meaning in meanings.items() if meaning not in known_levels]
    _check_spelled_as_known(new, spelled, spelling, column)
    if known and meanings and set(known).isdisjoint(meanings.values()):
        notify(
            f"{where} has values like {next(iter(meanings))!r}, and none is among the reference's "
            f"categories, which are like {known[0]!r}; all of them are missing"
        )
    levels, codes = coded(tuple(sorted_levels(list(set(meanings.values())))))
    return levels, {cell: codes[meaning] for cell, meaning in meanings.items()}


def _check_spelled_as_known(
    new: list[str], known: Collection[str], spelling: Spelling, column: str
) -> None:
    """A category of the reference that was typed in another way would silently be missing."""
    if not known or not new:
        return
    plain = {_plain(level, spelling.decimal): level for level in known}
    if len(plain) < len(known):  # the reference shows that such differences count
        return
    for cell in new:
        if (level := plain.get(_plain(cell, spelling.decimal))) is not None:
            raise ValueError(
                f"{column} has {cell!a}, where the reference has {level!a}; spell it as there, or "
                "if it is another category, pass the table as a data frame"
            )


def _notice_twins(levels: list[str], where: str) -> None:
    """They stay apart, as in a frame, but are more often one category typed in two ways."""
    firsts: dict[str | Decimal, str] = {}
    for level in levels:
        if (first := firsts.setdefault(_plain(level, "."), level)) != level:
            return notify(
                f"{where} has {first!a} and {level!a}, which are two categories; spell them alike "
                "if they are one"
            )


def _as_shown(text: str) -> str:
    """Texts that no reader could tell apart become equal."""
    return normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _plain(cell: str, decimal: str) -> str | Decimal:
    """Without what an editor or a spreadsheet may change, as from "01" to "1.0"."""
    if re.fullmatch(r"[-+]?[0-9]+([.,][0-9]*)?", cell):
        with suppress(InvalidOperation):
            return Decimal(cell.replace(decimal, "."))
    return normalize("NFKC", cell).casefold().rstrip(".")
