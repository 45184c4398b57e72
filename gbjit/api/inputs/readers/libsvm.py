"""A LibSVM file, whose width and first index are known only at its end."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gbjit.api.common.arrays import offsets_of
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.columns import LABEL, find_columns
from gbjit.api.inputs.readers.libsvm_lines import mixed, read_block
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.stream import Block, Lines
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch, canonical


class LibsvmReader:
    unit = "line"
    label_idx = 0

    def __init__(self, request: Request, lines: Lines, head: Block) -> None:
        self._request, self._lines = request, lines
        self._theirs = request.inherited.get("libsvm", {})
        self._mode = request.options.get("indexing_mode", self._theirs.get("indexing_mode", 0))
        if self._mode < 0:  # a later file may lack the index 0 by chance
            self._mode = self._theirs.get("indexing_mode", self._mode)
        self._has_labels = _has_labels(request, head)
        self._has_weights = self._theirs.get("has_weights", False)
        self._has_values: bool | None = None
        self._least, self._greatest = (MAX_SIZE, 0), (-1, 0)  # an index and its line
        self._n_entries = 0

    def jobs(self) -> Iterator[Callable[[], Chunk]]:
        for block in self._lines.blocks():
            yield partial(read_block, block, self._has_labels, not self._request.to_predict)

    def note(self, chunk: Chunk) -> None:
        self._has_weights |= "weight" in chunk.fields
        indptr, indices, _, has_values, _ = chunk.values
        self._n_entries += len(indices)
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
        if not self._has_labels:
            self._lines.check_last_is_filled()
        least, line = self._least
        self._base = int(least > 0) if self._mode < 0 else self._mode
        if least < self._base:
            raise ValueError(f"line {line:,} has the index 0, but indexing_mode is 1")
        self._needed = max(0, self._greatest[0] + 1 - self._base)
        self._width = self._find_width()
        uses_first = least == self._base
        self._check_same_base(uses_first)
        given = self._request.options.get("ignore_column")
        ignored = find_columns("ignore_column", given, range(self._width), None)
        self._ignored = sorted({*ignored, *self._theirs.get("ignore_column", ())})
        record = {
            "indexing_mode": self._base,
            "ignore_column": self._ignored,
            "has_weights": self._has_weights,
            "uses_first": uses_first or self._theirs.get("uses_first", False),
        }
        return {"libsvm": record}

    def finish(self, chunk: Chunk) -> SparseBatch:
        indptr, indices, values, _, is_canonical = chunk.values
        if self._base:
            indices = indices - self._base
        if self._ignored or self._needed > self._width:
            is_kept = (indices < self._width) & ~np.isin(indices, self._ignored)
            indptr, indices, values = offsets_of(is_kept)[indptr], indices[is_kept], values[is_kept]
        shape, n_indexed = (len(chunk.places), self._width), int(indices.max(initial=-1)) + 1
        batch = SparseBatch(indptr, indices, values, False, *shape, n_indexed, Schema())
        return batch if is_canonical else canonical(batch, 1)

    def _check_same_base(self, uses_first: bool) -> None:
        """If both ends of the indices are off by one, the file may count from another base."""
        if not self._theirs or self._request.options.get("indexing_mode", -1) >= 0:
            return
        is_later = self._theirs["uses_first"] > uses_first and self._needed == self._width + 1
        is_earlier = self._theirs["uses_first"] < uses_first and self._needed == self._width - 1
        if self._base == 0 and (is_later or is_earlier):
            raise ValueError(
                f"the indices run from {self._least[0]:,} to {self._greatest[0]:,}, which is one "
                f"{'more' if is_later else 'less'} than the reference's at both ends; write both "
                "files with one base, or give indexing_mode= to say how this one counts"
            )

    def _find_width(self) -> int:
        options, n_known = self._request.options, self._request.n_known
        greatest, line = self._greatest
        found = f"line {line:,} has the index {greatest:,}"
        if (given := options.get("n_features")) is not None:
            if self._needed > given:
                raise ValueError(f"{found}, but n_features is {given:,}")
            return given
        if n_known is None:
            if self._needed > _plausible_width(self._n_entries):
                raise ValueError(
                    f"{found}, an index too large for a file of {self._n_entries:,} entries, since "
                    "each feature takes memory; if it is right, give n_features="
                )
            return self._needed
        # A feature that the reference's file lacked was absent in all its rows, so no tree uses it.
        if self._needed > n_known and not self._theirs and "indexing_mode" not in options:
            raise ValueError(
                f"{found}, but the reference has {n_known:,} features; pass indexing_mode=1 if "
                "the indices count from 1, or 0 to leave out the features that it lacks"
            )
        return n_known


def _plausible_width(n_entries: int) -> int:
    """One mistyped index must not cost gigabytes, but 1,000 entries may be hashed into 2^20."""
    return min(2**17 + 2**15 * math.isqrt(n_entries), max(2**24, n_entries))


def _has_labels(request: Request, head: Block) -> bool:
    """A line that starts with `1:4` has a label and a weight, or else a feature and no label."""
    if LABEL in request.options:
        return request.options[LABEL] is not None
    lines = [line.partition("#")[0].lower() for line in head.text.split("\n")]
    rows = [words for words in map(str.split, lines) if words]
    if 2 * sum(":" in words[0] for words in rows) <= len(rows):
        return True
    if rows[0][0].startswith("qid:"):
        return False
    pairs = [[word.partition(":") for word in words] for words in rows if ":" in words[0]]
    if not all(_is_index(key) and colon for row in pairs for key, colon, _ in row):
        return True  # a label such as -1, a qid after it, or features without values
    keys = [[int(key) for key, _, _ in row] for row in pairs]
    had_weights = request.inherited.get("libsvm", {}).get("has_weights", False)
    expects_no_weights = request.n_known is not None and not had_weights
    if all(map(_ascends, keys)):
        if expects_no_weights:
            return False
    elif not expects_no_weights and all(_ascends(row[1:]) for row in keys):
        return True
    line = head.first_line + next(i for i, own in enumerate(lines) if own.strip())
    raise ValueError(
        f"line {line:,} starts with {rows[0][0]!r}, which could be label:weight or a feature; pass "
        "label_column=0 if the lines have labels, or label_column=None if not"
    )


def _is_index(key: str) -> bool:
    return key.isdecimal() and len(key) <= len(str(MAX_SIZE))


def _ascends(indices: list[int]) -> bool:
    return all(before < after for before, after in pairwise(indices))
