"""What a booster computes: its trees, base score and link, which always fit together."""

from typing import Any

import numpy as np

from gbjit.api.boosting.members import Member, check_same_features, reach_of, rounds_of
from gbjit.api.boosting.prediction import Rounds
from gbjit.api.boosting.scores import LINKS, MAX_OUTPUTS
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice, as_flag, as_integer, as_real
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.trees.predictor import Predictor
from gbjit.api.trees.tree import Tree, data_of


class Ensemble:
    base: Array
    has_width: bool  # whether the base score says how many outputs there are

    def __init__(
        self, base_score: Any, link: Any, link_scale: Any, average_output: Any, n_parallel: Any
    ) -> None:
        self.link = as_choice("link", link, LINKS)
        self.link_scale = as_real("link_scale", link_scale)
        self.average_output = as_flag("average_output", average_output)
        self.n_parallel = as_integer("num_parallel_tree", n_parallel, 1)
        self.n_threads: int | None = None
        self.members: list[Member] = []
        # Of each kind of member, the one that reaches furthest: if these fit, all do.
        self._widest: dict[tuple[bool, bool], Member] = {}
        self._packed: dict[tuple[int, int], Rounds] = {}  # by first round and count, 0 for all
        self.set_base(base_score)

    @property
    def n_outputs(self) -> int:
        return self._width(self.members)

    @property
    def default_threads(self) -> int | None:
        return self.n_threads or (self.members[0].data.n_threads if self.members else None)

    @property
    def n_rounds(self) -> int:
        """It takes no time if all the rounds have been packed."""
        if (whole := self._packed.get((0, 0))) is not None and whole.predictor.is_current():
            return whole.n_rounds
        return max(self.round_numbers(), default=-1) + 1

    def round_numbers(self) -> list[int]:
        return list(rounds_of(self.members, self.n_outputs, self.n_parallel))

    def base_from(self, first_round: int) -> Array:
        """One for each output. It belongs to round 0."""
        return np.zeros(self.n_outputs) + self.base * (first_round == 0)

    def set_base(self, given: Any) -> None:
        self._check_editable()
        base = as_floats(as_numbers("base_score", given), np.float64)
        if base.ndim > 1 or not base.size or not np.isfinite(base).all():
            raise ValueError("base_score must be a finite number, or one for each output")
        for member in self.members if base.ndim else ():
            member.check_fit(len(base))
        if not base.ndim and self.members and self.has_width and len(self.base) > 1:
            base = np.full(len(self.base), base)  # an output without trees stays an output
        self.base, self.has_width, self._packed = base.reshape(-1), base.ndim == 1, {}

    def append(self, tree: Any, output: Any) -> None:
        """Its cost does not grow with the number of trees."""
        new = _member(tree, output, self.members)
        members, kind = [new, *self._widest.values()], _kind(new)
        width = self._width(members)
        for member in members:  # `rounds` checks them again, since leaf values can be replaced
            member.check_fit(width)
        self._widest[kind] = max(self._widest.get(kind, new), new, key=lambda m: m.outputs.stop)
        self.members.append(new)
        self._packed = {}

    def splice(self, first: int, stop: int, *new: tuple[Any, Any]) -> None:
        """Put some (tree, output) in the place of members[first:stop]."""
        self._check_editable()
        before, after, n_outputs = self.members[:first], self.members[stop:], self.n_outputs
        self.hold([*before, *(_member(*pair, before or after) for pair in new), *after])
        if self.n_outputs < n_outputs:  # an output that has lost its trees stays an output
            self.base, self.has_width = np.full(n_outputs, self.base), True

    def hold(self, members: list[Member]) -> None:
        """Take these for all its trees, if they fit together."""
        shapes = {(member.data.width, member.output): member for member in members}.values()
        width, widest = self._width(list(shapes)), {}
        for member in sorted(shapes, key=lambda member: member.outputs.stop):
            member.check_fit(width)
            widest[_kind(member)] = member
        for binning in {id(m.data.binning): m.data.binning for m in members}.values():
            check_same_features(members[0].data.binning, binning)
        self.members, self._widest, self._packed = members, widest, {}

    def rounds(self, start: Any, count: Any) -> Rounds:
        """They are packed once, and again only after an edit."""
        if type(start) is not int or start < 0 or count is not None:
            start = as_integer("start_iteration", start, 0)
            count = None if count is None else max(0, as_integer("num_iteration", count))
        key = start, count or 0  # as in LightGBM, a count below 1 means all
        packed = self._packed
        if (rounds := packed.get(key)) is None or not rounds.predictor.is_current():
            rounds = self._pack(*key)
            for other in packed.keys() - {(0, 0)}:
                packed.pop(other, None)
            packed[key] = rounds
        return rounds

    def _pack(self, start: int, count: int) -> Rounds:
        members, numbers = self.members, self.round_numbers()
        wanted = range(max(numbers, default=-1) + 1)[start : start + count if count else None]
        chosen = [m for m, number in zip(members, numbers, strict=True) if number in wanted]
        outputs, all_trees = [m.output or 0 for m in chosen], [m.data for m in members]
        is_vector = bool(members and members[0].data.width)
        return Rounds(
            members=chosen,
            n_rounds=len(wanted),
            predictor=Predictor([member.data for member in chosen], outputs, all_trees),
            start=self.base_from(start)[:, None],
            link=self.link,
            link_scale=self.link_scale / (len(wanted) * self.average_output or 1),
            is_flat=not (self.n_outputs > 1 or self.has_width or is_vector),
            n_features=members[0].data.binning.n_features if members else None,
            default_threads=self.default_threads,
        )

    def _width(self, members: list[Member]) -> int:
        return len(self.base) if self.has_width else reach_of(members)

    def _check_editable(self) -> None:
        for member in self.members[:1]:
            member.data.check_editable()


def _member(tree: Any, output: Any, others: list[Member]) -> Member:
    if not isinstance(tree, Tree):
        raise TypeError(f"tree must be a gbjit Tree, not {type(tree).__name__}")
    if others:
        check_same_features(others[0].data.binning, data_of(tree).binning)
    output = None if output is None else as_integer("output", output, 0, MAX_OUTPUTS)
    return Member(tree, data_of(tree), output)


def _kind(member: Member) -> tuple[bool, bool]:
    return member.data.width > 0, member.output is None
