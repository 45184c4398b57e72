"""Bin mappers as LightGBM stores them: a fixed record, then the bounds or categories."""

import struct

import numpy as np

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.mapper import (
    LAST_MISSING,
    LIGHTGBM_SAMPLE_FIELDS,
    MISSING_TYPES,
    NONE_MISSING,
    BinMappers,
)
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.dataset.files.lightgbm.layout import Cursor, interleave

_FIELDS = {
    "n_bins": "<u4",
    "missing_type": "<u4",  # numbered as in MISSING_TYPES
    "is_trivial": "u1",
    "sparse_rate": "<f8",
    "is_categorical": "<u4",
    "min_value": "<f8",
    "max_value": "<f8",
    "default_bin": "<u4",
    "most_freq_bin": "<u4",
}
RECORD = np.dtype(
    {
        "names": [*_FIELDS],
        "formats": [*_FIELDS.values()],
        "offsets": range(0, 72, 8),
        "itemsize": 72,
    }
)
_LENGTH = struct.Struct("<I28xI")  # n_bins and is_categorical, which give the size of what follows
_SHARED = (
    "n_bins",
    "missing_type",
    "is_categorical",
    "default_bin",
    "most_freq_bin",
    *LIGHTGBM_SAMPLE_FIELDS,
)
# LightGBM's bound for the NaN bin. It compares bounds to align datasets, so NaN would not do.
_NAN_BOUND = 2.0


def slot_counts(records: Array) -> Array:
    """Count each feature's stored bins. Bin 0 is not stored if it is the most frequent."""
    return records["n_bins"].astype(np.int64) - (records["most_freq_bin"] == 0)


class Encoder:
    """`records` has one for each feature. Its sparse rates are NaN where no sample gave one."""

    def __init__(self, mappers: BinMappers) -> None:
        self.records = records = np.zeros(len(mappers), RECORD)
        for name in _SHARED:
            records[name] = getattr(mappers, name)
        records["missing_type"][records["missing_type"] == LAST_MISSING] = NONE_MISSING
        self._values = values = mappers.values
        usable = np.flatnonzero(records["n_bins"])
        starts = mappers.bin_offsets[usable]

        # A model's text shows the range of each feature; without a sample, its bounds must do.
        finite = np.where(np.isfinite(values), values, np.nan)
        for name, extreme in ("min_value", np.fmin), ("max_value", np.fmax):
            known = records[name][usable]
            guess = np.nan_to_num(extreme.reduceat(finite, starts))
            records[name][usable] = np.where(np.isnan(known), guess, known)

    def encode(self, chosen: Array) -> tuple[Array, Array]:
        """Return the bytes of the features in a mask, and where those of each one start."""
        # As bytes, because a copy of records need not keep their padding at zero.
        content = self.records.view(np.uint8).reshape(-1, RECORD.itemsize)[chosen].ravel()
        records = content.view(RECORD)
        values = self._values[chosen.repeat(self.records["n_bins"])]
        values[np.isnan(values)] = _NAN_BOUND
        n_bins = records["n_bins"].astype(np.int64)
        is_categorical = records["is_categorical"] == 1
        is_category = is_categorical.repeat(n_bins)
        parts = [
            (content, RECORD.itemsize),
            (values[~is_category].astype("<f8"), 8 * n_bins * ~is_categorical),
            (values[is_category].astype("<i4"), 4 * n_bins * is_categorical),  # never padded
        ]
        return interleave(parts), offsets_of(sum(size for _, size in parts))


class Decoder:
    """Gathers the groups' mappers, which are then converted all at once."""

    def __init__(self) -> None:
        self._records, self._bounds, self._categories = bytearray(), bytearray(), bytearray()

    def gather(self, group: Cursor, n_members: int) -> None:
        for _ in range(n_members):
            record = group.take(RECORD.itemsize)
            n_bins, is_categorical = _LENGTH.unpack_from(record)
            self._records += record
            if is_categorical:
                self._categories += group.take(4 * n_bins)
            else:
                self._bounds += group.take(8 * n_bins)

    def checked_records(self) -> Array:
        """Return those of the usable features, in inner order."""
        records = np.frombuffer(self._records, RECORD)
        is_sound = (
            (records["n_bins"] >= 2)
            & (records["most_freq_bin"] < records["n_bins"])
            & (records["missing_type"] <= MISSING_TYPES.index("nan"))
            & (records["is_categorical"] <= 1)
            & (records["is_trivial"] == 0)
        )
        if not is_sound.all():
            raise ValueError("a bin mapper has a field that is out of range")
        return records

    def table(self, columns: Array, n_features: int) -> BinMappers:
        """The file has no mapper for an unusable feature, which so becomes numerical."""
        records = self.checked_records()
        n_bins = records["n_bins"].astype(np.int64)
        is_categorical = records["is_categorical"] == 1
        is_category = is_categorical.repeat(n_bins)
        values = np.empty(len(is_category))
        values[is_category] = np.frombuffer(self._categories, "<i4")
        values[~is_category] = np.frombuffer(self._bounds, "<f8")
        has_nan_bin = ~is_categorical & (records["missing_type"] == MISSING_TYPES.index("nan"))
        values[n_bins.cumsum()[has_nan_bin] - 1] = np.nan

        arrays = {name: np.full(n_features, np.nan) for name in LIGHTGBM_SAMPLE_FIELDS}
        arrays |= {name: np.zeros(n_features, np.int64) for name in ("n_bins", "most_freq_bin")}
        arrays |= {name: np.zeros(n_features, "u1") for name in ("missing_type", "is_categorical")}
        for name, array in arrays.items():
            array[columns] = records[name]
        arrays["values"] = values[columns.repeat(n_bins).argsort(kind="stable")]
        return stored_mappers.from_arrays(arrays, {})
