"""A share of the columns. The best of the workers' splits wins, and its finder divides the rows."""

from functools import partial
from typing import Any

import numpy as np

from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.packed import Packed
from gbjit.api.boosting.booster import Addend, Booster
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.rounds import Rounds
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.column_partition import ColumnPartition
from gbjit.api.integrations.dask.workers.column_rounds import ColumnRounds, FederatedRounds
from gbjit.api.integrations.dask.workers.shard import Shard, SharedBuilder
from gbjit.api.trees.leaf import Leaf, Search
from gbjit.api.trees.partition import Partition


class ColumnShard(Shard):
    """Features have their numbers in the whole. Those of other workers have no bins here."""

    def __init__(self, ds: Dataset, peers: Peers, columns: Array, is_federated: bool) -> None:
        super().__init__(ds, peers)
        self._columns, self._is_federated = columns, is_federated
        n_bins = peers.allreduce(ds._table.features["n_bins"])
        self._usable = np.flatnonzero(n_bins)
        self._is_own_line = ds._table.is_usable.repeat(n_bins)  # of a whole histogram

    def outline(self) -> Dataset | None:
        own = self._columns, self.ds._table.mappers.packed.take(self._columns)
        if not (shares := self.peers.gather(own)):
            return None
        columns, parts = zip(*shares, strict=True)
        packed = Packed.joined(parts).take(np.concatenate(columns).argsort())
        return loading.outline(self.ds, MapperTable.of(packed))

    def histograms(self, stats: Any, **options: Any) -> Array | None:
        own = self.ds.construct_histograms(stats, **options)
        shares = self.peers.gather((self._is_own_line, own))
        return _of_all_lines(shares) if shares else None

    def partition(self, rows: Any = None, n_threads: int | None = None) -> Partition:
        return ColumnPartition(self.ds, self.peers, rows, n_threads)

    def tools(self, search: Search, builder: Builder, wanted: Array) -> tuple[Search, Builder]:
        peers = self.peers

        def build(rows: Array | None, totals: Array | None, hist: Array) -> list[Any]:
            sums = builder.build(rows, totals, hist)
            # A worker without a wanted feature has not summed the root.
            return peers.broadcast(sums or None) if totals is None else sums

        shared = ColumnSearch(search, peers, bool(wanted.any()), self._is_own_line)
        return shared, SharedBuilder(builder, build, builder.only_sweeper)

    def has_any(self, wanted: Array) -> bool:
        return self.peers.reduce(bool(wanted.any()), max)

    def rounds(self, parameters: Parameters, gain: Any, gain_params: Any, n_threads: int) -> Rounds:
        kind = FederatedRounds if self._is_federated else ColumnRounds
        return kind(self, self._usable, parameters, gain, gain_params, n_threads)

    def predict(self, booster: Booster, n_threads: int | None, **options: Any) -> Array:
        return booster._predict(partial(self._add_up, n_threads), **options)

    def _add_up(self, n_threads: int | None, addends: list[Addend], start: Array) -> Array:
        sums = np.repeat(start[:, None], self.ds.n_rows, axis=1)
        for tree, values, output in addends:
            partition = self.partition(None, n_threads)._following(tree._splits)
            for k, of_output in enumerate(values.reshape(len(values), -1).T, output):
                partition._add_leaf_values(of_output.copy(), sums[k])
        return sums


class ColumnSearch:
    """A `Search` of all the workers' features. Lines are those of a whole histogram."""

    def __init__(self, own: Search, peers: Peers, has_features: bool, is_own_line: Array) -> None:
        self._own, self._peers, self._has_features = own, peers, has_features
        self._is_own_line = is_own_line

    def take_over(self, builder: Builder) -> float:
        return self._own.take_over(builder)

    def find(self, built: Leaf, sibling: Leaf | None = None, subtract: bool = False) -> None:
        if self._has_features:
            self._own.find(built, sibling, subtract)
        self._agree([built] if sibling is None else [built, sibling])

    def gains(self, leaf: Leaf) -> Array:
        own = self._own.gains(leaf) if self._has_features else np.full((len(leaf.hist), 2), -np.inf)
        return _of_all_lines(self._peers.reduce([(self._is_own_line, own)], list.__add__))

    def impose(self, leaf: Leaf, gain: float, line: int, side: int) -> None:
        if self._is_own_line[line]:
            self._own.impose(leaf, gain, int(self._is_own_line[:line].sum()), side)
        self._agree([leaf])

    def output(self, leaf: Leaf) -> float:
        return self._own.output(leaf)

    def _agree(self, leaves: list[Leaf]) -> None:
        offers = [leaf.best and (leaf.surplus, leaf.best, leaf.outputs) for leaf in leaves]
        winners = self._peers.reduce(offers, lambda ours, theirs: list(map(_better, ours, theirs)))
        for leaf, winner in zip(leaves, winners, strict=True):
            if winner:
                leaf.surplus, leaf.best, leaf.outputs = winner


def _better(*offers: Any) -> Any:
    """Of equal gains, the lowest column wins, as in one process."""
    made = filter(None, offers)
    return max(made, key=lambda offer: (offer[0], offer[1].gain, -offer[1].feature), default=None)


def _of_all_lines(shares: list[tuple[Array, Array]]) -> Array:
    mask, first = shares[0]
    whole = np.empty((len(mask), first.shape[1]), first.dtype)
    for mask, lines in shares:
        whole[mask] = lines
    return whole
