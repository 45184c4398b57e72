"""Dask tasks that turn raw blocks into bins, one block at a time, so that Dask can spill the rest.

plan_for ─┬─ sample_of each block ─ find_mappers ─┐
          └───────────────────────────────────────┴─ bins_of each block
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import distributed
import numpy as np

from gbjit.api.bins.binned import Binned
from gbjit.api.bins.encoding import apply_bins
from gbjit.api.bins.finding import find_bins
from gbjit.api.bins.mapper import BinMapper, BinMappers
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.request import BinRequest, given_mappers
from gbjit.api.bins.samples import sampled_rows
from gbjit.api.bins.stacking import as_chunk
from gbjit.api.common.arrays import Array
from gbjit.api.common.errors import RowError
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset import raw_values
from gbjit.api.dataset.batched import sampled_pieces
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.origin import Marker
from gbjit.api.inputs.schema import Schema
from gbjit.api.integrations.dask.workers.blocks import side_by_side


@dataclass(frozen=True)
class Whole:
    """What the workers agree on before they read their blocks."""

    n_rows: int
    n_features: int
    schema: Schema
    options: Mapping[str, Any]  # of `Dataset`
    n_threads: int | None

    def described(self, n_threads: int) -> Dataset:
        """A dataset without rows, which checks the options and settles names and categories."""
        no_rows = DenseBatch(np.empty((0, self.n_features)), 0, self.n_features, self.schema)
        return Dataset(no_rows, n_threads=n_threads, **self.options)


@dataclass(frozen=True)
class Plan:
    """For some columns, which it numbers from 0."""

    whole: Whole
    binning: Binning  # its mappers have their kinds and categories, but only given ones have bins
    options: BinningOptions
    given: dict[int, BinMapper] | None  # None if all are
    sampled: Array  # the rows that one process would sample

    @property
    def n_threads(self) -> int:
        return resolve_threads(self.whole.n_threads or distributed.get_worker().state.nthreads)

    def read(self, line: Sequence[Any]) -> Batch:
        return self.binning.read(side_by_side(line, len(self.binning.mappers)), self.n_threads)


def plan_for(whole: Whole, columns: Array | None) -> Plan:
    described = whole.described(1)
    columns = np.arange(whole.n_features) if columns is None else columns
    mappers = described._table.mappers.take(columns)
    names, given = described._binning.known.names, _given(whole, described, columns)
    origin = described._binning.origin
    markers = (
        Marker(int(columns.searchsorted(start)), int(columns.searchsorted(stop)), number)
        for start, stop, number in origin.markers
    )
    origin = replace(origin, markers=tuple(markers))
    binning = Binning(mappers, names and tuple(names[j] for j in columns), None, origin)
    options = _options_of(described._options, columns)
    sampled = sampled_rows(0 if given is None else whole.n_rows, options)
    return Plan(whole, binning, options, given, sampled)


def sample_of(plan: Plan, first_row: int, line: Sequence[Any]) -> Any:
    if plan.given is None:
        return None
    [piece] = sampled_pieces([plan.read(line)], plan.sampled - first_row)
    return piece


def find_mappers(plan: Plan, pieces: Sequence[Any]) -> BinMappers:
    if plan.given is None:
        return plan.binning.mappers
    sample = read_table(raw_values.stacked(list(pieces), False), n_threads=plan.n_threads)
    sample = replace(sample, schema=plan.binning.known)
    is_categorical = plan.binning.mappers.features["is_categorical"]
    request = BinRequest.of(sample, None, plan.options, is_categorical, plan.given)
    return find_bins(sample, request, plan.n_threads, n_rows=plan.whole.n_rows)


def bins_of(plan: Plan, mappers: BinMappers, first_row: int, line: Sequence[Any]) -> Binned:
    with counting([range(first_row, plan.whole.n_rows)]):
        return as_chunk(apply_bins(plan.read(line), mappers, plan.n_threads))


@contextmanager
def counting(rows: Sequence[range]) -> Iterator[None]:
    """Restate an error about one of these rows with that row's number in the whole."""
    try:
        yield
    except RowError as error:
        place = error.row
        for span in rows:
            if place < len(span):
                raise ValueError(error.at(f"row {span[place]}")) from None
            place -= len(span)
        raise


def _given(whole: Whole, described: Dataset, columns: Array) -> dict[int, BinMapper] | None:
    if whole.options.get("reference") is not None:
        return None
    features, table = given_mappers(
        whole.options.get("bin_mappers"), whole.n_features, described.feature_names
    )
    places = columns.searchsorted(features)
    own = np.flatnonzero(np.isin(features, columns)).tolist()
    return None if len(own) == len(columns) else {int(places[i]): table[i] for i in own}


def _options_of(options: BinningOptions, columns: Array) -> BinningOptions:
    limits, forced = options.max_bin_by_feature, options.forced_bins or {}
    return replace(
        options,
        max_bin_by_feature=limits and [limits[j] for j in columns],
        forced_bins={int(columns.searchsorted(j)): forced[j] for j in forced if j in columns},
    )
