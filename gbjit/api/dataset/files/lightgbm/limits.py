"""What LightGBM's formats cannot hold: what it could not use, and what would be lost."""

import re
from collections.abc import Sequence

from gbjit.api.bins.mapper import LAST_MISSING
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs import losses
from gbjit.api.inputs.meta_info import FIELDS, ORIGIN

_KEEPER = "Dataset.save"
_KEPT_FIELDS = "label", "weight", "group_weight", "group_ptr", "feature_names", "feature_types"
# LightGBM refuses JSON's punctuation in names that it is given, and replaces spaces, but checks
# none that it loads. Its model text splits names at spaces and lines, so could not be read back.
_BAD_CHARACTER = re.compile(r'[",:\[\]{}\x00-\x20\ud800-\udfff]')


def check_file(state: DatasetState, exact: bool) -> None:
    info = state.info
    if not info.n_rows or not info.n_features:
        raise ValueError("LightGBM cannot use a file with no rows or no features; use save")
    if info.label is not None and info.label.ndim > 1:
        raise ValueError(
            f"LightGBM's file holds one label for each row, not {info.label.shape[1]:,}; use save"
        )
    _check_names(info.feature_names or ())
    if exact:
        _check_reading(state)
        losses.refuse(_lost_fields(state) + _lost_matching(state), "LightGBM's file", _KEEPER)


def check_reference(state: DatasetState, exact: bool) -> None:
    _check_names(state.info.feature_names or ())
    if exact:
        _check_reading(state)
        losses.refuse(_lost_matching(state), "a serialized reference", _KEEPER)


def _check_reading(state: DatasetState) -> None:
    mappers = state.table.mappers
    if mappers.is_rounded.any() or (mappers.missing_type == LAST_MISSING).any():
        raise ValueError(
            "LightGBM cannot record that these bins read raw values as XGBoost does, so it would "
            "bin later data otherwise; use save, or pass exact=False to accept that"
        )


def _check_names(names: Sequence[str]) -> None:
    if "" in names or _BAD_CHARACTER.search("".join(names)):
        name = next(name for name in names if not name or _BAD_CHARACTER.search(name))
        raise ValueError(
            f"LightGBM cannot keep the feature name {name!r}: a name must not be empty, or have "
            'a space, a control character or any of ",:[]{}; set info.feature_names to other '
            "names or to None"
        )


def _lost_fields(state: DatasetState) -> list[str]:
    info = state.info
    lost = [
        "init_score" if name == "base_margin" else name
        for name in FIELDS
        if name in info._fields and name not in _KEPT_FIELDS and FIELDS[name].axis != ORIGIN
    ]
    if state.raw is not None:
        lost.append("the raw values")
    if info.label is None:
        lost.append("the absence of a label (it would get zeros)")
    return lost + losses.lost_file_options(state.origin, info.feature_names, keeps_label=True)


def _lost_matching(state: DatasetState) -> list[str]:
    """List what later frames would no longer be matched by."""
    names = state.info.feature_names
    lost = losses.lost_levels(state.table.mappers.levels, names)
    places = {name: j for j, name in enumerate(names or ())}
    if any(places.get(name, j) != j for j, name in enumerate(state.column_names or ())):
        lost.append("the frame's column names, which feature_name gave to other columns")
    return lost
