"""A share of the columns."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import BinMappers
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Function, Result, ValidSet
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.metrics.base import Metric
from gbjit.api.boosting.objectives import Objective, make_objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.prediction import Addend, kind_of
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.backends import ColumnBackend
from gbjit.api.integrations.dask.workers.shard import Shard
from gbjit.api.trees.tree import add_by_dividing
from gbjit.api.trees.tree_data import TreeData


class ColumnShard(Shard):
    """Features have their numbers in the whole. Those of other workers have no bins here."""

    def __init__(self, ds: Dataset, peers: Peers, columns: Array, is_federated: bool) -> None:
        super().__init__(ds, peers)
        self._columns, self._is_federated = columns, is_federated
        n_bins = peers.allreduce(self.matrix.features["n_bins"])
        self._usable = np.flatnonzero(n_bins)
        self._is_own_bin = self.matrix.is_usable.repeat(n_bins)  # of a whole histogram
        self.new_backend = partial(ColumnBackend, self.matrix, peers, self._is_own_bin)

    def outline(self) -> Dataset | None:
        own = self._columns, self.matrix.mappers.take(self._columns)
        if not (shares := self.peers.gather(own)):
            return None
        columns, parts = zip(*shares, strict=True)
        mappers = BinMappers.joined(parts).take(np.concatenate(columns).argsort())
        return loading.outline(self.ds, mappers)

    def histograms(self, stats: Any, **options: Any) -> Array | None:
        own = self.ds.construct_histograms(stats, **options)
        if not (shares := self.peers.gather((self._is_own_bin, own))):
            return None
        whole = np.empty((len(self._is_own_bin), own.shape[1]), own.dtype)
        for is_theirs, bins in shares:
            whole[is_theirs] = bins
        return whole

    def predict(self, booster: Booster, n_threads: int | None, **flags: Any) -> Array:
        def add_up(addends: list[Addend], start: Array) -> Array:
            sums = np.repeat(start[:, None], self.ds.n_rows, axis=1)
            for tree, values, output in addends:
                add_by_dividing(tree, values, sums[output:], self.new_backend, threads)
            return sums

        threads = self.threads(n_threads)
        rounds = booster._ensemble.rounds(flags.pop("start_iteration"), flags.pop("num_iteration"))
        return rounds.by_adding(add_up, kind_of(**flags))

    def gbdt(
        self, sets: Mapping[str, Any], functions: Sequence[Function], p: Parameters,
        n_threads: int | None, hooks: Hooks, earlier: Booster | None,
    ) -> GBDT:  # fmt: skip
        """Unless it is federated, each worker works out the same gradients and samples."""
        n_threads, lacks_labels = self.threads(n_threads), self._is_federated and self.peers.rank
        own = None if lacks_labels else make_objective(self.ds, p, n_threads)
        objective: Any = SentObjective(own, self.peers, p) if self._is_federated else own
        gbdt = self.new_gbdt(objective, p, n_threads, hooks, earlier, self._usable)
        gbdt.can_predict = False
        new_set = partial(ColumnValidSet, sets)
        gbdt.follow({name: shard.ds for name, shard in sets.items()}, functions, new_set)
        return gbdt


class SentObjective:
    """Only the first worker has the labels. It sends the gradients to the others."""

    sets_leaves = False

    def __init__(self, own: Objective | None, peers: Peers, p: Parameters) -> None:
        self._own, self._peers = own, peers
        found = own and (own.link, own.link_scale, own.start, own.is_settled)
        self.link, self.link_scale, self.start, self.is_settled = peers.broadcast(found)
        self.parameters = p

    def gradients(self, scores: Array, stats: Array) -> None:
        if self._own is not None:
            self._own.gradients(scores, stats)
        stats[...] = self._peers.broadcast(self._own and stats)


class ColumnValidSet(ValidSet):
    """All the workers route its rows, and the first measures them."""

    def __init__(self, shards: Mapping[str, ColumnShard], name: str, *others: Any) -> None:
        self._shard = shards[name]
        super().__init__(name, *others)

    def evaluate(self, functions: Sequence[Function]) -> list[Result]:
        return [] if self._shard.peers.rank else super().evaluate(functions)

    def _new_metrics(self, p: Parameters) -> dict[str, Metric]:
        return {} if self._shard.peers.rank else super()._new_metrics(p)

    def _add(self, trees: Sequence[TreeData], outputs: Sequence[int]) -> None:
        new_backend = self._shard.new_backend
        for tree, k in zip(trees, outputs, strict=True):
            add_by_dividing(tree, tree.values, self._scores()[k:], new_backend, self._n_threads)
