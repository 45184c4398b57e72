"""A table's delimiter and its spelling of numbers: as given, as found, or as the reference's."""

import re

from gbjit.api.inputs.readers.following import later_widths
from gbjit.api.inputs.readers.numbers import Spelling
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.records import N_CELLS, first_records, usual_width
from gbjit.api.inputs.readers.stream import Block

DELIMITERS = "\t;|,"  # if two fit equally well, the earlier wins
_DECIMAL_POINT = re.compile(r"[-+]?(\d*\.(\d{1,2}|\d{4,})|0\.\d+)")  # it cannot group thousands


def find_style(head: Block, request: Request) -> tuple[str, Spelling]:
    """A reference's decimal comma holds unless this file is plainly written otherwise."""
    options, theirs = request.options, request.inherited.get("csv", {})
    na_values = options.get("na_values", theirs.get("na_values", ()))
    spelling = Spelling(options.get("decimal", "."), na_values)
    inherits_comma = "decimal" not in options and theirs.get("decimal") == ","
    delimiter = options.get("delimiter") or _delimiter(head, request, spelling, inherits_comma)
    if inherits_comma:
        cells = [cell.strip() for row in first_records(head, delimiter) for cell in row.cells]
        has_commas = any("," in cell and spelling.is_number(cell) for cell in cells)
        has_points = any(map(_DECIMAL_POINT.fullmatch, cells))
        if has_commas or not (has_points or delimiter == "," != theirs["delimiter"]):
            spelling = Spelling(",", na_values)
    return delimiter, spelling


def _delimiter(head: Block, request: Request, spelling: Spelling, inherits_comma: bool) -> str:
    """The one that is found, unless the reference's fits the reference's columns better."""
    found = _find_delimiter(head, spelling)
    theirs = request.inherited.get("csv", {}).get("delimiter", found)
    if theirs == found or not (rows := first_records(head, theirs)):
        return found
    widths = later_widths(request)
    width = usual_width(first_records(head, found) or rows, spelling)[0]
    their_width, usual = usual_width(rows, spelling)
    if not any(map(spelling.is_number, usual[-1].cells)) or their_width < widths.start:
        return found
    may_be_decimal = inherits_comma and found == "," and b"." not in head.data
    fits_alone = their_width in widths and width not in widths
    return theirs if may_be_decimal or fits_alone or width == 1 else found


def _find_delimiter(head: Block, spelling: Spelling) -> str:
    """The one that gives the most rows one width, and then the greatest share of numbers.

    Text has spaces, so those come last.
    """
    shares = {}
    for delimiter in DELIMITERS.replace("" if b'"' in head.data else spelling.decimal, ""):
        if rows := first_records(head, delimiter):
            width, usual = usual_width(rows, spelling)
            if width > 1 and 4 * len(usual) >= len(rows[-8:]):
                cells = [cell for row in usual for cell in row.cells[:N_CELLS]]
                shares[delimiter] = len(usual), sum(map(spelling.is_number, cells)) / len(cells)
    if shares:
        return max(shares, key=shares.__getitem__)
    rows = first_records(head, " ")
    return " " if rows and usual_width(rows, spelling)[0] > 1 else "\t"
