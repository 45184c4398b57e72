"""Checks of single values."""

import difflib
import math
import operator
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from gbjit.kernels.jit import threads

MAX_SIZE = 2**31 - 1  # of rows and of columns, because their numbers are int32


def as_integer(name: str, value: Any, low: int | None = None, high: int = MAX_SIZE) -> int:
    """`value` as an int; if `low` is given, it must lie in low..high."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if low is not None and not low <= value <= high:
        shown = f"{value:,}" if abs(int(value)) < 10**30 else "a number of over 30 digits"
        raise ValueError(f"{name} must be between {low:,} and {high:,}, not {shown}")
    return operator.index(value)


def as_index(name: str, value: Any, size: int) -> int:
    index = as_integer(name, value)
    if not 0 <= index < size:
        raise IndexError(f"{name} {index} is out of range for {size:,} {name}s")
    return index


def as_leaf(value: Any, n_leaves: int) -> int:
    leaf = as_integer("leaf", value)
    if not 0 <= leaf < n_leaves:
        raise IndexError(f"leaf {leaf} is out of range for {n_leaves:,} leaves")
    return leaf


def as_real(name: str, value: Any, low: float = -math.inf, *, finite: bool = True) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if finite and not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {value}")
    if number < low:
        raise ValueError(f"{name} must be at least {low:g}, not {value}")
    return number


def as_positive(name: str, value: Any, high: float = math.inf) -> float:
    number = as_real(name, value)
    if not 0 < number <= high:
        limit = "" if high == math.inf else f" and at most {high:g}"
        raise ValueError(f"{name} must be above 0{limit}, not {value}")
    return number


def as_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of some lower-case words, given in any letter case."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    if (word := value.strip().lower()) not in choices:
        raise ValueError(
            f"{name} cannot be {value!r}, only {', '.join(choices)}{nearest_name(word, choices)}"
        )
    return word


def nearest_name(
    name: str, known: Collection[str], aliases: Mapping[str, str] | None = None
) -> str:
    """The end of an error message: the likeliest intended name, if any is near."""
    near = difflib.get_close_matches(name, list(known), 1)
    near = near or difflib.get_close_matches(name.lower(), list(known), 1)
    return f"; did you mean {(aliases or {}).get(near[0], near[0])!r}?" if near else ""


def as_flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_shape(n_rows: int, n_cols: int) -> None:
    for size, what in (n_rows, "rows"), (n_cols, "columns"):
        if size > MAX_SIZE:
            raise ValueError(f"{size:,} {what} exceed the limit of {MAX_SIZE:,}")


def check_threads(n_threads: Any) -> int | None:
    return None if n_threads is None else as_integer("n_threads", n_threads, 1)


def resolve_threads(n_threads: Any, fallback: int | None = None) -> int:
    """The threads for one call: its own argument, else its object's, else the default."""
    wanted = check_threads(n_threads) or fallback
    return min(wanted, threads.max_threads()) if wanted else threads.default_threads()
