"""From a file's bytes to blocks of whole lines, each knowing the number of its first."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

BLOCK = 1 << 23  # bytes that a thread parses at a time
HEAD = 1 << 16  # those that show a file's layout
MIN_HEAD_LINES = 16
MAX_LINE = 1 << 28


def _only_member(file: BinaryIO) -> Any:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise ValueError(f"the archive holds {len(names):,} files; unpack the one that you want")
    return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda file: io.BufferedReader(pa.CompressedInputStream(file, "zstd")),
    ".lz4": lambda file: io.BufferedReader(pa.CompressedInputStream(file, "lz4")),
}
_DAMAGE = OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError


def without_compression(path: str) -> Path:
    whole = Path(path)
    return whole.with_suffix("") if whole.suffix.lower() in DECOMPRESSORS else whole


@contextmanager
def decompressed(file: BinaryIO, path: str) -> Iterator[Any]:
    decompress = DECOMPRESSORS.get(suffix := Path(path).suffix.lower())
    try:
        yield file if decompress is None else decompress(file)
    except _DAMAGE as error:
        is_the_systems = getattr(error, "errno", None) is not None
        if decompress is None or is_the_systems:
            raise
        raise ValueError(f"the data is not whole {suffix} data: {error}") from None


class Block(NamedTuple):
    data: bytes  # UTF-8 lines that each end with "\n"
    first_line: int
    n_lines: int

    @property
    def text(self) -> str:
        return self.data.decode()


class Lines:
    """It stays with bytes: making strings of them would add a fifth to the time."""

    def __init__(self, stream: Any, encoding: str) -> None:
        self._stream = stream
        if encoding != "utf-8":
            self._stream = pa.transcoding_input_stream(
                pa.PythonFile(stream, "r"), encoding, "utf-8"
            )
        self._encoding, self._line, self._partial_line = encoding, 1, b""
        self._last = 0, b""  # the last line that was read and is not empty, after its number
        self._waiting = self._whole_lines(HEAD).removeprefix(codecs.BOM_UTF8)

    def peek(self, n_lines: int) -> list[bytes]:
        """The next lines, which stay unread, but no more than a head is sure to have."""
        self._fill_head()
        return self._waiting.split(b"\n", min(n_lines, MIN_HEAD_LINES))[:-1]

    def skip(self, n_lines: int) -> None:
        first_kept = self._line + n_lines
        while self._line < first_kept and self._waiting:
            self.skip_to(min(first_kept, self._line + self._waiting.count(b"\n")))
            self._waiting = self._waiting or self._whole_lines(HEAD)

    def head(self) -> Block:
        """The next lines, which stay unread."""
        self._fill_head()
        return self._block(self._waiting)

    def skip_to(self, line: int) -> None:
        """Drop the lines of the head that come before `line`."""
        self._waiting, self._line = self._waiting.split(b"\n", line - self._line)[-1], line

    def blocks(self, delimiter: str | None = None, width: int = 0) -> Iterator[Block]:
        """With a delimiter, no block ends inside quotes."""
        size = BLOCK * min(8, 1 + width // 1000)  # each column costs a few calls in each block
        while data := self._waiting + self._whole_lines(size):
            self._waiting = b""
            if delimiter and b'"' in data and any(n.count(b'"') % 2 for n in data.split(b"\n")):
                data = self._with_whole_records(data, delimiter)
            block = self._block(data)
            self._line += block.n_lines
            self._remember_end(block)
            yield block

    def check_last_is_filled(self, delimiter: str = " ", width: int = 1) -> None:
        """For a file that was read to its end, and in which a row may have no values.

        Editors and spreadsheets leave such rows at the end of a file too.
        """
        line, text = self._last
        if width == 1 and line < self._line - 1:
            line, text = self._line - 1, b""
        cells = text.decode().split(delimiter)
        if len(cells) >= width and not any(map(str.strip, cells)):
            raise ValueError(
                f"line {line:,} is blank and is the last, so it may be a row without values or no "
                "row; remove it, or write a value such as NA in it"
            )

    def _remember_end(self, block: Block) -> None:
        data, stop = block.data, len(block.data) - 1
        while stop and data[stop - 1] == ord("\n"):
            stop -= 1
        if stop:
            line = block.first_line + block.n_lines - (len(data) - stop)
            self._last = line, data[data.rfind(b"\n", 0, stop) + 1 : stop]

    def _fill_head(self) -> None:
        while len(self._waiting) < HEAD or self._waiting.count(b"\n") < MIN_HEAD_LINES:
            if not (more := self._whole_lines(HEAD)):
                break
            self._waiting += more

    def _whole_lines(self, size: int) -> bytes:
        """About `size` bytes, and none only at the end."""
        parts, self._partial_line = [self._partial_line], b""
        while data := self._stream.read(size):
            while data.endswith(b"\r") and (more := self._stream.read(1)):
                data += more
            if b"\r" in data:  # Python's csv module doubles it on Windows
                data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if end := data.rfind(b"\n") + 1:
                self._partial_line = data[end:]
                return b"".join([*parts, memoryview(data)[:end]])
            parts.append(data)
            if (len(parts) - 1) * size > MAX_LINE:
                raise ValueError(f"a line exceeds the limit of {MAX_LINE:,} bytes")
        return b"".join([*parts, b"\n"]) if any(parts) else b""

    def _with_whole_records(self, data: bytes, delimiter: str) -> bytes:
        lines = data.splitlines(keepends=True)

        def endless() -> Iterator[str]:
            for number, line in enumerate(lines, 1):
                yield line.decode("latin-1")  # only quotes and delimiters count here
                if number == len(lines):
                    lines.extend(self._whole_lines(HEAD).splitlines(keepends=True))

        records, n_lines = csv.reader(endless(), delimiter=delimiter, strict=True), len(lines)
        while (n_read := records.line_num) < n_lines:
            try:
                next(records)
            except csv.Error as error:
                raise ValueError(
                    f"line {self._line + n_read:,} has a quote that is not closed at the end of "
                    f"its field ({error})"
                ) from None
        self._waiting = b"".join(lines[n_read:])
        return b"".join(lines[:n_read])

    def _block(self, data: bytes) -> Block:
        if not data.isascii():
            try:
                data.decode()
            except UnicodeDecodeError as error:
                raise self._not_text(data, error.start) from None
        if (at := data.find(0)) >= 0:
            raise self._has_nul(data, at)
        # NumPy counts several times as fast as bytes.count, and lets other threads run.
        n_lines = np.count_nonzero(np.frombuffer(data, "u1") == ord("\n"))
        return Block(data, self._line, int(n_lines))

    def _has_nul(self, data: bytes, at: int) -> ValueError:
        if self._line == 1 and 4 * data.count(0) > len(data):  # as in UTF-16, or in binary data
            return self._not_text(data, at)
        line = self._line + data.count(b"\n", 0, at)
        return ValueError(
            f"line {line:,} has a NUL byte, so the file is damaged or is not text; remove the byte"
        )

    def _not_text(self, data: bytes, at: int) -> ValueError:
        line = self._line + data.count(b"\n", 0, at)
        return ValueError(
            f"line {line:,} is not {self._encoding} text, and the file is in no binary format that "
            'this class reads; if it is text, give its encoding=, such as "cp1252" or "utf-16"'
        )
