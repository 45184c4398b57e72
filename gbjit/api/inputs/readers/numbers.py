"""Cells as numbers: what counts as one, and the spellings of missing."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gbjit.api.common.arrays import Array

MISSING = [*pyarrow.csv.ConvertOptions().null_values, "None", "?", "<NA>", "NaT", r"\N"]
_FLAGS = ["false", "true"]
_NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?|true|false")


class NotANumber(Exception):
    def __init__(self, index: int, text: str) -> None:
        self.index, self.text = index, text


class Spelling:
    def __init__(self, decimal: str = ".", na_values: Sequence[str] = ()) -> None:
        self.decimal = decimal
        self.na_values = na_values
        self.is_usual = not na_values
        self.missing_words = {text.strip() for text in (*MISSING, *na_values)}
        self._missing = set(map(str.lower, self.missing_words))
        markers = [text.replace(",", ".") for text in na_values]
        self._markers = [float(text) for text in markers if re.fullmatch(r"-?\d+\.?\d*", text)]

    def is_missing(self, cell: str) -> bool:
        return cell.strip().lower() in self._missing

    def is_number(self, cell: str) -> bool:
        """With either decimal mark: this only tells data from titles and names."""
        return bool(_NUMBER.fullmatch(cell.strip().lower()))

    def is_text(self, cell: str) -> bool:
        return not (self.is_number(cell) or self.is_missing(cell))

    def parse(self, cells: pa.Array) -> Array:
        """Correctly rounded float64, with NaN for missing. Raises NotANumber."""
        if self.is_usual and self.decimal == ".":
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        words = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        words = pc.if_else(pc.is_in(words, pa.array(self._missing)), None, words)
        words = pc.coalesce(pc.index_in(words, pa.array(_FLAGS)).cast(words.type), words)
        words = pc.replace_substring(words, "\u2212", "-")
        if self.decimal == ",":  # a point could then only group thousands, so must fail
            words = pc.replace_substring(pc.replace_substring(words, ".", "'"), ",", ".")
        return self.without_markers(_cast(words, cells))

    def without_markers(self, numbers: Array) -> Array:
        """With NaN for the numbers among `na_values`."""
        return np.where(np.isin(numbers, self._markers), np.nan, numbers)

    def advice(self, text: str) -> str:
        """For a cell that is not a number, if it looks like one."""
        if self.decimal == "." and re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", text.strip()):
            return 'if commas are decimal marks, pass decimal=","; if they group digits, drop them'
        if re.fullmatch(r"[^\w#]{0,2}\d[\d.,'\s]*\W?", text.strip()):
            return f"write numbers without grouping or units, with {self.decimal!r} for decimals"
        return ""


def _cast(words: pa.Array, shown: pa.Array) -> Array:
    """Raises NotANumber for the first that fails, with its text in `shown`."""

    def fails(last: int) -> bool:
        with suppress(pa.ArrowInvalid):
            words[: last + 1].cast(pa.float64())
            return False
        return True

    try:
        return words.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        index = bisect_left(range(len(words)), True, key=fails)
        raise NotANumber(index, shown[index].as_py()) from None
