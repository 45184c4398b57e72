"""A split of bins, as tests of raw float64 values that send every row the same way."""

from collections.abc import Sequence
from math import inf, isinf, isnan, nextafter
from typing import NamedTuple

import numpy as np

from gbjit.api.bins.mapper import NAN_CATEGORY, BinMapper
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.splitting import Split
from gbjit.api.trees.structure import bins_going_left
from gbjit.kernels.binning.bounds import ZERO

LEFT, RIGHT, UNDECIDED = 0, 1, 2
PAST_FLOAT32 = 2.0**128  # where infinity lies, as far as rounding is concerned

Span = tuple[float, float]  # both ends are included


class Dialect(NamedTuple):
    """What a format's node can do."""

    knows_zero: bool  # treat 0 as missing
    knows_infinity: bool  # have an infinite threshold, to part NaN from all other values
    parts_missing_categories: bool  # send NaN another way than unseen categories


class Question(NamedTuple):
    """What one node asks: whether the value is <= `bound`, or else is one of `categories`."""

    feature: int
    bound: float = 0.0
    categories: tuple[int, ...] = ()
    missing_says_yes: bool = False
    zero_is_missing: bool = False


class Reach(NamedTuple):
    """The values of one feature that can arrive at a node."""

    low: float = -inf
    high: float = inf
    has_missing: bool = True


# A question, and the side and the reach of a yes and of a no; or no question, and the only side.
Step = tuple[Question | None, list[tuple[int, Reach]]]


class Piece(NamedTuple):
    low: float
    high: float
    side: int
    is_home: bool  # of missing values: keeping them with their like saves later questions


class Numerical(NamedTuple):
    """The number line in pieces that go left and right in turn. Most splits have two."""

    feature: int
    pieces: list[Piece]
    missing_side: int
    zero_is_missing: bool
    isolates_minus_inf: bool  # a finite threshold that parts NaN from all values would take it too

    @property
    def is_chain(self) -> bool:
        return len(self.pieces) > 2 or self.isolates_minus_inf

    def step(self, reach: Reach) -> Step:
        """The question that parts the lowest piece within reach from the others."""
        low, high, has_missing = reach
        pieces = [p for p in self.pieces if max(p.low, low) <= min(p.high, high)]
        if not pieces:
            return None, [(self.missing_side, reach)]
        first, *rest = pieces
        says_yes = first.side == self.missing_side and not any(p.is_home for p in rest)
        if not rest and (says_yes or not has_missing):
            return None, [(first.side, reach)]
        if self.isolates_minus_inf and first.high == inf and low == -inf:
            others = Reach(nextafter(-inf, 0), high, has_missing)
            alone = Reach(-inf, -inf, False)
            return Question(self.feature, -inf), [(first.side, alone), (UNDECIDED, others)]
        yes = Reach(low, min(first.high, high), has_missing and says_yes)
        no = Reach(rest[0].low if rest else inf, high if rest else -inf, has_missing > says_yes)
        question = Question(self.feature, first.high, (), says_yes, self.zero_is_missing)
        return question, [(first.side, yes), (UNDECIDED if rest[1:] else 1 - first.side, no)]


class Categorical(NamedTuple):
    feature: int
    categories: tuple[int, ...]  # those that part from unseen values
    others_side: int
    missing_says_yes: bool = False  # whether NaN parts from those too

    def step(self, reach: Reach) -> Step:
        others = self.others_side, reach
        if not self.categories:
            return None, [others]
        question = Question(self.feature, 0.0, self.categories, self.missing_says_yes)
        return question, [(1 - self.others_side, reach), others]


def _categorical(
    feature: int, mapper: BinMapper, goes_left: Array, dialect: Dialect
) -> Categorical:
    others_side, is_apart = LEFT if goes_left[0] else RIGHT, goes_left != goes_left[0]
    listed = set(mapper._values[is_apart].tolist()) - {mapper.missing_value}
    if not is_apart[mapper._nan_bin]:
        return Categorical(feature, tuple(sorted(listed)), others_side)
    listed.remove(NAN_CATEGORY)
    if listed and dialect.parts_missing_categories:
        return Categorical(feature, tuple(sorted(listed)), others_side, True)
    if mapper.levels is None:
        raise ValueError(
            f"a split of feature {feature} parts missing values from unseen categories, which the "
            "format can say only if it knows all the categories; train XGBoost on a data frame"
        )
    return Categorical(
        feature, tuple(sorted({*range(len(mapper.levels))} - listed)), 1 - others_side
    )


def condition_of(
    rule: Split, mapper: BinMapper, dialect: Dialect, exact: bool
) -> Numerical | Categorical:
    """Unless `exact`, it is one question, so only a number that the node knows is missing."""
    goes_left = bins_going_left(mapper, rule.threshold, rule.default_left)
    missing_side = LEFT if goes_left[mapper._nan_bin] else RIGHT
    if mapper.is_categorical:
        return _categorical(rule.feature, mapper, goes_left, dialect)
    spans = _missing_spans(mapper)
    zero_is_missing = dialect.knows_zero and any(low <= 0 <= high for low, high in spans)
    if zero_is_missing:
        spans = [(low, high) for low, high in spans if low < -ZERO or high > ZERO]
    assert isinstance(rule.threshold, int)
    pieces = _pieces(_raw_bound(mapper, rule.threshold), spans if exact else [], missing_side)
    parts_nan = len(pieces) == 1 and pieces[0].side != missing_side
    isolates = exact and parts_nan and not dialect.knows_infinity and _passes_float32(mapper)
    return Numerical(rule.feature, pieces, missing_side, zero_is_missing, isolates)


def float32_above(bound: float) -> float:
    """The least float32 that is greater, or infinity."""
    with np.errstate(over="ignore"):
        nearest = np.float32(bound)
        return float(nearest if float(nearest) > bound else np.nextafter(nearest, np.float32(inf)))


def _passes_float32(mapper: BinMapper) -> bool:
    """Whether the training values, or the bins, reach what is -inf as float32."""
    least = min(mapper._sample.get("min_value", 0.0), mapper._values[0])
    return bool(least <= -PAST_FLOAT32)


def _before_rounding(bound: float) -> float:
    """The greatest float64 that is still <= `bound` once it is rounded to float32."""
    if bound == inf:
        return inf
    above = float32_above(bound)
    below = -float32_above(-above)
    middle = (max(below, -PAST_FLOAT32) + min(above, PAST_FLOAT32)) / 2
    with np.errstate(over="ignore"):
        return middle if float(np.float32(middle)) == below else nextafter(middle, -inf)


def _raw_bound(mapper: BinMapper, bin: int) -> float:
    bound = mapper._values.item(bin)
    if isnan(bound):
        return inf
    return bound if mapper.missing_value is None else _before_rounding(bound)


def _missing_spans(mapper: BinMapper) -> list[Span]:
    """The numbers that go wherever NaN goes."""
    spans, marker = [], mapper.missing_value
    if mapper.missing_type == "zero":
        bin = mapper.default_bin
        low = nextafter(_raw_bound(mapper, bin - 1), inf) if bin else -inf
        spans.append((low, _raw_bound(mapper, bin)))
    if marker is not None and not isnan(marker):
        spans.append((-_before_rounding(-marker), _before_rounding(marker)))
    return spans


def _pieces(bound: float, spans: Sequence[Span], missing_side: int) -> list[Piece]:
    ends = {bound, inf, *(high for _, high in spans)}
    ends.update(nextafter(low, -inf) for low, _ in spans if not isinf(low))
    pieces: list[Piece] = []
    for end in sorted(ends):
        is_home = any(low <= end <= high for low, high in spans)
        side = missing_side if is_home else LEFT if end <= bound else RIGHT
        if pieces and pieces[-1].side == side:
            pieces[-1] = Piece(pieces[-1].low, end, side, is_home or pieces[-1].is_home)
        else:
            start = nextafter(pieces[-1].high, inf) if pieces else -inf
            pieces.append(Piece(start, end, side, is_home))
    return pieces
