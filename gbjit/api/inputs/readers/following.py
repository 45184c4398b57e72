"""Finding a reference's features in a later table, which may lack its other columns."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from gbjit.api.inputs.origin import ROLES, Origin
from gbjit.api.inputs.readers.columns import (
    IGNORE,
    LABEL,
    Names,
    Places,
    all_of,
    check_label,
    default_label,
    given_label,
    given_places,
    named_alike,
)
from gbjit.api.inputs.readers.label_names import is_label_name
from gbjit.api.inputs.readers.options import Request

_ASK = "give label_column= (None if there is no label), and any other column that is no feature"


class Match(NamedTuple):
    places: Places
    features: list[int | None]  # the column of each; None for one that the reference never used


def later_widths(request: Request) -> range:
    """Those that a table with the reference's features may have."""
    n_features = request.n_known or 0
    if table := request.inherited.get("table"):
        return range(n_features - len(table["unused"]), table["width"] + 1)
    return range(n_features, n_features + 1 + request.as_lightgbm)


def by_name(request: Request, names: Sequence[str], theirs: Sequence[str]) -> Match:
    table = request.inherited.get("table")
    old_names = table["names"] if table else {}
    places = {
        role: [j for name in own for j in named_alike(name, names)]
        for role, own in old_names.items()
    }
    unused = _unused_names(request, theirs)
    column_of = {name: j for j, name in enumerate(names)}
    if lacking := [name for name in theirs if name not in column_of and name not in unused]:
        raise ValueError(f"the header lacks columns that the earlier data had: {lacking}")
    known = {column_of.get(name) for name in theirs}
    others = [j for j in range(len(names)) if j not in known]

    old_columns = all_of(places)
    label = given_label(request, len(names), names)
    likely = places.get(LABEL) or [j for j in others if j not in old_columns][:1]
    given = given_places(request, len(names), names, likely if label is None else label)
    if label is not None:
        given[LABEL] = label
    taken = all_of(given)
    places = {role: [j for j in own if j not in taken] for role, own in places.items()} | given
    taken = old_columns | taken
    if (extra := [j for j in others if j not in taken]) and not request.to_predict:
        if label is None and not places.get(LABEL):
            places[LABEL] = _label_among(request, names, extra, old_names.get(LABEL))
        if left := [names[j] for j in extra if j not in places.get(LABEL, ())]:
            raise ValueError(
                f"the header has columns that the earlier data lacked: {left}; name them in "
                "label_column or ignore_column"
            )

    # Without a record, a feature may be one that the reference left unused, as in LightGBM.
    may_be_unused = set() if table or request.to_predict else taken - set(label or ())
    features = [None if name in unused else column_of[name] for name in theirs]
    for j in taken.intersection(features) - may_be_unused:
        raise ValueError(f"column {names[j]!r} is a feature of the earlier data, so has no role")
    return Match(places, features)


def _unused_names(request: Request, theirs: Sequence[str]) -> set[str]:
    table = request.inherited.get("table")
    if table and table["n_features"] == len(theirs):
        return {theirs[i] for i in table["unused"]}
    return Origin(request.inherited).unused_names  # features were added, perhaps in front


def _label_among(
    request: Request, names: Sequence[str], extra: list[int], old_names: list[str] | None
) -> list[int]:
    """`extra` are the columns that are no features and have no role."""
    if old_names:
        raise ValueError(f"no column is named {old_names[0]!r}, as the earlier label was; {_ASK}")
    if len(extra) > 1 or not request.as_lightgbm:
        return []
    if not is_label_name(names[extra[0]]):
        raise ValueError(
            f"the reference lacks the column {names[extra[0]]!r}; name it in label_column if it "
            "is the label, or else in ignore_column"
        )
    return extra


def by_place(request: Request, width: int, names: Names, n_features: int) -> Match:
    table = request.inherited.get("table")
    label = given_label(request, width, names)
    if table is None:
        return _as_first_file(request, width, names, n_features, label)
    if table["n_features"] != n_features or not table["in_order"]:
        if label is None:
            raise ValueError(f"the reference's features are not in their file's order; {_ASK}")
        return _as_first_file(request, width, names, n_features, label)

    unused = set(table["unused"])
    n_used = n_features - len(unused)
    fits = list(_fitting_places(request, table, width, names, label))
    if request.to_predict and width == n_features:  # as in LightGBM, it then has no label
        fits = [places for places in fits if not places[LABEL]] or fits
    if not fits:
        raise ValueError(
            f"there are {width:,} columns, but the reference's file had {table['width']:,}, of "
            f"which {n_used:,} were features; {_ASK}"
        )
    places = fits[0]
    taken = all_of(places)
    if any(all_of(other) != taken if request.to_predict else other != places for other in fits):
        raise ValueError(
            f"there are {width:,} columns where the reference's file had {table['width']:,}, and "
            f"no names tell which are absent; {_ASK}"
        )
    if label is None and len(places[LABEL]) == 1:
        check_label(names, places[LABEL][0])
    rest = (j for j in range(width) if j not in taken)
    return Match(places, [None if i in unused else next(rest) for i in range(n_features)])


def _fitting_places(
    request: Request, table: Mapping[str, Any], width: int, names: Names, label: list[int] | None
) -> Iterator[Places]:
    """Each way to leave out roles of the reference's file that gives this file's width."""
    old: Places = table["places"]
    if label is None and any(request.options.get(role) is not None for role in ROLES[1:]):
        if old[LABEL] and width not in (table["width"], table["n_features"]):
            return  # their numbers may count from a label whose place is not known
        label = old[LABEL] if width == table["width"] else []
    given = given_places(request, width, names, label or [])
    fixed = {role: own for role, own in given.items() if own}
    if label is not None:
        fixed[LABEL] = label
    taken = all_of(fixed)
    free = [j for j in range(width) if j not in taken]
    optional = [role for role in ROLES if old[role] and role not in fixed]
    for n_present in range(len(optional) + 1):
        for present in combinations(optional, n_present):
            absent = all_of({role: old[role] for role in ROLES if role not in present})
            if table["width"] - len(absent) == len(free):
                kept = (j for j in range(table["width"]) if j not in absent)
                moved = dict(zip(kept, free, strict=True))
                places = {role: [*fixed.get(role, ())] for role in ROLES}
                for role in present:  # one that the user turned off is only passed over
                    places[IGNORE if role in given else role] += [moved[j] for j in old[role]]
                yield places


def _as_first_file(
    request: Request, width: int, names: Names, n_features: int, label: list[int] | None
) -> Match:
    """Nothing is known of the reference's file, so the options and the width must tell."""
    # LightGBM keeps columns with a role as unused features, but a model may have used those.
    may_keep = request.as_lightgbm and not request.to_predict
    if label is None:
        n_dropped = 0 if may_keep else len(all_of(given_places(request, width, names, [])))
        has_more = width - n_dropped > n_features
        if has_more and request.to_predict and not names:
            raise ValueError(
                f"there are {width:,} columns for the model's {n_features:,} features, and no "
                f"names tell which to leave out; {_ASK}"
            )
        label = default_label(request, width, names) if has_more else []
    places = {LABEL: label, **given_places(request, width, names, label)}
    dropped = set(label) if may_keep and width - len(label) == n_features else all_of(places)
    features: list[int | None] = [j for j in range(width) if j not in dropped]
    if len(features) != n_features:
        raise ValueError(
            f"there are {len(features):,} columns of features, but the reference has "
            f"{n_features:,}; {_ASK}"
        )
    return Match(places, features)
