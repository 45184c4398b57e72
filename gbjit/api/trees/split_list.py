"""A tree's splits in the order that they were made."""

from collections.abc import Iterable
from typing import Any

from gbjit.api.backends.nodes import Accepted
from gbjit.api.dataset.splitting import SplitInfo, as_split_info
from gbjit.kernels.tree.nodes import Splits


def split_infos(splits: Splits, which: Iterable[int], n_stats: int) -> list[SplitInfo]:
    """Read some of a grower's records. Any sum after the first `n_stats` is its own count."""
    infos = []
    for i in which:
        feature, threshold, default_left, is_categorical, gain, *_ = splits.records.item(i)
        if is_categorical:
            threshold = tuple(sorted(splits.categories[i, :threshold].tolist()))
        left, right = splits.sides[i, :, :n_stats].tolist()
        infos.append(as_split_info((feature, threshold, default_left, gain, left, right)))
    return infos


class SplitList:
    """Those of a grower stay in its arrays, since most trees of a training are never read."""

    __slots__ = ("_added", "_grown", "_n_stats")

    def __init__(self, grown: Accepted | None = None, n_stats: int = 0) -> None:
        self._grown = grown
        self._n_stats = n_stats
        # A leaf and its SplitInfo's fields: the garbage collector stops at plain tuples only.
        self._added: list[tuple[Any, ...]] = []

    def __len__(self) -> int:
        return len(self._added) + (0 if self._grown is None else len(self._grown.leaves))

    def append(self, leaf: int, split: SplitInfo) -> None:
        self._added.append((leaf, *split))

    def infos(self) -> list[tuple[int, SplitInfo]]:
        """Each split, after the leaf that it divides."""
        added = [(record[0], as_split_info(record[1:])) for record in self._added]
        if self._grown is None:
            return added
        leaves, splits, _ = self._grown
        grown = split_infos(splits, range(len(leaves)), self._n_stats)
        return [*zip(leaves.tolist(), grown, strict=True), *added]
