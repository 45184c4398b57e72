"""Where a new dataset's mappers come from: a reference, the user, or the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gbjit.api.bins.finding import find_mappers
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.options import BinningOptions
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.selection import feature_mask, feature_number
from gbjit.api.inputs.sparse import SparseBatch

Names = Sequence[str] | None


def is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def categorical_mask(categorical_feature: Any, batch: Batch, names: Names) -> Array:
    if is_auto(categorical_feature):
        categorical_feature = batch.schema.categorical
    return feature_mask(categorical_feature, batch.n_cols, names)


def check_same_categoricals(categorical_feature: Any, names: Names, mappers: MapperTable) -> None:
    if not is_auto(categorical_feature):
        listed = np.flatnonzero(feature_mask(categorical_feature, len(mappers), names)).tolist()
        theirs = np.flatnonzero(mappers.features["is_categorical"]).tolist()
        if listed != theirs:
            raise ValueError(f"categorical_feature is {listed}, but the reference has {theirs}")


def choose_mappers(
    X: Any,
    batch: Batch,
    names: Names,
    options: BinningOptions,
    categorical_feature: Any,
    bin_mappers: Any,
    n_threads: int,
    n_rows: int | None = None,
    memory: Allocator = MEMORY,
) -> tuple[Batch, MapperTable]:
    """The batch, coded as the given mappers expect, and a mapper for each of its columns.

    With `n_rows`, the batch is the sample of a table that has so many.
    """
    options.check_width(batch.n_cols)
    is_categorical = categorical_mask(categorical_feature, batch, names)
    features, table = given_mappers(bin_mappers, batch.n_cols, names)
    mistaken = is_categorical[features] & ~table.features["is_categorical"]
    if mistaken.any() and not is_auto(categorical_feature):
        raise ValueError(
            f"categorical_feature lists feature {features[mistaken.argmax()]}, "
            "but its mapper is numerical"
        )
    for j, bounds in (options.forced_bins or {}).items():
        if bounds and (is_categorical[j] or j in features):
            why = "is categorical" if is_categorical[j] else "has its bins from bin_mappers"
            raise ValueError(f"feature {j} {why}, so it can have no forced bins; leave them out")
    levels = {**batch.schema.levels, **{int(features[i]): own for i, own in table.levels.items()}}
    missing = batch.schema.missing
    if levels != batch.schema.levels and batch.schema.names is not None:
        batch = read_table(X, replace(batch.schema, levels=levels), None, n_threads)
    if isinstance(batch, SparseBatch):
        batch = batch.to_columns()  # once, for both finding and binning
    if len(table) == batch.n_cols and levels == table.levels and missing is None:
        return batch, table
    given, n_rows = (features, table.packed), n_rows or batch.n_rows
    packed = find_mappers(batch, options, is_categorical, given, n_threads, n_rows, memory)
    packed = replace(packed, levels=dict(sorted(levels.items())))
    return batch, MapperTable.of(packed if missing is None else packed.read_as(missing))


def given_mappers(bin_mappers: Any, n_features: int, names: Names) -> tuple[Array, MapperTable]:
    """The features that have one, ascending, and their mappers."""
    if bin_mappers is None:
        bin_mappers = {}
    if isinstance(bin_mappers, Sequence):
        if len(bin_mappers) != n_features:
            raise ValueError(f"{len(bin_mappers):,} bin_mappers for {n_features:,} features")
        if isinstance(bin_mappers, MapperTable):
            return np.arange(n_features), bin_mappers
        bin_mappers = {j: mapper for j, mapper in enumerate(bin_mappers) if mapper is not None}
    if not isinstance(bin_mappers, Mapping):
        raise TypeError("bin_mappers must be a dict by feature, or a list with one per feature")
    for feature, mapper in bin_mappers.items():
        if not isinstance(mapper, BinMapper):
            raise TypeError(f"bin_mappers[{feature!r}] must be a BinMapper, as in BinMapper(edges)")
    given = {feature_number(f, n_features, names): mapper for f, mapper in bin_mappers.items()}
    features = sorted(given)
    return np.array(features, np.int64), MapperTable(map(given.__getitem__, features))
