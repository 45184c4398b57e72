"""Which columns of a table are the label, the weights, the queries and the features."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.inputs.origin import ROLES
from gbjit.api.inputs.readers import following
from gbjit.api.inputs.readers.columns import (
    GROUP,
    IGNORE,
    LABEL,
    WEIGHT,
    Names,
    all_of,
    default_label,
    find_columns,
    given_label,
    given_places,
    named,
)
from gbjit.api.inputs.readers.following import Match
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.schema import Levels, check_unique
from gbjit.api.inputs.selection import feature_mask

NO_COLUMN = -1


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
    label_idx: int  # the features before the label
    record: dict[str, Any]  # the "table" that later files inherit


def assign_roles(request: Request, columns: list[int], header: Names) -> Roles:
    """`columns` are those that count: not, for one, a pandas index."""
    names = None if header is None else _spelled_as_known(request, [header[j] for j in columns])
    check_unique("column names", names or ())
    theirs = request.known.names if request.known else None
    if request.n_known is None:
        match = _first_match(request, len(columns), names)
    elif names and theirs:
        match = following.by_name(request, names, theirs)
    else:
        match = following.by_place(request, len(columns), names, request.n_known)
    places = {role: match.places.get(role, []) for role in ROLES}
    unused = {*places[WEIGHT], *places[GROUP], *places[IGNORE]}
    if unused.intersection(places[LABEL]):
        raise ValueError("the label's column cannot also be a weight, group or ignored column")

    features = [NO_COLUMN if j is None else j for j in match.features]
    feature_names = theirs if names else None
    if names and not theirs and NO_COLUMN not in features:
        feature_names = tuple(names[j] for j in features)
    used = {i: j for i, j in enumerate(features) if j != NO_COLUMN and j not in unused}
    known_levels = request.known.levels if request.known else {}
    categorical = {*known_levels, *_categorical(request, len(features), feature_names)}
    first_label = min(places[LABEL], default=0)
    before_label = range(len(columns)) if len(used) < len(features) else used.values()

    def in_file(found: Iterable[int]) -> list[int]:
        return [j if j == NO_COLUMN else columns[j] for j in found]

    return Roles(
        label=[] if request.to_predict else in_file(places[LABEL]),
        weight=[] if request.to_predict else in_file(places[WEIGHT]),
        group=[] if request.to_predict else in_file(places[GROUP]),
        features=in_file(features),
        unused=frozenset(in_file({*unused, NO_COLUMN})),
        categorical=frozenset(in_file(used[i] for i in categorical if i in used)),
        known_levels={columns[used[i]]: own for i, own in known_levels.items() if i in used},
        names=feature_names,
        label_idx=min(sum(j < first_label for j in before_label), len(features)),
        record=_record(request, len(columns), names, places, used, len(features)),
    )


def _first_match(request: Request, width: int, names: Names) -> Match:
    """For a file without a reference."""
    label = given_label(request, width, names)
    if label is None:
        label = default_label(request, width, names)
    places = {LABEL: label, **given_places(request, width, names, label)}
    dropped = set(label) if request.as_lightgbm else all_of(places)
    return Match(places, [j for j in range(width) if j not in dropped])


def _record(
    request: Request, width: int, names: Names, places: dict[str, list[int]],
    used: dict[int, int], n_features: int,
) -> dict[str, Any]:  # fmt: skip
    """`used` has the column of each feature that is read."""
    if "table" in request.inherited and request.options.keys().isdisjoint(ROLES):
        return request.inherited["table"]
    # Each column is listed once, so that the places add up to the width.
    listed = {role: list(dict.fromkeys(places[role])) for role in (LABEL, WEIGHT)}
    listed[GROUP] = [j for j in places[GROUP] if j not in places[WEIGHT]]
    listed[IGNORE] = sorted(set(range(width)) - all_of(listed) - set(used.values()))
    return {
        "width": width,
        "places": listed,
        "names": {role: [names[j] for j in places[role]] if names else [] for role in ROLES},
        "n_features": n_features,
        "unused": [i for i in range(n_features) if i not in used],
        "in_order": list(used.values()) == sorted(used.values()),
    }


def _spelled_as_known(request: Request, names: list[str]) -> list[str]:
    """A name that differs from the reference's only in letter case is that name."""
    names = list(request.known.spelled(names)) if request.known else names
    theirs = set((request.known and request.known.names) or ())
    lacking = {name.casefold(): name for name in theirs.difference(names)}
    return [name if name in theirs else lacking.get(name.casefold(), name) for name in names]


def _categorical(request: Request, width: int, names: Names) -> list[int]:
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
        return [named(one, names) if isinstance(one, str) else one for one in given]
    return given
