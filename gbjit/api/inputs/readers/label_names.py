"""What a header says about taking a column for the label when the user has named none."""

import re
from collections.abc import Sequence

_SURE = {"label", "labels", "target", "targets"}
_LIKELY = re.compile(r"y(_(true|train|test|val|valid))?|.*_(label|target)")
# Features have these names too, so they count only at the end, where tables tend to keep labels.
_LIKELY_LAST = re.compile(r"class|outcome|response|output|(ground_)?truth|(label|target)_?\w+")
_KEY = re.compile(
    r"(.*_)?(id|uuid)|id_.*|[qu]id|rowid|idx|index|key|row(_?(names?|number|num|nr|no))?"
    r"|unnamed(_\d+)*|level_\d+|index_level_\d+|date|datetime|timestamp"
)


def is_label_name(name: str) -> bool:
    return _rank(name, is_last=True) > 0


def doubt_about(names: Sequence[str], column: int) -> str | None:
    """Why `column` may not be the label, if anything speaks against it."""
    ranks = [_rank(name, j in (column, len(names) - 1)) for j, name in enumerate(names)]
    rival = max((j for j in range(len(names)) if j != column), key=ranks.__getitem__, default=None)
    if rival is not None and (ranks[rival] > ranks[column] or ranks[rival] == 2):
        return f"there is a column {names[rival]!r}"
    if _KEY.fullmatch(_words(names[column])):
        return "that name suggests an index or an id"
    stems = [name.rstrip("0123456789") for name in names]
    is_numbered = stems[column] != names[column] and stems.count(stems[column]) > 1
    if is_numbered and not ranks[column] and stems[-1] != stems[column]:
        return f"it is numbered like other columns, and {names[-1]!r} is not"
    return None


def _rank(name: str, is_last: bool) -> int:
    words = _words(name)
    if words in _SURE:
        return 2
    return int(bool(_LIKELY.fullmatch(words) or (is_last and _LIKELY_LAST.fullmatch(words))))


def _words(name: str) -> str:
    """Both "PassengerId" and "passenger ID" become "passenger_id"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()
