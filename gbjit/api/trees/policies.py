"""Growth policies: which nodes to split next.

A policy is a generator that is named in POLICIES. It gets a root whose histogram is built, and

1. has nodes searched: `backend.find_splits` gives each its best SPLIT, in `nodes.splits`;
2. picks a wave of those that have one, within `num_leaves`, say by `nodes.splits["net_gain"]`;
3. splits them: `nodes.split`, and then `backend.partition`;
4. yields, so that `steps` can show the tree;
5. gets their children from `growth.build_children`, which applies `max_depth`. Those must be
   searched before any other histogram is built.

A wave has at most `wave_size` nodes, and the tree must not depend on that size. To split more at
once, choose them all first, and then go through them wave by wave, as `oblivious` does.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gbjit.api.backends.nodes import ROOT
from gbjit.api.trees.growth import Growth

MAX_OBLIVIOUS_LEAVES = 1 << 20


def best_first(growth: Growth, by_depth: bool = False) -> Iterator[None]:
    """Split the leaf that gains most; `by_depth`, only among the shallowest."""
    backend, fresh = growth.backend, ROOT
    while True:
        backend.find_splits(fresh)
        wave = growth.split_best(fresh, by_depth)  # and those that are likely to follow it
        if not len(wave):
            return
        backend.partition(wave)
        yield
        if growth.nodes.n_leaves == growth.num_leaves:
            return
        fresh = growth.build_children(wave)


def oblivious(growth: Growth) -> Iterator[None]:
    """Give all the leaves of a level the one split that gains most over all of them."""
    nodes, backend = growth.nodes, growth.backend
    max_depth = min(growth.limits.max_depth, growth.num_leaves.bit_length() - 1.0)
    growth.limits = replace(growth.limits, max_depth=max_depth, min_rows=-np.inf)
    total = np.full((backend.n_bins, 2), -np.inf)
    backend.add_gains(ROOT, total)
    while total.max() > -np.inf:
        at_bin, side = divmod(int(total.argmax()), 2)
        total.fill(-np.inf)
        if 2 * nodes.n_leaves > MAX_OBLIVIOUS_LEAVES:
            raise ValueError(
                f"an oblivious tree doubles its leaves at each level, and this one would pass "
                f"{MAX_OBLIVIOUS_LEAVES:,}; lower num_leaves or max_depth"
            )
        level = np.sort(nodes.leaves)
        for first in range(0, len(level), growth.wave_size):
            wave = level[first : first + growth.wave_size]
            growth.restore(wave)
            backend.force_splits(wave, at_bin, side)
            nodes.split(wave)
            backend.partition(wave)
            yield
            backend.add_gains(growth.build_children(wave), total)


POLICIES: dict[str, Callable[[Growth], Iterator[None]]] = {
    "leafwise": best_first,
    "depthwise": partial(best_first, by_depth=True),
    "oblivious": oblivious,
}
