"""LightGBM's ValueToBin for compressed columns.

Both kernels begin with the same arguments, all trusted. Line f is the feature chosen[f], and has
the entries starts[f]:stops[f] of `rows` and `values`, by ascending row. `features` holds every
feature's FEATURE, and `readings` its READING. `edges` has an entry for each bin: upper bounds, or
ascending categories whose bins are in `edge_bins`.

Block b owns its lines. `faults[b]` gets -1, or an entry whose value cannot be a category.
"""

from typing import Any

import numpy as np
from numba import prange

from gbjit.kernels.bounds import count_up_to
from gbjit.kernels.compiler import In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.encoding import as_xgboost_reads, is_no_category

READING = np.dtype(
    [("absent_bin", "i4"), ("nan_bin", "i4"), ("is_rounded", "i4"), ("missing", "f4")]
)


@inlined
def _bin_of(feature: Any, reading: Any, edges: In, edge_bins: In, value: float) -> int:
    """Negative for a fault. Most columns are too short to repay the grids of dense input."""
    first, n_left = feature["first_bin"], feature["n_bins"]
    if reading["is_rounded"]:
        value = np.float64(as_xgboost_reads(value, reading["missing"]))
    if value != value:
        return signed(reading["nan_bin"])
    if feature["is_categorical"] and is_no_category(value):
        return -1
    at = first
    while n_left > 1:
        half = n_left >> 1
        at += half & -signed(edges[unsigned(at + half - 1)] < value)  # a product became a branch
        n_left -= half
    if not feature["is_categorical"]:
        return at - first
    return signed(edge_bins[at]) if n_left and edges[at] == value else 0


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
    start: int,
    stop: int,
    first_row: int,
    columns: Out,
) -> int:
    for f in range(start, stop):
        feature, out, own = features[chosen[f]], columns[f], rows[starts[f] : stops[f]]
        reading = readings[chosen[f]]
        out[:] = reading["absent_bin"]
        first = starts[f] + count_up_to(own, first_row - 1)
        for k in range(first, starts[f] + count_up_to(own, first_row + len(out) - 1)):
            found = _bin_of(feature, reading, edges, edge_bins, np.float64(values[unsigned(k)]))
            if found < 0:
                return k
            out[unsigned(rows[unsigned(k)] - first_row)] = found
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
    blocks: In,
    first_row: int,
    columns: Out,
    faults: Out,
) -> None:
    """Fill columns[f] with the bins of the rows from `first_row` on."""
    for b in prange(len(blocks) - 1):
        faults[b] = _columns_block(
            starts, stops, rows, values, chosen, features, readings, edges, edge_bins,
            blocks[b], blocks[b + 1], first_row, columns,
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
    start: int,
    stop: int,
    at: int,
    new_rows: Out,
    bins: Out,
    counts: Out,
) -> int:
    for f in range(start, stop):
        feature, reading, first = features[chosen[f]], readings[chosen[f]], at
        for k in range(starts[f], stops[f]):
            found = _bin_of(feature, reading, edges, edge_bins, np.float64(values[unsigned(k)]))
            if found < 0:
                return k
            new_rows[unsigned(at)], bins[unsigned(at)] = rows[unsigned(k)], found
            at += int(found != feature["most_frequent"])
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
            blocks[b], blocks[b + 1], firsts[b], new_rows, bins, counts,
        )  # fmt: skip
