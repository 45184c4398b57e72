"""A block of LibSVM lines as rows: `label[:weight] [qid:n] index[:value] ... [# comment]`."""

import reprlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gbjit.api.inputs.arrays import Array, offsets_of
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.numbers import NotANumber, Spelling, cast
from gbjit.api.inputs.readers.stream import Block
from gbjit.api.inputs.scalars import MAX_SIZE

_SPELLING = Spelling()
_ONE_PAIR_A_LINE = bytes.maketrans(b" \t", b"\n\n")
_LABEL, _QID = -1, -2  # as indices


class Rows(NamedTuple):
    indptr: Array
    indices: Array  # as written
    values: Array
    has_values: bool  # else each was left out, and is 1


def read_block(block: Block) -> Chunk:
    return _read_clean(block) or _read_any(block)


def _read_clean(block: Block) -> Chunk | None:
    """Three times as fast: the pairs as a CSV of two columns. None unless the lines are plain."""
    data = b"-1:" + block.data[:-1].replace(b"\n", b"\n-1:")
    n_qids = block.n_lines if b"q" in data else 0
    data = (data.replace(b"qid:", b"-2:", n_qids) if n_qids else data).translate(_ONE_PAIR_A_LINE)
    kinds = {"index": pa.int32(), "value": pa.float64()}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=[*kinds], block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=":", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=kinds, null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    indices, values = (column.to_numpy() for column in table.columns)
    is_entry, firsts = indices >= 0, np.flatnonzero(indices == _LABEL)
    n_others = len(indices) - np.count_nonzero(is_entry)
    if (
        len(firsts) != block.n_lines
        or n_others != block.n_lines + n_qids
        or indices.max() == MAX_SIZE
    ):
        return None
    fields = {"label": values[firsts]}
    if n_qids:
        qids = values.take(firsts + 1, mode="clip")
        is_plain = (indices.take(firsts + 1, mode="clip") == _QID) & (abs(qids) < 2**53)
        if not (is_plain & (qids == np.floor(qids))).all():
            return None
        fields["qid"] = pa.array(qids.astype(np.int64)).cast(pa.string())
    indptr = np.append(firsts, len(indices)) - np.arange(block.n_lines + 1) * (2 if n_qids else 1)
    rows = Rows(indptr, indices[is_entry], values[is_entry], True)
    return Chunk(rows, block.first_line + np.arange(block.n_lines), fields)


def _read_any(block: Block) -> Chunk:
    """By way of strings: for comments, weights, other spellings, and finding what is wrong."""
    lines = pc.split_pattern(pa.array([block.text]), "\n").flatten()
    if b"#" in block.data:
        lines = pc.list_element(pc.split_pattern(lines, "#", max_splits=1), 0)
    lines = pc.ascii_trim_whitespace(lines)
    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
    rows, places = pc.ascii_split_whitespace(lines.take(filled)), block.first_line + filled
    tokens = _Tokens(rows.flatten(), places.repeat(pc.list_value_length(rows).to_numpy()))

    firsts = rows.offsets.to_numpy().astype(np.int64)
    is_qid = pc.starts_with(tokens.texts, "qid:", ignore_case=b"Q" in block.data).to_numpy(False)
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
        raise mixed(int(lines[odd]), bool(has[odd]), what, at)


def mixed(line: int, has: bool, what: str, at: str = "") -> ValueError:
    return ValueError(
        f"line {line:,} {'has' if has else 'lacks'} {what}{at}, unlike others; a LibSVM file has "
        "them everywhere or nowhere, and # before a title or a comment"
    )
