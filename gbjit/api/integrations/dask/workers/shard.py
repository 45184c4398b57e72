"""A worker's share of a dataset, and the grower and rounds that any kind of share can use."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from gbjit.api.bins.sweeper import Sweeper
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.rounds import Rounds
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.trees.grower import TreeGrower
from gbjit.api.trees.leaf import Search
from gbjit.api.trees.partition import Partition


class Shard(ABC):
    """All the workers call each method together. Its results are those of the whole dataset."""

    def __init__(self, ds: Dataset, peers: Peers) -> None:
        self.ds, self.peers = ds, peers

    @abstractmethod
    def outline(self) -> Dataset | None:
        """On the first worker, a dataset with all the bins and no rows."""

    @abstractmethod
    def histograms(self, stats: Any, **options: Any) -> Array | None:
        """On the first worker."""

    @abstractmethod
    def partition(self, rows: Any = None, n_threads: int | None = None) -> Partition: ...

    @abstractmethod
    def tools(self, search: Search, builder: Builder, wanted: Array) -> tuple[Search, Builder]:
        """From those for this share, those for the whole."""

    @abstractmethod
    def has_any(self, wanted: Array) -> bool:
        """Whether some worker has bins for a wanted feature."""

    @abstractmethod
    def rounds(self, parameters: Parameters, gain: Any, gain_params: Any, n_threads: int) -> Rounds:
        """It takes the datasets of this team's shards as its validation sets."""

    @abstractmethod
    def predict(self, booster: Booster, n_threads: int | None, **options: Any) -> Array:
        """For this worker's rows."""


class ShardGrower(TreeGrower):
    def __init__(self, shard: Shard, **options: Any) -> None:
        super().__init__(shard.ds, **options)
        self._shard = shard

    def _has_any(self, wanted: Array) -> bool:
        return self._shard.has_any(wanted)

    def _new_partition(self, rows: Any, n_threads: int) -> Partition:
        return self._shard.partition(rows, n_threads)

    def _new_tools(
        self, columns: list[Any], counted: bool, wanted: Array, n_threads: int
    ) -> tuple[Search, Builder]:
        return self._shard.tools(*super()._new_tools(columns, counted, wanted, n_threads), wanted)


class ShardRounds(Rounds):
    def __init__(self, shard: Shard, *others: Any) -> None:
        self._shard, self._peers = shard, shard.peers
        super().__init__(shard.ds, *others)

    def _new_grower(self, placed: Dataset, **options: Any) -> TreeGrower:
        return ShardGrower(self._shard, **options)


class SharedBuilder:
    """A `Builder` whose `build` and `only_sweeper` are replaced."""

    def __init__(
        self, own: Builder, build: Callable[..., list[Any]], only_sweeper: Sweeper | None
    ) -> None:
        self._own, self.build, self.only_sweeper = own, build, only_sweeper

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)
