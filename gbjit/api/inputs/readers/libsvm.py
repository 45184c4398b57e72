"""A LibSVM file, whose width and first index are known only at its end."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.inputs.arrays import offsets_of
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.columns import find_columns
from gbjit.api.inputs.readers.libsvm_lines import mixed, read_block
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.stream import Lines
from gbjit.api.inputs.scalars import MAX_SIZE
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch, canonical

MAX_WIDTH = 1 << 24  # unless it is given: one mistyped index must not cost gigabytes


class LibsvmReader:
    unit = "line"
    label_idx = 0

    def __init__(self, request: Request, lines: Lines) -> None:
        self._request, self._lines = request, lines
        self._theirs = request.inherited.get("libsvm", {})
        self._mode = request.options.get("indexing_mode", self._theirs.get("indexing_mode", 0))
        if self._mode < 0:  # a later file may lack the index 0 by chance
            self._mode = self._theirs.get("indexing_mode", self._mode)
        self._has_weights = False
        self._least, self._greatest = (MAX_SIZE, 0), (-1, 0)  # an index and its line
        self._has_values: bool | None = None

    def jobs(self) -> Iterator[Callable[[], Chunk]]:
        return (partial(read_block, block) for block in self._lines.blocks())

    def note(self, chunk: Chunk) -> None:
        self._has_weights = "weight" in chunk.fields
        indptr, indices, _, has_values = chunk.values
        if len(indices):
            first, least, greatest = (
                (int(indices[entry]), int(chunk.places[indptr.searchsorted(entry, "right") - 1]))
                for entry in (0, indices.argmin(), indices.argmax())
            )
            if self._has_values not in (None, has_values):
                raise mixed(first[1], has_values, "values")
            self._least, self._greatest = min(self._least, least), max(self._greatest, greatest)
            self._has_values = has_values

    def conclude(self) -> Mapping[str, Any]:
        request, (least, line) = self._request, self._least
        self._base = int(least > 0) if self._mode < 0 else self._mode
        if least < self._base:
            raise ValueError(f"line {line:,} has the index 0, but indexing_mode is 1")
        (greatest, line), given = self._greatest, request.options.get("n_features")
        needed = max(0, greatest + 1 - self._base)
        if given is not None and needed > given:
            raise ValueError(
                f"line {line:,} has the index {greatest:,}, but n_features is {given:,}"
            )
        # A feature that the reference lacks was absent in all its rows, so no tree can use it.
        self._width = next(n for n in (given, request.n_known, needed) if n is not None)
        if given is None and request.n_known is None and needed > MAX_WIDTH:
            raise ValueError(
                f"line {line:,} has the index {greatest:,}; for more than {MAX_WIDTH:,} features, "
                "give n_features"
            )
        ignored = request.options.get("ignore_column")
        self._ignored = find_columns("ignore_column", ignored, range(self._width), None)
        self._ignored = sorted({*self._ignored, *self._theirs.get("ignore_column", ())})
        record = {
            "indexing_mode": self._base,
            "ignore_column": self._ignored,
            "has_weights": self._has_weights,
        }
        return {"libsvm": record}

    def finish(self, chunk: Chunk) -> SparseBatch:
        indptr, indices, values, _ = chunk.values
        indices = indices - self._base
        is_kept = (indices < self._width) & ~np.isin(indices, self._ignored)
        if not is_kept.all():
            indptr, indices, values = offsets_of(is_kept)[indptr], indices[is_kept], values[is_kept]
        shape, n_indexed = (len(chunk.places), self._width), int(indices.max(initial=-1)) + 1
        batch = SparseBatch(indptr, indices, values, False, *shape, n_indexed, Schema())
        return canonical(batch, 1)
