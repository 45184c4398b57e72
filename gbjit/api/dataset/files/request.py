"""The arguments given with a path. The bins exist already, so they can only repeat the file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.options import BinningOptions
from gbjit.api.common.arrays import Array
from gbjit.api.common.files import FilePath
from gbjit.api.dataset import mapper_choice
from gbjit.api.dataset.files.lightgbm.layout import UNRECORDED_OPTIONS
from gbjit.api.dataset.files.opening import is_lightgbm_file
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.selection import feature_mask


def check_request(
    path: FilePath,
    contents: DatasetState,
    options: BinningOptions,
    given: Iterable[str],
    reference: MapperTable | None,
    categorical_feature: Any,
    bin_mappers: Any,
    keeps_raw: bool,
    n_threads: int = 1,
) -> DatasetState:
    """The contents, with what LightGBM's format does not record taken from the arguments."""
    n_features, names = contents.info.n_features, contents.info.feature_names
    if keeps_raw and contents.raw is None:
        raise ValueError(f"free_raw_data is False, but {path} does not hold the raw values")
    if reference is not None and len(reference) != n_features:
        raise ValueError(
            f"{path} has {n_features:,} features, but the reference has {len(reference):,}"
        )
    if is_lightgbm_file(path):
        unrecorded = {name: getattr(options, name) for name in UNRECORDED_OPTIONS}
        contents = contents._replace(options=replace(contents.options, **unrecorded))
        if reference is not None:
            contents = contents._replace(table=_completed(contents.table, reference, n_threads))
    mappers = contents.table.mappers
    options.check_agrees(given, contents.options, str(path))
    if not mapper_choice.is_auto(categorical_feature):
        _check_categoricals(path, feature_mask(categorical_feature, n_features, names), mappers)
    _check_given(path, *mapper_choice.given_mappers(bin_mappers, n_features, names), mappers)
    if reference is not None and reference != mappers:
        j = next(j for j, mapper in enumerate(mappers) if mapper != reference[j])
        raise ValueError(
            f"{path} has other bins than the reference for feature {j}, and a file is never "
            "binned again; save a dataset that was built with that reference"
        )
    return contents


def _completed(table: BinMatrix, reference: MapperTable, n_threads: int) -> BinMatrix:
    """The table, with the reference's levels and its kinds of unusable features."""
    own, theirs = table.mappers.features, reference.features
    kinds = np.where(own["n_bins"] > 0, own["is_categorical"], theirs["is_categorical"])
    if not reference.levels and (kinds == own["is_categorical"]).all():
        return table
    arrays = table.mappers.to_arrays() | {"is_categorical": kinds.astype(np.uint8)}
    mappers = MapperTable.from_arrays(arrays, reference.levels)
    return BinMatrix(mappers, table.unpack(), table.storage, n_threads, table.memory)


def _check_categoricals(path: FilePath, listed: Any, mappers: MapperTable) -> None:
    stored = mappers.features["is_categorical"]
    differs = (listed != stored) & (mappers.features["n_bins"] > 0)  # no bins, no difference
    if differs.any():
        j = differs.argmax()
        verb, kind = ("lists", "numerical") if listed[j] else ("leaves out", "categorical")
        raise ValueError(f"categorical_feature {verb} feature {j}, but in {path} it is {kind}")


def _check_given(path: FilePath, features: Array, given: MapperTable, mappers: MapperTable) -> None:
    if given == mappers:
        return
    for j, mapper in zip(features.tolist(), given, strict=True):
        stored = mappers[j]
        if mapper.levels is None or stored.levels is None:  # one side knows only the codes
            mapper = BinMapper._of(replace(mapper._bins, levels=stored.levels))
        if mapper != stored and (mapper.n_bins or stored.n_bins):
            raise ValueError(
                f"bin_mappers has other bins for feature {j} than {path}, and a file is never "
                "binned again; leave it out"
            )
