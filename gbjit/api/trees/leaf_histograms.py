"""The histograms of a growing tree's leaves: building them, and keeping their memory in bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.trees.leaf import Leaf
from gbjit.api.trees.partition import Partition

Hook = Callable[[Array, int], Any]


class LeafHistograms:
    """Holds at most `megabytes` of histograms, but at least two.

    `spare` outlives the tree: fresh memory would cost a page fault every 256 bins.
    """

    def __init__(
        self,
        builder: Builder,
        partition: Partition,
        hook: Hook | None,
        megabytes: float,
        spare: list[Array],
    ) -> None:
        self._builder, self._partition, self._hook, self._spare = builder, partition, hook, spare
        self._capacity = max(2.0, megabytes * 2**20 / max(1, builder.nbytes))
        self.is_capped = megabytes < np.inf
        self._held: dict[int, Leaf] = {}

    def build(self, leaf: Leaf, keep: Leaf | None = None, defer: bool = False) -> None:
        """Sum a leaf's rows, or with `defer`, only make room for the search to do that.

        If room is short, the least promising leaf but `keep` makes way.
        """
        if self.is_capped and len(self._held) + 1 > self._capacity:
            others = (held for held in self._held.values() if held is not keep)
            self.release(max(others, key=lambda held: held.rank))
        try:
            hist = self._spare.pop()
        except IndexError:
            hist = self._builder.empty()
        leaf.hist, self._held[leaf.number] = hist, leaf
        rows = self._partition._rows(leaf.number)
        if defer:
            leaf.unsummed = rows
        elif self._hook is None:
            if leaf.sums is None:
                leaf.sums = self._builder.build(rows, None, hist)
            else:
                self._builder.build(rows, np.array(leaf.sums), hist)
        else:
            # Inherited sums would include other workers' rows, and an all-reduce add them again.
            self._builder.build(rows, None, hist)
            self._call_hook(self._hook, leaf)

    def hand_down(self, parent: Leaf, child: Leaf) -> bool:
        """Give a child its parent's histogram, if that is still held."""
        if parent.hist is None:
            return False
        del self._held[parent.number]
        child.hist, parent.hist, self._held[child.number] = parent.hist, None, child
        return True

    def release(self, leaf: Leaf) -> None:
        if leaf.hist is not None:
            self._spare.append(leaf.hist)
            leaf.hist = None
            del self._held[leaf.number]

    def release_all(self) -> None:
        for leaf in list(self._held.values()):
            self.release(leaf)

    def _call_hook(self, hook: Hook, leaf: Leaf) -> None:
        view = leaf.hist[:]
        result = hook(view, leaf.number)
        if isinstance(result, np.ndarray) and not np.may_share_memory(result, view):
            raise TypeError("on_histogram returned a new array; it must change hist in place")
        if not np.isfinite(leaf.hist).all():
            raise ValueError(
                f"on_histogram left NaN or infinity in the histogram of leaf {leaf.number}"
            )
        if leaf.sums is None:
            totals = self._builder.table.feature_totals(leaf.hist)
            leaf.sums = totals[leaf.features.argmax()].tolist()
            leaf.n_rows = leaf.sums[-1]
