"""Categories in JSON. Text, numbers and booleans stay as they are; others become {kind: parts}."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from gbjit.api.inputs.schema import Levels


def to_json(levels: Levels, feature: int, names: Sequence[str] | None, advice: str) -> list[Any]:
    try:
        return list(map(_encoded, levels))
    except TypeError as error:
        name = repr(names[feature]) if names else feature
        raise TypeError(f"feature {name} has {error}, which a file cannot hold; {advice}") from None


def from_json(stored: Any) -> Levels:
    return tuple(map(_decoded, stored))


def _encoded(level: Any) -> Any:
    if isinstance(level, np.number | np.bool_) and not isinstance(level, np.timedelta64):
        level = level.item()
    if isinstance(level, str | int | float):
        return level
    package = type(level).__module__.partition(".")[0]
    kind = type(level).__name__
    name = f"{package}.{kind}".removeprefix("builtins.")
    if name not in _KINDS:
        raise TypeError(f"categories such as {level!r}")
    return {name: list(map(_encoded, _KINDS[name][0](level)))}


def _decoded(stored: Any) -> Any:
    if isinstance(stored, str | int | float):
        return stored
    if not (isinstance(stored, Mapping) and len(stored) == 1 and stored.keys() <= _KINDS.keys()):
        raise ValueError(f"no save writes categories such as {stored!r:.60}")
    [(name, parts)] = stored.items()
    try:
        return _KINDS[name][1](*map(_decoded, parts))
    except ArithmeticError:
        raise ValueError(f"{parts!r:.60} is no {name}") from None


def _pandas() -> Any:
    try:
        return import_module("pandas")
    except ImportError as error:
        raise ImportError("this file's categories are objects of pandas; install it") from error


def _moment(level: dt.datetime) -> tuple[str, str]:
    """With its zone's name, since an offset alone would not hold for both ends of an interval."""
    zone = getattr(level.tzinfo, "key", None) or getattr(level.tzinfo, "zone", None)
    if level.tzinfo is not None and not zone:
        level = level.astimezone(dt.UTC)
    return level.isoformat(), zone or ""


def _in_zone(moment: dt.datetime, zone: str) -> dt.datetime:
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


# For each type, how to take a value apart, and how to make it again.
_KINDS: dict[str, tuple[Callable[[Any], Sequence[Any]], Callable[..., Any]]] = {
    "tuple": (lambda level: level, lambda *parts: parts),
    "bytes": (lambda level: [level.hex()], bytes.fromhex),
    "decimal.Decimal": (lambda level: [str(level)], Decimal),
    "datetime.date": (lambda level: [level.isoformat()], dt.date.fromisoformat),
    "datetime.time": (lambda level: [level.isoformat()], dt.time.fromisoformat),
    "datetime.datetime": (
        _moment,
        lambda text, zone: _in_zone(dt.datetime.fromisoformat(text), zone),
    ),
    "datetime.timedelta": (
        lambda level: [level.days, level.seconds, level.microseconds],
        dt.timedelta,
    ),
    "pandas.Timestamp": (_moment, lambda text, zone: _in_zone(_pandas().Timestamp(text), zone)),
    "pandas.Timedelta": (lambda level: [level.value], lambda ns: _pandas().Timedelta(ns)),
    "pandas.Period": (
        lambda level: [level.ordinal, level.freqstr],
        lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    ),
    "pandas.Interval": (
        lambda level: [level.left, level.right, level.closed],
        lambda left, right, closed: _pandas().Interval(left, right, closed),
    ),
}
