"""What the first lines of a text file say: its format, its delimiter, and where its rows start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from gbjit.api.inputs.readers.heading import Record, count_titles, is_header, uncommented
from gbjit.api.inputs.readers.numbers import Spelling
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.stream import Block

DELIMITERS = "\t;|,"  # if two fit equally well, the earlier wins
N_RECORDS, N_CELLS = 200, 64  # how much of the head is judged

_NUMBER = r"[-+]?[.\d]+([eE][-+]?\d+)?"
_LIBSVM_LINE = re.compile(
    rf"\s*{_NUMBER}(,\d+)*\s+((?i:qid)|-?\d+):"  # one label or several
    rf"|\s*({_NUMBER}|qid):({_NUMBER}|nan|NaN|NA)(\s|$)"  # a weight, or no label
    rf"|\s*[\w?]+(:{_NUMBER})?(\s+(qid|\d+):[^\s:,;]+)+\s*$"  # a word in the label's place
)
_DECIMAL_POINT = re.compile(r"[-+]?(\d*\.(\d{1,2}|\d{4,})|0\.\d+)")  # it cannot group thousands
QUOTED_AFTER_SPACE = r'^\s+"(.*)"\s*$'


class Layout(NamedTuple):
    delimiter: str
    spelling: Spelling
    names: list[str] | None
    width: int
    top_line: int  # below any titles and header
    first_line: int  # of the first row that is not blank
    text_columns: frozenset[int]  # in the head
    empty_columns: frozenset[int]
    first_cells: tuple[str, ...]  # of column 0
    has_row_names: bool  # in column 0, for which the header has no field


def is_libsvm(head: Block) -> bool:
    lines = [line.partition("#")[0] for line in head.text.split("\n", N_RECORDS)[:-1]]
    telling = [line for line in lines if len(line.split(None, 1)) > 1 or ":" in line]
    votes = [bool(_LIBSVM_LINE.match(line)) for line in telling]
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


def find_layout(head: Block, request: Request) -> Layout:
    try:
        return _find_layout(head, request)
    except ValueError as error:
        if (line := _open_quote(head)) is None:
            raise
        raise ValueError(f"line {line:,} has a quote that is not closed, so {error}") from None


def _open_quote(head: Block) -> int | None:
    """The first of the lines that each end inside quotes, if the head ends with such lines."""
    opened = None
    for line, text in enumerate(head.data.split(b"\n"), head.first_line):
        if text.count(b'"') % 2:
            opened = line if opened is None else None
    return opened


def _find_layout(head: Block, request: Request) -> Layout:
    delimiter, spelling = _find_style(head, request)
    rows = _first_records(head, delimiter)
    if not rows:
        raise ValueError("there are no rows")
    width = _usual_width(rows, spelling)[0]
    has_header = request.options.get("header")
    rows = [uncommented(row, width, delimiter, spelling) for row in rows]
    top_line = head.first_line
    may_have_titles = has_header is not False and "skip_rows" not in request.options
    if width == 2 and len(rows[0].cells) == 1 < len(rows) and rows[1].cells[0].isdecimal():
        may_have_titles &= not _quotes_first(head, rows[1])  # R's header of one column
    if may_have_titles and (n_titles := count_titles(rows, width, spelling)):
        rows = rows[n_titles:]
        top_line = rows[0].line
    if has_header is None:
        has_header = _has_header(rows, spelling, request)
    names = None
    if has_header:
        header = rows.pop(0)
        names = _names(header)
        top_line = header.line + 1 + "".join(header.cells).count("\n")
    if not rows:
        raise ValueError("there are no rows below the header")
    width = width if len(rows) > 1 else len(rows[0].cells)
    columns = list(zip(*(row.cells for row in rows if len(row.cells) == width), strict=True))
    empty = frozenset(j for j, cells in enumerate(columns) if is_blank(list(cells)))
    text = frozenset(j for j, cells in enumerate(columns) if any(map(spelling.is_text, cells)))
    first_cells = columns[0] if columns else ()
    has_row_names = False
    if names is not None:
        is_one_short = len(names) == width - 1 and width - 1 not in empty
        has_row_names = is_one_short and _are_row_names(first_cells, head, rows[0], spelling)
        names = _fitted([""] * has_row_names + names, width, empty, rows, delimiter)
    return Layout(
        delimiter, spelling, names, width, top_line, rows[0].line, text, empty, first_cells,
        has_row_names,
    )  # fmt: skip


def _find_style(head: Block, request: Request) -> tuple[str, Spelling]:
    """As given; else as in the reference's file, unless this one is plainly written otherwise."""
    options, theirs = request.options, request.inherited.get("csv", {})
    na_values = options.get("na_values", theirs.get("na_values", ()))
    spelling = Spelling(options.get("decimal", "."), na_values)
    inherits_comma = "decimal" not in options and theirs.get("decimal") == ","
    delimiter = options.get("delimiter")
    if delimiter is None and theirs and _splits(head, theirs["delimiter"], spelling):
        found = _find_delimiter(head, spelling)
        is_found = found != " " and theirs["delimiter"] == " " and _splits(head, found, spelling)
        delimiter = found if is_found and not inherits_comma else theirs["delimiter"]
    if delimiter is None:
        table = request.inherited.get("table")
        may_be_one_column = table and table["n_features"] - len(table["unused"]) == 1
        keeps_commas = inherits_comma and may_be_one_column and b"." not in head.data
        delimiter = _find_delimiter(head, Spelling(",", na_values) if keeps_commas else spelling)
    if inherits_comma:
        cells = [cell.strip() for row in _first_records(head, delimiter) for cell in row.cells]
        has_commas = any("," in cell and spelling.is_number(cell) for cell in cells)
        has_points = any(map(_DECIMAL_POINT.fullmatch, cells))
        if has_commas or not (has_points or delimiter == "," != theirs["delimiter"]):
            spelling = Spelling(",", na_values)
    return delimiter, spelling


def _splits(head: Block, delimiter: str, spelling: Spelling) -> bool:
    """Whether it gives most rows one width, with a number of its own."""
    if not (rows := _first_records(head, delimiter)):
        return False
    width, usual = _usual_width(rows, spelling)
    has_number = any(map(spelling.is_number, usual[-1].cells))
    return width > 1 and has_number and 2 * len(usual) > len(rows)


def _has_header(rows: list[Record], spelling: Spelling, request: Request) -> bool:
    had_header = request.inherited.get("csv", {}).get("header")
    theirs = (request.known and request.known.names) or ()
    if had_header and any(map(spelling.is_number, theirs)):  # such a header looks like a row
        return True
    if any(map(spelling.is_text, theirs)) and set(theirs) <= set(_names(rows[0])):
        return True
    is_numbers = not any(map(spelling.is_text, rows[0].cells))
    return is_header(rows, spelling, had_header is False or (is_numbers and request.is_side_file))


def _names(header: Record) -> list[str]:
    return [re.sub(QUOTED_AFTER_SPACE, r"\1", cell).strip() for cell in header.cells]


def _are_row_names(cells: tuple[str, ...], head: Block, row: Record, spelling: Spelling) -> bool:
    """R's are distinct, and are quoted, are text or count the rows."""
    if not cells or len(set(cells)) < len(cells):
        return False
    counts = len(cells) > 1 and cells == tuple(map(str, range(1, len(cells) + 1)))
    return _quotes_first(head, row) or counts or all(map(spelling.is_text, cells))


def _quotes_first(head: Block, row: Record) -> bool:
    """Whether the first cell is in quotes, though not all are."""
    text = head.data.split(b"\n")[row.line - head.first_line]
    return text.lstrip().startswith(b'"') and text.count(b'"') < 2 * len(row.cells)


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
        + ", name any column of row names" * (width == len(names) + 1)
        + ", and leave out a title with skip_rows="
    )


def ragged_advice(delimiter: str, has_more: bool) -> str:
    if delimiter == "," and has_more:
        return "put fields that hold commas, decimal ones too, in quotes"
    return f"check the line, or give another delimiter= than {delimiter!r}"
