"""A booster's trees: the outputs that each adds to, and the rounds that they form."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gbjit.api.dataset.binning import Binning
from gbjit.api.trees.tree import Tree
from gbjit.api.trees.tree_data import TreeData


class Member(NamedTuple):
    tree: Tree
    data: TreeData  # the tree's
    output: int | None

    @property
    def outputs(self) -> range:
        first = 0 if self.data.width else self.output or 0
        return range(first, first + (self.data.width or 1))

    def check_fit(self, n_outputs: int) -> None:
        if width := self.data.width:
            if self.output is not None:
                raise ValueError(
                    "a tree with vector leaves adds to all the outputs; leave out `output`"
                )
            if width != n_outputs:
                raise ValueError(
                    f"a tree has {width} values a leaf, but there are {n_outputs} outputs"
                )
        elif self.output is None and n_outputs > 1:
            raise ValueError(
                f"there are {n_outputs} outputs, so say which `output` the tree adds to"
            )
        elif self.output is not None and self.output >= n_outputs:
            raise IndexError(f"output {self.output} is out of range for {n_outputs} outputs")


def reach_of(members: Iterable[Member]) -> int:
    return max((member.outputs.stop for member in members), default=1)


def rounds_of(members: Iterable[Member], n_outputs: int, num_parallel_tree: int) -> Iterator[int]:
    """Each one's round: that is so many trees of each output."""
    n_earlier = [0] * n_outputs
    for member in members:
        member.check_fit(n_outputs)  # its leaf values may have been replaced
        outputs = member.outputs
        yield n_earlier[outputs.start] // num_parallel_tree
        for k in outputs:
            n_earlier[k] += 1


def check_same_features(ours: Binning, theirs: Binning) -> None:
    """A column of an array, and a place in the importances, must mean one thing to all trees."""
    if (n_ours := ours.n_features) != theirs.n_features:
        raise ValueError(f"the tree has {theirs.n_features:,} features, and the others {n_ours:,}")
    if theirs.feature_names not in (ours.feature_names, None):  # `in` tries identity first
        places = {name: j for j, name in enumerate(ours.feature_names or ())}
        for j, name in enumerate(theirs.feature_names or ()):
            if places.get(name, j) != j:
                raise ValueError(
                    f"the tree has {name!r} as feature {j}, and the others as {places[name]}"
                )
