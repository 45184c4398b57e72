"""A share of the columns."""

from functools import partial
from typing import Any

import numpy as np

from gbjit.api.backends.interface import NewBackend
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.boosting.booster import Addend, Booster
from gbjit.api.boosting.evaluation import ValidSet
from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import RowSampler
from gbjit.api.boosting.site import Scores
from gbjit.api.boosting.state import RowState
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset, default_threads_of, state_of
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.backends import ColumnBackend
from gbjit.api.integrations.dask.workers.column_boosting import (
    ColumnState,
    ColumnValidSet,
    SentObjective,
)
from gbjit.api.integrations.dask.workers.shard import Shard
from gbjit.api.trees.partition import LeafRows


class ColumnShard(Shard):
    """Features have their numbers in the whole. Those of other workers have no bins here."""

    def __init__(self, ds: Dataset, peers: Peers, columns: Array, is_federated: bool) -> None:
        super().__init__(ds, peers)
        self._columns, self._is_federated = columns, is_federated
        n_bins = peers.allreduce(self.matrix.features["n_bins"])
        self._usable = np.flatnonzero(n_bins)
        self._is_own_bin = self.matrix.is_usable.repeat(n_bins)  # of a whole histogram

    def outline(self) -> Dataset | None:
        own = self._columns, self.matrix.mappers.take(self._columns)
        if not (shares := self.peers.gather(own)):
            return None
        columns, parts = zip(*shares, strict=True)
        mappers = BinMappers.joined(parts).take(np.concatenate(columns).argsort())
        return loading.outline(self.ds, mappers)

    def histograms(self, stats: Any, **options: Any) -> Array | None:
        own = self.ds.construct_histograms(stats, **options)
        shares = self.peers.gather((self._is_own_bin, own))
        return _of_all_bins(shares) if shares else None

    def backends(self, placed: Dataset) -> NewBackend:
        return partial(ColumnBackend, state_of(placed).table, self.peers, self._is_own_bin)

    def usable_features(self) -> Array:
        return self._usable

    def objective(self, parameters: Parameters, n_threads: int) -> Objective:
        """Unless it is federated, each worker works out the same gradients and samples."""
        if not self._is_federated:
            return super().objective(parameters, n_threads)
        own = None if self.peers.rank else super().objective(parameters, n_threads)
        return SentObjective(own, self.peers)

    def row_state(
        self, objective: Objective, parameters: Parameters, scores: Array, n_threads: int
    ) -> RowState:
        sampler = RowSampler(self.ds.n_rows, parameters, n_threads)
        return ColumnState(self.ds, objective, sampler, scores, n_threads)

    def valid_set(
        self,
        name: str,
        ds: Dataset,
        scores: Scores | None,
        booster: Booster,
        parameters: Parameters,
    ) -> ValidSet:
        return ColumnValidSet(self.peers, self.backends(ds), name, ds, scores, booster, parameters)

    def predict(self, booster: Booster, n_threads: int | None, **options: Any) -> Array:
        return booster._predict(partial(self._add_up, n_threads), **options)

    def _add_up(self, n_threads: int | None, addends: list[Addend], start: Array) -> Array:
        n_threads = resolve_threads(n_threads, default_threads_of(self.ds))
        sums = np.repeat(start[:, None], self.ds.n_rows, axis=1)
        for tree, values, output in addends:
            leaf_rows = LeafRows(self.backends(self.ds), n_threads, None).follow(tree._splits)
            for k, of_output in enumerate(values.reshape(len(values), -1).T, output):
                leaf_rows.add_leaf_values(of_output.copy(), sums[k])
        return sums


def _of_all_bins(shares: list[tuple[Array, Array]]) -> Array:
    mask, first = shares[0]
    whole = np.empty((len(mask), first.shape[1]), first.dtype)
    for mask, bins in shares:
        whole[mask] = bins
    return whole
