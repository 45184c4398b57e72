"""The ways from what `gbjit.dask.Dataset` is given to its shards."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import BinMappers
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_shape
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs import readers
from gbjit.api.inputs.matching import check_same_width, column_order
from gbjit.api.inputs.schema import Schema
from gbjit.api.integrations.dask import placement
from gbjit.api.integrations.dask.cluster.team import Held, WorkerGroup
from gbjit.api.integrations.dask.grid import Grid, grids_of, schema_of
from gbjit.api.integrations.dask.loader import Loader
from gbjit.api.integrations.dask.placement import Spans
from gbjit.api.integrations.dask.spreading import Spread, check_lengths
from gbjit.api.integrations.dask.workers import calls
from gbjit.api.integrations.dask.workers.binning import Whole

_REFUSED = {
    "group": "give each row's query as qid",
    "position": "no built-in objective reads it",
    "free_raw_data": "keep the Dask collection",
    "device": "the workers use their CPUs",
    "rank": "each worker has its own",
    "num_machines": "the cluster decides",
}

# From the old shards, the ranks that have lost theirs, and the bins, to new shards.
Reload = Callable[[Held, Sequence[int], BinMappers], Held]
Built = tuple[Spread, Held, Reload]


@dataclass(frozen=True)
class Order:
    """The arguments of `Dataset`, other than its data."""

    client: Any
    by_columns: bool
    federated: bool
    like: Spread | None  # of a distributed reference, whose workers it must have
    options: Mapping[str, Any]  # with any reference as a local dataset
    n_threads: int | None

    def __post_init__(self) -> None:
        for name in self.options.keys() & _REFUSED:
            raise TypeError(f"gbjit.dask.Dataset takes no {name}: {_REFUSED[name]}")

    def from_file(self, path: Any) -> Built:
        if self.by_columns:
            raise ValueError("a file is split by rows; for columns, read it as a Dask data frame")
        team = self._team(placement.all_workers(self.client))
        load = partial(
            team.keep, calls.load_file, os.path.join(os.getcwd(), os.fsdecode(path)), self.options,
            team.peers, self.n_threads or team.n_threads,
        )  # fmt: skip
        shard = load(None)
        ptr = team.call(calls.row_offsets, team.keep(attrgetter("ds"), shard), team.peers)
        spread = Spread(team, Spans.of(ptr, range(len(team.workers))), None)
        return spread, shard, lambda old, *_: load(old.if_there)

    def from_collections(self, X: Any, fields: Mapping[str, Any]) -> Built:
        known = inspect.signature(Dataset).parameters
        readers.refuse_options(
            X, {k: v for k, v in self.options.items() if k not in known}, Dataset
        )
        grids = grids_of(self.client, {"X": X, **fields})
        table = grids["X"]
        check_lengths(grids.values(), table.n_rows)
        check_shape(table.n_rows, table.n_columns)
        schema = schema_of(self.client, X, table)
        group_ptr = (
            placement.query_offsets(self.client, grids.pop("qid")) if "qid" in grids else None
        )
        order = self._column_order(table, schema)
        if self.by_columns:
            spread = self._spread_columns(table, grids.get("label"))
        else:
            spread = self._spread_rows(table, group_ptr)

        whole = Whole(table.n_rows, len(order), schema, self.options, self.n_threads)
        del table  # so that the loader can let go of it
        loader = Loader({"X": X, **fields}, whole, order, group_ptr, spread, self.federated)
        return spread, loader.load(grids, None, spread.ranks, None), loader.reload

    def _column_order(self, table: Grid, schema: Schema) -> Array:
        """Where each feature is in the table. A frame is matched to a reference by name."""
        if (reference := self.options.get("reference")) is not None:
            wanted = reference._binning.known.names
            if schema.names and wanted:
                return np.array(column_order(schema.names, wanted), np.int64)
            check_same_width(table.n_columns, reference.n_features)
        return np.arange(table.n_columns)

    def _spread_rows(self, table: Grid, group_ptr: Array | None) -> Spread:
        blocks = [line[0] for line in table.blocks] if table.was_persisted else None
        workers = self.like.team.workers if self.like else None
        workers, rows = placement.place(self.client, table.row_ptr, blocks, workers)
        if group_ptr is not None:
            rows = placement.keeping_queries(rows, group_ptr)
        return Spread(self._team(workers), rows, None)

    def _spread_columns(self, table: Grid, label: Grid | None) -> Spread:
        rows = Spans.of(np.array([0, table.n_rows]), [0])
        if self.like is not None:
            return Spread(self.like.team, rows, self.like.owners)
        blocks = table.blocks[0] if table.was_persisted and len(table.blocks[0]) > 1 else None
        workers, columns = placement.place(self.client, table.column_ptr, blocks, None)
        ranked = workers
        if self.federated and label is not None and label.was_persisted:
            ranked = list(dict.fromkeys(placement.holders(self.client, label.blocks[0]) + workers))
        ranks = np.array([ranked.index(worker) for worker in workers])
        return Spread(self._team(ranked), rows, ranks[columns.owners()])

    def _team(self, workers: list[str]) -> WorkerGroup:
        return WorkerGroup(self.client, workers) if self.like is None else self.like.team
