"""From a worker's raw blocks to its share of a dataset, with the bins of the whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gbjit.api.bins.batch_bins import bin_batch
from gbjit.api.bins.binned import Binned
from gbjit.api.bins.finding import sampled_rows
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.packed import Packed
from gbjit.api.bins.rearranging import empty_columns
from gbjit.api.bins.stacking import Stack, as_chunk
from gbjit.api.bins.table import BinnedTable
from gbjit.api.dataset import construction, raw_values
from gbjit.api.dataset.batched import sampled_pieces
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.arrays import Array, as_numbers
from gbjit.api.inputs.batches import Batch, is_sparse, read_table
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.scalars import resolve_threads
from gbjit.api.inputs.schema import Schema
from gbjit.api.integrations.dask.cluster.peers import Peers

Lines = Sequence[Sequence[Any]]  # blocks, by row and by column


@dataclass(frozen=True)
class Whole:
    """What the workers agree on before they read their blocks."""

    n_rows: int
    n_features: int
    schema: Schema
    options: Mapping[str, Any]  # of `Dataset`


def load(
    whole: Whole, given: Mapping[str, Any], sharing_rows: Peers, n_threads: int
) -> tuple[Dataset, Array]:
    """A worker's dataset and its columns. It has all the features, but only those have bins.

    `given` has its "rows" and "columns", the blocks of "X", and those of its "fields".
    """
    threads, columns = resolve_threads(n_threads), given["columns"]
    columns = np.arange(whole.n_features) if columns is None else columns
    rows = [range(*ends) for ends in given["rows"]]
    # A dataset without rows checks the options, and settles the names and the categories.
    no_rows = DenseBatch(np.empty((0, whole.n_features)), 0, whole.n_features, whole.schema)
    described = Dataset(no_rows, n_threads=n_threads, **whole.options)
    info = MetaInfo(sum(map(len, rows)), whole.n_features)
    fields = {name: joined(name, lines) for name, lines in given["fields"].items()}
    info.set_info(**fields, group=given["group"], feature_names=described.feature_names)

    mappers = MapperTable.of(described._table.mappers.packed.take(columns))
    binned, memory = Binned(info.n_rows, []), described._table.memory
    if len(columns):
        names = described._binning.known.names
        binning = Binning(mappers, names and tuple(names[j] for j in columns), None)
        tables = (side_by_side(line, len(columns)) for line in given["X"])
        batches = [binning.read(table, threads) for table in tables]
        if (settled := _settled(whole, described, columns)) is not None:
            sample = _sample(batches, rows, whole.n_rows, described._options, sharing_rows)
            if sample is not None:
                sample = replace(read_table(sample, n_threads=threads), schema=binning.known)
                _, mappers = construction.choose_mappers(
                    sample, sample, None, _options_of(described._options, columns),
                    mappers.features["is_categorical"], settled, threads, whole.n_rows,
                )  # fmt: skip
            mappers = sharing_rows.first(None if sample is None else mappers)
        with memory.shelf() as chunks:
            for batch in batches:
                chunks.append(as_chunk(bin_batch(batch, mappers, threads)))
            binned = Stack(chunks, mappers, memory).join()
    if len(columns) < whole.n_features:
        mappers, binned = _reindex(mappers, binned, columns, whole.n_features)
    return _like(described, mappers, binned, info), columns


def outline(ds: Dataset, mappers: MapperTable) -> Dataset:
    """With the names and options of `ds`, these mappers, and no rows."""
    usable = np.flatnonzero(mappers.features["n_bins"])
    info = MetaInfo(0, len(mappers))
    info.feature_names = ds.feature_names
    return _like(ds, mappers, Binned(0, empty_columns(usable, mappers, 0)), info)


def joined(name: str, lines: Lines) -> Array:
    """The blocks of labels or statistics as one array."""
    blocks = [[as_numbers(name, block) for block in line] for line in lines]
    is_masked = any(np.ma.isMaskedArray(block) for line in blocks for block in line)
    join = np.ma.concatenate if is_masked else np.concatenate
    parts = [join(line, axis=1) if len(line) > 1 else line[0] for line in blocks]
    return join(parts) if len(parts) > 1 else parts[0]


def side_by_side(line: Sequence[Any], width: int) -> Any:
    """One table from a line of blocks. A sparse one is widened if it lacks its last columns."""
    if not any(map(is_sparse, line)):
        return joined("X", [line]) if len(line) > 1 else line[0]
    from scipy import sparse  # slow to import

    table = sparse.hstack(line, "csr") if len(line) > 1 else line[0]
    if table.shape[1] < width:
        table = table.tocsr(copy=True)
        table.resize(table.shape[0], width)
    return table


def _settled(whole: Whole, described: Dataset, columns: Array) -> dict[int, Any] | None:
    """The mappers that the user gave, by their place among the columns; None if that is all."""
    if whole.options.get("reference") is not None:
        return None
    features, table = construction.given_mappers(
        whole.options.get("bin_mappers"), whole.n_features, described.feature_names
    )
    places = columns.searchsorted(features)
    own = np.flatnonzero(np.isin(features, columns)).tolist()
    return None if len(own) == len(columns) else {int(places[i]): table[i] for i in own}


def _sample(
    batches: Sequence[Batch], rows: Sequence[range], n_rows: int, options: BinningOptions,
    peers: Peers,
) -> Any:  # fmt: skip
    """On the first of the peers, the rows that one process would sample. Their order is lost."""
    sampled, first, own = sampled_rows(n_rows, options), 0, [np.empty(0, np.int64)]
    for span in rows:
        start, stop = sampled.searchsorted([span.start, span.stop])
        own.append(sampled[start:stop] - span.start + first)
        first += len(span)
    pieces = list(sampled_pieces(batches, np.concatenate(own)))
    gathered = [piece for theirs in peers.gather(pieces) for piece in theirs]
    return raw_values.stacked(gathered, False) if gathered else None


def _options_of(options: BinningOptions, columns: Array) -> BinningOptions:
    limits, forced = options.max_bin_by_feature, options.forced_bins or {}
    return replace(
        options,
        max_bin_by_feature=limits and [limits[j] for j in columns],
        forced_bins={int(columns.searchsorted(j)): forced[j] for j in forced if j in columns},
    )


def _reindex(
    mappers: MapperTable, binned: Binned, columns: Array, n_features: int
) -> tuple[MapperTable, Binned]:
    """As `SparsePage.reindex` does for raw values, give features their numbers in the whole."""
    blank = Dataset(np.empty((0, 1)))._table.mappers.packed
    places = np.full(n_features, len(columns))
    places[columns] = np.arange(len(columns))
    widened = MapperTable.of(Packed.joined([mappers.packed, blank]).take(places))
    dense = [part._replace(features=columns[part.features]) for part in binned.columns]
    entries = binned.entries._replace(features=columns[binned.entries.features])
    return widened, Binned(binned.n_rows, dense, entries)


def _like(ds: Dataset, mappers: MapperTable, binned: Binned, info: MetaInfo) -> Dataset:
    n_threads = resolve_threads(ds._n_threads)
    table = BinnedTable(mappers, binned, ds._table.storage, n_threads, ds._table.memory)
    return Dataset._of(ds._contents._replace(table=table, info=info), ds._n_threads)
