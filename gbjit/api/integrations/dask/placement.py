"""Which worker gets which rows, or which columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs import groups
from gbjit.api.integrations.dask.cluster.roster import WorkerLostError
from gbjit.api.integrations.dask.grid import Grid
from gbjit.kernels.jit.threads import even_blocks


@dataclass(frozen=True)
class Spans:
    """The worker ranks[i] has the rows, or the columns, ptr[i]:ptr[i + 1]."""

    ptr: Array
    ranks: Array

    @classmethod
    def of(cls, ptr: Array, ranks: Any) -> Self:
        """Without empty spans, and with a worker's adjacent ones joined."""
        is_filled = np.diff(ptr) > 0
        starts, ranks = ptr[:-1][is_filled], np.asarray(ranks, np.int64)[is_filled]
        runs = groups.group_ptr_of_runs(ranks)[:-1]
        return cls(np.append(starts[runs], ptr[-1]), ranks[runs])

    def ranges(self, rank: int) -> list[range]:
        ends = zip(pairwise(self.ptr.tolist()), self.ranks.tolist(), strict=True)
        return [range(*own) for own, owner in ends if owner == rank]

    def owners(self) -> Array:
        return self.ranks.repeat(np.diff(self.ptr))


def place(
    client: Any, ptr: Array, blocks: Sequence[Any] | None, workers: Sequence[str] | None
) -> tuple[list[str], Spans]:
    """The workers, unless they are given, and their spans.

    Any `blocks`, which `ptr` bounds, stay where they are. Otherwise the shares are even and in
    order, so that a second run adds the same numbers.
    """
    if blocks is None:
        chosen = list(workers or all_workers(client)[: max(1, ptr[-1])])
        return chosen, Spans.of(even_blocks(int(ptr[-1]), len(chosen)), range(len(chosen)))
    found = holders(client, blocks)
    filled = [worker for worker, size in zip(found, np.diff(ptr), strict=True) if size]
    chosen = list(workers or dict.fromkeys(filled or found[:1]))
    ranks = {worker: rank for rank, worker in enumerate(chosen)}
    return chosen, Spans.of(ptr, [ranks.get(w, i % len(chosen)) for i, w in enumerate(found)])


def all_workers(client: Any) -> list[str]:
    if not (workers := sorted(client.nthreads())):
        raise RuntimeError("the Dask cluster has no workers; call client.wait_for_workers(n) first")
    return workers


def holders(client: Any, blocks: Sequence[Any]) -> list[str]:
    found = client.who_has(list(blocks))
    if not all(found.get(block.key) for block in blocks):
        raise WorkerLostError("a Dask worker died with part of the data")
    return [min(found[block.key]) for block in blocks]


def query_offsets(client: Any, qid: Grid) -> Array:
    """Where each query starts, whichever chunks it spans."""
    sizes = np.diff(qid.row_ptr).tolist()
    runs = client.gather(client.map(groups.runs_of, [line[0] for line in qid.blocks], sizes))
    ids, lengths = map(np.concatenate, zip(*runs, strict=True))
    return offsets_of(lengths)[offsets_of(groups.runs_of(ids, len(ids)).sizes)]


def keeping_queries(spans: Spans, group_ptr: Array) -> Spans:
    """A query goes whole to the worker that has its first row."""
    return Spans.of(group_ptr[group_ptr.searchsorted(spans.ptr)], spans.ranks)


def query_sizes(rows: Sequence[range], group_ptr: Array) -> Array:
    ends = (group_ptr.searchsorted([span.start, span.stop]) for span in rows)
    sizes = (np.diff(group_ptr[first : last + 1]) for first, last in ends)
    return np.concatenate([np.empty(0, np.int64), *sizes])
