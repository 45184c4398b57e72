"""The arguments given with a path. The bins exist already, so they can only repeat the file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.request import given_mappers
from gbjit.api.common.arrays import Array
from gbjit.api.common.files import FilePath
from gbjit.api.dataset.files.lightgbm.layout import UNRECORDED_OPTIONS
from gbjit.api.dataset.files.opening import is_lightgbm_file
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.selection import feature_mask, is_auto


def check_request(
    path: FilePath,
    state: DatasetState,
    options: BinningOptions,
    given: Iterable[str],
    reference: BinMappers | None,
    categorical_feature: Any,
    bin_mappers: Any,
    keeps_raw: bool,
    n_threads: int = 1,
) -> DatasetState:
    """Check the arguments, and take from them what LightGBM's format does not record."""
    n_features = state.info.n_features
    names = state.info.feature_names
    if keeps_raw and state.raw is None:
        raise ValueError(f"free_raw_data is False, but {path} does not hold the raw values")
    if reference is not None and len(reference) != n_features:
        raise ValueError(
            f"{path} has {n_features:,} features, but the reference has {len(reference):,}"
        )
    if is_lightgbm_file(path):
        unrecorded = {name: getattr(options, name) for name in UNRECORDED_OPTIONS}
        state = state._replace(options=replace(state.options, **unrecorded))
        if reference is not None:
            state = state._replace(table=_completed(state.table, reference, n_threads))
    mappers = state.table.mappers
    options.check_agrees(given, state.options, str(path))
    if not is_auto(categorical_feature):
        _check_categoricals(path, feature_mask(categorical_feature, n_features, names), mappers)
    _check_given(path, *given_mappers(bin_mappers, n_features, names), mappers)
    if reference is not None and reference != mappers:
        j = next(j for j, mapper in enumerate(mappers) if mapper != reference[j])
        raise ValueError(
            f"{path} has other bins than the reference for feature {j}, and a file is never "
            "binned again; save a dataset that was built with that reference"
        )
    return state


def _completed(table: BinMatrix, reference: BinMappers, n_threads: int) -> BinMatrix:
    """Give the table the reference's levels and its kinds of unusable features."""
    own = table.mappers
    kinds = np.where(own.n_bins > 0, own.is_categorical, reference.is_categorical)
    if not reference.levels and (kinds == own.is_categorical).all():
        return table
    mappers = replace(own, is_categorical=kinds, levels=reference.levels)
    return BinMatrix(mappers, table.unpack(), table.storage, n_threads, table.memory)


def _check_categoricals(path: FilePath, listed: Any, mappers: BinMappers) -> None:
    stored = mappers.features["is_categorical"]
    differs = (listed != stored) & (mappers.features["n_bins"] > 0)  # no bins, no difference
    if differs.any():
        j = differs.argmax()
        verb, kind = ("lists", "numerical") if listed[j] else ("leaves out", "categorical")
        raise ValueError(f"categorical_feature {verb} feature {j}, but in {path} it is {kind}")


def _check_given(path: FilePath, features: Array, given: BinMappers, mappers: BinMappers) -> None:
    if not len(given) or given == mappers:
        return
    stored = mappers.take(features)
    # Where one side knows only the codes, the levels cannot differ.
    levels = {i: given.levels.get(i, own) for i, own in stored.levels.items()}
    for j, ours, theirs in zip(features, replace(given, levels=levels), stored, strict=True):
        if ours != theirs and (ours.n_bins or theirs.n_bins):
            raise ValueError(
                f"bin_mappers has other bins for feature {j} than {path}, and a file is never "
                "binned again; leave it out"
            )
