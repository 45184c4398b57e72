"""Boosting on a share of the columns, with labels on each worker or only on the first."""

from collections.abc import Callable, Sequence
from typing import Any

from gbjit.api.boosting.evaluation import Function, Result, ValidSet
from gbjit.api.boosting.metrics import Metric
from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import RowSampler
from gbjit.api.boosting.state import HostState, RowState
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers.column_partition import ColumnPartition
from gbjit.api.integrations.dask.workers.shard import Shard, ShardRounds
from gbjit.api.trees.partition import Partition
from gbjit.api.trees.tree import Tree


class ColumnRounds(ShardRounds):
    """Each worker has the labels, and works out the same gradients and samples."""

    def __init__(self, shard: Shard, usable: Array, *others: Any) -> None:
        self._usable = usable
        super().__init__(shard, *others)

    def _usable_features(self) -> Array:
        return self._usable

    def _new_state(self, placed: Dataset, scores: Array) -> RowState:
        sampler = RowSampler(placed.n_rows, self._parameters)
        return ColumnState(placed, self._objective, sampler, scores, self._n_threads)

    def _new_valid_set(
        self, name: str, ds: Dataset, scores: Callable[[], Array] | None
    ) -> ValidSet:
        return ColumnValidSet(self._peers, name, ds, scores, self.booster, self._parameters)


class FederatedRounds(ColumnRounds):
    """Only the first worker has the labels. It sends the gradients to the others."""

    def _new_objective(self) -> Objective:
        peers = self._peers
        return SentObjective(None if peers.rank else super()._new_objective(), peers)


class SentObjective(Objective):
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
    def add_tree(self, output: int, tree: Tree, partition: Partition) -> None:
        # No worker can send a row down the tree by itself, not even one outside the sample.
        partition._add_leaf_values(tree.leaf_values, self._scores[output])


class ColumnValidSet(ValidSet):
    """All the workers route its rows, and the first measures them."""

    def __init__(self, peers: Peers, *others: Any) -> None:
        self._peers = peers
        super().__init__(*others)

    def evaluate(self, functions: Sequence[Function]) -> list[Result]:
        return [] if self._peers.rank else super().evaluate(functions)

    def _new_metrics(self, p: Parameters) -> dict[str, Metric]:
        return {} if self._peers.rank else super()._new_metrics(p)

    def _add(self, tree: Tree, output: int, n_threads: int) -> None:
        partition = ColumnPartition(self.ds, self._peers, None, n_threads)._following(tree._splits)
        partition._add_leaf_values(tree.leaf_values, self._scores()[output])
