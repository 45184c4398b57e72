"""Handing Dask collections to a team, and getting Dask arrays back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.integrations.dask.cluster.team import Held, WorkerGroup
from gbjit.api.integrations.dask.grid import grids_of
from gbjit.api.integrations.dask.placement import Spans
from gbjit.api.integrations.dask.workers import calls


@dataclass(frozen=True)
class Spread:
    """Where a dataset's rows are. In a column split, each worker has them all."""

    team: WorkerGroup
    rows: Spans  # in a column split, the first worker's
    owners: Array | None  # in a column split, each feature's rank

    @property
    def n_rows(self) -> int:
        return int(self.rows.ptr[-1])

    @property
    def ranks(self) -> range:
        return range(len(self.team.workers))

    def rows_of(self, rank: int) -> list[range]:
        return self.rows.ranges(rank if self.owners is None else 0)

    def deliver(self, given: Mapping[str, Any]) -> Held:
        """Give each worker a tuple of arrays: its rows of each of these."""
        self.team.make_ready()
        grids = grids_of(self.team.client, dict(given)).values()
        check_lengths(grids, self.n_rows)
        blocks = [[grid.cut(self.rows_of(rank)) for grid in grids] for rank in self.ranks]
        return self.team.keep(calls.join_columns, list(given), self.team.deliver(blocks))

    def collect(self, held: Held, like: Array) -> Any:
        """A Dask array of what the workers hold for their rows, which stays with them."""
        spans, taken = [], [0] * len(self.ranks)
        for rank, size in zip(
            self.rows.ranks.tolist(), np.diff(self.rows.ptr).tolist(), strict=True
        ):
            spans.append((rank, taken[rank], taken[rank] + size))
            taken[rank] += size
        chunks = zip(self.team.chunks(held, spans), spans, strict=True)
        return stacked([(chunk, stop - start) for chunk, (_, start, stop) in chunks], like)


def check_lengths(grids: Any, n_rows: int) -> None:
    for grid in grids:
        if grid.n_rows != n_rows:
            raise ValueError(f"{grid.name} has {grid.n_rows:,} rows, but X has {n_rows:,}")


def stacked(chunks: Sequence[tuple[Any, float]], like: Array) -> Any:
    """From futures or delayed values, each with its number of rows, which may be NaN."""
    parts = [da.from_delayed(chunk, (size, *like.shape[1:]), meta=like) for chunk, size in chunks]
    return da.concatenate(parts) if parts else da.from_array(like)
