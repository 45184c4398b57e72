"""The columns of a text table that hold no data: an index, and those that stay empty."""

from typing import Any

from gbjit.api.inputs.origin import ROLES
from gbjit.api.inputs.readers.columns import LABEL
from gbjit.api.inputs.readers.following import later_widths
from gbjit.api.inputs.readers.layout import Layout
from gbjit.api.inputs.readers.options import Request


def counted_columns(request: Request, found: Layout) -> tuple[list[int], list[int]]:
    """The columns that count, and those that must stay empty, as spreadsheets leave them."""
    columns = list(range(found.width))
    if found.names is None:
        return (columns[:-1], columns[-1:]) if _has_stray_end(request, found) else (columns, [])
    unnamed = [j for j in columns if not found.names[j]]
    if unnamed[:1] == [0] and 0 not in found.empty_columns:
        if not found.has_row_names:
            _check_index(request, found)
        unnamed = unnamed[1:]
    return [j for j in columns if found.names[j]], unnamed


def _check_index(request: Request, found: Layout) -> None:
    """pandas and R leave the name of an index empty, but so may anyone that of a label."""
    if 0 not in found.text_columns and not request.to_predict and not _could_be_index(found):
        raise ValueError(
            "the first column has no name, and its values are not those of an index; name it in "
            "the header, or write the file without it"
        )
    for role in ROLES:
        given = request.options.get(role)
        is_first_label = role == LABEL and given in (0, "0")
        if _has_number(given, found.names or []) and not is_first_label:
            raise ValueError(
                f"{role} is {given!r}, which may or may not count the index that stands without a "
                "name in the first column; give the column's name"
            )


def _could_be_index(found: Layout) -> bool:
    cells = [cell.strip().replace(",", ".") for cell in found.first_cells]
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        return False
    is_varied = 2 * len(set(numbers)) > len(numbers)  # rows may have been drawn twice
    return is_varied and (numbers == sorted(numbers) or all(map(float.is_integer, numbers)))


def _has_number(given: Any, names: list[str]) -> bool:
    if isinstance(given, tuple):
        return any(_has_number(one, names) for one in given)
    if isinstance(given, str):
        return given not in names and given.split(",")[0].strip().isdecimal()
    return given is not None


def _has_stray_end(request: Request, found: Layout) -> bool:
    """Whether the last column is empty, and is one more than the reference can account for."""
    if request.n_known is None or request.options.keys() & ROLES:
        return False
    return found.width - 1 in found.empty_columns and found.width == later_widths(request).stop


def check_end_agrees(request: Request, width: int, ends_empty: bool) -> None:
    """Without a header only the width tells if there are labels, and a stray delimiter adds one.

    `ends_empty` says that the last feature is missing in every row.
    """
    ended_empty = request.inherited.get("csv", {}).get("ends_empty", False)
    if ends_empty == ended_empty or LABEL in request.options:
        return
    if (width - 1 if ends_empty else width + 1) in later_widths(request):
        ours, theirs = ("", "not ") if ends_empty else ("not ", "")
        raise ValueError(
            f"the last column is {ours}empty, but was {theirs}empty in the reference, so the width "
            "does not tell if there are labels; give label_column=, or None"
        )
