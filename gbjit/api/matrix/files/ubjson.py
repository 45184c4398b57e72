"""The part of UBJSON that XGBoost uses for models and for categories. It is big-endian."""

from typing import Any

import numpy as np

from gbjit.api.common.cursor import Cursor

DTYPES = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
CONSTANTS = {b"T": True, b"F": False, b"Z": None}
MARKERS = {np.dtype(dtype).newbyteorder("="): marker for marker, dtype in DTYPES.items()}


def dump(value: Any) -> bytes:
    """A dict, a list, an array of integers or a small integer."""
    if isinstance(value, dict):
        items = (_size(len(key)) + key.encode() + dump(item) for key, item in value.items())
        return b"{" + b"".join(items) + b"}"
    if isinstance(value, list):
        return b"[#" + _size(len(value)) + b"".join(map(dump, value))
    if isinstance(value, np.ndarray):
        marker = MARKERS[value.dtype]
        return b"[$" + marker + b"#" + _size(len(value)) + value.astype(DTYPES[marker]).tobytes()
    return b"i" + bytes([value])


def load(cursor: Cursor) -> Any:
    if cursor.skip(b"{"):
        record = {}
        while not cursor.skip(b"}"):
            key = _text(cursor)
            record[key] = load(cursor)
        return record
    if cursor.skip(b"[$"):
        dtype = _dtype(cursor)
        if not cursor.skip(b"#"):
            raise ValueError("an array in it has no length")
        return np.frombuffer(cursor.take(_integer(cursor) * dtype.itemsize), dtype)
    if cursor.skip(b"[#"):
        return [load(cursor) for _ in range(_integer(cursor))]
    if cursor.skip(b"["):
        items = []
        while not cursor.skip(b"]"):
            items.append(load(cursor))
            cursor.skip(b",")  # not UBJSON, but XGBoost 3.2 writes wide unsigned integers so
        return items
    if cursor.skip(b"S"):
        return _text(cursor)
    for marker, constant in CONSTANTS.items():
        if cursor.skip(marker):
            return constant
    dtype = _dtype(cursor)
    return np.frombuffer(cursor.take(dtype.itemsize), dtype).item()


def _text(cursor: Cursor) -> str:
    return str(cursor.take(_integer(cursor)), "utf-8")


def _size(size: int) -> bytes:
    return b"L" + size.to_bytes(8, "big")


def _dtype(cursor: Cursor) -> np.dtype[Any]:
    if (marker := bytes(cursor.take(1))) not in DTYPES:
        raise ValueError(f"it holds {marker!r} where a type of number belongs")
    return np.dtype(DTYPES[marker])


def _integer(cursor: Cursor) -> int:
    dtype = _dtype(cursor)
    return int.from_bytes(cursor.take(dtype.itemsize), "big", signed=dtype.kind == "i")
