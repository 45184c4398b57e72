"""A dataset from bin numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.binned import Binned, Entries
from gbjit.api.bins.mapper import BIN_OF_ZERO, MAX_BIN, BinMapper, BinMappers, bin_dtype
from gbjit.api.bins.mapper_table import MapperTuple
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.rearranging import empty_columns
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.common.arrays import Array, offsets_of, spans
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.raw_values import compressed_copy
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.batches import read_batch
from gbjit.api.inputs.dense import CHUNK_CELLS, DenseBatch
from gbjit.api.inputs.matching import check_same_order
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.selection import is_auto
from gbjit.api.inputs.sparse import SparseBatch


def read(
    bins: Any, reference: DatasetState | None, bin_mappers: Any, feature_name: Any, n_threads: int
) -> DatasetState:
    if reference is None:
        batch = read_batch(bins, n_threads)
        for j in batch.schema.levels:
            raise TypeError(f"{batch.schema.describe(j)} is categorical; convert it to bin numbers")
        mappers = _given_mappers(bin_mappers, batch.n_cols)
        names = column_names = batch.schema.names
        options = BinningOptions()
        storage = Storage()
        origin = Origin()
    elif bin_mappers is not None:
        raise TypeError("give reference or bin_mappers, not both")
    else:
        names, column_names = reference.info.feature_names, reference.column_names
        batch = read_batch(bins, n_threads, Schema(column_names or names))
        mappers = reference.table.mappers
        names = names or batch.schema.names
        options = reference.options
        storage = reference.table.storage
        origin = reference.lent_origin
        if batch.n_cols != len(mappers):
            raise ValueError(
                f"bins has {batch.n_cols:,} columns, but the reference has {len(mappers):,}"
            )
    info = MetaInfo(batch.n_rows, batch.n_cols)
    info.feature_names = names if is_auto(feature_name) else feature_name
    if reference is not None:
        check_same_order(info.feature_names, names)
    if isinstance(batch, SparseBatch):
        mappers, binned = _read_sparse(batch, mappers)
    else:
        mappers, binned = _read_dense(batch, mappers)
    table = BinMatrix(mappers, binned, storage, n_threads)
    return DatasetState(table, info, options, column_names, None, origin)


def _given_mappers(given: Any, n_features: int) -> BinMappers | None:
    if given is None:
        return None
    if isinstance(given, MapperTuple):
        given = given.mappers
    elif isinstance(given, Sequence) and all(isinstance(m, BinMapper) for m in given):
        given = BinMappers.of(given)
    else:
        raise TypeError("bin_mappers must be a list with a BinMapper for each feature")
    if len(given) != n_features:
        raise ValueError(f"{len(given):,} bin_mappers for {n_features:,} features")
    return given


def _read_dense(batch: DenseBatch, mappers: BinMappers | None) -> tuple[BinMappers, Binned]:
    limits = _limits(mappers, batch.n_cols)
    greatest = np.zeros(batch.n_cols, np.int64)
    step = max(1, CHUNK_CELLS // max(1, batch.n_cols))  # bounds the temporary arrays
    for first_row, table in batch.chunks():
        for start in range(0, len(table), step):
            block = table[start : start + step]
            if not (valid := _are_bins(block, limits)).all():
                row, j = np.argwhere(~valid)[0].tolist()
                _refuse(first_row + start + row, j, block[row, j], limits, batch.schema)
            np.maximum(greatest, block.max(0).astype(np.int64), out=greatest)
    if mappers is None:
        mappers = _counting_mappers(greatest)
    columns = empty_columns(np.flatnonzero(mappers.features["n_bins"]), mappers, batch.n_rows)
    for first_row, table in batch.chunks():
        for start in range(0, len(table), step):
            block = table[start : start + step]
            row = first_row + start
            for features, matrix in columns:
                matrix[:, row : row + len(block)] = block[:, features].T
    return mappers, Binned(batch.n_rows, columns)


def _read_sparse(batch: SparseBatch, mappers: BinMappers | None) -> tuple[BinMappers, Binned]:
    matrix = compressed_copy(batch).tocsc()
    limits = _limits(mappers, batch.n_cols)
    matrix.eliminate_zeros()
    lengths = np.diff(matrix.indptr)
    rows = matrix.indices
    owners = np.arange(batch.n_cols, dtype=np.int32).repeat(lengths)
    if not (valid := _are_bins(matrix.data, limits[owners])).all():
        at = valid.argmin()
        _refuse(rows[at], owners[at], matrix.data[at], limits, batch.schema)
    bins = matrix.data.astype(bin_dtype(int(matrix.data.max(initial=0)) + 1))
    if mappers is None:
        greatest = np.zeros(batch.n_cols, np.int64)
        greatest[lengths > 0] = np.maximum.reduceat(bins, matrix.indptr[:-1][lengths > 0])
        mappers = _counting_mappers(greatest)

    # Where bin 0 is not the most frequent, every absent cell would be an entry.
    is_usable = mappers.features["n_bins"] > 0
    is_dense = is_usable & (mappers.features["most_freq_bin"] != 0)
    columns = empty_columns(np.flatnonzero(is_dense), mappers, batch.n_rows)
    for features, out in columns:
        held = spans(matrix.indptr[features], lengths[features])
        out.fill(0)
        out[np.arange(len(features)).repeat(lengths[features]), rows[held]] = bins[held]
    features = np.flatnonzero(is_usable & ~is_dense)
    kept = ~is_dense[owners]
    indptr = offsets_of(lengths[features])
    entries = Entries(features, indptr, rows[kept].astype(np.int32, copy=False), bins[kept])
    return mappers, Binned(batch.n_rows, columns, entries)


def _limits(mappers: BinMappers | None, n_features: int) -> Array:
    """Return what each feature's bins must stay below. An unusable feature is all zeros."""
    if mappers is None:
        return np.full(n_features, MAX_BIN)
    return np.maximum(mappers.features["n_bins"], 1)


def _are_bins(values: Array, limits: Array) -> Array:
    valid = (values >= 0) & (values < limits)
    return valid & (values == np.floor(values)) if values.dtype.kind == "f" else valid


def _refuse(row: int, j: int, value: Any, limits: Array, schema: Schema) -> NoReturn:
    rule = f"its bins are the whole numbers from 0 to {limits[j] - 1:,}"
    if limits[j] == 1:
        rule = "the feature is unusable, so must be all zeros"
    raise ValueError(f"row {row}, {schema.describe(j)} holds {value}, but {rule}")


def _counting_mappers(greatest: Array) -> BinMappers:
    """Return mappers that put the value b in bin b, up to each feature's greatest."""
    n_bins = np.where(greatest > 0, greatest + 1, 0)
    bounds = spans(np.zeros_like(n_bins), n_bins) + 0.5
    bounds[n_bins.cumsum()[n_bins > 0] - 1] = np.inf
    dominant_bin = np.where(n_bins > 0, 0, BIN_OF_ZERO)
    return BinMappers.from_fields(n_bins=n_bins, values=bounds, dominant_bin=dominant_bin)


def without_rows(binning: Binning) -> DatasetState:
    """A dataset that only lends its bins."""
    mappers, info = binning.mappers, MetaInfo(0, binning.n_features)
    info.feature_names = binning.feature_names
    binned = Binned(0, empty_columns(np.flatnonzero(mappers.n_bins), mappers, 0))
    table = BinMatrix(mappers, binned, Storage(), 1)
    origin = replace(binning.origin, lacks_bins=binning.lacks_bins)
    return DatasetState(table, info, BinningOptions(), binning.column_names, None, origin)
