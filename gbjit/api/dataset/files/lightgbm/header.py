"""The header: sizes, binning options, names, and which column is in which group."""

import struct
from typing import NamedTuple

import numpy as np

from gbjit.api.bins.mapper import MAX_BIN
from gbjit.api.bins.options import BinningOptions, as_forced_bins
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.dataset.files.lightgbm import layout
from gbjit.api.dataset.files.lightgbm.layout import Cursor, field, interleave

_SIZES = struct.Struct("<" + "I4x" * 4)  # rows, usable features, features, the label's column
_OPTIONS = struct.Struct("<" + "i4x" * 3 + "?7x" * 3)
_UNSET = -1


class Header(NamedTuple):
    n_rows: int
    n_features: int
    columns: Array  # of the usable features, in inner order
    group_sizes: Array
    options: BinningOptions
    names: tuple[str, ...] | None
    has_raw: bool = False
    label_idx: int = 0


def encode(header: Header, group_values: Array) -> bytes:
    """`group_values` is the number of values that each group can store."""
    n_rows, n_features, columns, group_sizes, options, names, has_raw, label_idx = header
    inner = np.full(n_features, _UNSET)
    inner[columns] = np.arange(len(columns))
    starts = offsets_of(group_sizes)[:-1]
    parts = [
        _SIZES.pack(n_rows, len(columns), n_features, label_idx),
        _OPTIONS.pack(
            options.max_bin, options.bin_construct_sample_cnt, options.min_data_in_bin,
            options.use_missing, options.zero_as_missing, has_raw,
        ),
        field(inner, "<i4"),
        field(len(group_sizes), "<i4"),
        field(columns, "<i4"),
        field(np.arange(len(group_sizes)).repeat(group_sizes), "<i4"),
        field(np.arange(len(columns)) - starts.repeat(group_sizes), "<i4"),
        field(offsets_of(group_values), "<u8"),
        field(starts, "<i4"),
        field(group_sizes, "<i4"),
        field(options.max_bin_by_feature or np.full(n_features, _UNSET), "<i4"),
        _encode_names(list(map(str.encode, names or layout.default_names(n_features)))),
        _encode_forced_bins(options, n_features),
    ]  # fmt: skip
    return b"".join(layout.section(*parts))


def decode(cursor: Cursor) -> Header:
    n_rows, n_usable, n_features, label_idx = cursor.unpack(_SIZES)
    max_bin, n_sampled, min_rows, use_missing, zero_as_missing, has_raw = cursor.unpack(_OPTIONS)
    inner = cursor.array("<i4", n_features)
    n_groups = cursor.count()
    columns = cursor.array("<i4", n_usable).astype(np.int64)
    # Each feature's group and place, and each group's bins and start, follow from the rest.
    cursor.take(2 * layout.padded(4 * n_usable) + 8 * (n_groups + 1) + layout.padded(4 * n_groups))
    group_sizes = cursor.array("<u4", n_groups).astype(np.int64)
    is_sound = (
        ((columns >= 0) & (columns < n_features)).all()
        and np.array_equal(inner[columns], np.arange(n_usable))
        and np.count_nonzero(inner != _UNSET) == n_usable
        and group_sizes.all()
        and group_sizes.sum() == n_usable
    )
    if not is_sound:
        raise ValueError("its lists of columns, features and groups disagree")
    limits = cursor.array("<i4", n_features)
    names = _decode_names(cursor, n_features)
    options = BinningOptions(
        max_bin=min(max_bin, MAX_BIN),  # LightGBM has no limit; the bins stay as they are
        max_bin_by_feature=_decode_limits(limits, max_bin),
        min_data_in_bin=min_rows,
        bin_construct_sample_cnt=n_sampled,
        use_missing=use_missing,
        zero_as_missing=zero_as_missing,
        forced_bins=as_forced_bins(_decode_forced_bins(cursor, n_features), None, n_features, None),
    )
    cursor.finish()
    label_idx = label_idx if label_idx <= n_features else 0  # no column; the bins are unaffected
    return Header(n_rows, n_features, columns, group_sizes, options, names, has_raw, label_idx)


def _encode_names(names: list[bytes]) -> Array:
    sizes = np.fromiter(map(len, names), "<i8", len(names))
    text = np.frombuffer(b"".join(names), np.uint8)
    return interleave([(sizes, 8), (text, sizes), (None, -sizes % 8)])


def _decode_names(cursor: Cursor, n_features: int) -> tuple[str, ...] | None:
    names = []
    for _ in range(n_features):
        size = cursor.count()
        # LightGBM copies a text file's header in whatever encoding that had.
        names.append(str(cursor.take(size, -size % 8), "utf-8", "backslashreplace"))
    return None if names == layout.default_names(n_features) else tuple(names)


def _decode_limits(limits: Array, max_bin: int) -> list[int] | None:
    if (limits == _UNSET).all():
        return None
    # After add_features_from, only some features may have a limit of their own.
    return np.minimum(np.where(limits == _UNSET, max_bin, limits), MAX_BIN).tolist()


def _encode_forced_bins(options: BinningOptions, n_features: int) -> Array:
    forced = dict(sorted((options.forced_bins or {}).items()))
    counts = np.zeros(n_features, "<i8")
    counts[list(forced)] = list(map(len, forced.values()))
    bounds = np.concatenate([[], *forced.values()], dtype="<f8")
    return interleave([(counts, 8), (bounds, 8 * counts)])


def _decode_forced_bins(cursor: Cursor, n_features: int) -> dict[int, Array]:
    return {j: cursor.array("<f8", n) for j in range(n_features) if (n := cursor.count())}
