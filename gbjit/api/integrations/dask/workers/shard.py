"""A worker's share of a dataset."""

from abc import ABC, abstractmethod
from typing import Any

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.site import Site
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset, default_threads_of, state_of
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.options import GrowthOptions
from gbjit.api.trees.partition import LeafRows, Partition, partition_of


class Shard(Site, ABC):
    """All the workers call each method together. Its results are those of the whole dataset."""

    def __init__(self, ds: Dataset, peers: Peers) -> None:
        super().__init__(ds)
        self.peers = peers
        self.matrix = state_of(ds).table

    @abstractmethod
    def outline(self) -> Dataset | None:
        """On the first worker, a dataset with all the bins and no rows."""

    @abstractmethod
    def histograms(self, stats: Any, **options: Any) -> Array | None:
        """On the first worker."""

    @abstractmethod
    def predict(self, booster: Booster, n_threads: int | None, **options: Any) -> Array:
        """For this worker's rows."""

    def partition(self, rows: Any = None) -> Partition:
        n_threads = resolve_threads(None, default_threads_of(self.ds))
        return partition_of(state_of(self.ds), LeafRows.of(self.backends(self.ds), n_threads, rows))

    def learner(self, **options: Any) -> TreeLearner:
        checked = GrowthOptions(self.ds, **options)
        return TreeLearner(state_of(self.ds), self.backends(self.ds), checked)
