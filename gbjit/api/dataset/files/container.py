"""A file of a JSON record and arrays, laid out so that the arrays can be mapped into memory.

    token | version | header size | header | array | array ... | CRC-32 of all that precedes it

The header is {"record": ..., "arrays": {section: {name: [dtype, shape]}}}. Arrays follow in that
order, little-endian, each on the next 64-byte boundary, so no offset is stored and none overlap.
Raise VERSION, and migrate, when this layout or a stored field changes.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.files import FilePath, blaming, check_file_version, replacing
from gbjit.api.common.scalars import as_integer

TOKEN = b"\x89gbjit dataset\r\n"  # no text file starts so, and a text-mode transfer spoils it
VERSION = 3  # 1 lacks position_ids and label_idx, and 2 the origin; all have defaults
ALIGNMENT = 64
PREAMBLE = struct.Struct(f"<{len(TOKEN)}sQQ")
CHECKSUM = struct.Struct("<I")

_DTYPES = {np.dtype(f"<{code}").str for code in "?bBhHiIqQefd"}
_CHUNK_VALUES = 1 << 18  # copied at a time, if an array is not in the order of the file
_CONTIGUOUS: Any = ["readonly", "contig"]  # NumPy's type hints misspell the second

Sections = Mapping[str, Mapping[str, Array]]


def write(path: FilePath, record: Mapping[str, Any], sections: Sections) -> None:
    with replacing(path) as file:
        checksum = 0
        for chunk in _chunks(record, sections):
            file.write(chunk)
            checksum = zlib.crc32(chunk, checksum)
        file.write(CHECKSUM.pack(checksum))


def read(path: FilePath, content: memoryview) -> tuple[dict[str, Any], Sections]:
    """Return the record, and the arrays as views of `content`."""
    end = len(content) - CHECKSUM.size
    if end < PREAMBLE.size:
        raise ValueError(f"{path} is corrupt: it is cut short")
    _, version, header_size = PREAMBLE.unpack_from(content)
    check_file_version(path, version, VERSION)
    with blaming(f"{path} is corrupt"):
        if (zlib.crc32(content[:end]),) != CHECKSUM.unpack_from(content, end):
            raise ValueError("its checksum is wrong, so it was cut short or changed")
        at = PREAMBLE.size + header_size
        if at > end:
            raise ValueError("its header is longer than the file")
        header = json.loads(bytes(content[PREAMBLE.size : at]))
        sections: dict[str, dict[str, Array]] = {}
        for section, described in header["arrays"].items():
            arrays = sections[section] = {}
            for name, (dtype, shape) in described.items():
                at += -at % ALIGNMENT
                arrays[name] = _view(content[at:end], name, dtype, shape)
                at += arrays[name].nbytes
        if at != end:
            raise ValueError("its arrays do not end where the file does")
        return header["record"], sections


def _chunks(record: Mapping[str, Any], sections: Sections) -> Iterator[Any]:
    described = {
        section: {name: (_stored_dtype(array), array.shape) for name, array in arrays.items()}
        for section, arrays in sections.items()
    }
    # With escapes, two lone surrogates in a name would come back as one character.
    text = json.dumps({"record": record, "arrays": described}, ensure_ascii=False)
    header = text.encode(errors="surrogatepass")
    yield PREAMBLE.pack(TOKEN, VERSION, len(header))
    yield header
    at = PREAMBLE.size + len(header)
    for arrays in sections.values():
        for array in arrays.values():
            yield bytes(-at % ALIGNMENT)
            at += -at % ALIGNMENT + array.nbytes
            yield from np.nditer(
                array, ["external_loop", "buffered", "zerosize_ok"], _CONTIGUOUS,
                _stored_dtype(array), order="C", buffersize=_CHUNK_VALUES,
            )  # fmt: skip


def _stored_dtype(array: Array) -> str:
    dtype = array.dtype.newbyteorder("<").str
    if dtype not in _DTYPES:
        raise TypeError(f"a file cannot hold an array of {array.dtype}")
    return dtype


def _view(content: memoryview, name: str, dtype: Any, shape: Any) -> Array:
    if dtype not in _DTYPES or len(shape) > 8:
        raise ValueError(f"the array {name!r} is of an unknown kind")
    size = math.prod(as_integer(f"a size of {name!r}", n, 0, 2**63 - 1) for n in shape)
    if size * np.dtype(dtype).itemsize > len(content):
        raise ValueError(f"the array {name!r} is longer than the file")
    array = np.frombuffer(content, dtype, size).reshape(shape)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
