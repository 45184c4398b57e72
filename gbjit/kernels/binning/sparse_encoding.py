"""LightGBM's ValueToBin for compressed columns.

Both kernels begin with the same arguments, all trusted. Line f is the feature chosen[f], and has
the entries starts[f]:stops[f] of `rows` and `values`, by ascending row. `features` holds every
feature's FEATURE, and `readings` its READING. `edges` has an entry for each bin: upper bounds, or
ascending categories whose bins are in `edge_bins`.

Block b owns its lines, and BATCH `numbers[b]` and `found[b]`. `faults[b]` gets -1, or an entry
whose value cannot be a category.
"""

from typing import Any

import numpy as np
from numba import prange

from gbjit.kernels.binning.bounds import count_up_to
from gbjit.kernels.binning.encoding import BATCH, as_xgboost_reads, is_no_category
from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned

READING = np.dtype(
    [("absent_bin", "i4"), ("nan_bin", "i4"), ("is_rounded", "i4"), ("missing", "f4")]
)


@serial
def _find_bins(
    feature: Any, reading: Any, edges: In, edge_bins: In, values: In, numbers: Out, found: Out
) -> None:
    """Negative for a fault. Most columns are too short to repay the grids of dense input."""
    first, n_left = feature["first_bin"], feature["n_bins"]
    is_rounded, missing = reading["is_rounded"], reading["missing"]
    for i in range(len(values)):
        numbers[i] = as_xgboost_reads(values[i], missing) if is_rounded else np.float64(values[i])
        found[i] = first
    while n_left > 1:  # all values take each step together, so that their loads overlap
        half = n_left >> 1
        for i in range(len(values)):
            found[i] += half & -signed(edges[unsigned(found[i] + half - 1)] < numbers[i])
        n_left -= half
    for i in range(len(values)):
        value, at = numbers[i], found[i]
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
    starts: In,
    stops: In,
    rows: In,
    values: In,
    chosen: In,
    features: In,
    readings: In,
    edges: In,
    edge_bins: In,
    numbers: Out,
    found: Out,
    start: int,
    stop: int,
    first_row: int,
    columns: Out,
) -> int:
    for f in range(start, stop):
        feature, out, own = features[chosen[f]], columns[f], rows[starts[f] : stops[f]]
        reading = readings[chosen[f]]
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
    starts: In,
    stops: In,
    rows: In,
    values: In,
    chosen: In,
    features: In,
    readings: In,
    edges: In,
    edge_bins: In,
    numbers: Out,
    found: Out,
    blocks: In,
    first_row: int,
    columns: Out,
    faults: Out,
) -> None:
    """Fill columns[f] with the bins of the rows from `first_row` on."""
    for b in prange(len(blocks) - 1):
        faults[b] = _columns_block(
            starts, stops, rows, values, chosen, features, readings, edges, edge_bins,
            numbers[b], found[b], blocks[b], blocks[b + 1], first_row, columns,
        )  # fmt: skip


@serial
def _entries_block(
    starts: In,
    stops: In,
    rows: In,
    values: In,
    chosen: In,
    features: In,
    readings: In,
    edges: In,
    edge_bins: In,
    numbers: Out,
    found: Out,
    start: int,
    stop: int,
    at: int,
    new_rows: Out,
    bins: Out,
    counts: Out,
) -> int:
    for f in range(start, stop):
        feature, reading, first = features[chosen[f]], readings[chosen[f]], at
        for base in range(starts[f], stops[f], BATCH):
            n = min(BATCH, stops[f] - base)
            _find_bins(feature, reading, edges, edge_bins, values[base : base + n], numbers, found)
            for i in range(n):
                if found[i] < 0:
                    return base + i
                new_rows[unsigned(at)], bins[unsigned(at)] = rows[unsigned(base + i)], found[i]
                at += int(found[i] != feature["most_frequent"])
        counts[f] = at - first
    return -1


@kernel
def encode_entries(
    starts: In,
    stops: In,
    rows: In,
    values: In,
    chosen: In,
    features: In,
    readings: In,
    edges: In,
    edge_bins: In,
    numbers: Out,
    found: Out,
    blocks: In,
    firsts: In,
    new_rows: Out,
    bins: Out,
    counts: Out,
    faults: Out,
) -> None:
    """Write the entries outside the most frequent bin, and how many each line has.

    Block b writes from firsts[b] on, where there is room for all its entries.
    """
    for b in prange(len(blocks) - 1):
        faults[b] = _entries_block(
            starts, stops, rows, values, chosen, features, readings, edges, edge_bins,
            numbers[b], found[b], blocks[b], blocks[b + 1], firsts[b], new_rows, bins, counts,
        )  # fmt: skip
