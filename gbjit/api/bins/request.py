"""What the user asks of a new table's bins, checked against that table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gbjit.api.bins.mapper import NO_MAPPERS, BinMapper, BinMappers
from gbjit.api.bins.mapper_table import MapperTuple
from gbjit.api.bins.options import BinningOptions
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.schema import Levels, Names
from gbjit.api.inputs.selection import feature_mask, feature_number, is_auto
from gbjit.api.inputs.sparse import SparseBatch


@dataclass(frozen=True)
class BinRequest:
    options: BinningOptions
    is_categorical: Array
    given_features: Array  # those that the user gave a mapper, ascending
    given: BinMappers
    levels: dict[int, Levels]  # a given mapper's, or else the table's

    @classmethod
    def of(
        cls,
        table: Batch,
        names: Names,
        options: BinningOptions,
        categorical_feature: Any,
        bin_mappers: Any,
    ) -> Self:
        options.check_width(table.n_cols)
        listed = table.schema.categorical if is_auto(categorical_feature) else categorical_feature
        is_categorical = feature_mask(listed, table.n_cols, names)
        features, given = given_mappers(bin_mappers, table.n_cols, names)
        mistaken = features[is_categorical[features] & (given.is_categorical == 0)]
        if len(mistaken) and not is_auto(categorical_feature):
            raise ValueError(
                f"categorical_feature lists feature {mistaken[0]}, but its mapper is numerical"
            )
        for j, bounds in (options.forced_bins or {}).items():
            if bounds and (is_categorical[j] or j in features):
                why = "is categorical" if is_categorical[j] else "has its bins from bin_mappers"
                raise ValueError(
                    f"feature {j} {why}, so it can have no forced bins; leave them out"
                )
        levels = dict(table.schema.levels)
        levels |= {int(features[i]): own for i, own in given.levels.items()}
        return cls(options, is_categorical, features, given, dict(sorted(levels.items())))

    def recode(self, X: Any, table: Batch, n_threads: int) -> Batch:
        """Read `X` again if the given mappers number its categories otherwise than `table`."""
        if self.levels != table.schema.levels and table.schema.names is not None:
            table = read_table(X, replace(table.schema, levels=self.levels), None, n_threads)
        # It is transposed once, for both finding and applying the bins.
        return table.to_columns() if isinstance(table, SparseBatch) else table


def check_same_categoricals(categorical_feature: Any, names: Names, mappers: BinMappers) -> None:
    if not is_auto(categorical_feature):
        listed = np.flatnonzero(feature_mask(categorical_feature, len(mappers), names)).tolist()
        theirs = np.flatnonzero(mappers.is_categorical).tolist()
        if listed != theirs:
            raise ValueError(f"categorical_feature is {listed}, but the reference has {theirs}")


def given_mappers(bin_mappers: Any, n_features: int, names: Names) -> tuple[Array, BinMappers]:
    """Return the features that have one, ascending, and their mappers."""
    if bin_mappers is None:
        return np.empty(0, np.int64), NO_MAPPERS
    if isinstance(bin_mappers, Sequence):
        if len(bin_mappers) != n_features:
            raise ValueError(f"{len(bin_mappers):,} bin_mappers for {n_features:,} features")
        if isinstance(bin_mappers, MapperTuple):
            return np.arange(n_features), bin_mappers.mappers
        bin_mappers = {j: mapper for j, mapper in enumerate(bin_mappers) if mapper is not None}
    if not isinstance(bin_mappers, Mapping):
        raise TypeError("bin_mappers must be a dict by feature, or a list with one per feature")
    for feature, mapper in bin_mappers.items():
        if not isinstance(mapper, BinMapper):
            raise TypeError(f"bin_mappers[{feature!r}] must be a BinMapper, as in BinMapper(edges)")
    given = {feature_number(f, n_features, names): mapper for f, mapper in bin_mappers.items()}
    features = sorted(given)
    return np.array(features, np.int64), BinMappers.of(given[j] for j in features)
