"""A tree whose nodes ask one question each.

A split that needs several, because a number amid its values counts as missing, becomes a chain of
nodes, each with its own copy of what lies below. If -9 is missing, and missing values go right:

    x <= 5 ? A : B      becomes      x < -9 ? A : (x <= -9 ? B : (x <= 5 ? A : B))
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gbjit.api.boosting.export.conditions import (
    UNDECIDED,
    Categorical,
    Dialect,
    Numerical,
    Question,
    Reach,
    condition_of,
)
from gbjit.api.common.arrays import Array
from gbjit.api.trees.structure import LEAST_SHARE, children_of, hessians, leaf_weights
from gbjit.api.trees.tree import Tree, data_of

MAX_FLOAT32 = float(np.finfo(np.float32).max)


class Nodes(NamedTuple):
    """As in LightGBM, the child ~k is leaf k. A node comes before its children."""

    questions: list[Question]
    children: list[list[int]]  # after a yes and after a no
    gains: Array
    leaves: Array  # for each leaf, its number in the original tree
    covers: Array  # each leaf's weight, above 0
    hessians: Array  # the same, unless its Hessian is known

    def totals(self, of_leaves: Array) -> Array:
        """Each node's sum over its leaves; then the leaves' own, so that index ~k is leaf k."""
        sums = [0] * len(self.questions) + of_leaves[::-1].tolist()
        for node in reversed(range(len(self.questions))):
            yes, no = self.children[node]
            sums[node] = sums[yes] + sums[no]
        return np.array(sums)

    def means(self, values: Array) -> Array:
        """Laid out as `totals`."""
        shares = self.covers / self.covers.sum()
        return self.totals(shares * values) / self.totals(shares)


class TooManyCopiesError(Exception):
    """Its argument is a feature that needs them."""


ONE_LEAF = Nodes([], [], np.zeros(0), np.zeros(1, int), np.ones(1), np.ones(1))


def nodes_of(tree: Tree, dialect: Dialect, exact: bool, max_copies: int) -> Nodes:
    """Without copies, nodes and leaves keep their numbers. Copies share a gain or a cover."""
    splits, mappers = tree.splits, data_of(tree).binning.mappers
    covers, of_leaves = _weights(tree)
    if not splits:
        return ONE_LEAF._replace(covers=covers, hessians=of_leaves)
    conditions = [condition_of(rule, mappers[rule.feature], dialect, exact) for _, rule in splits]
    children = children_of([leaf for leaf, _ in splits])
    found = _unfold(conditions, children, 2 * (tree.n_leaves + max_copies))

    # Splits in their order, and then leaves in theirs; copies in the order they were made.
    found.sort(key=lambda node: (node.source < 0, abs(node.source)))
    n_inner = len(found) // 2
    for place, node in enumerate(found):
        node.slot[node.answer] = place if place < n_inner else ~(place - n_inner)
    sources = np.array([node.source for node in found])
    inner, leaves = sources[:n_inner], ~sources[n_inner:]
    gains = np.nan_to_num([rule.gain or 0.0 for _, rule in splits]).clip(-MAX_FLOAT32, MAX_FLOAT32)
    return Nodes(
        [node.question for node in found if node.question],
        [node.children for node in found[:n_inner]],
        gains[inner] / np.bincount(inner)[inner],
        leaves,
        covers[leaves] / np.bincount(leaves)[leaves],
        of_leaves[leaves] / np.bincount(leaves)[leaves],
    )


class _Found(NamedTuple):
    source: int  # a split, or ~leaf
    question: Question | None
    children: list[int]
    slot: list[int]  # its parent's children, of which it is number `answer`
    answer: int


def _unfold(
    conditions: Sequence[Numerical | Categorical], children: list[list[int]], max_nodes: int
) -> list[_Found]:
    # Following the reach of these features leaves out the copies that no value can arrive at.
    followed = {c.feature for c in conditions if isinstance(c, Numerical) and c.is_chain}
    found: list[_Found] = []
    stack: list[tuple[int, dict[int, Reach], list[int], int]] = [(0, {}, [0], 0)]
    while stack:  # not recursive, because a tree can be thousands deep
        source, reaches, slot, answer = stack.pop()
        if source < 0:
            found.append(_Found(source, None, [], slot, answer))
            continue
        if len(found) > max_nodes:
            raise TooManyCopiesError(min(followed))
        feature = conditions[source].feature
        question, outcomes = conditions[source].step(reaches.get(feature, Reach()))
        if question:
            found.append(_Found(source, question, [0, 0], slot, answer))
        for i, (side, reach) in enumerate(outcomes):
            child = source if side == UNDECIDED else children[source][side]
            known = reaches | {feature: reach} if feature in followed else reaches
            place = (found[-1].children, i) if question else (slot, answer)
            stack.append((child, known, *place))
    return found


def _above_zero(weights: Array) -> Array:
    """SHAP divides by them, so an empty leaf gets a little."""
    return np.where(weights >= 1 - LEAST_SHARE, weights, weights.clip(LEAST_SHARE * weights.sum()))


def _weights(tree: Tree) -> tuple[Array, Array]:
    """Each leaf's cover, which is its rows if those are known; and its Hessian, or that again."""
    covers, known = leaf_weights(data_of(tree)), hessians(data_of(tree))
    covers = np.ones(tree.n_leaves) if covers is None else _above_zero(covers)
    return covers, covers if known is None else _above_zero(known)
