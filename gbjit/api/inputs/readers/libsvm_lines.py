"""A block of LibSVM lines as rows: `label[:weight] [qid:n] index[:value] ... [# comment]`."""

import re
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.numbers import NotANumber, Spelling
from gbjit.api.inputs.readers.stream import Block
from gbjit.api.inputs.sparse import indices_ascend
from gbjit.kernels.inputs import libsvm
from gbjit.kernels.inputs.libsvm import INDEX_LIMIT, LABEL, NO_INDEX, QID

_SPELLING = Spelling()


class Rows(NamedTuple):
    indptr: Array
    indices: Array  # as written
    values: Array
    has_values: bool  # else each was left out, and is 1
    is_canonical: bool  # the indices ascend in each row


class _Words(NamedTuple):
    texts: pa.Array
    lines: Array

    def where(self, mask: Array) -> "_Words":
        return _Words(self.texts.filter(mask), self.lines[mask])

    def numbers(self, what: str) -> Array:
        try:
            if (empty := pc.index(self.texts, "").as_py()) >= 0:  # a line that was cut short
                raise NotANumber(empty, "")
            return _SPELLING.parse(self.texts)
        except NotANumber as fault:
            raise _misplaced(self.lines[fault.index], fault.text, what) from None


def read_block(block: Block, has_labels: bool, wants_fields: bool) -> Chunk:
    text = np.frombuffer(block.data, np.uint8)
    room = int(np.count_nonzero(text <= ord(" ")))  # for words, since a space or a line ends each
    indptr = np.empty(block.n_lines + 1, np.int32)  # else SciPy would widen the indices too
    lines = np.empty(block.n_lines, np.int64)
    indices = np.empty(room, np.int32)
    values = np.empty(room)
    has_value = np.empty(room, bool)
    word_bytes = np.empty(len(text), np.uint8)
    offsets, roles, word_rows = np.empty((3, room + 1), np.int32)
    counts = np.empty(2, np.int64)
    scanned = libsvm.ScannedRows(indptr, lines, indices, values, has_value)
    aside = libsvm.WordsAside(word_bytes, offsets, roles, word_rows)
    libsvm.scan_lines(text, has_labels, scanned, aside, counts)
    n_rows, n_words = counts.tolist()
    places = block.first_line + lines[:n_rows]
    indptr = indptr[: n_rows + 1]
    n_entries = indptr[-1]
    texts = pa.StringArray.from_buffers(n_words, pa.py_buffer(offsets), pa.py_buffer(word_bytes))
    words = _Words(texts, places[word_rows[:n_words]])
    roles = roles[:n_words]

    fields = {}
    if wants_fields:
        fields = _labels(words.where(roles == LABEL)) if has_labels else {}
        fields |= _queries(words.where(roles == QID), places)
    if (roles == NO_INDEX).any():
        first = int((roles == NO_INDEX).argmax())
        raise _no_index(words.lines[first], words.texts[first].as_py())
    has_values = _all_or_none(
        has_value[:n_entries], "values", lambda k: places[indptr.searchsorted(k, "right") - 1]
    )
    values[roles[roles >= 0]] = words.where(roles >= 0).numbers("a value")
    indices = indices[:n_entries]
    is_canonical = indices_ascend(indptr, indices, 1, strictly=True)
    return Chunk(
        Rows(indptr, indices, values[:n_entries], has_values, is_canonical), places, fields
    )


def _labels(words: _Words) -> dict[str, Any]:
    has_colon = pc.match_substring(words.texts, ":").to_numpy(zero_copy_only=False)
    if not _all_or_none(has_colon, "weights", words.lines.item):
        return {"label": words.numbers("a label")}
    halves = pc.split_pattern(words.texts, ":", max_splits=1)
    return {
        name: _Words(pc.list_element(halves, i), words.lines).numbers(f"a {name}")
        for i, name in enumerate(["label", "weight"])
    }


def _queries(words: _Words, places: Array) -> dict[str, Any]:
    if not len(words.lines):
        return {}
    if len(repeats := words.lines[1:][np.diff(words.lines) == 0]):
        raise ValueError(f"line {repeats[0]:,} has more than one qid")
    _all_or_none(np.isin(places, words.lines), "a qid", places.item)
    # "07" and "7" are one query, and an empty id is none.
    coded = words.texts.dictionary_encode()
    ids = pc.replace_substring_regex(coded.dictionary, r"^\+?0*(\d+)(\.0*)?$", r"\1")
    return {"qid": pc.if_else(pc.equal(ids, ""), None, ids).take(coded.indices)}


def _all_or_none(has: Array, what: str, line_of: Callable[[int], int]) -> bool:
    """Whether all have it. Raises for the first of the fewer if only some do."""
    n_having = int(np.count_nonzero(has))
    if 0 < n_having < len(has):
        odd = int((has != (2 * n_having >= len(has))).argmax())
        raise mixed(line_of(odd), bool(has[odd]), what)
    return n_having > 0


def mixed(line: int, has: bool, what: str) -> ValueError:
    return ValueError(
        f"line {line:,} {'has' if has else 'lacks'} {what}, unlike others; a LibSVM file has "
        "them everywhere or nowhere, and # before a title or a comment"
    )


def _no_index(line: int, word: str) -> ValueError:
    key = word.partition(":")[0]
    if key.isascii() and key.isdecimal():
        return ValueError(
            f"line {line:,} has {reprlib.repr(key)}, an index too large: the greatest is "
            f"{INDEX_LIMIT - 1:,}, so renumber the features or hash them into fewer"
        )
    return _misplaced(line, key, "an index")


def _misplaced(line: int, word: str, what: str) -> ValueError:
    advice = "put # before a title or a comment, or give another format="
    if what == "a label" and re.fullmatch(r"\d+(,\d+)+", word):
        advice = (
            "read multi-label LibSVM with scikit-learn's load_svmlight_file(multilabel=True), or "
            "give another format="
        )
    return ValueError(f"line {line:,} has {reprlib.repr(word)} where LibSVM needs {what}; {advice}")
