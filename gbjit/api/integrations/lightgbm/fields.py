"""A dataset's fields, in the shapes that LightGBM takes and gives."""

from collections.abc import Sequence
from itertools import chain, count
from typing import Any

import numpy as np

from gbjit.api.common.scalars import as_choice
from gbjit.api.inputs import groups
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.meta_info import MetaInfo

NAMES = {
    "label": "label", "group": "group_ptr", "weight": "weight", "init_score": "base_margin",
    "position": "position",
}  # fmt: skip


def spelled(names: Sequence[str] | None, n_features: int) -> list[str]:
    if names is None:
        return [f"Column_{j}" for j in range(n_features)]
    return [name.replace(" ", "_") for name in names]


def apart(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A name that is taken becomes "D2_name", or else "D3_name"."""
    used, renamed = set(taken), []
    for name in names:
        choices = chain([name], (f"D{k}_{name}" for k in count(2)))
        renamed.append(next(choice for choice in choices if choice not in used))
        used.add(renamed[-1])
    return renamed


def as_label(given: Any) -> Any:
    label = as_numbers("label", given)
    if label.ndim == 2 and label.shape[1] > 1:
        raise ValueError(f"label must be one column, not {label.shape[1]:,}")
    return label


def write(info: MetaInfo, name: str, value: Any) -> None:
    name = as_choice("field_name", name, NAMES)
    if value is not None and name == "label":
        value = as_label(value)
    elif value is not None and name == "group":
        value = groups.group_ptr_of(value, info.n_rows)
    elif value is not None and name == "init_score":
        value = as_numbers(name, value)
        if value.ndim == 1 and 0 < info.n_rows < len(value) and len(value) % info.n_rows == 0:
            value = value.reshape(-1, info.n_rows).T  # class after class
    setattr(info, NAMES[name], value)


def read(info: MetaInfo, name: str) -> Any:
    """A copy, as from `get_field`: groups come as offsets, and no labels as zeros."""
    name = as_choice("field_name", name, NAMES)
    if (value := getattr(info, NAMES[name])) is None:
        return np.zeros(info.n_rows, np.float32) if name == "label" else None
    if name == "position":  # LightGBM numbers them as they first occur
        _, firsts, places = np.unique(value, return_index=True, return_inverse=True)
        value = firsts.argsort().argsort()[places]
    return value.astype(np.int32 if name in ("group", "position") else value.dtype)


def as_given(info: MetaInfo, name: str) -> Any:
    """As `write` takes it."""
    if getattr(info, NAMES[name]) is None:
        return None
    return np.diff(read(info, name)) if name == "group" else read(info, name)
