"""The path to each node of a growing tree, and its key to random numbers."""

import numpy as np

from gbjit.api.backends.nodes import Nodes
from gbjit.api.common.arrays import Array
from gbjit.kernels.search import context

_inherit = context.inherit.specialize()


@np.errstate(over="ignore")
def next_key(key: int, number: int) -> int:
    return int(context.hashed(key + number))


@np.errstate(over="ignore")
def random_of(key: int) -> float:
    return float(context.uniform(key))


def root_key(seed: int, n_earlier_trees: int) -> int:
    return next_key(next_key(seed, 0), n_earlier_trees)


class Lineage:
    """It is kept up only for a gain or a hook that looks at its node."""

    def __init__(self, n_features: int) -> None:
        self.paths: Array = np.zeros((1, n_features), bool)
        self.keys: Array = np.zeros(1, np.int64)
        self._n_known = 1

    def start(self, key: int, path: Array | bool = False) -> None:
        self.keys[0], self.paths[0], self._n_known = key, path, 1

    def follow(self, nodes: Nodes) -> None:
        """Take in the nodes that are new. The arrays may be replaced."""
        if (n_nodes := len(nodes.in_use)) > len(self.keys):
            more = len(nodes.records) - len(self.keys)
            self.paths = np.pad(self.paths, [(0, more), (0, 0)])
            self.keys = np.pad(self.keys, (0, more))
        if n_nodes > self._n_known:
            _inherit.run(nodes.table, self._n_known, self.paths, self.keys)
            self._n_known = n_nodes
