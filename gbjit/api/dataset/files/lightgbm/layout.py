"""How LightGBM lays out its bytes.

    file       token | header | labels, weights, queries | group ... | raw values, if has_raw
    reference  token | version | header | group ...
    group      flags | its members' mappers | one store, or one for each member if multi-value

A section starts with its size. All is little-endian, and nearly every field is padded to 8 bytes.
A reference has no stores. Usable features are listed group by group, which is their inner order.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from gbjit.api.common import cursor
from gbjit.api.common.arrays import Array

FILE_TOKEN = b"______LightGBM_Binary_File_Token______\n\0"
REFERENCE_TOKEN = b"______LightGBM_Binary_Serialized_Token______\n\0\0\0"
REFERENCE_VERSION = b"v1\0\0\0\0\0\0"

SIZE = struct.Struct("<Q")
COUNT = struct.Struct("<I4x")  # signed upstream; read so, a negative one is merely too large
GROUP = struct.Struct("<?7x?7x?7xI4x")  # is multi-value, is dense multi-value, is sparse, members

SPARSE_RATE = 0.7  # from which a member of a multi-value group has a sparse store
UNRECORDED_OPTIONS = "data_random_seed", "feature_pre_filter", "min_data_in_leaf"


def padded(size: Any) -> Any:
    return size + -size % 8


def default_names(n_features: int) -> list[str]:
    return list(map("Column_{}".format, range(n_features)))


class Cursor(cursor.Cursor):
    def count(self) -> int:
        return COUNT.unpack(self.take(COUNT.size))[0]

    def array(self, dtype: str, length: int) -> Array:
        size = length * np.dtype(dtype).itemsize
        return np.frombuffer(self.take(size, -size % 8), dtype)

    def section(self, name: str) -> "Cursor":
        return Cursor(self.take(*self.unpack(SIZE)), name)


def field(array: Any, dtype: str) -> bytes:
    content = np.asarray(array).astype(dtype, copy=False).tobytes()
    return content.ljust(padded(len(content)), b"\0")


def section(*parts: Any) -> list[Any]:
    """Return the parts, which are bytes or arrays of bytes, after their size."""
    return [SIZE.pack(sum(map(len, parts))), *parts]


def interleave(parts: Sequence[tuple[Array | None, Any]]) -> Array:
    """Join records that each have a stretch of every part, without a loop over records.

    A part is its values for all the records, or None for zeros, and the bytes it has in each.
    """
    sizes = np.column_stack(np.broadcast_arrays(*(size for _, size in parts)))
    owners = np.tile(np.arange(len(parts), dtype=np.uint8), len(sizes)).repeat(sizes.ravel())
    content = np.zeros(len(owners), np.uint8)
    for number, (values, _) in enumerate(parts):
        if values is not None and len(values):
            content[owners == number] = values.view(np.uint8)
    return content
