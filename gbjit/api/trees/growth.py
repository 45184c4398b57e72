"""Growing one tree: which leaf to split next, and which histograms that takes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from gbjit.api.trees.criterion import Criterion
from gbjit.api.trees.leaf import Leaf, Search
from gbjit.api.trees.leaf_histograms import LeafHistograms
from gbjit.api.trees.partition import Partition
from gbjit.api.trees.tree import Tree


@dataclass
class Growth:
    tree: Tree
    partition: Partition
    histograms: LeafHistograms
    criterion: Criterion
    search: Search
    n_stats: int
    rows_are_local: bool  # if not, a hook speaks for other rows too, and histograms count them
    num_leaves: int
    max_depth: float
    max_deferred: float  # the search sums leaves of up to so many rows by itself
    queue: list[tuple[tuple[float, ...], Leaf]] = field(default_factory=list)

    def best_first(self, root: Leaf, by_depth: bool) -> Iterator[Tree]:
        """Split the leaf that gains most; `by_depth`, only among the shallowest."""
        tree, queue, find = self.tree, self.queue, self.search.find
        last_leaf, min_rows = self.num_leaves - 1, 2 * self.criterion.min_rows
        find(root)
        self._enqueue(root, by_depth)
        while queue:
            parent = heappop(queue)[1]
            left, right = self._split(parent)
            yield tree
            if right.number == last_leaf:
                return
            if left.depth < self.max_depth and (
                left.n_rows >= min_rows or right.n_rows >= min_rows
            ):
                find(*self._build_children(parent, left, right))
                self._enqueue(left, by_depth)
                self._enqueue(right, by_depth)
            else:
                self.histograms.release(parent)

    def oblivious(self, root: Leaf) -> Iterator[Tree]:
        """Give all the leaves of a level the one split that gains most over all of them."""
        total = np.full_like(of_root := self.search.gains(root), -np.inf)
        level, gains = [root], [self._add_gains(of_root, total)]
        while True:
            best = divmod(int(total.argmax()), 2)
            if total[best] == -np.inf:
                return
            total.fill(-np.inf)
            is_last = 4 * len(level) > self.num_leaves or level[0].depth + 1 >= self.max_depth
            parents, parent_gains, level, gains = level, gains, [], []
            for parent, own_gains in zip(parents, parent_gains, strict=True):
                if parent.hist is None:
                    self.histograms.build(parent)
                if own_gains is None:
                    own_gains = self.search.gains(parent)
                gain = own_gains[best] if own_gains[best] > self.criterion.min_gain else 0.0
                self.search.impose(parent, float(gain), *best)
                left, right = self._split(parent)
                yield self.tree
                if is_last:
                    self.histograms.release(parent)
                    continue
                built, sibling, subtract = self._build_children(parent, left, right)
                if subtract:
                    sibling.hist -= built.hist
                level += left, right
                gains += [self._add_gains(self.search.gains(leaf), total) for leaf in (left, right)]
            if is_last:
                return

    def _add_gains(self, gains: np.ndarray, total: np.ndarray) -> np.ndarray | None:
        """Add a leaf's valid gains to its level's, which are -inf until some leaf allows them."""
        valid = gains > self.criterion.min_gain
        total[valid & (total == -np.inf)] = 0
        np.add(total, gains, out=total, where=valid)
        return None if self.histograms.is_capped else gains  # they are as large as a histogram

    def _enqueue(self, leaf: Leaf, by_depth: bool) -> None:
        if leaf.best is None:
            self.histograms.release(leaf)
        else:
            leaf.rank = by_depth * leaf.depth, -leaf.surplus, leaf.best.feature, leaf.number
            heappush(self.queue, (leaf.rank, leaf))

    def _build_children(self, parent: Leaf, left: Leaf, right: Leaf) -> tuple[Leaf, Leaf, bool]:
        """Sum only the smaller child, if the larger can be what that leaves of the parent."""
        smaller, larger = (left, right) if left.n_rows < right.n_rows else (right, left)
        subtract = self.histograms.hand_down(parent, larger)
        self.histograms.build(smaller, larger, subtract and smaller.n_rows <= self.max_deferred)
        if not subtract:
            self.histograms.build(larger, keep=smaller)
        return smaller, larger, subtract

    def _split(self, parent: Leaf) -> tuple[Leaf, Leaf]:
        rule, number, (left_output, right_output) = parent.best, parent.number, parent.outputs
        assert rule is not None
        left_sums, right_sums = rule.left, rule.right
        if len(left_sums) > self.n_stats:  # the count is ours, not one of the user's statistics
            rule = rule._replace(left=left_sums[:-1], right=right_sums[:-1])
        new_number = self.tree._split(number, rule, left_output, right_output)
        in_partition, n_left, n_right = self.partition._split(number, rule)
        if in_partition != new_number:
            raise RuntimeError("the tree or its partition was split by hand while it was growing")
        if not self.rows_are_local:
            n_left, n_right = left_sums[-1], right_sums[-1]

        depth, features = parent.depth + 1, parent.features
        lower, upper = parent.lower, parent.upper
        left = Leaf(number, depth, n_left, left_sums, features, left_output, lower, upper)
        right = Leaf(new_number, depth, n_right, right_sums, features, right_output, lower, upper)
        monotone = self.criterion.monotone
        if monotone is not None and monotone[rule.feature]:
            low, high = (left, right) if monotone[rule.feature] > 0 else (right, left)
            low.upper = high.lower = (left_output + right_output) / 2
        return left, right
