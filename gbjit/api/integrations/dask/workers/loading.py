"""From a worker's binned blocks to its share of a dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.binned import Binned
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.rearranging import empty_columns
from gbjit.api.bins.stacking import Stack
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.integrations.dask.workers.binning import Whole, counting
from gbjit.api.integrations.dask.workers.blocks import joined


def load(whole: Whole, given: Mapping[str, Any], n_threads: int) -> Dataset:
    """It has all the features, but only the worker's own have bins.

    `given` has its "rows" and "columns"; their "mappers" and "chunks" of bins; the blocks of its
    "fields"; and its "group".
    """
    described, rows = whole.described(n_threads), given["rows"]
    info = MetaInfo(sum(map(len, rows)), whole.n_features)
    fields = {name: joined(name, lines) for name, lines in given["fields"].items()}
    with counting(rows):
        info.set_info(**fields, group=given["group"], feature_names=described.feature_names)
    mappers, binned = given["mappers"], Binned(info.n_rows, [])
    if given["chunks"]:
        binned = Stack(list(given["chunks"]), mappers, described._table.memory).join()
    if given["columns"] is not None:
        mappers, binned = _reindex(mappers, binned, given["columns"], whole.n_features)
    return _like(described, mappers, binned, info)


def outline(ds: Dataset, mappers: BinMappers) -> Dataset:
    """With the names and options of `ds`, these mappers, and no rows."""
    usable = np.flatnonzero(mappers.features["n_bins"])
    info = MetaInfo(0, len(mappers))
    info.feature_names = ds.feature_names
    return _like(ds, mappers, Binned(0, empty_columns(usable, mappers, 0)), info)


def _reindex(
    mappers: BinMappers, binned: Binned, columns: Array, n_features: int
) -> tuple[BinMappers, Binned]:
    """As `SparsePage.reindex` does for raw values, give features their numbers in the whole."""
    blank = Dataset(np.empty((0, 1)))._table.mappers
    places = np.full(n_features, len(columns))
    places[columns] = np.arange(len(columns))
    widened = BinMappers.joined([mappers, blank]).take(places)
    dense = [part._replace(features=columns[part.features]) for part in binned.columns]
    entries = binned.entries._replace(features=columns[binned.entries.features])
    return widened, Binned(binned.n_rows, dense, entries)


def _like(ds: Dataset, mappers: BinMappers, binned: Binned, info: MetaInfo) -> Dataset:
    n_threads = resolve_threads(ds._n_threads)
    table = BinMatrix(mappers, binned, ds._table.storage, n_threads, ds._table.memory)
    return Dataset._of(ds._contents._replace(table=table, info=info), ds._n_threads)
