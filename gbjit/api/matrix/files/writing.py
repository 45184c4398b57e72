"""Writing XGBoost's binary file, for releases on either side of 3.1."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from gbjit.api.common.files import FilePath, replacing
from gbjit.api.common.notices import notify
from gbjit.api.inputs import losses
from gbjit.api.inputs.arrays import as_floats
from gbjit.api.inputs.meta_info import FIELDS, MetaInfo
from gbjit.api.inputs.schema import Levels
from gbjit.api.matrix.files import categories, layout
from gbjit.api.matrix.files.layout import SIZE, Content

ENTRIES_AT_ONCE = 1 << 20


def save_binary(path: FilePath, content: Content, version: Any, exact: bool) -> None:
    (rows, info, _) = content
    stamp = _stamp(version)
    fields = _stored_fields(info)
    has_levels = stamp == layout.NEW_STAMP
    levels = _kept_levels(content) if has_levels else {}
    if exact:
        losses.refuse(_losses(content, levels), "XGBoost's matrix", "a pickle")
    _check_weights(info)
    with replacing(path) as file:
        file.write(layout.TOKEN + layout.HEADER.pack(*stamp, layout.N_OLD_FIELDS + has_levels))
        sizes = rows.n_rows, rows.n_cols, len(rows.values)
        for name, size in zip(layout.SCALARS, sizes, strict=True):
            file.write(_start(name, layout.UINT64, True) + SIZE.pack(size))
        for name in layout.VECTORS:
            file.writelines(_vector(name, fields.get(name)))
        if has_levels:
            names = categories.dump(levels, rows.n_cols)
            file.write(_start(layout.CATEGORIES, layout.TEXT, False))
            file.write(layout.DIMENSIONS.pack(len(names), 1) + _string(names))
        file.writelines([SIZE.pack(len(rows.indptr)), rows.indptr.astype("<u8").data])
        file.write(SIZE.pack(len(rows.values)))
        for start in range(0, len(rows.values), ENTRIES_AT_ONCE):
            span = slice(start, start + ENTRIES_AT_ONCE)
            entries = np.empty(len(rows.values[span]), layout.ENTRY)
            entries["index"], entries["value"] = rows.indices[span], rows.values[span]
            file.write(entries.data)


def _stamp(version: Any) -> tuple[int, int, int]:
    if not isinstance(version, str):
        raise TypeError(f'version must be a string such as "3.1", not {version!r}')
    found = re.match(r"(\d+)\.(\d+)", version)
    release = tuple(map(int, found.groups())) if found else ()
    if release < layout.OLD_STAMP[:2]:
        raise ValueError(f'version must be a release of XGBoost from "1.6" on, not {version!r}')
    return layout.OLD_STAMP if release < layout.NEW_STAMP[:2] else layout.NEW_STAMP


def _check_weights(info: MetaInfo) -> None:
    if info.weight is None or info.group_ptr is None or (np.diff(info.group_ptr) == 1).all():
        return
    if info.n_rows == len(info.group_ptr) - 1:
        raise ValueError("with as many groups as rows, weight would be read as group_weight")
    # Nothing is lost: the file keeps them, and XGBoost raises if it is asked to train.
    notify(
        "XGBoost trains only with one weight for each group, so give it group_weight, not weight"
    )


def _stored_fields(info: MetaInfo) -> dict[str | None, Any]:
    if info.weight is not None and info.group_weight is not None:
        raise ValueError("XGBoost's matrix has one field for weight and group_weight; unset one")
    fields = {FIELDS[name].in_file: value for name, value in info._fields.items()}
    if info.base_margin is not None:
        fields["base_margin"] = as_floats(info.base_margin, np.float32)
        if np.isinf(fields["base_margin"]).any():
            raise ValueError("base_margin is too large for XGBoost's matrix, which holds float32")
    return fields


def _kept_levels(content: Content) -> dict[int, Levels]:
    types = content.info.feature_types
    return {
        j: own
        for j, own in content.levels.items()
        if types and types[j] == "c" and categories.can_hold(own)
    }


def _losses(content: Content, kept: dict[int, Levels]) -> list[str]:
    rows, info, levels = content
    marker = rows.schema.missing
    lost = [name for name in info._fields if not FIELDS[name].in_file]
    if marker is not None and not np.isnan(marker):
        lost.append(f"missing={marker:g} (later data must have NaN in its place)")
    lost += losses.lost_levels({j: levels[j] for j in levels.keys() - kept}, info.feature_names)
    return lost + losses.lost_file_options(
        rows.schema.origin, info.feature_names, keeps_label=False
    )


def _vector(name: str, value: Any) -> Iterator[Any]:
    kind = layout.VECTORS[name]
    yield _start(name, kind, False)
    if value is None:
        yield layout.DIMENSIONS.pack(0, name not in layout.MATRICES) + SIZE.pack(0)
    elif kind == layout.TEXT:
        yield layout.DIMENSIONS.pack(len(value), 1) + SIZE.pack(len(value))
        yield from (_string(text.encode()) for text in value)
    else:
        yield layout.DIMENSIONS.pack(*(*value.shape, 1)[:2]) + SIZE.pack(value.size)
        yield value.astype(layout.DTYPES[kind]).tobytes()


def _start(name: str, kind: int, is_scalar: bool) -> bytes:
    return _string(name.encode()) + layout.KIND.pack(kind, is_scalar)


def _string(content: bytes) -> bytes:
    return SIZE.pack(len(content)) + content
