"""Mappers as files and pickles hold them, arrays or records, and the checks on reading them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import (
    BIN_OF_ZERO,
    FIELDS,
    MISSING_TYPES,
    NAN_MISSING,
    SAMPLE_FIELDS,
    BinMappers,
    known_sample,
)
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import MAX_SIZE, as_choice, as_flag, as_integer, as_real
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.schema import Levels

# Arrays store the most frequent bin itself, in the place of the dominant one.
DTYPES = {name.replace("dominant", "most_freq"): dtype for name, (dtype, _) in FIELDS.items()}
OPTIONAL = "is_rounded", "missing_value", "least_merged"  # the first versions lacked them


def to_arrays(mappers: BinMappers) -> dict[str, Array]:
    """Copy all but the levels."""
    return {name: getattr(mappers, name).copy() for name in DTYPES}


def from_arrays(arrays: Mapping[str, Array], levels: Mapping[int, Levels]) -> BinMappers:
    """Invert `to_arrays`, and raise ValueError for whatever kernels could not trust."""
    given = {name: t for name, t in DTYPES.items() if name in arrays or name not in OPTIONAL}
    for name, dtype in given.items():
        array = arrays.get(name)
        if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype != dtype:
            raise ValueError(f"the mappers need {name} as a 1-D array of {np.dtype(dtype)}")
        if name != "values" and len(array) != len(arrays["n_bins"]):
            raise ValueError(f"the mappers are corrupt: {name} and n_bins differ in length")
    n_bins = arrays["n_bins"]
    n_values = len(arrays["values"])
    # Summed as floats, since huge counts could wrap around to the right total.
    if (n_bins < 0).any() or n_bins.sum(dtype=np.float64) != n_values:
        raise ValueError(f"the mappers are corrupt: n_bins does not add up to {n_values:,} values")
    # Copies, because what has been checked must not change with a mapped file.
    fields = {name: np.array(arrays[name]) for name in given}
    most_freq_bin = fields.pop("most_freq_bin")
    _refuse((most_freq_bin < 0) & (n_bins > 0), "its most frequent bin is out of range")
    fields["dominant_bin"] = np.where(n_bins > 0, most_freq_bin, BIN_OF_ZERO)
    return checked(BinMappers.from_fields(None, **fields), levels)


def to_records(mappers: BinMappers) -> list[dict[str, Any]]:
    """Describe each mapper with plain lists and dicts."""
    values = mappers.values.tolist()
    names = "is_categorical", "missing_type", "dominant_bin", *SAMPLE_FIELDS
    columns = [getattr(mappers, name).tolist() for name in names]
    rows = zip(pairwise(mappers.bin_offsets.tolist()), *columns, strict=True)
    records = []
    for j, ((start, stop), is_categorical, missing, dominant_bin, *sample) in enumerate(rows):
        own = values[start:stop]
        records.append(
            {
                "values": list(map(int, own)) if is_categorical else own,
                "is_categorical": bool(is_categorical),
                "missing_type": MISSING_TYPES[missing],
                "most_freq_bin": None if dominant_bin == BIN_OF_ZERO else dominant_bin,
                "levels": mappers.levels.get(j),
                "sample": known_sample(sample),
                "missing_value": mappers.missing_value.item(j) if mappers.is_rounded[j] else None,
            }
        )
    return records


def from_records(records: Iterable[Mapping[str, Any]]) -> BinMappers:
    """Invert `to_records`, with the checks of `from_arrays`."""
    records = list(records)
    for record in records:
        if type(record["is_categorical"]) is not bool:
            as_flag("is_categorical", record["is_categorical"])
        if record["missing_type"] not in MISSING_TYPES:
            as_choice("missing_type", record["missing_type"], MISSING_TYPES)
        if not isinstance(record["values"], list | tuple | np.ndarray):
            raise ValueError("a mapper's values must be a list of numbers")
        if record["most_freq_bin"] is not None:
            as_integer("a mapper's most frequent bin", record["most_freq_bin"], 0)
        if record.get("missing_value") is not None:  # records of version 1 have none
            as_real("a mapper's missing value", record["missing_value"], finite=False)
    values = as_numbers("a mapper's values", list(chain(*(r["values"] for r in records))))
    if values.ndim != 1:
        raise ValueError(f"a mapper's values must have 1 dimension, not {values.ndim}")
    dominant_bins = (r["most_freq_bin"] for r in records)
    missing = [r.get("missing_value") for r in records]
    fields: dict[str, Any] = {
        "n_bins": [len(r["values"]) for r in records],
        "values": as_floats(values, np.float64),
        "is_categorical": [r["is_categorical"] for r in records],
        "missing_type": [MISSING_TYPES.index(r["missing_type"]) for r in records],
        "dominant_bin": [BIN_OF_ZERO if b is None else b for b in dominant_bins],
        **{name: [float(r["sample"].get(name, np.nan)) for r in records] for name in SAMPLE_FIELDS},
        "is_rounded": [value is not None for value in missing],
        "missing_value": as_floats(np.array(missing, float), np.float32),
    }
    levels = {j: r["levels"] for j, r in enumerate(records) if r["levels"] is not None}
    return checked(BinMappers.from_fields(**fields), levels)


def checked(mappers: BinMappers, levels: Mapping[int, Levels]) -> BinMappers:
    """Kernels trust what passes."""
    _refuse(mappers.is_categorical > 1, "is_categorical is not 0 or 1")
    _refuse(mappers.missing_type >= len(MISSING_TYPES), "its missing type is unknown")
    is_exact = (mappers.is_rounded == 0) & np.isnan(mappers.missing_value)
    _refuse((mappers.is_rounded != 1) & ~is_exact, "its way of reading values is unknown")
    _refuse(mappers.n_bins == 1, "it has one bin")
    _refuse(mappers.dominant_bin >= mappers.n_bins, "its most frequent bin is out of range")
    _check_bounds(mappers)
    _check_categories(mappers)
    return replace(mappers, levels=_checked_levels(levels, len(mappers)))


def _check_bounds(mappers: BinMappers) -> None:
    """Bounds never fall, and end in infinity; then comes NaN if that has a bin."""
    values = mappers.values
    numerical = (mappers.is_categorical == 0) & (mappers.n_bins > 0)
    ends = mappers.bin_offsets[1:][numerical]
    has_nan = mappers.missing_type[numerical] == NAN_MISSING
    wrong = np.zeros(len(values), bool)
    wrong[:-1] = ~(values[:-1] <= values[1:])
    wrong &= mappers.per_bin(numerical)
    wrong[ends - 1] = ~np.isnan(values[ends - 1])
    wrong[ends - 1 - has_nan] = values[ends - 1 - has_nan] != np.inf
    _refuse_bins(mappers, np.flatnonzero(wrong), "its upper bounds must increase to infinity")


def _check_categories(mappers: BinMappers) -> None:
    places = np.flatnonzero(mappers.per_bin(mappers.is_categorical))
    values = mappers.values[places]
    features = mappers.features_at(places)
    valid = (values >= 0) & (values <= MAX_SIZE) & (values == np.floor(values))
    valid = np.where(places == mappers.bin_offsets[features], values == -1, valid)
    _refuse_bins(mappers, places[~valid], f"categories are -1, then whole numbers to {MAX_SIZE:,}")
    keys = np.sort((features << 32) + values.astype(np.int64))
    _refuse_bins(mappers, places[1:][keys[1:] == keys[:-1]], "it repeats a category")


def _checked_levels(levels: Mapping[int, Levels], n_features: int) -> dict[int, Levels]:
    try:
        checked = {as_integer("a feature", j, 0): tuple(own) for j, own in levels.items()}
        for j, own in checked.items():
            if j >= n_features:
                raise ValueError(f"the mappers are corrupt: there is no feature {j} to have levels")
            if len(set(own)) < len(own):
                raise ValueError(f"mapper {j} is corrupt: it repeats a category")
    except TypeError as error:
        raise ValueError(f"the mappers' levels are corrupt: {error}") from None
    return dict(sorted(checked.items()))


def _refuse(is_wrong: Array, fault: str) -> None:
    if is_wrong.any():
        raise ValueError(f"mapper {is_wrong.argmax()} is corrupt: {fault}")


def _refuse_bins(mappers: BinMappers, places: Array, fault: str) -> None:
    if len(places):
        raise ValueError(f"mapper {mappers.features_at(places[0])} is corrupt: {fault}")
