"""How a reference's file was read, as plain data that datasets and models store.

A record has any of these sections, each with all its keys:

- "text": the encoding, and the lines that `skip_rows` dropped.
- "csv": how the cells were delimited and spelled.
- "table": the columns of each role, by name and by place. Places count every column but an index,
  so they mean the same under LightGBM's numbering and under XGBoost's.
- "libsvm": the first index, the ignored ones, and whether labels carried weights.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gbjit.api.common.scalars import as_flag, as_integer
from gbjit.api.inputs.origin import ROLES
from gbjit.api.inputs.readers.options import CHECKS

Check = Callable[[str, Any], Any]


def checked_inherited(record: Any) -> dict[str, Any]:
    """A copy of a record that may come from a damaged file. Raises ValueError or TypeError."""
    if not isinstance(record, Mapping):
        raise TypeError(f"the file options must be a mapping, not {type(record).__name__}")
    present = {name: check for name, check in _SECTIONS.items() if name in record}
    checked = _fields(present, "the file options", record)
    if table := checked.get("table"):
        places = [place for own in table["places"].values() for place in own]
        if not _are_distinct_below(places, table["width"]):
            raise ValueError("the file options have columns that overlap or are out of range")
        if not _are_distinct_below(table["unused"], table["n_features"]):
            raise ValueError("the file options have features that repeat or are out of range")
        if table["width"] - len(places) != table["n_features"] - len(table["unused"]):
            raise ValueError("the file options do not have a column for each feature")
    return checked


def _are_distinct_below(numbers: list[int], limit: int) -> bool:
    return len(set(numbers)) == len(numbers) and max(numbers, default=-1) < limit


def _fields(checks: Mapping[str, Check], name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping) or value.keys() != checks.keys():
        raise ValueError(f"{name} must be a mapping with the keys {list(checks)}")
    return {key: check(key, value[key]) for key, check in checks.items()}


def _list(check: Check, name: str, value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError(f"{name} must be a list, not {type(value).__name__}")
    return [check(name, item) for item in value]


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must hold text, not {type(value).__name__}")
    return value


def _section(**checks: Check) -> Check:
    return partial(_fields, checks)


_count = partial(as_integer, low=0)
_counts = partial(_list, _count)
_texts = partial(_list, _text)
_SECTIONS = {
    "text": _section(
        encoding=CHECKS["encoding"],
        skip_rows=_count,
        skipped_checksum=partial(as_integer, low=0, high=2**32 - 1),
        skipped_numbers=as_flag,  # a skipped line could pass for a row
    ),
    "csv": _section(
        delimiter=CHECKS["delimiter"],
        decimal=CHECKS["decimal"],
        header=lambda name, value: None if value is None else as_flag(name, value),
        na_values=_texts,
        ends_empty=as_flag,  # every line ended with a delimiter, and there was no header
    ),
    "table": _section(
        width=_count,
        places=_section(**dict.fromkeys(ROLES, _counts)),
        names=_section(**dict.fromkeys(ROLES, _texts)),
        n_features=_count,
        unused=_counts,  # features that only keep the place of a column with a role
        in_order=as_flag,  # the file had the features in the dataset's order
    ),
    "libsvm": _section(
        indexing_mode=partial(as_integer, low=0, high=1),
        ignore_column=_counts,
        has_weights=as_flag,
        uses_first=as_flag,  # some line had the first index
    ),
}
