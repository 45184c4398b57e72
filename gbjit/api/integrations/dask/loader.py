"""Binning Dask's collections into shards: at first, and again for the workers that were lost."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import BinMappers
from gbjit.api.common.arrays import Array
from gbjit.api.integrations.dask import placement
from gbjit.api.integrations.dask.cluster.team import Held
from gbjit.api.integrations.dask.grid import Grid, grids_of
from gbjit.api.integrations.dask.spreading import Spread, check_lengths
from gbjit.api.integrations.dask.workers import binning, calls
from gbjit.api.integrations.dask.workers.binning import Whole

_FIELDS = {"label": "label", "weight": "weight", "init_score": "base_margin"}

Share = dict[str, Any]  # what one worker is sent


@dataclass(frozen=True)
class Loader:
    collections: Mapping[str, Any]  # "X" and the fields, as they were given
    whole: Whole
    order: Array  # where each feature is in the table
    group_ptr: Array | None
    spread: Spread
    federated: bool

    def load(
        self, grids: dict[str, Grid], old: Held | None, ranks: Sequence[int],
        bins: BinMappers | None,
    ) -> Held:  # fmt: skip
        """Make the shards of `ranks`. The other workers keep the `old` ones."""
        team, shares = self.spread.team, [self._share(rank) for rank in self.spread.ranks]
        by_columns = self.spread.owners is not None
        for alike in [[rank] for rank in ranks] if by_columns else [ranks]:
            self._add_bins(shares, grids["X"], alike, bins)
        del grids["X"]
        for rank in ranks:
            shares[rank] |= self._fields(grids, rank)
        grids.clear()  # Dask may now free each raw block once it is binned
        n_threads = self.whole.n_threads or team.n_threads
        arguments = self.whole, team.deliver(shares), team.peers, n_threads, old
        if by_columns:
            return team.keep(calls.load_columns, *arguments, self.federated)
        return team.keep(calls.load_rows, *arguments)

    def reload(self, old: Held, ranks: Sequence[int], bins: BinMappers) -> Held:
        grids = grids_of(self.spread.team.client, {**self.collections, "qid": None})
        check_lengths(grids.values(), self.spread.n_rows)
        return self.load(grids, old.if_there, ranks, bins)

    def _share(self, rank: int) -> Share:
        owners = self.spread.owners
        columns = None if owners is None else (owners == rank).nonzero()[0]
        return {"rows": self.spread.rows_of(rank), "columns": columns}

    def _fields(self, grids: Mapping[str, Grid], rank: int) -> Share:
        if self.federated and rank:
            return {"fields": {}, "group": None}
        rows, ptr = self.spread.rows_of(rank), self.group_ptr
        return {
            "fields": {_FIELDS[name]: grid.cut(rows) for name, grid in grids.items()},
            "group": None if ptr is None else placement.query_sizes(rows, ptr),
        }

    def _add_bins(
        self, shares: list[Share], table: Grid, ranks: Sequence[int], bins: BinMappers | None
    ) -> None:
        """Give mappers and chunks of bins to some workers that have the same columns."""
        team, columns = self.spread.team, shares[ranks[0]]["columns"]

        def submit(rank: int, *task: Any) -> Any:
            # Other blocks are binned wherever they are, since bins cost less to move.
            return team.submit(rank if table.was_persisted else None, *task)

        plan = team.submit(None, binning.plan_for, self.whole, columns)
        places = None if columns is None else np.sort(self.order[columns])
        has_columns = columns is None or len(columns)
        lines = {
            r: table.lines(shares[r]["rows"], places).items() if has_columns else () for r in ranks
        }
        if bins is None:
            pieces = [submit(r, binning.sample_of, plan, *line) for r in ranks for line in lines[r]]
            mappers = team.submit(ranks[0], binning.find_mappers, plan, pieces)
        else:
            known = pickle.dumps(bins if columns is None else bins.take(columns))
            mappers = team.submit(ranks[0], pickle.loads, known)
        for r in ranks:
            chunks = [submit(r, binning.bins_of, plan, mappers, *line) for line in lines[r]]
            shares[r] |= {"mappers": mappers, "chunks": chunks}
