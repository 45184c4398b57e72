"""LightGBM's side files, which are named as the data is, with a suffix."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from gbjit.api.common.files import opened
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.readers.chunk import Chunk
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.parsing import naming, parse
from gbjit.api.inputs.readers.stream import Lines, without_compression

SUFFIXES = {"weight": ".weight", "group": ".query", "base_margin": ".init", "position": ".position"}


def add_side_files(info: MetaInfo, request: Request, present: Collection[str]) -> None:
    """Set the fields that have a file, other than those that are `present` already."""
    stems = request.path, without_compression(request.path)
    options = {k: v for k, v in request.options.items() if k in ("encoding", "decimal")}
    for name, suffix in SUFFIXES.items():
        found = [path for stem in stems if Path(path := f"{stem}{suffix}").is_file()]
        if found and name not in present:
            if name == "position":
                values, words = _positions(found[0], options)
            else:
                values, words = _numbers(found[0], options), None
            with naming(found[0]):
                if len(values) != info.n_rows and name != "group":
                    raise ValueError(f"there are {len(values):,} rows for {info.n_rows:,} of data")
                info.set_info(**{name: values}, position_ids=words)


def _numbers(path: str, options: dict[str, Any]) -> Any:
    chunks: list[Chunk] = []
    request = Request(path, {"format": "csv", "delimiter": "\t", **options}, is_side_file=True)
    parse(request, 1, lambda _, chunk: chunks.append(chunk))
    lines = np.hstack([chunk.values.lines for chunk in chunks])
    return lines[0] if len(lines) == 1 else lines.T


def _positions(path: str, options: dict[str, Any]) -> tuple[Any, tuple[str, ...]]:
    """Any words, numbered by their first appearance, and the word behind each number."""
    numbers: dict[str, int] = {}
    with opened(path) as file, naming(path):
        lines = Lines(file, options.get("encoding", "utf-8"))
        words = (line.strip() for block in lines.blocks() for line in block.text.split("\n"))
        values = np.fromiter((numbers.setdefault(w, len(numbers)) for w in words if w), np.int32)
    return values, tuple(numbers)
