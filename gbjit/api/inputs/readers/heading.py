"""Telling titles and a header from data. Whatever could be a row stays one, or raises."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from gbjit.api.inputs.readers.numbers import Spelling

_WORD = re.compile(r"[^\W\d_]{2}")
_YEARS = range(1900, 2100)


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [j for j, cell in enumerate(self.cells) if cell.strip()]


def uncommented(row: Record, width: int, delimiter: str, spelling: Spelling) -> Record:
    """`numpy.savetxt` puts "# " before a header."""
    first, *rest = row.cells
    if first.startswith("# ") and len(row.cells) == width and _are_names(row.cells, spelling):
        return Record(row.line, [first[2:], *rest])
    if first == "#" and delimiter == " " and rest:
        is_names = len(rest) == width and _are_names(rest, spelling)
        return Record(row.line, rest if is_names else [" ".join(row.cells)])
    return row


def count_titles(rows: list[Record], width: int, spelling: Spelling) -> int:
    """The short records above a header; or without one, the lone phrases above numbers."""
    wordy = list(takewhile(lambda row: spelling.is_text(row.cells[row.filled[0]]), rows[:-1]))
    used = {j for row in rows if len(row.cells) == width for j in row.filled}
    for i, row in enumerate(wordy):
        names_all = used - {0} <= set(row.filled) and row.filled[-1] < width
        if names_all and _are_names(row.cells, spelling) and _has_numbers_below(rows[i:], spelling):
            return i
        if len(row.cells) == width and 2 * len(row.filled) > len(used):
            break
    starts_with_text = spelling.is_text(rows[-1].cells[0])
    for i, row in enumerate(wordy):
        phrase = row.cells[row.filled[0]]
        could_be_row = starts_with_text and (len(row.cells) == width or re.search(r"\d", phrase))
        if not len(row.filled) == 1 < len(used) or not _WORD.search(phrase) or could_be_row:
            return i
    return len(wordy)


def is_header(rows: list[Record], spelling: Spelling, expects_data: bool) -> bool:
    """Of the first record. Raises if it could be either, unless such a one is taken for data."""
    line, first = rows[0]
    doubt: str | None = "has only text, but so have the lines below it"
    if not _are_names(first, spelling):
        doubt = _why_not_data(first, [row.cells for row in rows[1:]], spelling)
    elif len(rows) == 1 or _has_numbers_below(rows, spelling):
        return True
    if doubt and not expects_data:
        raise ValueError(
            f"line {line:,} {doubt}; say if it is a header with header=True or False, or leave out "
            "a title with skip_rows="
        )
    return False


def _are_names(cells: list[str], spelling: Spelling) -> bool:
    return any(map(spelling.is_text, cells)) and not any(map(spelling.is_number, cells))


def _has_numbers_below(rows: list[Record], spelling: Spelling) -> bool:
    """Under some text of the first record."""
    return any(
        spelling.is_number(cell) and spelling.is_text(name)
        for row in rows[1:]
        for name, cell in zip(rows[0].cells, row.cells, strict=False)
    )


def _why_not_data(first: list[str], below: list[list[str]], spelling: Spelling) -> str | None:
    """The signs of a header that has numbers for names."""
    first = [cell.strip() for cell in first]
    columns = list(zip(*(cells for cells in below if len(cells) == len(first)), strict=True))
    for j, (name, cells) in enumerate(zip(first, columns, strict=False)):
        if spelling.is_text(name) and not any(map(spelling.is_text, cells)):
            return f"has {name!r} in column {j}, above numbers" if any(cells) else None
    if not first[0] and columns and columns[0][:3] == ("0", "1", "2")[: len(columns[0])]:
        return "leaves the name of an index empty, as pandas does"
    numbered = [j for j, cell in enumerate(first) if spelling.is_number(cell)]
    if not all(re.fullmatch(r"\d{1,9}", first[j]) for j in numbered):
        return None
    if first == ["0"] and columns and all(spelling.decimal in cell for cell in columns[0]):
        return "numbers its column"
    numbers = [int(first[j]) for j in numbered]
    steps = {after - before for before, after in pairwise(numbers)}
    if len(steps) != 1 or min(steps) < 1:
        return None
    counts_from_0 = (columns or len(numbers) > 2) and numbers == list(
        range(max(2, len(first) - 1 + bool(first[0])))
    )
    are_years = steps == {1} and numbers[0] in _YEARS
    are_set_apart = columns and all(spelling.decimal in columns[j][0] for j in numbered)
    return "numbers its columns" if counts_from_0 or are_years or are_set_apart else None
