"""LightGBM's ValueToBin for compressed columns.

All arguments are trusted. Block b owns its features. `faults[b]` gets -1, or an entry whose value
cannot be a category.
"""

from typing import Any

import numpy as np
from numba import prange

from gbjit.kernels.binning.bounds import count_up_to
from gbjit.kernels.binning.encoding import BATCH, Scratch, as_xgboost_reads, is_no_category
from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.jit.structs import Struct

READING = np.dtype(
    [("absent_bin", "i4"), ("nan_bin", "i4"), ("is_rounded", "i4"), ("missing", "f4")]
)


class SparseColumns(Struct):
    """The feature chosen[f] has the entries starts[f]:stops[f], by ascending row."""

    chosen: In
    starts: In
    stops: In
    rows: In
    values: In


class Lookup(Struct):
    """The tables that sparse input is looked up in."""

    features: In  # a FEATURE for every column
    readings: In  # and a READING
    edges: In  # for each bin: upper bounds, or ascending categories
    edge_bins: In  # the bins of those categories


@serial
def _find_bins(
    feature: Any, reading: Any, edges: In, edge_bins: In, values: In, numbers: Out, found: Out
) -> None:
    """A fault is negative. Most columns are too short to repay the grids of dense input."""
    first = feature["first_bin"]
    n_left = feature["n_bins"]
    is_rounded = reading["is_rounded"]
    missing = reading["missing"]
    for i in range(len(values)):
        numbers[i] = as_xgboost_reads(values[i], missing) if is_rounded else np.float64(values[i])
        found[i] = first
    while n_left > 1:  # all values take each step together, so that their loads overlap
        half = n_left >> 1
        for i in range(len(values)):
            found[i] += half & -signed(edges[unsigned(found[i] + half - 1)] < numbers[i])
        n_left -= half
    for i in range(len(values)):
        value = numbers[i]
        at = found[i]
        if value != value:
            found[i] = reading["nan_bin"]
        elif not feature["is_categorical"]:
            found[i] = at - first
        elif is_no_category(value):
            found[i] = -1
        else:
            found[i] = edge_bins[at] if n_left and edges[at] == value else 0


@serial
def _columns_block(
    source: SparseColumns, lookup: Lookup, numbers: Out, found: Out, start: int, stop: int,
    first_row: int, columns: Out,
) -> int:  # fmt: skip
    starts, stops, rows, values = source.starts, source.stops, source.rows, source.values
    edges, edge_bins = lookup.edges, lookup.edge_bins
    for f in range(start, stop):
        feature = lookup.features[source.chosen[f]]
        out = columns[f]
        own = rows[starts[f] : stops[f]]
        reading = lookup.readings[source.chosen[f]]
        out[:] = reading["absent_bin"]
        end = starts[f] + count_up_to(own, first_row + len(out) - 1)
        for base in range(starts[f] + count_up_to(own, first_row - 1), end, BATCH):
            n = min(BATCH, end - base)
            _find_bins(feature, reading, edges, edge_bins, values[base : base + n], numbers, found)
            for i in range(n):
                if found[i] < 0:
                    return base + i
                out[unsigned(rows[unsigned(base + i)] - first_row)] = found[i]
    return -1


@kernel
def encode_columns(
    source: SparseColumns, lookup: Lookup, scratch: Scratch, blocks: In, first_row: int,
    columns: Out, faults: Out,
) -> None:  # fmt: skip
    """Fill columns[f] with the bins of the rows from `first_row` on."""
    for b in prange(len(blocks) - 1):
        faults[b] = _columns_block(
            source, lookup, scratch.values[b], scratch.places[b], blocks[b], blocks[b + 1],
            first_row, columns,
        )  # fmt: skip


@serial
def _entries_block(
    source: SparseColumns, lookup: Lookup, numbers: Out, found: Out, start: int, stop: int,
    at: int, new_rows: Out, bins: Out, counts: Out,
) -> int:  # fmt: skip
    starts, stops, rows, values = source.starts, source.stops, source.rows, source.values
    edges, edge_bins = lookup.edges, lookup.edge_bins
    for f in range(start, stop):
        feature = lookup.features[source.chosen[f]]
        reading = lookup.readings[source.chosen[f]]
        first = at
        for base in range(starts[f], stops[f], BATCH):
            n = min(BATCH, stops[f] - base)
            _find_bins(feature, reading, edges, edge_bins, values[base : base + n], numbers, found)
            for i in range(n):
                if found[i] < 0:
                    return base + i
                new_rows[unsigned(at)] = rows[unsigned(base + i)]
                bins[unsigned(at)] = found[i]
                at += int(found[i] != feature["most_freq_bin"])
        counts[f] = at - first
    return -1


@kernel
def encode_entries(
    source: SparseColumns, lookup: Lookup, scratch: Scratch, blocks: In, firsts: In,
    new_rows: Out, bins: Out, counts: Out, faults: Out,
) -> None:  # fmt: skip
    """Write the entries outside the most frequent bin, and how many each feature has.

    Block b writes from firsts[b] on, where there is room for all its entries.
    """
    for b in prange(len(blocks) - 1):
        faults[b] = _entries_block(
            source, lookup, scratch.values[b], scratch.places[b], blocks[b], blocks[b + 1],
            firsts[b], new_rows, bins, counts,
        )  # fmt: skip
