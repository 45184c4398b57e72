"""What a matrix is given, as a source of batches, unless it is in XGBoost's binary form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from gbjit.api.inputs import readers
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sources import Source
from gbjit.api.matrix import files


def open_source(
    X: Any,
    fields: Mapping[str, Any],
    file_options: Mapping[str, Any],
    caller: Callable[..., Any],
    n_threads: int,
    known: Schema | None = None,
    n_known: int | None = None,
    extras: tuple[str, ...] = (),
) -> Source | None:
    """Close the result when done."""
    if not readers.is_path(X):
        readers.refuse_options(X, file_options, caller)
        return None if files.is_xgboosts(X) else Source(X, n_threads, known, extras)
    request = readers.Request.of(X, file_options, caller)
    if files.is_binary(request.path):
        options = {name: own for name, own in request.options.items() if name != "format"}
        replace(request, options=options).check_plain("a binary DMatrix")  # XGBoost needs a format
        return None
    types = fields["feature_types"]
    is_listed = isinstance(types, Iterable) and not isinstance(types, str)
    listed = [j for j, kind in enumerate(types) if kind in ("c", "C")] if is_listed else None
    request = replace(request.given(**fields), categorical=listed, known=known, n_known=n_known)
    return readers.read(request, n_threads)
