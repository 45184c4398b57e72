"""A text file's lines, in the encoding and from the line that the user or the reference says."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

from gbjit.api.common.files import opened
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.stream import Lines, decompressed

_ONLY_NUMBERS = re.compile(rb"(?:[-+.,:;|\s\"]|\d[eE]?|qid|NA|nan)*+")


def open_lines(request: Request, stream: Any) -> tuple[Lines, Mapping[str, Any]]:
    """Also returns the "text" that later files inherit."""
    theirs = request.inherited.get("text", {})
    encoding = request.options.get("encoding") or _inherited_encoding(request.path, theirs)
    lines = Lines(stream, encoding)
    n_skipped = request.options.get("skip_rows")
    if n_skipped is None:
        n_skipped = _inherited_skip(lines, theirs)
    skipped = lines.peek(n_skipped)
    lines.skip(n_skipped)
    return lines, {
        "encoding": encoding,
        "skip_rows": n_skipped,
        "skipped_checksum": _checksum(skipped),
        "skipped_numbers": any(map(_could_be_row, skipped)),
    }


def _inherited_encoding(path: str, theirs: Mapping[str, Any]) -> str:
    """The reference's, unless this file is UTF-8, which that would garble without an error."""
    encoding = theirs.get("encoding", "utf-8")
    if encoding != "utf-8":
        with opened(path) as file, decompressed(file, path) as stream:
            try:
                # Some encodings look like ASCII but for their escapes.
                if not any(b"\x1b" in block.data for block in Lines(stream, "utf-8").blocks()):
                    return "utf-8"
            except ValueError:
                pass
    return encoding


def _inherited_skip(lines: Lines, theirs: Mapping[str, Any]) -> int:
    """The reference's, if this file starts as that did. Otherwise it would drop rows."""
    n_skipped = theirs.get("skip_rows", 0)
    top = lines.peek(n_skipped)
    if not top or _checksum(top) == theirs["skipped_checksum"]:
        return n_skipped
    if theirs["skipped_numbers"] and _could_be_row(top[0]):
        raise ValueError(
            f"line 1 could be a row, but the reference's file had skip_rows={n_skipped}; give "
            "skip_rows= for this one, even if it is 0"
        )
    return 0


def _checksum(lines: list[bytes]) -> int:
    return zlib.crc32(b"\n".join(lines))


def _could_be_row(line: bytes) -> bool:
    return bool(re.search(rb"\d", line) and _ONLY_NUMBERS.fullmatch(line))
