"""Names, categories and conditions as short lines of text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gbjit.api.bins.mapper import BinMapper, BinMappers
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.splitting import Split
from gbjit.api.trees.printing import _condition

MAX_NAME = 32  # characters
MAX_CATEGORY = 20
MAX_LIST = 36


def one_line(text: Any, limit: int = MAX_NAME) -> str:
    """Control characters are spelled out. Long text loses its middle, since names share ends."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
    if len(line) <= limit:
        return line
    return f"{line[: limit // 2]}…{line[1 - limit // 2 :]}"


def counted(n: int, one: str, many: str = "") -> str:
    return f"1 {one}" if n == 1 else f"{n:,} {many or one + 's'}"


def listing(items: Sequence[str]) -> str:
    """As many as fit, and at least one."""
    shown = list(items[:1])
    for item in items[1:]:
        if len(", ".join([*shown, item])) > MAX_LIST:
            return f"{', '.join(shown)} and {len(items) - len(shown):,} more"
        shown.append(item)
    return ", ".join(shown)


def feature_name(binning: Binning, feature: int) -> str:
    return one_line(binning.describe(feature))


def bin_name(mapper: BinMapper, b: int) -> str:
    """For a feature that has categories or ordered levels."""
    if b == mapper.missing_bin:
        return "(other)" if mapper.is_categorical else "(missing)"
    level = mapper.bin_to_value(b)
    return "(none)" if level is None else one_line(level, MAX_CATEGORY)


def condition(binning: Binning, rule: Split) -> str:
    """What holds for the rows that go left."""
    mapper, name = binning.mapper(rule.feature), feature_name(binning, rule.feature)
    if not isinstance(rule.threshold, int):
        return f"{name} in {{{listing([bin_name(mapper, b) for b in rule.threshold])}}}"
    if mapper.levels is None:  # as `print(tree)` has it, which knows how each kind of bound reads
        nameless = Binning(BinMappers.of([mapper]), ("",), None)
        return name + _condition(nameless, replace(rule, feature=0)).replace("<=", "≤")
    test = f"{name} ≤ {bin_name(mapper, rule.threshold)}"
    if mapper.missing_bin is None:
        return test
    return f"{test} {'or' if rule.default_left else 'and not'} missing"


def distinct_numbers(values: Sequence[float]) -> list[str]:
    """With few digits, but enough to tell them apart, and to keep the half in 1259.5."""
    for digits in range(4, 18):
        texts = [f"{v:.{digits + 2 * (100 <= abs(v) < 1e6)}g}" for v in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts
