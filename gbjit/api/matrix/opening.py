"""What a matrix is given, as a source of batches, unless it is in XGBoost's binary form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from gbjit.api.common.memory import MEMORY, Allocator, Cache
from gbjit.api.inputs import readers
from gbjit.api.inputs.readers.options import cache_folder, split_cache
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sources import Source, cache_prefix_of
from gbjit.api.matrix import files
from gbjit.api.matrix.described import MatrixBase


def choose_memory(X: Any, cache_dir: Any) -> Allocator:
    """Return the cache that the arguments ask for, or else that of a matrix."""
    in_uri = split_cache(X)[1]
    if in_uri is not None and cache_dir is not None:
        raise TypeError("the cache is both in the path, after its #, and cache_dir; give it once")
    if in_uri is not None or cache_dir is not None:
        return Cache(in_uri or cache_dir)
    if prefix := cache_prefix_of(X):  # XGBoost's DataIter asks for external memory so
        return Cache(cache_folder(prefix))
    return X._memory if isinstance(X, MatrixBase) else MEMORY


def open_source(
    X: Any,
    fields: Mapping[str, Any],
    file_options: Mapping[str, Any],
    caller: Callable[..., Any],
    n_threads: int,
    known: Schema | None = None,
    n_known: int | None = None,
    extras: tuple[str, ...] = (),
    memory: Allocator = MEMORY,
) -> Source | None:
    """Close the result when done."""
    if not readers.is_path(X):
        readers.refuse_options(X, file_options, caller)
        return None if files.is_xgboosts(X) else Source(X, n_threads, known, extras, memory=memory)
    request = readers.Request.of(X, file_options, caller, memory)
    if files.is_binary(request.path):
        options = {name: own for name, own in request.options.items() if name != "format"}
        replace(request, options=options).check_plain("a binary DMatrix")  # XGBoost needs a format
        return None
    types = fields["feature_types"]
    is_listed = isinstance(types, Iterable) and not isinstance(types, str)
    listed = [j for j, kind in enumerate(types) if kind in ("c", "C")] if is_listed else None
    request = replace(request.given(**fields), categorical=listed, known=known, n_known=n_known)
    if known is not None:
        request = replace(request, inherited=known.origin.file_options)
    return readers.read(request, n_threads)
