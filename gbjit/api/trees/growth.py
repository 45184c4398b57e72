"""Growth policies: which nodes to split next.

A policy is a generator that is named in POLICIES. It gets a root whose histogram is built, and

1. has nodes searched: `backend.find_splits` gives each its best SPLIT, in `nodes.splits`;
2. picks a wave of those that have one, within `num_leaves`, say by `nodes.splits["net_gain"]`;
3. splits them: `nodes.accept`, `nodes.add_children` and `backend.partition`, in this order;
4. yields the wave, so that `steps` can show the tree;
5. gets their children from `histograms.build_children`, which applies `max_depth`. Those must be
   searched before any other histogram is built.

A wave has at most `wave_size` nodes, and the tree must not depend on that size. To split more at
once, choose them all first, and then go through them wave by wave, as `oblivious` does.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gbjit.api.backends.interface import Backend
from gbjit.api.backends.nodes import ROOT, Nodes
from gbjit.api.common.arrays import Array
from gbjit.api.trees.node_histograms import NodeHistograms
from gbjit.api.trees.node_queue import NodeQueue

MAX_OBLIVIOUS_LEAVES = 1 << 20


@dataclass
class Growth:
    """What a policy works with."""

    nodes: Nodes
    backend: Backend
    histograms: NodeHistograms
    num_leaves: int
    max_depth: float
    wave_size: int  # the most nodes to split at once; 1 for `steps`, a hook or a capped pool


def best_first(growth: Growth, by_depth: bool = False) -> Iterator[Array]:
    """Split the leaf that gains most; `by_depth`, only among the shallowest."""
    nodes, backend = growth.nodes, growth.backend
    queue = NodeQueue(nodes, growth.num_leaves, growth.wave_size, by_depth)
    fresh = ROOT
    while True:
        backend.find_splits(fresh)
        wave = queue.next_wave(fresh)  # also accepts the nodes whose turn has come
        if not len(wave):
            return
        nodes.add_children(wave)
        backend.partition(wave)
        yield wave
        if nodes.n_leaves == growth.num_leaves:
            return
        fresh = growth.histograms.build_children(wave)


def oblivious(growth: Growth) -> Iterator[Array]:
    """Give all the leaves of a level the one split that gains most over all of them."""
    nodes, backend, histograms = growth.nodes, growth.backend, growth.histograms
    total = np.full((backend.n_bins, 2), -np.inf)
    backend.add_gains(ROOT, total)
    level, depth = ROOT, 0
    while total.max() > -np.inf:
        at_bin, side = divmod(int(total.argmax()), 2)
        total.fill(-np.inf)
        _check_size(2 * len(level))
        depth += 1
        is_last = 4 * len(level) > growth.num_leaves or depth >= growth.max_depth
        for first in range(0, len(level), growth.wave_size):
            wave = level[first : first + growth.wave_size]
            histograms.restore(wave)
            backend.force_splits(wave, at_bin, side)
            nodes.accept(wave)
            nodes.add_children(wave)
            backend.partition(wave)
            yield wave
            if is_last:
                histograms.release(wave)
            else:
                backend.add_gains(histograms.build_children(wave, even_if_small=True), total)
        level = np.arange(nodes.n_nodes - 2 * len(level), nodes.n_nodes)


def _check_size(n_leaves: int) -> None:
    if n_leaves > MAX_OBLIVIOUS_LEAVES:
        raise ValueError(
            f"an oblivious tree doubles its leaves at each level, and this one would pass "
            f"{MAX_OBLIVIOUS_LEAVES:,}; lower num_leaves or max_depth"
        )


POLICIES: dict[str, Callable[[Growth], Iterator[Array]]] = {
    "leafwise": best_first,
    "depthwise": partial(best_first, by_depth=True),
    "oblivious": oblivious,
}
