"""Scanning LibSVM text: `label[:weight] [qid:n] index[:value] ... [# comment]` on each line.

The scan converts indices and short decimal values, which are nearly all of a file. It sets every
other word aside, as the bytes and offsets of an Arrow string array, for a library to convert.
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, signed, unsigned
from gbjit.kernels.jit.structs import Struct

# What a word that was set aside is, unless it is the value of the entry with that number.
LABEL, QID, NO_INDEX = -1, -2, -3
_CONVERTED = -4
INDEX_LIMIT = 2**31 - 1

_TAB, _NEWLINE, _RETURN, _SPACE = b"\t\n\r "
_HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON = b"#+-.09:"
_D, _E, _I, _Q = b"deiq"
_QID_LENGTH = len("qid:")
_LOWER_CASE = 32  # the bit that makes a letter so

# Each of these is a float64 exactly, so one product or quotient of two is rounded correctly.
_MAX_MANTISSA = 2**53
_POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])
_MAX_DIGITS = 18  # more could overflow an int64


class ScannedRows(Struct):
    indptr: Out
    lines: Out  # of each row
    indices: Out
    values: Out
    has_value: Out  # else the entry is a bare index


class WordsAside(Struct):
    bytes: Out
    offsets: Out
    roles: Out  # LABEL, QID, NO_INDEX or an entry
    rows: Out


@inlined
def _byte(text: In, at: int) -> int:
    return signed(text[unsigned(at)])


@inlined
def _ends_word(byte: int) -> bool:
    return byte <= _HASH and (byte in (_SPACE, _HASH) or _TAB <= byte <= _RETURN)


@inlined
def _next_word(text: In, at: int) -> int:
    """Where it starts, or -1 if the line or the part before its comment has no more."""
    while _ends_word(_byte(text, at)):
        if _byte(text, at) == _NEWLINE or _byte(text, at) == _HASH:
            return -1
        at += 1
    return at


@inlined
def _is_qid(text: In, at: int) -> bool:
    return (
        _byte(text, at) | _LOWER_CASE == _Q
        and _byte(text, at + 1) | _LOWER_CASE == _I
        and _byte(text, at + 2) | _LOWER_CASE == _D
        and _byte(text, at + 3) == _COLON
    )


@inlined
def _digits(text: In, at: int, number: int) -> tuple[int, int]:
    """`number` with the digits from `at` on appended, and where they end."""
    while _ZERO <= _byte(text, at) <= _NINE:
        number = 10 * number + _byte(text, at) - _ZERO
        at += 1
    return number, at


@inlined
def _sign(text: In, at: int) -> tuple[int, int]:
    """1 or -1, and where the digits start. It has no branch, as signs follow no pattern."""
    is_minus = signed(_byte(text, at) == _MINUS)
    return 1 - 2 * is_minus, at + is_minus + signed(_byte(text, at) == _PLUS)


@inlined
def _decimal(text: In, at: int) -> tuple[float, int]:
    """The number that starts here and where it ends, or NaN if it cannot be had exactly."""
    sign, start = _sign(text, at)
    mantissa, at = _digits(text, start, 0)
    n_digits = at - start
    exponent = 0
    if _byte(text, at) == _POINT:
        start = at + 1
        mantissa, at = _digits(text, start, mantissa)
        n_digits += at - start
        exponent = start - at
    if _byte(text, at) | _LOWER_CASE == _E:
        power_sign, start = _sign(text, at + 1)
        power, at = _digits(text, start, 0)
        if not 0 < at - start <= _MAX_DIGITS:
            return np.nan, at
        exponent += power_sign * power
    is_exact = mantissa <= _MAX_MANTISSA and abs(exponent) < len(_POWERS_OF_TEN)
    if not (0 < n_digits <= _MAX_DIGITS and is_exact):
        return np.nan, at
    scale = _POWERS_OF_TEN[unsigned(abs(exponent))]
    return sign * (mantissa / scale if exponent <= 0 else mantissa * scale), at


@inlined
def _index(text: In, start: int) -> tuple[int, int]:
    """The index that a word starts with, or -1, and where its digits end."""
    index, at = _digits(text, start, 0)
    is_whole = _byte(text, at) == _COLON or _ends_word(_byte(text, at))
    is_index = is_whole and 0 < at - start <= _MAX_DIGITS and index < INDEX_LIMIT
    return index if is_index else -1, at


@inlined
def _set_aside(text: In, start: int, word: int, word_bytes: Out, word_offsets: Out) -> int:
    """Returns where the word ends."""
    at, to = start, signed(word_offsets[word])
    while not _ends_word(_byte(text, at)):
        word_bytes[unsigned(to)] = text[unsigned(at)]
        at += 1
        to += 1
    word_offsets[word + 1] = to
    return at


@kernel
def scan_lines(
    text: In, has_labels: bool, rows: ScannedRows, aside: WordsAside, counts: Out
) -> None:
    """Write the rows as CSR, the line of each, and the words that are set aside.

    `text` ends with a newline, which stops every loop. There is room for a row on each line, and
    for each word as an entry and as one set aside. Without labels, an empty line is a row.
    `counts` gets the number of rows and that of words set aside.
    """
    indices, values, has_value = rows.indices, rows.values, rows.has_value
    at = line = n_rows = n_entries = n_words = 0
    rows.indptr[0] = aside.offsets[0] = 0
    while at < len(text):
        n_in_line = 0
        start = _next_word(text, at)
        while start >= 0:
            index, at = _index(text, start)
            role = _CONVERTED
            if has_labels and n_in_line == 0:
                role = LABEL
            elif index >= 0:
                value = 1.0
                has_value[unsigned(n_entries)] = _byte(text, at) == _COLON
                if _byte(text, at) == _COLON:
                    start = at + 1
                    value, at = _decimal(text, start)
                if value != value or not _ends_word(_byte(text, at)):
                    role = n_entries
                indices[unsigned(n_entries)] = index
                values[unsigned(n_entries)] = value
                n_entries += 1
            elif _is_qid(text, start):
                role = QID
                start += _QID_LENGTH
            else:
                role = NO_INDEX
            if role != _CONVERTED:
                at = _set_aside(text, start, n_words, aside.bytes, aside.offsets)
                aside.roles[n_words] = role
                aside.rows[n_words] = n_rows
                n_words += 1
            n_in_line += 1
            start = _next_word(text, at)
        has_comment = False
        while _byte(text, at) != _NEWLINE:
            has_comment |= _byte(text, at) == _HASH
            at += 1
        if n_in_line or not (has_labels or has_comment):
            rows.lines[n_rows] = line
            n_rows += 1
            rows.indptr[n_rows] = n_entries
        at += 1
        line += 1
    counts[0] = n_rows
    counts[1] = n_words
