"""ConstructHistograms and FixHistogram: the checks, the buffers and the order of kernel calls."""

import math
from typing import Any

import numpy as np

from gbjit.api.bins.store import MAX_WIDTH, BinnedTable, next_power_of_two
from gbjit.api.dataset.statistics import (
    SUM_LIMIT,
    as_columns,
    as_totals,
    check_exact,
    refuse_not_finite,
)
from gbjit.api.inputs.arrays import Array, aligned_empty, as_numbers
from gbjit.kernels import histogram
from gbjit.kernels.threads import even_blocks, threads_for


def construct(
    table: BinnedTable,
    stats: Any,
    rows: Array | None,
    wanted: Array | None,
    count: bool,
    totals: Any,
    out: Array | None,
    n_threads: int,
) -> Array:
    columns = as_columns(stats, table.n_rows)
    n_rows = table.n_rows if rows is None else len(rows)
    n_sums = len(columns) + count
    if not n_sums:
        raise ValueError("stats has no columns")
    check_exact(columns, n_rows)
    dtype = np.dtype(np.float64 if columns and columns[0].dtype.kind == "f" else np.int64)
    if totals is not None:
        if count and as_numbers("totals", totals).size == len(columns):
            totals = np.append(as_totals(totals, len(columns), dtype), n_rows)
        totals = as_totals(totals, n_sums, dtype)
    if out is not None:
        _check_histogram("out", out, table)
        if out.shape[1] != n_sums or out.dtype != dtype:
            raise ValueError(
                f"out must have {n_sums} {dtype} columns, not {out.shape[1]} {out.dtype}"
            )

    parts = []
    for first in range(0, n_sums, MAX_WIDTH):
        span = slice(first, first + MAX_WIDTH)
        group = columns[span] or [np.broadcast_to(dtype.type(1), table.n_rows)]  # only the count
        n_used = min(MAX_WIDTH, n_sums - first)
        hist = aligned_empty((int(table.bin_offsets[-1]), next_power_of_two(n_used)), dtype)
        if wanted is not None:
            hist[:] = 0
        given = np.empty(0, dtype) if totals is None else np.resize(totals[span], hist.shape[1])
        for store in table.stores:
            sums = store.build_histograms(tuple(group), rows, wanted, given, hist, n_threads)
            if sums is not None and not all(map(math.isfinite, sums.tolist())):
                k = first + int(np.isfinite(sums).argmin())
                refuse_not_finite(k, columns[k], rows)
        # A bin can overflow though the total does not; narrower floats are too small for that.
        if group[0].dtype == np.float64 and not np.isfinite(hist).all():
            k = first + int(np.isfinite(hist).all(axis=0).argmin())
            refuse_not_finite(k, columns[k], rows)
        parts.append(hist[:, :n_used])
    if out is None and len(parts) == 1:
        return np.ascontiguousarray(parts[0])
    return np.concatenate(parts, axis=1, out=out)


def fix(table: BinnedTable, hist: Array, totals: Any, wanted: Array | None, n_threads: int) -> None:
    _check_histogram("hist", hist, table)
    if hist.dtype not in (np.float64, np.int64):
        raise TypeError(f"hist must be float64 or int64, not {hist.dtype}")
    totals = as_totals(totals, hist.shape[1], hist.dtype)
    features = table.spans[table.usable if wanted is None else table.usable[wanted[table.usable]]]
    if hist.dtype == np.int64:
        _check_exact_bins(hist, features)
    n_threads = threads_for(len(hist), n_threads)
    blocks = even_blocks(len(features), n_threads)
    columns = hist.T.copy()  # one at a time, so that one variant serves any layout and any K
    for k, column in enumerate(columns):
        histogram.fix_histograms(features, blocks, totals[k:], 1, column, n_threads=n_threads)
    hist[:] = columns.T


def _check_exact_bins(hist: Array, features: Array) -> None:
    first, n_bins, most_frequent = features.T
    sizes = np.abs(hist, dtype=np.float64)
    sizes[first + most_frequent] = 0
    before = np.vstack([np.zeros(hist.shape[1]), sizes.cumsum(axis=0)])
    if (before[first + n_bins] - before[first] >= SUM_LIMIT).any():
        raise ValueError(
            "a feature's bins add up to 2**62 or more in size, and could overflow int64"
        )


def _check_histogram(name: str, hist: Any, table: BinnedTable) -> None:
    if not isinstance(hist, np.ndarray) or isinstance(hist, np.ma.MaskedArray):
        raise TypeError(f"{name} must be a NumPy array, not {type(hist).__name__}")
    if hist.ndim != 2 or len(hist) != table.bin_offsets[-1]:
        raise ValueError(
            f"{name} has shape {hist.shape}, but a histogram has {table.bin_offsets[-1]:,} lines, "
            "one for each bin, and a column for each statistic"
        )
    if not hist.flags.writeable:
        raise ValueError(f"{name} is read-only")
