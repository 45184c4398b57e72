"""One pass over a file: choose its format's reader, and run its jobs side by side."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from gbjit.api.common.files import opened
from gbjit.api.common.jobs import in_order
from gbjit.api.common.progress import progress_bar
from gbjit.api.common.spool import temporary_file, writing_in
from gbjit.api.inputs.readers import layout, parquet
from gbjit.api.inputs.readers.chunk import Chunk, Reader
from gbjit.api.inputs.readers.delimited import DelimitedReader
from gbjit.api.inputs.readers.libsvm import LibsvmReader
from gbjit.api.inputs.readers.opening import open_lines
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.stream import BLOCK, decompressed, without_compression

Record = Mapping[str, Any]  # sections of what later files inherit


def parse(
    request: Request, n_threads: int, keep: Callable[[Reader, Chunk], None]
) -> tuple[Reader, Record]:
    """Hand `keep` each chunk that has rows, in order. Returns the reader, and how it began."""
    with opened(request.path) as file, naming(request.path), ExitStack() as stack:
        reader, record = _choose(request, file, stack)
        size = os.fstat(file.fileno()).st_size
        bar = stack.enter_context(progress_bar(f"reading {Path(request.path).name}", "B", size))
        for chunk in in_order(reader.jobs(), n_threads):
            if len(chunk.places):
                reader.note(chunk)
                keep(reader, chunk)
            bar.update(max(0, (size if file.closed else file.tell()) - bar.n))
    return reader, record


@contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError) as error:
        kind = next(own for own in (ValueError, TypeError, IndexError) if isinstance(error, own))
        raise kind(f"in {path}, {error}") from None


def _choose(request: Request, file: BinaryIO, stack: ExitStack) -> tuple[Reader, Record]:
    options = request.options
    kind = options.get("format")
    # pandas suggests names such as "a.parquet.gz" for a file that is compressed inside.
    stream = file if _is_parquet(file) else stack.enter_context(decompressed(file, request.path))
    if kind == "parquet" or (kind is None and _is_parquet(stream)):
        if stream is not file:  # Parquet is read from its end
            stream = stack.enter_context(_unpacked(stream, request.memory.folder))
        stack.enter_context(_damaged_parquet())
        return parquet.ParquetReader(request.for_kind("parquet"), stream), {}

    lines, text = open_lines(request, stream)
    head = lines.head()
    if kind is None and layout.is_libsvm(head, request):
        if without_compression(request.path).suffix.lower() in (".csv", ".tsv"):
            stack.enter_context(_suggesting_libsvm())
        else:
            kind = "libsvm"
    if kind == "libsvm":
        return LibsvmReader(request.for_kind("libsvm"), lines, head), {"text": text}
    return DelimitedReader(request.for_kind("csv"), lines, head), {"text": text}


@contextmanager
def _suggesting_libsvm() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            'the lines look like LibSVM, but the name says CSV; if they are, pass format="libsvm". '
            f"As a table, {error}"
        ) from None


@contextmanager
def _unpacked(stream: Any, cache_dir: Path | None) -> Iterator[Any]:
    with temporary_file(cache_dir) as file:
        while block := stream.read(BLOCK):
            with writing_in(cache_dir):
                file.write(block)
                file.flush()
        yield file


def _is_parquet(stream: Any) -> bool:
    return stream.peek(len(parquet.TOKENS[0])).startswith(parquet.TOKENS)


@contextmanager
def _damaged_parquet() -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None) is not None:
            raise
        raise ValueError(f"the Parquet data cannot be read: {error}") from None
