"""Reading XGBoost's binary file. Every size and index is checked before it is used."""

import os
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.cursor import Cursor
from gbjit.api.common.files import FilePath, blaming, opened
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.scalars import check_shape
from gbjit.api.inputs.meta_info import FIELDS, MetaInfo
from gbjit.api.inputs.schema import Levels, Schema
from gbjit.api.inputs.sparse import SparseBatch, check_compressed
from gbjit.api.matrix.files import categories, layout
from gbjit.api.matrix.files.layout import SIZE, Content


def is_binary(path: FilePath) -> bool:
    with opened(path) as file:
        start = file.read(len(layout.TOKEN))
    return bool(start) and layout.TOKEN.startswith(start)  # it may be cut within the token


def read(path: FilePath, n_threads: int, memory: Allocator = MEMORY) -> Content:
    """The rows may hold duplicates, NaN and infinities, as any sparse input may."""
    with opened(path) as file:
        if not layout.TOKEN.startswith(file.read(len(layout.TOKEN))):
            raise ValueError(f"{path} is not a binary DMatrix from XGBoost 1.6 or later")
        content = memory.empty(os.fstat(file.fileno()).st_size, np.uint8).data
        cursor = Cursor(content[: file.readinto(content)], "it")  # type: ignore[attr-defined]
    with blaming(f"{path} is corrupt"), np.errstate(invalid="ignore"):
        *release, n_fields = cursor.unpack(layout.HEADER)
        if n_fields not in (layout.N_OLD_FIELDS, layout.N_OLD_FIELDS + 1):
            raise ValueError(f"it has {n_fields:,} fields, but XGBoost 1.6 to 3.4 write 12 or 13")
        n_rows, n_cols, nnz = (_scalar(cursor, name) for name in layout.SCALARS)
        check_shape(n_rows, n_cols)
        info = _info(n_rows, n_cols, {name: _vector(cursor, name) for name in layout.VECTORS})
        levels: dict[int, Levels] = {}
        lost: list[int] = []
        if n_fields > layout.N_OLD_FIELDS:
            levels, lost = categories.load(_categories(cursor), n_cols, tuple(release))
        indptr, entries = _array(cursor, "<u8"), _array(cursor, layout.ENTRY)
        cursor.finish()
        if not len(indptr) or not nnz == indptr[-1] == len(entries):
            raise ValueError(f"its rows do not have the {nnz:,} entries that it declares")
        indices, values = memory.empty(nnz, np.int32), memory.empty(nnz, np.float32)
        indices[:], values[:] = (
            entries["index"],
            entries["value"],
        )  # too large an index turns negative
        indptr, indices, n_indexed = check_compressed(
            indptr, indices, nnz, n_rows, n_cols, n_threads
        )
    if lost:
        raise ValueError(
            f"in {path}, XGBoost {release[0]}.{release[1]} cut short the non-ASCII category "
            f"names of {Schema(info.feature_names).describe(lost[0])}, so later data could not be "
            "matched to them; give gbjit.DMatrix the frame, or the codes from XGBoost's get_data()"
        )
    rows = SparseBatch(indptr, indices, values, False, n_rows, n_cols, n_indexed, Schema())
    return Content(rows, info, levels)


def _info(n_rows: int, n_cols: int, stored: dict[str, Any]) -> MetaInfo:
    fields = {name: stored[field.in_file] for name, field in FIELDS.items() if field.in_file}
    # The file has one field for both kinds of weights. With groups, XGBoost means theirs.
    ptr = fields["group_ptr"]
    weights = fields["weight"]
    are_of_groups = ptr is not None and weights is not None and len(weights) == len(ptr) - 1
    del fields["weight" if are_of_groups else "group_weight"]
    if ptr is not None:
        fields["group_ptr"] = ptr.ravel()
    info = MetaInfo(n_rows, n_cols)
    info._update(fields)
    return info


def _start(cursor: Cursor, name: str, kind: int, is_scalar: bool) -> None:
    if _string(cursor) != name.encode() or cursor.unpack(layout.KIND) != (kind, is_scalar):
        raise ValueError(f"the field {name} is not in its place, or has the wrong type")


def _scalar(cursor: Cursor, name: str) -> int:
    _start(cursor, name, layout.UINT64, True)
    return cursor.unpack(SIZE)[0]


def _vector(cursor: Cursor, name: str) -> Any:
    """Read a matrix or a list of strings, or None if it is empty."""
    kind = layout.VECTORS[name]
    _start(cursor, name, kind, False)
    height, width = cursor.unpack(layout.DIMENSIONS)
    values: Any
    if kind == layout.TEXT:
        values = [str(_string(cursor), "utf-8") for _ in range(*cursor.unpack(SIZE))]
    else:
        values = _array(cursor, layout.DTYPES[kind])
    if len(values) != height * width or (width != 1 and name not in layout.MATRICES):
        raise ValueError(f"{name} has {len(values):,} values, but the shape {height, width}")
    if not len(values):
        return None
    return values if kind == layout.TEXT else values.reshape(height, width)


def _categories(cursor: Cursor) -> memoryview:
    _start(cursor, layout.CATEGORIES, layout.TEXT, False)
    shape = cursor.unpack(layout.DIMENSIONS)
    content = _string(cursor)
    if shape != (len(content), 1):
        raise ValueError(f"its categories take {len(content):,} bytes, but have the shape {shape}")
    return content


def _string(cursor: Cursor) -> memoryview:
    return cursor.take(*cursor.unpack(SIZE))


def _array(cursor: Cursor, dtype: Any) -> Array:
    return np.frombuffer(cursor.take(cursor.unpack(SIZE)[0] * np.dtype(dtype).itemsize), dtype)
