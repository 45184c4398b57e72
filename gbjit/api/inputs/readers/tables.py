"""What CSV and Parquet share: columns with roles, some of which hold text."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import copy_as_floats, exact_float
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.roles import Roles
from gbjit.api.inputs.schema import Levels, Schema


class Cells(NamedTuple):
    lines: Array  # one for each feature
    # For a column that may hold text, its distinct values. Its line has their positions.
    distinct: dict[int, list[Any]]


class TableReader(ABC):
    def __init__(self, request: Request, roles: Roles, text_columns: frozenset[int]) -> None:
        self._request, self._roles, self._text_columns = request, roles, text_columns
        self._used = [j for j in roles.features if j not in roles.unused]
        self._numerical = [*roles.label, *roles.weight]
        self._numerical += [j for j in self._used if j not in roles.categorical]
        self._distinct: dict[int, dict[Any, None]] = {j: {} for j in roles.categorical}
        self._ordered: frozenset[int] = frozenset()
        self.label_idx = roles.label_idx

    @abstractmethod
    def _interpret(self, column: int, values: list[Any]) -> tuple[Levels | None, dict[Any, float]]:
        """A column's categories, if it has any, and the number for each of its distinct values."""

    def note(self, chunk: Chunk) -> None:
        for j, values in chunk.values.distinct.items():
            self._distinct[j].update(dict.fromkeys(values))

    def conclude(self) -> Mapping[str, Any]:
        roles, levels, ordered, self._numbers = self._roles, {}, set(), {}
        for i, j in enumerate(roles.features):
            own: Levels | None = None
            if j in roles.categorical:
                own, self._numbers[j] = self._interpret(j, list(self._distinct[j]))
            elif j in roles.unused and j in self._text_columns and self._request.known is None:
                own = ()  # so that a frame may have its text there too
            if own is not None:
                levels[i] = own
                ordered |= {i} if j in self._ordered | roles.unused else set()
        self._schema = Schema(roles.names, levels, frozenset(ordered))
        return {"table": roles.record}

    def finish(self, chunk: Chunk) -> DenseBatch:
        lines, distinct = chunk.values
        lines = lines.copy(order="K") if distinct else lines  # those of a spool are read-only
        for line, j in zip(lines, self._roles.features, strict=True):
            if j in distinct:
                numbers = [*(self._numbers[j].get(value, np.nan) for value in distinct[j]), np.nan]
                line[:] = np.array(numbers)[line.astype(np.intp)]
        return DenseBatch(lines.T, len(chunk.places), len(lines), self._schema)

    def _cells(
        self, numbers: Mapping[int, Array], others: Mapping[int, pa.Array], n_rows: int
    ) -> Cells:
        roles = self._roles
        kinds = {exact_float(numbers[j].dtype) if j in numbers else np.float64 for j in self._used}
        lines = np.empty((len(roles.features), n_rows), np.result_type(np.float32, *kinds))
        distinct = {}
        for line, j in zip(lines, roles.features, strict=True):
            if j in roles.categorical:
                coded = others[j].dictionary_encode()
                line[:] = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
                distinct[j] = coded.dictionary.to_pylist()
            elif j in roles.unused:
                line[:] = 0
            else:
                copy_as_floats(numbers[j], line)
        return Cells(lines, distinct)

    def _chunk(
        self,
        numbers: Mapping[int, Array],
        others: Mapping[int, pa.Array],
        places: Array,
        stacked: Array | None = None,
    ) -> Chunk:
        """`stacked` is the float64 array whose lines `numbers` are, if there is one."""
        roles = self._roles
        first = len(roles.label) + len(roles.weight)
        if stacked is not None and self._numerical[first:] == list(roles.features) != []:
            cells = Cells(stacked[first:], {})
        else:
            cells = self._cells(numbers, others, len(places))
        fields = {}
        for name, columns in ("label", roles.label), ("weight", roles.weight):
            if columns:
                fields[name] = np.empty((len(places), len(columns)), np.float32)
                for line, j in zip(fields[name].T, columns, strict=True):
                    copy_as_floats(numbers[j], line)
        for j in roles.group:
            fields["qid"] = others[j]
        return Chunk(cells, places, fields)


def coded(levels: Levels) -> tuple[Levels, dict[Any, float]]:
    return levels, {level: code for code, level in enumerate(levels)}
