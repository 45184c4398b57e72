"""Dividing rows when each worker has only some columns: the feature's holder tells the rest."""

from typing import Any

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.splitting import RowSplitter, SplitInfo
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.trees.partition import Partition


class ColumnPartition(Partition):
    def __init__(self, ds: Dataset, peers: Peers, rows: Any, n_threads: int | None) -> None:
        super().__init__(ds, rows=rows, n_threads=n_threads)
        self._peers = peers
        self._splitter = SharedSplitter(peers, ds._table, self._size, self._n_threads)

    def _of_all_rows(self) -> Partition:
        return ColumnPartition(self._ds, self._peers, None, self._n_threads)


class SharedSplitter(RowSplitter):
    def __init__(self, peers: Peers, *others: Any) -> None:
        super().__init__(*others)
        self._peers = peers

    def split(self, rule: SplitInfo, rows: Array | None, out: Array) -> int:
        if not self._table.is_usable[rule.feature]:
            marks, n_left = self._peers.broadcast(None)
            return self.follow(marks, n_left, rows, out)
        n_left = super().split(rule, rows, out)
        self._peers.broadcast(self.decisions(len(out)))
        return n_left
