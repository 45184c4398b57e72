"""A worker's share of a dataset."""

from typing import Any

from gbjit.api.backends.interface import NewBackend
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset, default_threads_of, state_of
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.partition import LeafRows, Partition, partition_of


class Shard:
    """The client has all the workers call a method together, by its name.

    Each subclass adds `gbdt`, and `predict` for the worker's rows. On the first worker its
    `histograms` are those of the whole dataset, and its `outline` has all the bins and no rows.
    """

    new_backend: NewBackend

    def __init__(self, ds: Dataset, peers: Peers) -> None:
        self.ds = ds
        self.peers = peers
        self.matrix = state_of(ds).table

    def threads(self, given: int | None) -> int:
        return resolve_threads(given, default_threads_of(self.ds))

    def partition(self, rows: Any = None) -> Partition:
        sample = None if rows is None else self.new_backend(1).read_rows(rows).copy()
        leaf_rows = LeafRows(self.new_backend, self.threads(None), sample)
        return partition_of(state_of(self.ds), leaf_rows)

    def learner(self, **options: Any) -> TreeLearner:
        learner = TreeLearner(self.ds, self.new_backend, **options)
        learner.refuse_rules("gbjit.dask")
        return learner
