"""A share of the rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gbjit.api.backends.interface import NewBackend
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import ValidSet
from gbjit.api.boosting.objectives import Objective, make_objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.site import Scores
from gbjit.api.boosting.state import HostState, RowState
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset, default_threads_of, state_of
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.backends import RowBackend
from gbjit.api.integrations.dask.workers.row_boosting import (
    RowValidSet,
    SharedDiscretizer,
    SharedRows,
    SharedSampler,
)
from gbjit.api.integrations.dask.workers.shard import Shard


class RowShard(Shard):
    """`rows` has the numbers of its rows among all `n_rows`."""

    def __init__(self, ds: Dataset, peers: Peers, rows: Sequence[range], n_rows: int) -> None:
        super().__init__(ds, peers)
        self.rows = rows
        self._n_rows = n_rows

    def outline(self) -> Dataset:
        return loading.outline(self.ds, self.matrix.mappers)

    def histograms(self, stats: Any, **options: Any) -> Array:
        return self.peers.allreduce(self.ds.construct_histograms(stats, **options))

    def backends(self, placed: Dataset) -> NewBackend:
        return partial(RowBackend, state_of(placed).table, self.peers)

    def objective(self, parameters: Parameters, n_threads: int) -> Objective:
        return make_objective(self.ds, parameters, n_threads, SharedRows(self.peers))

    def discretizer(self, **options: Any) -> GradientDiscretizer:
        return SharedDiscretizer(self.peers, **options)

    def row_state(
        self, objective: Objective, parameters: Parameters, scores: Array, n_threads: int
    ) -> RowState:
        sampler = SharedSampler(self.rows, self._n_rows, parameters)
        return HostState(self.ds, objective, sampler, scores, n_threads)

    def valid_set(
        self,
        name: str,
        ds: Dataset,
        scores: Scores | None,
        booster: Booster,
        parameters: Parameters,
    ) -> ValidSet:
        return RowValidSet(self.peers, name, ds, scores, booster, parameters)

    def predict(self, booster: Booster, n_threads: int | None, **options: Any) -> Array:
        return booster.predict(
            self.ds, n_threads=n_threads or default_threads_of(self.ds), **options
        )
