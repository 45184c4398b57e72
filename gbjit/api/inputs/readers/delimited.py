"""CSV, TSV and their kin."""

import csv
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gbjit.api.common.arrays import Array
from gbjit.api.common.notices import notify
from gbjit.api.inputs.readers import layout
from gbjit.api.inputs.readers.categories import interpret
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.margins import check_end_agrees, counted_columns
from gbjit.api.inputs.readers.numbers import MISSING, NotANumber
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.records import is_blank, records, squeezed
from gbjit.api.inputs.readers.roles import assign_roles
from gbjit.api.inputs.readers.stream import Block, Lines
from gbjit.api.inputs.readers.tables import TableReader
from gbjit.api.inputs.schema import Levels, Schema

# pyarrow converts a piece column by column, which is faster while the piece stays in the cache.
PIECE, PIECE_PER_COLUMN = 1 << 19, 1 << 13
_BLANK_LINE = re.compile(rb'(^"[^"]*")|^[ \t]*(?=\n)', re.MULTILINE)  # outside quotes


class DelimitedReader(TableReader):
    unit = "line"

    def __init__(self, request: Request, lines: Lines, head: Block) -> None:
        self._lines = lines
        self._layout = layout.find_layout(head, request)
        self._spelling = self._layout.spelling
        columns, self._unnamed = counted_columns(request, self._layout)
        roles = assign_roles(request, columns, self._layout.names)
        super().__init__(request, roles, self._layout.text_columns)
        self._texts = [*roles.categorical, *roles.group, *self._unnamed]
        # A row needs a label, if the file gives them. Without one, its features may all be missing.
        gives_labels = roles.label and "label" not in request.given_fields
        self._keeps_empty_rows = not gives_labels and not request.is_side_file
        self._keeps_blank_lines = self._keeps_empty_rows and self._layout.width == 1
        lines.skip_to(self._layout.top_line if self._keeps_empty_rows else self._layout.first_line)
        # Looking for the spellings costs a tenth of the time, so wait until one turns up.
        self._missing_lists = [[""], MISSING]
        last = self._layout.width - 1
        is_doubtful = self._layout.names is None and last in self._used
        self._ends_empty = is_doubtful and last in self._layout.empty_columns

    def jobs(self) -> Iterator[Callable[[], Chunk]]:
        for block in self._lines.blocks(self._layout.delimiter, self._layout.width):
            yield partial(self._read, block)

    def note(self, chunk: Chunk) -> None:
        super().note(chunk)
        if self._ends_empty:
            last = self._layout.width - 1
            if last in chunk.values.distinct:
                self._ends_empty = not any(chunk.values.distinct[last])
            else:
                line = chunk.values.lines[self._roles.features.index(last)]
                self._ends_empty = bool(np.isnan(line).all())

    def conclude(self) -> Mapping[str, Any]:
        if self._keeps_empty_rows:
            self._lines.check_last_is_filled(self._layout.delimiter, self._layout.width)
        if self._request.n_known is not None:
            if self._layout.names is None and not self._unnamed:
                check_end_agrees(self._request, self._layout.width, self._ends_empty)
        elif self._ends_empty:
            notify(
                f"in {self._request.path}, every line ends with a delimiter, so the last feature "
                "is always missing; if it is none, remove them or add a header"
            )
        theirs = self._request.inherited.get("csv", {})
        said_no_header = self._request.options.get("header", theirs.get("header")) is False
        record = {
            "delimiter": self._layout.delimiter,
            "decimal": self._spelling.decimal,
            # That none was found says nothing about a later file whose first line is in doubt.
            "header": True if self._layout.names else False if said_no_header else None,
            "na_values": list(self._spelling.na_values),
            "ends_empty": theirs.get("ends_empty", self._ends_empty),
        }
        return {**super().conclude(), "csv": record}

    def _read(self, block: Block) -> Chunk:
        if self._keeps_blank_lines:
            block = block._replace(
                data=_BLANK_LINE.sub(lambda found: found[1] or b'""', block.data)
            )
        data = squeezed(block.data, self._layout.delimiter)
        read = self._read_clean(block, data) or self._read_any(block, data)
        numbers, texts, places, lines = read
        for j in self._unnamed:
            if (row := pc.index(pc.not_equal(texts[j], ""), True).as_py()) >= 0:
                raise ValueError(f"line {places[row]:,} has a value in a column without a name")
        for j in self._roles.group:
            spellings = [q for q in texts[j].unique().to_pylist() if self._spelling.is_missing(q)]
            texts[j] = pc.if_else(pc.is_in(texts[j], pa.array(spellings, "str")), None, texts[j])
        return self._chunk(numbers, texts, places, lines)

    def _read_clean(self, block: Block, data: bytes) -> Any:
        """pyarrow converts the numbers as it splits them. None unless each line is a plain row."""
        if not self._spelling.is_usual or not self._numerical:
            return None
        kinds = dict.fromkeys(self._numerical, pa.float64())
        if not kinds.keys().isdisjoint(self._texts):
            return None
        kinds |= dict.fromkeys(self._texts, pa.string())
        piece = max(PIECE, PIECE_PER_COLUMN * self._layout.width)
        for missing in self._missing_lists:
            with suppress(pa.ArrowInvalid):
                columns = self._split(data, kinds, missing, piece)
                break
            self._missing_lists = [MISSING]
        else:
            return None
        numbers = [columns[j] for j in self._numerical]
        if len(numbers[0]) != block.n_lines or all(column.null_count for column in numbers):
            return None
        pieces = [piece for column in numbers for piece in column.chunks]
        lines = pa.chunked_array(pieces).to_numpy().reshape(len(numbers), -1)
        return (
            dict(zip(self._numerical, lines, strict=True)),
            {j: _trimmed(columns[j]) for j in self._texts},
            block.first_line + np.arange(block.n_lines),
            lines,
        )

    def _read_any(self, block: Block, data: bytes) -> Any:
        """By way of strings: for blank rows, other spellings, and finding what is wrong."""
        width = self._layout.width
        try:
            kinds = dict.fromkeys(range(width), pa.string())
            cells = self._split(data, kinds, [], len(data), skips_blank=True)
        except pa.ArrowInvalid as error:
            self._row_lines(block)
            raise ValueError(f"from line {block.first_line:,} on: {error}") from None
        cells = {j: _trimmed(column) for j, column in cells.items()}
        is_plain = len(cells[0]) == block.n_lines
        places = block.first_line + np.arange(block.n_lines) if is_plain else self._row_lines(block)
        is_filled = sum(pc.binary_length(column).to_numpy() for column in cells.values()) > 0
        if not self._keeps_empty_rows and not np.all(is_filled):
            cells, places = (
                {j: own.filter(is_filled) for j, own in cells.items()},
                places[is_filled],
            )
        numbers, faults = {}, []
        for j in self._numerical:
            try:
                numbers[j] = self._spelling.parse(cells[j])
            except NotANumber as fault:
                faults.append((int(places[fault.index]), j, fault.text))
        if faults:
            raise self._not_a_number(*min(faults))
        return numbers, cells, places, None

    def _split(
        self,
        data: bytes,
        kinds: dict[int, pa.DataType],
        missing: list[str],
        piece: int,
        skips_blank: bool = False,
    ) -> dict[int, pa.ChunkedArray]:
        delimiter = self._layout.delimiter

        def on_ragged(row: Any) -> str:
            return "error" if row.text.replace(delimiter, "").replace('""', "").strip() else "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self._layout.width))),
                block_size=min(piece, len(data)) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in data,
                invalid_row_handler=on_ragged if skips_blank else None,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(j): kind for j, kind in kinds.items()},
                include_columns=list(map(str, kinds)),
                null_values=missing,
                decimal_point=self._spelling.decimal,
                check_utf8=False,
            ),
        )
        return dict(zip(kinds, table.columns, strict=True))

    def _row_lines(self, block: Block) -> Array:
        """The line on which each row starts. Raises for a row of another width."""
        delimiter, width, lines = self._layout.delimiter, self._layout.width, []
        try:
            for line, cells in records(block, delimiter):
                if len(cells) == width:
                    lines.append(line)
                elif not is_blank(cells):
                    raise ValueError(
                        f"line {line:,} has {len(cells):,} fields, but most have {width:,}; "
                        + layout.ragged_advice(delimiter, len(cells) > width)
                        + self._advice_on_top(line)
                    )
        except csv.Error as error:
            after = lines[-1] if lines else block.first_line - 1
            raise ValueError(f"the row after line {after:,} cannot be split: {error}") from None
        return np.array(lines, np.int64)

    def _not_a_number(self, line: int, column: int, text: str) -> ValueError:
        roles, where = self._roles, self._describe(column)
        if not (advice := self._spelling.advice(text)):
            listing = self._request.categorical_argument
            advice = f"list the feature in {listing} or ignore_column, or the value in na_values"
            if column in roles.label + roles.weight:
                role = "label" if column in roles.label else "weight"
                advice = f"that is the {role}, so convert it to numbers or set {role}_column"
        return ValueError(
            f"line {line:,} has {reprlib.repr(text)} in {where}, which is not a number; {advice}"
            + self._advice_on_top(line)
        )

    def _advice_on_top(self, line: int) -> str:
        if line != self._layout.first_line:
            return ""
        return ". If the line is a header, pass header=True; if it is above one, skip_rows="

    def _interpret(self, column: int, values: list[Any]) -> tuple[Levels | None, dict[Any, float]]:
        known = self._roles.known_levels.get(column)
        return interpret(values, known, self._spelling, self._request.path, self._describe(column))

    def _describe(self, column: int) -> str:
        return Schema(tuple(self._layout.names or ())).describe(column)


def _trimmed(column: pa.ChunkedArray) -> pa.Array:
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pc.any(pc.starts_with(cells, " ")).as_py():  # pyarrow sees no quote after a space
        cells = pc.replace_substring_regex(cells, layout.QUOTED_AFTER_SPACE, r"\1")
    return pc.utf8_trim_whitespace(cells)
