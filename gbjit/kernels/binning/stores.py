"""How bins are stored, and reading a feature's bins back.

A feature group is one or more features that share a column. Each row stores one of the group's
bins, and a feature's bin b is the group's bin offset + b.

dense         a0 a1 a2 a3           one feature: a row stores its bin
4-bit         a0...a15 b0...b15     a row stores a's bin, plus 16 times b's
bundle        -  a1 a2 b1 c0 c1     a row stores the one feature that is outside its most frequent
multi-value   the same              bin, if any; in a multi-value group, it stores all such features

A most frequent bin is never read from its group. So if it is bin 0, it takes no room there.
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.structs import Struct, record

NIBBLE_BINS = 16

UNUSED, BYTES, SHORTS, WORDS, NIBBLES, ENTRIES = range(6)  # the stores

# What kernels know of a feature.
FEATURE = record(
    column="i8",
    first_bin="i8",  # its first bin in a histogram
    n_bins="i8",
    most_freq_bin="i8",
    missing_bin="i8",  # -1 if there is none
    nan_is_last="?",
    is_categorical="?",
    monotone="i1",
)

# Where it is stored.
PLACE = record(
    store="i4",
    group="i4",
    offset="i4",
    n_group_bins="i4",
    index="i4",  # among the features of its store
)


class StoredColumns(Struct):
    """All of a dataset's bins, by column."""

    features: In  # a FEATURE for each
    places: In  # and a PLACE
    # The dense stores, each (n_groups, n_rows):
    bytes: In
    shorts: In
    words: In
    nibbles: In
    # The multi-value store, compressed by feature:
    indptr: In
    entry_rows: In
    entry_bins: In


@inlined
def feature_bin(stored: int, place: np.void, feature: np.void) -> int:
    """The feature's bin in a row whose group stores this number."""
    if place["store"] == NIBBLES:
        b = stored >> 4 if place["offset"] else stored & (NIBBLE_BINS - 1)
    else:
        b = stored - signed(place["offset"])
    return b if (b >= 0) & (b < feature["n_bins"]) else feature["most_freq_bin"]


@kernel
def read_columns(columns: In, start: int, places: In, features: In, targets: In, out: Out) -> None:
    """Fill out[targets[f]] with each feature's bins, from the row `start` on."""
    for f in range(len(places)):
        stored = columns[places[f]["group"], start:]
        bins = out[targets[f]]
        for i in range(len(bins)):
            bins[i] = feature_bin(signed(stored[i]), places[f], features[f])


@serial
def count_below(rows: In, row: int) -> int:
    """How many of some ascending rows come before this one."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
    return low


@kernel
def spread_entries(
    indptr: In, rows: In, bins: In, chosen: In, start: int, offsets: In, targets: In, out: Out
) -> None:
    """Write the chosen features of a CSC matrix to out[targets], from the row `start` on."""
    for f in range(len(chosen)):
        own = slice(indptr[chosen[f]], indptr[chosen[f] + 1])
        own_rows, own_bins = rows[own], bins[own]
        stored = out[targets[f]]
        for i in range(count_below(own_rows, start), count_below(own_rows, start + len(stored))):
            row = own_rows[unsigned(i)]
            stored[unsigned(row - start)] = offsets[f] + signed(own_bins[unsigned(i)])
