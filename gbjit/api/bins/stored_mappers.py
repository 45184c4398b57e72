"""Mappers as files and pickles hold them, arrays or records, and the checks on reading them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from gbjit.api.bins.packed import (
    BIN_OF_ZERO,
    DEFAULTS,
    DTYPES,
    MISSING_TYPES,
    NAN_MISSING,
    OF_SAMPLE,
    Packed,
)
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import MAX_SIZE, as_choice, as_flag, as_integer, as_real
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.schema import Levels


def to_arrays(packed: Packed) -> dict[str, Array]:
    arrays = {name: getattr(packed, name).copy() for name in DTYPES}
    return arrays | {"most_freq_bin": packed.most_frequent}


def from_arrays(arrays: Mapping[str, Array], levels: Mapping[int, Levels]) -> Packed:
    given = {name: t for name, t in DTYPES.items() if name in arrays or name not in DEFAULTS}
    for name, dtype in given.items():
        array = arrays.get(name)
        if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype != dtype:
            raise ValueError(f"the mappers need {name} as a 1-D array of {np.dtype(dtype)}")
        if name != "values" and len(array) != len(arrays["n_bins"]):
            raise ValueError(f"the mappers are corrupt: {name} and n_bins differ in length")
    n_bins, n_values = arrays["n_bins"], len(arrays["values"])
    # Summed as floats, since huge counts could wrap around to the right total.
    if (n_bins < 0).any() or n_bins.sum(dtype=np.float64) != n_values:
        raise ValueError(f"the mappers are corrupt: n_bins does not add up to {n_values:,} values")
    # Copies, because what has been checked must not change with a mapped file.
    packed = Packed.of({name: np.array(arrays[name]) for name in given}, {})
    _refuse((packed.most_freq_bin < 0) & (n_bins > 0), "its most frequent bin is out of range")
    packed.most_freq_bin[n_bins == 0] = BIN_OF_ZERO
    return _checked(packed, levels)


def to_records(packed: Packed) -> list[dict[str, Any]]:
    """Plain lists and dicts, one for each mapper."""
    values, records = packed.values.tolist(), []
    names = "is_categorical", "missing_type", "most_freq_bin", *OF_SAMPLE
    columns = [getattr(packed, name).tolist() for name in names]
    lines = zip(pairwise(packed.bin_offsets.tolist()), *columns, strict=True)
    for j, ((start, stop), is_categorical, missing, most_frequent, *sample) in enumerate(lines):
        own = values[start:stop]
        records.append(
            {
                "values": list(map(int, own)) if is_categorical else own,
                "is_categorical": bool(is_categorical),
                "missing_type": MISSING_TYPES[missing],
                "most_freq_bin": None if most_frequent == BIN_OF_ZERO else most_frequent,
                "levels": packed.levels.get(j),
                "sample": known_sample(sample),
                "missing_value": packed.missing_value.item(j) if packed.is_rounded[j] else None,
            }
        )
    return records


def known_sample(numbers: Iterable[float]) -> dict[str, float]:
    return {name: x for name, x in zip(OF_SAMPLE, numbers, strict=True) if x == x}


def from_records(records: Iterable[Mapping[str, Any]]) -> Packed:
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
    packed = pack_records(records)
    return _checked(packed, packed.levels)


def pack_records(records: list[Mapping[str, Any]]) -> Packed:
    """Trusts all but the type of the values."""
    values = as_numbers("a mapper's values", list(chain(*(r["values"] for r in records))))
    if values.ndim != 1:
        raise ValueError(f"a mapper's values must have 1 dimension, not {values.ndim}")
    most_frequent = (r["most_freq_bin"] for r in records)
    missing = [r.get("missing_value") for r in records]
    fields = {
        "n_bins": [len(r["values"]) for r in records],
        "values": as_floats(values, np.float64),
        "is_categorical": [r["is_categorical"] for r in records],
        "missing_type": [MISSING_TYPES.index(r["missing_type"]) for r in records],
        "most_freq_bin": [BIN_OF_ZERO if b is None else b for b in most_frequent],
        **{name: [float(r["sample"].get(name, np.nan)) for r in records] for name in OF_SAMPLE},
        "is_rounded": [value is not None for value in missing],
        "missing_value": as_floats(np.array(missing, float), np.float32),
    }
    levels = {j: r["levels"] for j, r in enumerate(records) if r["levels"] is not None}
    return Packed.of(fields, levels)


def _checked(packed: Packed, levels: Mapping[int, Levels]) -> Packed:
    """Kernels trust what passes."""
    _refuse(packed.is_categorical > 1, "is_categorical is not 0 or 1")
    _refuse(packed.missing_type >= len(MISSING_TYPES), "its missing type is unknown")
    is_exact = (packed.is_rounded == 0) & np.isnan(packed.missing_value)
    _refuse((packed.is_rounded != 1) & ~is_exact, "its way of reading values is unknown")
    _refuse(packed.n_bins == 1, "it has one bin")
    _refuse(packed.most_freq_bin >= packed.n_bins, "its most frequent bin is out of range")
    _check_bounds(packed)
    _check_categories(packed)
    return replace(packed, levels=_checked_levels(levels, len(packed)))


def _check_bounds(packed: Packed) -> None:
    """They never fall, and end in infinity; then comes NaN if that has a bin."""
    values, numerical = packed.values, (packed.is_categorical == 0) & (packed.n_bins > 0)
    ends, has_nan = packed.bin_offsets[1:][numerical], packed.missing_type[numerical] == NAN_MISSING
    wrong = np.zeros(len(values), bool)
    wrong[:-1] = ~(values[:-1] <= values[1:])
    wrong &= packed.per_bin(numerical)
    wrong[ends - 1] = ~np.isnan(values[ends - 1])
    wrong[ends - 1 - has_nan] = values[ends - 1 - has_nan] != np.inf
    _refuse_bins(packed, np.flatnonzero(wrong), "its upper bounds must increase to infinity")


def _check_categories(packed: Packed) -> None:
    places = np.flatnonzero(packed.per_bin(packed.is_categorical))
    values, owners = packed.values[places], packed.owners(places)
    valid = (values >= 0) & (values <= MAX_SIZE) & (values == np.floor(values))
    valid = np.where(places == packed.bin_offsets[owners], values == -1, valid)
    _refuse_bins(packed, places[~valid], f"categories are -1, then whole numbers to {MAX_SIZE:,}")
    keys = np.sort((owners << 32) + values.astype(np.int64))
    _refuse_bins(packed, places[1:][keys[1:] == keys[:-1]], "it repeats a category")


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


def _refuse_bins(packed: Packed, places: Array, fault: str) -> None:
    if len(places):
        raise ValueError(f"mapper {packed.owners(places[0])} is corrupt: {fault}")
