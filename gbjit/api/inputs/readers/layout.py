"""What the first lines of a text file say: its format, its delimiter, and where its rows start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from gbjit.api.inputs.readers.heading import Record, count_titles, is_header, uncommented
from gbjit.api.inputs.readers.numbers import Spelling
from gbjit.api.inputs.readers.stream import Block

DELIMITERS = "\t;|,"  # if two fit equally well, the earlier wins
N_RECORDS, N_CELLS = 200, 64  # how much of the head is judged

_LIBSVM_LINE = re.compile(r"\s*[-+]?[.\d]+([eE][-+]?\d+)?(\s+(qid|-?\d+):|:[.\d]+(\s|$))")
QUOTED_AFTER_SPACE = r'^\s+"(.*)"\s*$'


class Layout(NamedTuple):
    delimiter: str
    names: list[str] | None
    width: int
    first_line: int  # of the data
    text_columns: frozenset[int]  # in the head
    empty_columns: frozenset[int]


def is_libsvm(head: Block) -> bool:
    lines = [line.partition("#")[0] for line in head.text.split("\n", N_RECORDS)[:-1]]
    votes = [bool(_LIBSVM_LINE.match(line)) for line in lines if len(line.split(None, 1)) > 1]
    return 2 * sum(votes) >= len(votes) > 0


def squeezed(data: bytes, delimiter: str) -> bytes:
    """Spaces that delimit may be repeated to align the columns."""
    if delimiter == " " and (data[:1] == b" " or any(s in data for s in (b"  ", b" \n", b"\n "))):
        return re.sub(rb'("[^"]*")|^ +| +$|( ) +', rb"\1\2", data, flags=re.MULTILINE)
    return data


def records(block: Block, delimiter: str) -> Iterator[Record]:
    """Those that pyarrow sees: all but the empty lines."""
    lines = io.StringIO(squeezed(block.data, delimiter).decode())
    reader, n_read = csv.reader(lines, delimiter=delimiter), 0
    for cells in reader:
        if cells:
            yield Record(block.first_line + n_read, cells)
        n_read = reader.line_num


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def find_layout(head: Block, options: Mapping[str, Any], spelling: Spelling) -> Layout:
    delimiter = options.get("delimiter") or _find_delimiter(head, spelling)
    rows = _first_records(head, delimiter)
    if not rows:
        raise ValueError("there are no rows")
    width = _usual_width(rows, spelling)[0]
    has_header = options.get("header")
    rows = [uncommented(row, width, delimiter, spelling) for row in rows]
    if has_header is not False and "skip_rows" not in options:
        rows = rows[count_titles(rows, width, spelling) :]
    if has_header is None:
        has_header = is_header(rows, spelling)
    names = None
    if has_header:
        names = [re.sub(QUOTED_AFTER_SPACE, r"\1", cell).strip() for cell in rows.pop(0).cells]
    if not rows:
        raise ValueError("there are no rows below the header")
    width = width if len(rows) > 1 else len(rows[0].cells)
    columns = list(zip(*(row.cells for row in rows if len(row.cells) == width), strict=True))
    empty = frozenset(j for j, cells in enumerate(columns) if is_blank(list(cells)))
    text = frozenset(j for j, cells in enumerate(columns) if any(map(spelling.is_text, cells)))
    if names is not None:
        names = _fitted(names, width, empty, rows, delimiter)
    return Layout(delimiter, names, width, rows[0].line, text, empty)


def _first_records(head: Block, delimiter: str) -> list[Record]:
    with suppress(csv.Error):  # a huge field: a long line, and the wrong delimiter
        filled = (row for row in records(head, delimiter) if not is_blank(row.cells))
        return list(islice(filled, N_RECORDS))
    return []


def _usual_width(rows: list[Record], spelling: Spelling) -> tuple[int, list[Record]]:
    """That of most rows with a number, which leaves out most titles; and the rows that have it."""
    data = [row for row in rows if any(map(spelling.is_number, row.cells[:N_CELLS]))] or rows[-1:]
    [(width, _)] = Counter(len(row.cells) for row in data).most_common(1)
    return width, [row for row in rows if len(row.cells) == width]


def _find_delimiter(head: Block, spelling: Spelling) -> str:
    """The one that gives the most rows one width, and then the greatest share of numbers.

    Text has spaces, so those come last.
    """
    shares = {}
    for delimiter in DELIMITERS.replace("" if b'"' in head.data else spelling.decimal, ""):
        if rows := _first_records(head, delimiter):
            width, usual = _usual_width(rows, spelling)
            if width > 1 and 4 * len(usual) >= len(rows[-8:]):
                cells = [cell for row in usual for cell in row.cells[:N_CELLS]]
                shares[delimiter] = len(usual), sum(map(spelling.is_number, cells)) / len(cells)
    if shares:
        return max(shares, key=shares.__getitem__)
    rows = _first_records(head, " ")
    return " " if rows and _usual_width(rows, spelling)[0] > 1 else "\t"


def _fitted(
    names: list[str], width: int, empty: frozenset[int], rows: list[Record], delimiter: str
) -> list[str]:
    """A delimiter at the end of the header alone, or of the rows alone, changes nothing."""
    if is_blank(names[width:]) and empty.issuperset(range(len(names), width)):
        return (names + [""] * width)[:width]
    line = next((row.line for row in rows if len(row.cells) == width), rows[0].line)
    raise ValueError(
        f"the header has {len(names):,} fields, but line {line:,} has {width:,}; "
        + ragged_advice(delimiter, width > len(names))
        + ", and leave out a title with skip_rows="
    )


def ragged_advice(delimiter: str, has_more: bool) -> str:
    if delimiter == "," and has_more:
        return "put fields that hold commas, decimal ones too, in quotes"
    return f"check the line, or give another delimiter= than {delimiter!r}"
