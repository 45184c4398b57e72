"""Delimited text split by Python, to judge its first lines and to find the line of a fault."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from gbjit.api.inputs.readers.heading import Record
from gbjit.api.inputs.readers.numbers import Spelling
from gbjit.api.inputs.readers.stream import Block

N_RECORDS, N_CELLS = 200, 64  # how much of the head is judged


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


def first_records(head: Block, delimiter: str) -> list[Record]:
    with suppress(csv.Error):  # a huge field: a long line, and the wrong delimiter
        filled = (row for row in records(head, delimiter) if not is_blank(row.cells))
        return list(islice(filled, N_RECORDS))
    return []


def usual_width(rows: list[Record], spelling: Spelling) -> tuple[int, list[Record]]:
    """That of most rows with a number, which leaves out most titles; and the rows that have it."""
    data = [row for row in rows if any(map(spelling.is_number, row.cells[:N_CELLS]))] or rows[-1:]
    [(width, _)] = Counter(len(row.cells) for row in data).most_common(1)
    return width, [row for row in rows if len(row.cells) == width]
