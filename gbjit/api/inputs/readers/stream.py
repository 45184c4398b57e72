"""From a file's bytes to blocks of whole lines, each knowing the number of its first."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

BLOCK = 1 << 22  # characters that a thread parses at a time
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
    text: str  # lines that each end with "\n"
    first_line: int
    n_lines: int


class Lines:
    def __init__(self, stream: Any, encoding: str, skip_rows: int) -> None:
        # Bad bytes become surrogates, so that the error can name their line.
        self._file = io.TextIOWrapper(stream, encoding, "surrogateescape")
        self._encoding, self._line = encoding, 1
        self._waiting = self._read_line().removeprefix("\ufeff")
        while self._line <= skip_rows and self._waiting:
            self._waiting, self._line = self._read_line(), self._line + 1

    def head(self) -> Block:
        """The next lines, which stay unread."""
        self._waiting += self._file.read(HEAD) + self._read_line()
        while self._waiting.count("\n") < MIN_HEAD_LINES and (line := self._read_line()):
            self._waiting += line
        head = self._block(self._waiting)
        if (at := head.text.find("\0")) >= 0:
            raise self._not_text(head.text, at)
        return head

    def skip_to(self, line: int) -> None:
        """Drop the lines of the head that come before `line`."""
        parts = self._waiting.split("\n", line - self._line)
        self._waiting, self._line = "".join(parts[line - self._line :]), line

    def blocks(self, delimiter: str | None = None, width: int = 0) -> Iterator[Block]:
        """With a delimiter, no block ends inside quotes."""
        size = BLOCK * min(16, 1 + width // 500)  # each column costs a few calls in each block
        while text := self._waiting + self._file.read(size) + self._read_line():
            self._waiting = ""
            if delimiter and '"' in text and any(n.count('"') % 2 for n in text.split("\n")):
                text = self._with_whole_records(text, delimiter)
            block = self._block(text)
            self._line += block.n_lines
            yield block

    def _read_line(self) -> str:
        line = self._file.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise ValueError(f"a line exceeds the limit of {MAX_LINE:,} characters")
        return line

    def _with_whole_records(self, text: str, delimiter: str) -> str:
        more: list[str] = []

        def later_lines() -> Iterator[str]:
            while line := self._read_line():
                more.append(line)
                yield line

        lines = io.StringIO(text).readlines()
        records = csv.reader(chain(lines, later_lines()), delimiter=delimiter, strict=True)
        while (n_read := records.line_num) < len(lines):
            try:
                next(records)
            except csv.Error as error:
                raise ValueError(
                    f"line {self._line + n_read:,} has a quote that is not closed at the end of "
                    f"its field ({error})"
                ) from None
        return text + "".join(more)

    def _block(self, text: str) -> Block:
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError as error:
                raise self._not_text(text, error.start) from None
        text = text if text.endswith("\n") else text + "\n"
        return Block(text, self._line, text.count("\n"))

    def _not_text(self, text: str, at: int) -> ValueError:
        line = self._line + text.count("\n", 0, at)
        return ValueError(
            f"line {line:,} is not {self._encoding} text, and the file is in no binary format that "
            'this class reads; if it is text, give its encoding=, such as "cp1252" or "utf-16"'
        )
