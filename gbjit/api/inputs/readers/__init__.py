"""CSV, TSV, LibSVM and Parquet files as a source of batches.

A file is parsed once, a block at a time on each thread, and its numbers wait in a temporary file.
Only then is its shape known: its rows, a LibSVM file's width, a text column's categories.
"""

from gbjit.api.common.extras import needing
from gbjit.api.inputs.readers.inherited import checked_inherited
from gbjit.api.inputs.readers.options import FileOptions, Request, is_path, refuse_options
from gbjit.api.inputs.sources import Source

__all__ = ["FileOptions", "Request", "checked_inherited", "is_path", "read", "refuse_options"]


def read(request: Request, n_threads: int) -> Source:
    """Close the result when done."""
    with needing("files", f"reading {request.path} as text or Parquet"):
        import pyarrow  # noqa: F401
    from gbjit.api.inputs.readers.source import FileSource

    return FileSource(request, n_threads)
