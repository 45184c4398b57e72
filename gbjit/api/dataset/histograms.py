"""ConstructHistograms and FixHistogram: the checks, the buffers and the order of kernel calls."""

from typing import Any

import numpy as np

from gbjit.api.bins.store import BinnedTable, next_power_of_two
from gbjit.api.dataset.statistics import as_columns, as_totals, check_exact, refuse_not_finite
from gbjit.api.inputs.arrays import Array, aligned_empty
from gbjit.kernels import histogram
from gbjit.kernels.threads import even_blocks, threads_for

# Statistics summed at once: a cache line per bin. More take several rounds.
MAX_WIDTH = 8
# Values packed at a time: they stay in the last-level cache, whatever the number of rows.
CHUNK_VALUES = 1 << 18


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
        if count and np.size(totals) == len(columns):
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
        group, n_used = columns[first : first + MAX_WIDTH], min(MAX_WIDTH, n_sums - first)
        hist = aligned_empty((table.bin_offsets[-1], next_power_of_two(n_used)), dtype)
        hist[:] = 0
        total = _add_all_rows(table, group, rows, wanted, hist, n_threads)
        if not np.isfinite(total).all():
            k = first + int(np.isfinite(total).argmin())
            refuse_not_finite(k, columns[k], rows)
        if totals is not None:
            total[:n_used] = totals[first : first + n_used]
        _derive_most_frequent(table, hist, total, wanted, n_threads)
        parts.append(hist[:, :n_used])
    if out is None and len(parts) == 1:
        return np.ascontiguousarray(parts[0])
    return np.concatenate(parts, axis=1, out=out)


def fix(table: BinnedTable, hist: Array, totals: Any, wanted: Array | None, n_threads: int) -> None:
    _check_histogram("hist", hist, table)
    if hist.dtype not in (np.float64, np.int64):
        raise TypeError(f"hist must be float64 or int64, not {hist.dtype}")
    totals = as_totals(totals, hist.shape[1], hist.dtype)
    for k in range(hist.shape[1]):
        column = hist[:, k : k + 1].copy()
        _derive_most_frequent(table, column, totals[k : k + 1], wanted, n_threads)
        hist[:, k : k + 1] = column


def _add_all_rows(
    table: BinnedTable,
    columns: list[Array],
    rows: Array | None,
    wanted: Array | None,
    hist: Array,
    n_threads: int,
) -> Array:
    """Add `columns`, then ones, to `hist`. Returns their sums, taken in row order."""
    n_rows, width = table.n_rows if rows is None else len(rows), hist.shape[1]
    step = CHUNK_VALUES // width
    buffer = aligned_empty((min(step, n_rows), width), hist.dtype)
    total = np.zeros(width, hist.dtype)
    for start in range(0, n_rows, step):
        span, packed = slice(start, start + step), buffer[: n_rows - start]
        if not columns:
            packed[:] = 1
        elif rows is None:
            _pack([column[span] for column in columns], None, packed, n_threads)
        else:
            _pack(columns, rows[span], packed, n_threads)
        before = total
        for store in table.stores:
            chunk = span if rows is None else rows[span]
            after = store.add_rows(chunk, packed, wanted, before, hist, n_threads)
            total = total if after is None else after
    return total


def _pack(columns: list[Array], rows: Array | None, packed: Array, n_threads: int) -> None:
    n_threads = threads_for(packed.size * (1 if rows is None else 4), n_threads)
    blocks = even_blocks(len(packed), n_threads)
    histogram.pack_stats(
        tuple(columns), rows, blocks, packed.shape[1], packed.ravel(), n_threads=n_threads
    )


def _derive_most_frequent(
    table: BinnedTable, hist: Array, total: Array, wanted: Array | None, n_threads: int
) -> None:
    features = table.derived_bins if wanted is None else table.derived_bins[wanted[table.usable]]
    n_threads = threads_for(len(hist), n_threads)
    blocks = even_blocks(len(features), n_threads)
    histogram.fix_bins(features, blocks, total, hist.shape[1], hist.ravel(), n_threads=n_threads)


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
