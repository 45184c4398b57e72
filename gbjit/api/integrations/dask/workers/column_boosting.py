"""Boosting on a share of the columns, with labels on each worker or only on the first."""

from collections.abc import Sequence
from typing import Any

from gbjit.api.backends.interface import NewBackend
from gbjit.api.boosting.evaluation import Function, Result, ValidSet
from gbjit.api.boosting.metrics import Metric
from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.state import HostState
from gbjit.api.common.arrays import Array
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.partition import LeafRows
from gbjit.api.trees.tree import Tree


class SentObjective(Objective):
    """Only the first worker has the labels. It sends the gradients to the others."""

    def __init__(self, own: Objective | None, peers: Peers) -> None:
        self._own, self._peers = own, peers
        self._prepare()

    def _prepare(self) -> None:
        own = self._own
        found = own and (own.link, own.start, own.is_settled)
        self.link, self.start, self.is_settled = self._peers.broadcast(found)

    def gradients(self, scores: Array, stats: Array) -> None:
        if self._own is None:
            stats[...] = self._peers.broadcast(None)
        else:
            self._own.gradients(scores, stats)
            self._peers.broadcast(stats)


class ColumnState(HostState):
    def add_tree(self, output: int, tree: Tree, learner: TreeLearner) -> None:
        # No worker can send a row down the tree by itself, not even one outside the sample.
        learner.add_leaf_values(tree.leaf_values, self._scores[output])


class ColumnValidSet(ValidSet):
    """All the workers route its rows, and the first measures them."""

    def __init__(self, peers: Peers, new_backend: NewBackend, *others: Any) -> None:
        self._peers = peers
        self._new_backend = new_backend
        super().__init__(*others)

    def evaluate(self, functions: Sequence[Function]) -> list[Result]:
        return [] if self._peers.rank else super().evaluate(functions)

    def _new_metrics(self, p: Parameters) -> dict[str, Metric]:
        return {} if self._peers.rank else super()._new_metrics(p)

    def _add(self, tree: Tree, output: int, n_threads: int) -> None:
        leaf_rows = LeafRows(self._new_backend, n_threads, None).follow(tree._splits)
        leaf_rows.add_leaf_values(tree.leaf_values, self._scores()[output])
