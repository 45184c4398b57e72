"""A worker's share of a dataset."""

import zlib
from typing import Any

import numpy as np

from gbjit.api.backends.interface import NewBackend
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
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

    def fingerprints(self) -> list[int]:
        """One for each worker. It changes with a field, a bin, or the order of the rows."""
        # Whole numbers add up exactly on any threads, and float32 pairs need no further kernel.
        tags = np.random.default_rng(0).integers(0, 2**12, (self.ds.n_rows, 2), np.int16)
        sums, info, mark = self.ds.construct_histograms(tags.astype(np.float32)), self.ds.info, 0
        for part in sums, info.label, info.weight, info.base_margin, info.group_ptr:
            mark = mark if part is None else zlib.crc32(np.ascontiguousarray(part).data, mark)
        return self.peers.gather(mark)

    def new_gbdt(
        self, objective: Any, p: Parameters, n_threads: int, hooks: Hooks, earlier: Booster | None,
        usable: Array | None = None,
    ) -> GBDT:  # fmt: skip
        gbdt = hooks.new_gbdt(self.ds, self.new_backend, objective, p, n_threads, earlier, usable)
        gbdt.learner.refuse_rules("gbjit.dask")
        return gbdt

    def partition(self, rows: Any = None) -> Partition:
        sample = None if rows is None else self.new_backend(1).read_rows(rows).copy()
        leaf_rows = LeafRows(self.new_backend, self.threads(None), sample)
        return partition_of(state_of(self.ds), leaf_rows)

    def learner(self, **options: Any) -> TreeLearner:
        learner = TreeLearner(self.ds, self.new_backend, **options)
        learner.refuse_rules("gbjit.dask")
        return learner
