"""Which columns of a table are the label, the weights, the queries and the features."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.inputs.notices import notify
from gbjit.api.inputs.readers.options import ROLES, Request
from gbjit.api.inputs.scalars import as_index, nearest_name
from gbjit.api.inputs.schema import Levels, check_unique
from gbjit.api.inputs.selection import feature_mask

_LABEL_NAMES = "label", "target", "y"


class Roles(NamedTuple):
    """All by their place in the file."""

    label: list[int]
    weight: list[int]  # one or none
    group: list[int]
    features: list[int]
    unused: frozenset[int]  # features that only keep their place, as in LightGBM
    categorical: frozenset[int]  # features that may hold text
    known_levels: dict[int, Levels]  # the reference's
    names: tuple[str, ...] | None  # of the features
    named: dict[str, tuple[str, ...]]  # the columns of each role, if they have names


def assign_roles(request: Request, columns: list[int], header: Sequence[str] | None) -> Roles:
    """`columns` are those that count: not, for one, a pandas index."""
    names = None if header is None else _spelled_as_known(request, [header[j] for j in columns])
    check_unique("column names", names or ())
    counted = list(range(len(columns)))
    if names is not None:  # the reference's columns may have had another order
        request = replace(request, options={**request.options, **_inherited(request, names)})
    label = _label(request, counted, names)
    rest = sorted(set(counted) - set(label))
    numbered = rest if request.as_lightgbm else counted
    weight, group, ignored = (
        find_columns(role, request.options.get(role), numbered, names) for role in ROLES[1:]
    )
    for role, found in ("weight_column", weight), ("group_column", group):
        if len(found) > 1:
            raise ValueError(f"{role} must be one column, not {len(found)}")
    if set(label) & {*weight, *group, *ignored}:
        raise ValueError("the label's column cannot also be a weight, group or ignored column")
    unused = {*weight, *group, *ignored}
    features = rest if request.as_lightgbm else [j for j in rest if j not in unused]
    feature_names = None if names is None else tuple(names[j] for j in features)
    known_levels = _known_levels(request, len(features), feature_names)
    categorical = {*known_levels, *_categorical(request, len(features), feature_names)}
    found_by_role = zip(ROLES, (label, weight, group, ignored), strict=True)
    named = {role: tuple(names[j] for j in own) for role, own in found_by_role} if names else {}

    def in_file(found: Iterable[int]) -> list[int]:
        return [columns[j] for j in found]

    return Roles(
        in_file(label), in_file(weight), in_file(group), in_file(features),
        frozenset(in_file(unused)), frozenset(in_file({features[i] for i in categorical} - unused)),
        {columns[features[i]]: levels for i, levels in known_levels.items()}, feature_names, named,
    )  # fmt: skip


def find_columns(
    role: str, given: Any, numbered: Sequence[int], names: Sequence[str] | None
) -> list[int]:
    """From numbers into `numbered`, names, or LightGBM's "0,2" and "name:a,b"."""
    if given is None:
        return []
    if isinstance(given, tuple):
        return [j for one in given for j in find_columns(role, one, numbered, names)]
    try:
        if not isinstance(given, str):
            return [numbered[as_index("column", given, len(numbered))]]
        text = given if given in (names or ()) else given.removeprefix("name:")
        if text in (names or ()):
            return [_named(text, names)]
        parts = [part.strip() for part in text.split(",")]
        if text == given and all(part.removeprefix("-").isdecimal() for part in parts):
            return [numbered[as_index("column", int(part), len(numbered))] for part in parts]
        return [_named(part, names) for part in parts]
    except (ValueError, TypeError, IndexError) as error:
        last = f", the last of which is {len(numbered) - 1}" * isinstance(error, IndexError)
        raise type(error)(f"{role} is {given!r}, but {error}{last}") from None


def _named(name: str, names: Sequence[str] | None) -> int:
    if names is None:
        raise ValueError("the file has no header; if it has one of numbers, pass header=True")
    alike = [j for j, own in enumerate(names) if own == name]
    alike = alike or [j for j, own in enumerate(names) if own.casefold() == name.casefold()]
    if len(alike) != 1:
        raise ValueError(f"no column is named {name!r}{nearest_name(name, names)}")
    return alike[0]


def _spelled_as_known(request: Request, names: list[str]) -> list[str]:
    """A name that differs from the reference's only in letter case is that name."""
    theirs = set((request.known and request.known.names) or ())
    lacking = {name.casefold(): name for name in theirs.difference(names)}
    return [name if name in theirs else lacking.get(name.casefold(), name) for name in names]


def _inherited(request: Request, names: list[str]) -> dict[str, tuple[str, ...]]:
    named = dict(request.named)
    if request.known and set(names) == set(request.known.names or ()) and "label_column" in named:
        named["label_column"] = ()  # a file to predict
    return named


def _label(request: Request, counted: list[int], names: list[str] | None) -> list[int]:
    if "label_column" in request.options or not request.as_lightgbm:
        return find_columns("label_column", request.options.get("label_column"), counted, names)
    theirs = set((request.known and request.known.names) or ())
    if names and theirs and theirs <= set(names) and len(names) <= len(theirs) + 1:
        extra = [j for j in counted if names[j] not in theirs]
        if extra and extra != [0] and names[extra[0]].lower() not in _LABEL_NAMES:
            notify(
                f"in {request.path}, the label is {names[extra[0]]!r}, which the reference lacks; "
                "choose with label_column="
            )
        return extra
    if "label" in request.given_fields:
        raise TypeError(
            "label is given, but column 0 is the label by default; pass label_column=None if it "
            "is a feature, or label_column=0 to drop it"
        )
    if names and names[0].lower() not in _LABEL_NAMES:
        for name in [name for name in names if name.lower() in _LABEL_NAMES][:1]:
            notify(
                f"in {request.path}, the label is {names[0]!r}, which is column 0, and not "
                f"{name!r}; choose with label_column="
            )
    return counted[:1]


def _known_levels(request: Request, width: int, names: Sequence[str] | None) -> dict[int, Levels]:
    known = request.known
    if known is None:
        return {}
    if known.names is None or names is None:
        return {j: levels for j, levels in known.levels.items() if j < width}
    by_name = {known.names[j]: levels for j, levels in known.levels.items()}
    return {j: by_name[name] for j, name in enumerate(names) if name in by_name}


def _categorical(request: Request, width: int, names: Sequence[str] | None) -> list[int]:
    if request.categorical is None:
        return []
    if request.known is not None and request.as_lightgbm:  # the reference's levels decide
        return []
    names = request.feature_names if len(request.feature_names or ()) == width else names
    listed = listed_features(request.categorical, width, names)
    return np.flatnonzero(feature_mask(listed, width, names)).tolist()


def listed_features(given: Any, width: int, names: Sequence[str] | None) -> Any:
    """`categorical_feature`, with names and LightGBM's spellings for files turned into numbers."""
    if isinstance(given, str) and given != "auto":
        return find_columns("categorical_feature", given, range(width), names)
    if isinstance(given, list | tuple) and names is not None:
        return [_named(one, names) if isinstance(one, str) else one for one in given]
    return given
