"""Which rows have come so far, with their fields, and whether a new batch fits among them."""

import bisect
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.bins.binned import Binned
from gbjit.api.inputs.groups import Runs, group_ptr_of_runs, scattered
from gbjit.api.inputs.meta_info import ROW, MetaInfo

ARGUMENTS = {"base_margin": "init_score"}  # fields that `push_rows` calls otherwise
GAPS_NAMED = 5


class PushedBatch(NamedTuple):
    start: int
    info: MetaInfo
    runs: Runs | None
    raw: Any = None  # its values, if they are kept

    @property
    def stop(self) -> int:
        return self.start + self.info.n_rows


class PushedBatches:
    """All faults but missing rows show when a batch is added, while it can still be mended."""

    def __init__(self, n_rows: int, n_features: int) -> None:
        self.n_rows = n_rows
        self.n_arrived = 0
        self.chunks: list[Binned] = []  # the bins of each batch
        self._batches: list[PushedBatch] = []  # in row order, and none is empty
        self._first: PushedBatch | None = None  # which the others must resemble
        self._n_features = n_features
        self._names: tuple[str, ...] | None = None
        self._qids: set[int] = set()

    def add(self, batch: PushedBatch, chunk: Binned) -> None:
        """Keep it, or raise and change nothing."""
        self._check_fields(batch)
        if batch.info.n_rows:
            at = bisect.bisect(self._batches, batch.start, key=lambda other: other.start)
            before, after = self._batches[max(0, at - 1) : at], self._batches[at : at + 1]
            for other in before + after:
                low, high = max(batch.start, other.start), min(batch.stop, other.stop)
                if low < high:
                    raise ValueError(f"already pushed: {_rows(low, high)}")
            if batch.runs is not None:
                qids = batch.runs.ids.tolist()
                self._check_queries(qids, _end_qid(before, -1), _end_qid(after, 0))
                self._qids.update(qids)
            self._batches.insert(at, batch)
            self.chunks.insert(at, chunk)
            self.n_arrived += batch.info.n_rows
        self._first = self._first or batch
        self._names = self._names or batch.info.feature_names

    def whole_info(self) -> MetaInfo:
        """Join the fields of all rows, or raise if some have not come."""
        self._check_complete()
        if self._first is None:
            return MetaInfo(0, self._n_features)
        batches = self._batches or [self._first]
        for batch in batches:  # only frames come with names
            batch.info._fields = batch.info._along(ROW)
        info = MetaInfo._stack([batch.info for batch in batches])
        info.feature_names = self._names
        if runs := [batch.runs for batch in batches if batch.runs is not None]:
            ids, sizes = map(np.concatenate, zip(*runs, strict=True))
            info.group_ptr = np.append(0, sizes.cumsum())[group_ptr_of_runs(ids)]
        return info

    def raw_values(self) -> list[Any]:
        """List each batch's raw values, in row order."""
        return [batch.raw for batch in self._batches]

    def _check_fields(self, batch: PushedBatch) -> None:
        if self._first is not None:
            ours, theirs = _widths(batch), _widths(self._first)
            for name in ours | theirs:
                if ours.get(name) != theirs.get(name):
                    raise ValueError(
                        f"this batch has {_field(name, ours)}, "
                        f"but the earlier ones have {_field(name, theirs)}"
                    )
        names = batch.info.feature_names
        if names and self._names and names != self._names:
            j = next(j for j, name in enumerate(names) if name != self._names[j])
            raise ValueError(
                f"column {j} is {names[j]!r} in this batch, but {self._names[j]!r} in earlier ones"
            )

    def _check_queries(self, qids: list[int], before: int | None, after: int | None) -> None:
        """A query may go on only in the nearest batches, whose facing qids are given."""
        if before is not None and before == after and qids != [before]:
            raise scattered(before)
        new = qids[qids[0] == before : len(qids) - (qids[-1] == after)]
        if again := self._qids.intersection(new):
            raise scattered(min(again))

    def _check_complete(self) -> None:
        if self.n_arrived < self.n_rows:
            stops = [0, *(batch.stop for batch in self._batches)]
            starts = [*(batch.start for batch in self._batches), self.n_rows]
            gaps = [(low, high) for low, high in zip(stops, starts, strict=True) if low < high]
            named = "; ".join(_rows(*gap) for gap in gaps[:GAPS_NAMED])
            more = f"; and {len(gaps) - GAPS_NAMED:,} more gaps" if len(gaps) > GAPS_NAMED else ""
            raise ValueError(
                f"only {self.n_arrived:,} of {self.n_rows:,} rows were pushed; "
                f"missing: {named}{more}"
            )


def _end_qid(neighbours: list[PushedBatch], end: int) -> int | None:
    return next((int(b.runs.ids[end]) for b in neighbours if b.runs is not None), None)


def _rows(start: int, stop: int) -> str:
    return f"row {start:,}" if stop == start + 1 else f"rows {start:,} to {stop - 1:,}"


def _widths(batch: PushedBatch) -> dict[str, int]:
    widths = {
        ARGUMENTS.get(name, name): array.shape[1] if array.ndim == 2 else 1
        for name, array in batch.info._along(ROW).items()
    }
    return widths if batch.runs is None else widths | {"qid": 1}


def _field(name: str, widths: dict[str, int]) -> str:
    if name not in widths:
        return f"no {name}"
    return f"{name} with {widths[name]:,} column{'s' * (widths[name] > 1)}"
