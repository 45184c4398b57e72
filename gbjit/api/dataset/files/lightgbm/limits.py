"""What LightGBM's formats cannot hold: errors where they would be wrong, warnings for a loss."""

import re
from collections.abc import Sequence

from gbjit.api.bins.packed import LAST_MISSING
from gbjit.api.dataset.contents import Contents
from gbjit.api.inputs.meta_info import FIELDS, ORIGIN
from gbjit.api.inputs.notices import notify

_KEPT_FIELDS = "label", "weight", "group_weight", "group_ptr", "feature_names", "feature_types"
# LightGBM refuses JSON's punctuation in names that it is given, and replaces spaces, but checks
# none that it loads. Its model text splits names at spaces and lines, so could not be read back.
_BAD_CHARACTER = re.compile(r'[",:\[\]{}\x00-\x20\ud800-\udfff]')


def check_file(contents: Contents) -> None:
    info = contents.info
    if not info.n_rows or not info.n_features:
        raise ValueError("LightGBM cannot use a file with no rows or no features; use save")
    if info.label is not None and info.label.ndim > 1:
        raise ValueError(
            f"LightGBM's file holds one label for each row, not {info.label.shape[1]:,}; use save"
        )
    _check_reading(contents)
    _check_names(info.feature_names or ())
    lost = [
        "init_score" if name == "base_margin" else name
        for name in FIELDS
        if name in info._fields and name not in _KEPT_FIELDS and FIELDS[name].axis != ORIGIN
    ]
    lost += _lost_levels(contents)
    if contents.raw is not None:
        lost.append("the raw values")
    if info.label is None:
        lost.append("the absence of a label (it gets zeros)")
    _warn("LightGBM's file", lost)


def check_reference(contents: Contents) -> None:
    _check_reading(contents)
    _check_names(contents.info.feature_names or ())
    _warn("a serialized reference", _lost_levels(contents))


def _check_reading(contents: Contents) -> None:
    packed = contents.table.mappers.packed
    if packed.is_rounded.any() or (packed.missing_type == LAST_MISSING).any():
        raise ValueError(
            "LightGBM cannot record that these bins read raw values as XGBoost does, so it would "
            "bin later data otherwise; use save"
        )


def _check_names(names: Sequence[str]) -> None:
    if "" in names or _BAD_CHARACTER.search("".join(names)):
        name = next(name for name in names if not name or _BAD_CHARACTER.search(name))
        raise ValueError(
            f"LightGBM cannot keep the feature name {name!r}: a name must not be empty, or have "
            'a space, a control character or any of ",:[]{}; set info.feature_names to other '
            "names or to None"
        )


def _lost_levels(contents: Contents) -> list[str]:
    levels, names = contents.table.mappers.levels, contents.info.feature_names
    if not levels:
        return []
    first = min(levels)
    more = f" and {len(levels) - 1:,} more" if len(levels) > 1 else ""
    feature = repr(names[first]) if names else first
    return [f"the categories' levels in feature {feature}{more} (later data must hold codes)"]


def _warn(holder: str, lost: list[str]) -> None:
    if lost:
        message = f"{holder} cannot hold {', '.join(lost)}; Dataset.save keeps everything"
        notify(message)
