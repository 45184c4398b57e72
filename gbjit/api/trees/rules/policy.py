"""Growth under rules. A split can change other leaves' offers, so a wave is one node."""

from collections.abc import Iterator, Sequence

import numpy as np

from gbjit.api.backends.nodes import ROOT
from gbjit.api.common.arrays import Array
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.rules.rule import Rule
from gbjit.kernels.tree.nodes import NO_SPLIT


def under_rules(
    growth: Growth, rules: Sequence[Rule], features: Array, by_depth: bool
) -> Iterator[None]:
    """A policy, as in `policies.py`. `features` is the mask of the tree's."""
    nodes, backend = growth.nodes, growth.backend
    for rule in rules:
        rule.start(growth, features)
    if nodes.records["n_rows"][0] >= growth.limits.min_rows:
        _search(growth, rules, ROOT)
    while (node := _next_node(growth, rules, by_depth)) is not None:
        wave = np.array([node])
        nodes.split(wave)
        backend.partition(wave)
        for rule in rules:
            for leaf in rule.after_split(node):
                growth.restore(again := np.array([leaf]))
                _search(growth, rules, again)
        yield
        if nodes.n_leaves == growth.num_leaves:
            return
        if len(children := growth.build_children(wave)):
            left, right = nodes.records["n_rows"][children].tolist()
            # The smaller child draws its random numbers first.
            _search(growth, rules, children if left < right else children[::-1].copy())


def _search(growth: Growth, rules: Sequence[Rule], wave: Array) -> None:
    """Give each node the offer that gains most in the end, even if that is nothing."""
    search = growth.backend.search
    for rule in rules:
        rule.prepare(wave)
    gains = search.gather(wave)
    for rule in rules:
        rule.weigh(wave, gains)
    for k, node in enumerate(wave.tolist()):
        is_allowed = growth.backend.stats.feature_mask
        for rule in rules:
            is_allowed = rule.allowed(node, is_allowed)
        left = np.fmax(gains[k], -np.inf, out=np.full(len(is_allowed), -np.inf), where=is_allowed)
        if (gain := left.item(j := int(left.argmax()))) > -np.inf:
            search.take(search.offers, k * len(left) + j, node, gain)
        else:
            growth.nodes.splits["feature"][node] = NO_SPLIT


def _next_node(growth: Growth, rules: Sequence[Rule], by_depth: bool) -> int | None:
    for rule in rules:
        if (node := rule.next_node()) is not None:
            return node
    nodes, leaves = growth.nodes, growth.nodes.leaves
    features, gains = nodes.splits["feature"][leaves], nodes.splits["net_gain"][leaves]
    is_spent = (features == NO_SPLIT) | (gains <= 0)
    best = np.lexsort((features, -gains, nodes.records["depth"][leaves] * by_depth, is_spent))[0]
    return None if is_spent[best] else leaves.item(best)
