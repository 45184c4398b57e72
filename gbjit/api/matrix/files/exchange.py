"""To and from `xgboost.DMatrix`, by a temporary file: the only way that carries category names."""

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.inputs.schema import Schema
from gbjit.api.matrix.files.layout import Content
from gbjit.api.matrix.files.names import as_in_xgboost
from gbjit.api.matrix.files.reading import read
from gbjit.api.matrix.files.writing import save_binary

_BAD_CHARACTER = re.compile(r"[\[\]<\x00]")


def is_xgboosts(X: Any) -> bool:
    xgboost = sys.modules.get("xgboost")
    return xgboost is not None and isinstance(X, xgboost.DMatrix)


def from_xgboost(matrix: Any, n_threads: int, memory: Allocator = MEMORY) -> Content:
    if "Quantile" in str(type(matrix).__mro__):
        raise TypeError(
            "XGBoost's QuantileDMatrix keeps no raw values; for its bins, use "
            "gbjit.QuantileDMatrix(X, cuts=theirs.get_quantile_cut())"
        )
    with tempfile.TemporaryDirectory(dir=memory.folder) as folder:
        path = Path(folder, "matrix")
        matrix.save_binary(path)
        return read(path, n_threads, memory)


def to_xgboost(content: Content, n_threads: int, exact: bool) -> Any:
    try:
        import xgboost
    except ImportError as error:
        raise ImportError("to_xgboost needs the package xgboost; install it") from error
    rows = content.rows
    info = content.info.copy()
    info.feature_names = info.feature_names and as_in_xgboost(info.feature_names)
    for name in filter(_BAD_CHARACTER.search, info.feature_names or ()):
        raise ValueError(
            f"XGBoost cannot train with the feature name {name!r}, as it refuses [, ], < and NUL; "
            "set info.feature_names to other names or to None"
        )
    # The object keeps `missing` itself, and is no reference for later text files.
    content = content._replace(rows=replace(rows, schema=Schema()), info=info)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix")
        save_binary(path, content, xgboost.__version__, exact)
        theirs: Any = xgboost.DMatrix(str(path), nthread=n_threads, silent=True)
    theirs.missing = rows.schema.missing  # as an argument beside a path, it draws a warning
    return theirs
