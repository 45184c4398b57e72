"""Parquet, whose columns are read as those of an Arrow table are."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import as_floats
from gbjit.api.inputs.matching import sorted_levels
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.numbers import Spelling
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.roles import assign_roles
from gbjit.api.inputs.readers.tables import TableReader, coded
from gbjit.api.inputs.schema import Levels
from gbjit.api.inputs.series import frame_numbers

# With the first byte of a page or of the footer, since a header may start with "PAR1" too.
TOKENS = b"PAR1\x15", b"PAR1\x16", b"PAR1\x19", b"PAR1\x00"
BATCH_CELLS, MIN_BATCH_ROWS = 1 << 21, 2_000


class ParquetReader(TableReader):
    unit = "row"

    def __init__(self, request: Request, file: Any) -> None:
        self._file = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
        schema = self._file.schema_arrow
        self._names, self._types = schema.names, schema.types
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        columns = [j for j, name in enumerate(self._names) if name not in index]
        roles = assign_roles(request, columns, self._names)
        used = set(roles.features) - roles.unused
        declared = {j for j in used if pa.types.is_dictionary(self._types[j])}
        roles = roles._replace(categorical=roles.categorical | declared)
        super().__init__(request, roles, frozenset(filter(self._is_text, columns)))
        # The reference's markers, such as -999, are missing in any table.
        self._spelling = Spelling(na_values=request.inherited.get("csv", {}).get("na_values", ()))
        self._ordered = frozenset(j for j in declared if self._types[j].ordered)
        for j in self._text_columns.intersection(self._numerical):
            listing = request.categorical_argument
            raise TypeError(
                f"column {self._names[j]!r} has the type {self._types[j]}; convert it to numbers, "
                f"or if it is a feature, list it in {listing} or ignore_column"
            )

    def jobs(self) -> Iterator[Callable[[], Chunk]]:
        wanted = sorted({*self._numerical, *self._roles.categorical, *self._roles.group})
        n_rows, first = max(MIN_BATCH_ROWS, BATCH_CELLS // max(1, len(wanted))), 0
        for batch in self._file.iter_batches(n_rows, columns=[self._names[j] for j in wanted]):
            yield partial(self._read, batch, first)
            first += batch.num_rows

    def _is_text(self, column: int) -> bool:
        kind, types = self._types[column], pa.types
        tests = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal
        return not any(test(kind) for test in (*tests, types.is_null))

    def _read(self, batch: pa.RecordBatch, first_row: int) -> Chunk:
        batch.validate(full=True)  # a damaged dictionary could otherwise index out of bounds
        numbers = {
            j: frame_numbers(
                f"column {self._names[j]!r}", pa.chunked_array([batch[self._names[j]]])
            )
            for j in self._numerical
        }
        if not self._spelling.is_usual:
            numbers = {j: self._without_markers(own) for j, own in numbers.items()}
        others = {j: batch[self._names[j]] for j in (*self._roles.categorical, *self._roles.group)}
        for j, column in others.items():
            # Decoding drops the values that no row has, as reading a table does.
            if pa.types.is_dictionary(column.type) and j not in self._ordered:
                others[j] = column.dictionary_decode()
        return self._chunk(numbers, others, first_row + np.arange(batch.num_rows))

    def _without_markers(self, numbers: Array) -> Array:
        return self._spelling.without_markers(as_floats(numbers, np.float64))

    def _interpret(self, column: int, values: list[Any]) -> tuple[Levels | None, dict[Any, float]]:
        values = [value for value in values if value is not None and value == value]
        if column in self._text_columns or column in self._roles.known_levels:
            return coded(tuple(values if column in self._ordered else sorted_levels(values)))
        return None, {value: float(value) for value in values}
