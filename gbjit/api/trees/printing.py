"""A tree as nested if and else."""

from collections.abc import Sequence

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.splitting import Split
from gbjit.kernels.binning.bounds import ZERO

INDENT = "    "
MAX_INDENTS = 32  # deeper lines give their depth as a number, or the text would grow as its square
MAX_LISTED = 8  # categories in one condition
_BESIDE_ZERO = {ZERO: "<= 0", -ZERO: "< 0", np.nextafter(-ZERO, -1): "< 0"}


def draw(
    binning: Binning, splits: Sequence[tuple[int, Split]], values: Array,
    models: Sequence[tuple[float, dict[int, float]]] | None,
) -> str:  # fmt: skip
    later: list[list[int]] = [[] for _ in values]  # each leaf's splits, the next one last
    for s in reversed(range(len(splits))):
        later[splits[s][0]].append(s)
    lines, stack = [], [(0, 0, False)]  # not recursive, because a tree can be thousands deep
    while stack:
        depth, leaf, is_right = stack.pop()
        if is_right:
            lines.append(_indent(depth - 1) + "else:")
        if later[leaf]:
            s = later[leaf].pop()
            lines.append(f"{_indent(depth)}if {_condition(binning, splits[s][1])}:")
            stack += (depth + 1, s + 1, True), (depth + 1, leaf, False)
        else:
            numbers = ", ".join(f"{value:.6g}" for value in values[leaf].reshape(-1))
            if models is not None:
                numbers = _formula(binning, *models[leaf], numbers)
            lines.append(f"{_indent(depth)}leaf {leaf}: {numbers}")
    return "\n".join(lines)


def _formula(binning: Binning, intercept: float, terms: dict[int, float], value: str) -> str:
    parts = (f" {'-+'[c >= 0]} {abs(c):.6g} * {_name(binning, j)}" for j, c in terms.items())
    return f"{intercept:.6g}{''.join(parts)}" + f", or {value} if missing" * bool(terms)


def _name(binning: Binning, feature: int) -> str:
    name = binning.describe(feature)
    return name if name.isprintable() else repr(name)


def _indent(depth: int) -> str:
    return INDENT * depth if depth <= MAX_INDENTS else f"{INDENT * MAX_INDENTS}[{depth}] "


def _rounded(bound: float) -> str:
    """Twelve digits, or enough to lie between two whole numbers, such as timestamps."""
    digits = len(f"{abs(bound):.0f}") + 1 if 1e11 <= abs(bound) < 2**52 else 12
    return f"{bound:.{digits}g}".replace("nan", "inf")


def _is_below_a_cut(bound: float) -> bool:
    """XGBoost's cuts are kept as the float32 just below them."""
    return abs(bound) < float(np.finfo(np.float32).max) and float(np.float32(bound)) == bound


def _condition(binning: Binning, split: Split) -> str:
    mapper, name = binning.mapper(split.feature), _name(binning, split.feature)
    if isinstance(split.threshold, int):
        bound = mapper.bin_to_value(split.threshold)
        if mapper.levels is not None:
            test = f"<= {bound!r}"
        elif mapper.missing_value is not None and _is_below_a_cut(bound):
            test = f"< {np.nextafter(np.float32(bound), np.float32(np.inf)) + 0!s}"
        else:  # bounds lie an ulp above a midpoint, or a hair from zero; neither is worth showing
            test = _BESIDE_ZERO.get(bound, f"<= {_rounded(bound)}")
        if mapper.missing_bin is None:
            return f"{name} {test}"
        return f"{name} {test} {'or' if split.default_left else 'and not'} missing"
    special = {mapper.missing_bin: "missing", 0: "other"}
    listed = [special.get(b) or repr(mapper.bin_to_value(b)) for b in split.threshold[:MAX_LISTED]]
    if len(split.threshold) > MAX_LISTED:
        listed.append(f"and {len(split.threshold) - MAX_LISTED:,} more")
    return f"{name} in {{{', '.join(listed)}}}"
