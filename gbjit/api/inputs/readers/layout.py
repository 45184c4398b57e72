"""What the first lines of a text file say: its format, its header, and where its rows start."""

import re
from typing import NamedTuple

from gbjit.api.inputs.readers.heading import Record, count_titles, is_header, uncommented
from gbjit.api.inputs.readers.numbers import Spelling
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.records import N_RECORDS, first_records, is_blank, usual_width
from gbjit.api.inputs.readers.stream import Block
from gbjit.api.inputs.readers.style import find_style

_NUMBER = r"[-+]?[.\d]+([eE][-+]?\d+)?"
_PAIRS = r"(\s+((?i:qid)|-?\d+):\S*)+\s*$"
_LIBSVM_LINE = re.compile(
    rf"\s*{_NUMBER}(,\d+)*{_PAIRS}"  # one label or several
    rf"|\s*({_NUMBER}|qid):({_NUMBER}|nan|NaN|NA)(\s|$)"  # a weight, or no label
)
_ANY_LABEL = re.compile(rf"\s*[\w?]+(:{_NUMBER})?{_PAIRS}")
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


def is_libsvm(head: Block, request: Request) -> bool:
    had_colons = request.inherited.get("csv", {}).get("delimiter") == ":"
    if had_colons or "delimiter" in request.options or request.options.get("header"):
        return False
    patterns = [_LIBSVM_LINE, _ANY_LABEL] if request.to_predict else [_LIBSVM_LINE]
    lines = [line.partition("#")[0] for line in head.text.split("\n", N_RECORDS)[:-1]]
    telling = [line for line in lines if len(line.split(None, 1)) > 1 or ":" in line]
    votes = [any(pattern.match(line) for pattern in patterns) for line in telling]
    return 2 * sum(votes) >= len(votes) > 0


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
    delimiter, spelling = find_style(head, request)
    rows = first_records(head, delimiter)
    if not rows:
        raise ValueError("there are no rows")
    width = usual_width(rows, spelling)[0]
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
