"""The columns that the user's options name."""

from collections.abc import Sequence
from typing import Any

from gbjit.api.common.scalars import as_index, nearest_name
from gbjit.api.inputs.origin import ROLES
from gbjit.api.inputs.readers.label_names import is_label_name, rival_of
from gbjit.api.inputs.readers.options import Request

LABEL, WEIGHT, GROUP, IGNORE = ROLES

Names = Sequence[str] | None
Places = dict[str, list[int]]  # the columns of each role


def given_label(request: Request, width: int, names: Names) -> list[int] | None:
    if LABEL not in request.options:
        return None
    return find_columns(LABEL, request.options[LABEL], range(width), names)


def default_label(request: Request, width: int, names: Names) -> list[int]:
    """LightGBM's is column 0, and XGBoost has none."""
    if not request.as_lightgbm or not width:
        return []
    if "label" in request.given_fields:
        raise TypeError(
            "label is given, but column 0 is the label by default; pass label_column=None if it "
            "is a feature, or label_column=0 to drop it"
        )
    check_label(names, 0, needs_name=True)
    return [0]


def check_label(names: Names, column: int, *, needs_name: bool = False) -> None:
    """For a column that is the label only by its place."""
    if not names:
        return
    rival = rival_of(names, column)
    if rival is not None or (needs_name and not is_label_name(names[column])):
        doubt = "nothing else says so" if rival is None else f"there is a column {rival!r}"
        raise ValueError(
            f"the label would be {names[column]!r}, which is column {column}, but {doubt}; name "
            "the label with label_column=, or pass None if there is none"
        )


def given_places(request: Request, width: int, names: Names, label: list[int]) -> Places:
    """Of the other roles that the user gave. LightGBM counts their columns without the label."""
    numbered = [j for j in range(width) if not (request.as_lightgbm and j in label)]
    given = {role: request.options[role] for role in ROLES[1:] if role in request.options}
    places = {role: find_columns(role, own, numbered, names) for role, own in given.items()}
    for role in WEIGHT, GROUP:
        if len(places.get(role, ())) > 1:
            raise ValueError(f"{role} must be one column, not {len(places[role])}")
    return places


def all_of(places: Places) -> set[int]:
    return {j for own in places.values() for j in own}


def find_columns(role: str, given: Any, numbered: Sequence[int], names: Names) -> list[int]:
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
            return [named(text, names)]
        parts = [part.strip() for part in text.split(",")]
        if text == given and all(part.removeprefix("-").isdecimal() for part in parts):
            return [numbered[as_index("column", int(part), len(numbered))] for part in parts]
        return [named(part, names) for part in parts]
    except (ValueError, TypeError, IndexError) as error:
        last = f", the last of which is {len(numbered) - 1}" * isinstance(error, IndexError)
        raise type(error)(f"{role} is {given!r}, but {error}{last}") from None


def named(name: str, names: Names) -> int:
    if names is None:
        raise ValueError("the file has no header; if it has one of numbers, pass header=True")
    if len(alike := named_alike(name, names)) != 1:
        raise ValueError(f"no column is named {name!r}{nearest_name(name, names)}")
    return alike[0]


def named_alike(name: str, names: Sequence[str]) -> list[int]:
    """Letter case counts only between names that differ in nothing else."""
    alike = [j for j, own in enumerate(names) if own == name]
    return alike or [j for j, own in enumerate(names) if own.casefold() == name.casefold()]
