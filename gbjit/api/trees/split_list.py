"""A tree's splits in the order that they were made."""

from typing import Any

from gbjit.api.backends.nodes import Nodes
from gbjit.api.common.arrays import read_only
from gbjit.api.dataset.splitting import Split


class SplitList:
    """Those of a grower stay in arrays, since most trees of a training are never read."""

    def __init__(self, nodes: Nodes | None = None, made: Any = (), n_stats: int = 0) -> None:
        """Start with the splits of the nodes `made`. Any sum after `n_stats` is a row count."""
        self._n_grown = len(made)
        self.added: list[tuple[int, Split]] = []
        if nodes is not None:
            records, sides, categories = nodes.table.splits
            self._leaves, self._records = nodes.records["leaf"][made], records.take(made)
            self._sides = read_only(sides.take(made, 0))[..., :n_stats]
            if categories.size:
                most = (self._records["threshold"] * self._records["is_categorical"]).max(initial=0)
                self._categories = categories[made, :most]

    def __len__(self) -> int:
        return self._n_grown + len(self.added)

    def copy(self) -> "SplitList":
        other = SplitList()
        vars(other).update(vars(self), added=self.added.copy())
        return other

    def listed(self, first: int = 0) -> list[tuple[int, Split]]:
        """Each split from the `first` on, after the leaf that it divides."""
        pairs = []
        for s in range(first, self._n_grown):
            feature, threshold, default_left, is_categorical, gain, *_ = self._records.item(s)
            if is_categorical:
                threshold = tuple(sorted(self._categories[s, :threshold].tolist()))
            vars(split := object.__new__(Split)).update(  # its checks would take ten times as long
                feature=feature, threshold=threshold, default_left=default_left, gain=gain,
                left=self._sides[s, 0], right=self._sides[s, 1],
            )  # fmt: skip
            pairs.append((self._leaves.item(s), split))
        return pairs + self.added[max(0, first - self._n_grown) :]
