"""A share of the rows. Histograms and counts are summed, and each worker then finds the split."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.rounds import Rounds
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.dataset.splitting import SplitInfo
from gbjit.api.integrations.dask.cluster.channel import Abandoned
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.row_rounds import RowRounds
from gbjit.api.integrations.dask.workers.shard import Shard, SharedBuilder
from gbjit.api.trees.leaf import Search
from gbjit.api.trees.partition import Partition


class RowShard(Shard):
    """`rows` has the numbers of its rows among all `n_rows`."""

    def __init__(self, ds: Dataset, peers: Peers, rows: Sequence[range], n_rows: int) -> None:
        super().__init__(ds, peers)
        self._rows, self._n_rows = rows, n_rows

    def outline(self) -> Dataset:
        return loading.outline(self.ds, self.ds._table.mappers)

    def histograms(self, stats: Any, **options: Any) -> Array:
        return self.peers.allreduce(self.ds.construct_histograms(stats, **options))

    def partition(self, rows: Any = None, n_threads: int | None = None) -> Partition:
        return RowPartition(self.ds, self.peers, rows, n_threads)

    def tools(self, search: Search, builder: Builder, wanted: Array) -> tuple[Search, Builder]:
        is_sent = wanted.repeat(self.ds._table.features["n_bins"])
        lines = slice(None) if is_sent.all() else np.flatnonzero(is_sent)
        peers = self.peers

        def build(rows: Array | None, totals: Array | None, hist: Array) -> list[Any]:
            sums = builder.build(rows, None, hist)  # the totals include other workers' rows
            summed = peers.allreduce(np.concatenate([hist[lines], [sums]]))
            hist[lines] = summed[:-1]
            return summed[-1].tolist()

        # Without a sweeper, the search cannot sum a small leaf by itself.
        return search, SharedBuilder(builder, build, None)

    def has_any(self, wanted: Array) -> bool:
        return bool(wanted.any())

    def rounds(self, parameters: Parameters, gain: Any, gain_params: Any, n_threads: int) -> Rounds:
        return RowRounds(self, self._rows, self._n_rows, parameters, gain, gain_params, n_threads)

    def predict(self, booster: Booster, n_threads: int | None, **options: Any) -> Array:
        return booster.predict(self.ds, n_threads=n_threads or self.ds._n_threads, **options)


class RowPartition(Partition):
    """It divides this worker's rows, and counts those of all."""

    def __init__(self, ds: Dataset, peers: Peers, rows: Any, n_threads: int | None) -> None:
        super().__init__(ds, rows=rows, n_threads=n_threads)
        self._peers, self._n_rows = peers, int(peers.allreduce(self._size))

    @property
    def leaf_sizes(self) -> Array:
        return self._peers.allreduce(super().leaf_sizes)

    def sums(self, stats: Any) -> Array:
        return self._peers.allreduce(super().sums(stats))

    def _split(self, leaf: int, split: SplitInfo) -> tuple[int, int, int]:
        new_leaf, n_left, n_right = super()._split(leaf, split)
        _, n_left, n_right = self._peers.reduce(((leaf, *split[:3]), n_left, n_right), _add_counts)
        return new_leaf, n_left, n_right


def _add_counts(ours: tuple[Any, int, int], theirs: tuple[Any, int, int]) -> tuple[Any, int, int]:
    if ours[0] != theirs[0]:
        raise Abandoned("the workers chose different splits")
    return ours[0], ours[1] + theirs[1], ours[2] + theirs[2]
