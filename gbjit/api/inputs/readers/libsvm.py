"""LibSVM text: `label[:weight] [qid:n] index[:value] ... [# comment]`."""

import reprlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbjit.api.inputs.arrays import Array, offsets_of
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.numbers import NotANumber, Spelling, cast
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.roles import find_columns
from gbjit.api.inputs.readers.stream import Block, Lines
from gbjit.api.inputs.scalars import MAX_SIZE
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch, canonical

MAX_WIDTH = 1 << 24  # unless it is given: one mistyped index must not cost gigabytes
_SPELLING = Spelling()


class Rows(NamedTuple):
    indptr: Array
    indices: Array  # as written
    values: Array
    has_values: bool  # else each was left out, and is 1


class LibsvmReader:
    unit = "line"

    def __init__(self, request: Request, lines: Lines) -> None:
        self._request, self._lines = request, lines
        self._mode = request.options.get("indexing_mode", 0)
        self._least, self._greatest = (MAX_SIZE, 0), (-1, 0)  # an index and its line
        self._has_values: bool | None = None

    def jobs(self) -> Iterator[Callable[[], Chunk]]:
        return (partial(_read, block) for block in self._lines.blocks())

    def note(self, chunk: Chunk) -> None:
        indptr, indices, _, has_values = chunk.values
        if len(indices):
            first, least, greatest = (
                (int(indices[entry]), int(chunk.places[indptr.searchsorted(entry, "right") - 1]))
                for entry in (0, indices.argmin(), indices.argmax())
            )
            if self._has_values not in (None, has_values):
                raise _mixed(first[1], has_values, "values")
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
        return {"indexing_mode": self._base, "ignore_column": ignored}

    def finish(self, chunk: Chunk) -> SparseBatch:
        indptr, indices, values, _ = chunk.values
        indices = indices - self._base
        is_kept = (indices < self._width) & ~np.isin(indices, self._ignored)
        if not is_kept.all():
            indptr, indices, values = offsets_of(is_kept)[indptr], indices[is_kept], values[is_kept]
        shape, n_indexed = (len(chunk.places), self._width), int(indices.max(initial=-1)) + 1
        batch = SparseBatch(indptr, indices, values, False, *shape, n_indexed, Schema())
        return canonical(batch, 1)


def _read(block: Block) -> Chunk:
    lines = pc.split_pattern(pa.array([block.text]), "\n").flatten()
    if "#" in block.text:
        lines = pc.list_element(pc.split_pattern(lines, "#", max_splits=1), 0)
    lines = pc.ascii_trim_whitespace(lines)
    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
    rows, places = pc.ascii_split_whitespace(lines.take(filled)), block.first_line + filled
    tokens = _Tokens(rows.flatten(), places.repeat(pc.list_value_length(rows).to_numpy()))

    firsts = rows.offsets.to_numpy().astype(np.int64)
    is_qid = pc.starts_with(tokens.texts, "qid:", ignore_case="Q" in block.text).to_numpy(False)
    is_entry = ~is_qid
    is_entry[firsts[:-1]] = False
    fields = {}
    labels, weights = tokens.take(firsts[:-1]).split("weights")
    fields["label"] = labels.numbers("a label", _SPELLING.parse)
    if weights is not None:
        fields["weight"] = weights.numbers("a weight", _SPELLING.parse)
    if is_qid.any():
        counts = np.diff(offsets_of(is_qid)[firsts])
        if counts.max() > 1:
            raise ValueError(f"line {places[counts.argmax()]:,} has more than one qid")
        _check_all_or_none(counts > 0, places, "a qid")
        fields["qid"] = pc.utf8_slice_codeunits(tokens.texts.filter(is_qid), len("qid:"))

    keys, values = tokens.take(np.flatnonzero(is_entry)).split("values")
    indices = keys.numbers("an index", partial(cast, dtype=np.int32))
    if len(indices) and not 0 <= indices.min() <= indices.max() < MAX_SIZE:
        raise keys.fault(int(((indices < 0) | (indices >= MAX_SIZE)).argmax()), "an index")
    numbers = (
        np.ones(len(indices)) if values is None else values.numbers("a value", _SPELLING.parse)
    )
    entries = Rows(offsets_of(is_entry)[firsts], indices, numbers, values is not None)
    return Chunk(entries, places, fields)


class _Tokens(NamedTuple):
    texts: pa.Array
    lines: Array

    def take(self, which: Array) -> "_Tokens":
        return _Tokens(self.texts.take(which), self.lines[which])

    def split(self, what: str) -> tuple["_Tokens", "_Tokens | None"]:
        """What stands before and after the colon, which all must have or none."""
        halves = pc.split_pattern(self.texts, ":", max_splits=1)
        has_colon = pc.list_value_length(halves).to_numpy() == 2
        _check_all_or_none(has_colon, self.lines, what, self.texts)
        if not has_colon.any():
            return self, None
        return tuple(_Tokens(pc.list_element(halves, i), self.lines) for i in (0, 1))  # type: ignore[return-value]

    def numbers(self, what: str, parse: Callable[[pa.Array], Array]) -> Array:
        try:
            if (empty := pc.index(self.texts, "").as_py()) >= 0:  # a line that was cut short
                raise NotANumber(empty, "")
            return parse(self.texts)
        except NotANumber as fault:
            raise self.fault(fault.index, what) from None

    def fault(self, index: int, what: str) -> ValueError:
        return ValueError(
            f"line {self.lines[index]:,} has {reprlib.repr(self.texts[index].as_py())} where "
            f"LibSVM needs {what}; put # before a title or a comment, or give another format="
        )


def _check_all_or_none(has: Array, lines: Array, what: str, texts: pa.Array | None = None) -> None:
    if has.any() and not has.all():
        odd = int((has != (2 * has.sum() >= len(has))).argmax())
        at = "" if texts is None else f" at {reprlib.repr(texts[odd].as_py())}"
        raise _mixed(int(lines[odd]), bool(has[odd]), what, at)


def _mixed(line: int, has: bool, what: str, at: str = "") -> ValueError:
    return ValueError(
        f"line {line:,} {'has' if has else 'lacks'} {what}{at}, unlike others; a LibSVM file has "
        "them everywhere or nowhere, and # before a title or a comment"
    )
