"""What a header says about taking a column for the label when the user has named none."""

from collections.abc import Sequence

# A "y" may also be a coordinate, so it gives way to the others.
_RANKS = {"label": 2, "labels": 2, "target": 2, "targets": 2, "y": 1}


def is_label_name(name: str) -> bool:
    return _rank(name) > 0


def rival_of(names: Sequence[str], column: int) -> str | None:
    """Another name that speaks of a label at least as plainly as this column's does."""
    least = max(1, _rank(names[column]))
    return next(
        (name for j, name in enumerate(names) if j != column and _rank(name) >= least), None
    )


def _rank(name: str) -> int:
    return _RANKS.get(name.strip().lower(), 0)
