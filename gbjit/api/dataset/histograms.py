"""ConstructHistograms and FixHistogram: the checks, the buffers and the order of kernel calls."""

import math
from typing import Any

import numpy as np

from gbjit.api.bins import store
from gbjit.api.bins.store import MAX_WIDTH, BinnedTable, Sweeper, next_power_of_two
from gbjit.api.dataset.statistics import (
    SUM_LIMIT,
    as_columns,
    as_totals,
    check_exact,
    refuse_not_finite,
    sum_dtype,
)
from gbjit.api.inputs.arrays import Array, aligned_empty, as_numbers
from gbjit.kernels import histogram
from gbjit.kernels.threads import even_blocks, threads_for


class HistogramBuilder:
    """Builds histograms of the same statistics and features, one set of rows after another."""

    def __init__(
        self,
        table: BinnedTable,
        columns: list[Array],
        count: bool,
        wanted: Array | None,
        n_threads: int,
    ) -> None:
        self.table, self._columns, self._n_threads = table, columns, n_threads
        self.n_sums, self._dtype = len(columns) + count, sum_dtype(columns)
        self._shape = int(table.bin_offsets[-1]), self.n_sums
        self.nbytes = math.prod(self._shape) * self._dtype.itemsize
        self._width = next_power_of_two(min(MAX_WIDTH, self.n_sums))
        self.stats_dtype = columns[0].dtype if columns else self._dtype
        self._packed = np.empty((1, 0), self.stats_dtype)
        self._has_gaps = wanted is not None and not wanted[table.usable].all()
        self._no_totals = np.empty(0, self._dtype)
        self._passes: list[tuple[int, list[Sweeper]]] = []  # by their first statistic
        for first in range(0, self.n_sums, MAX_WIDTH):
            stats = tuple(columns[first : first + MAX_WIDTH]) or (  # only the count is left
                np.broadcast_to(self.stats_dtype.type(1), table.n_rows),
            )
            n_sums = min(MAX_WIDTH, self.n_sums - first)
            sweepers = (
                s.sweeper(wanted, stats, n_sums, self._dtype, n_threads) for s in table.stores
            )
            self._passes.append((first, list(filter(None, sweepers))))

    @property
    def only_sweeper(self) -> Sweeper | None:
        """The one that builds a whole histogram, if there is just one."""
        sweepers = [sweeper for _, of_pass in self._passes for sweeper in of_pass]
        return sweepers[0] if len(sweepers) == 1 else None

    def empty(self) -> Array:
        return aligned_empty(self._shape, self._dtype)

    def build(self, rows: Array | None, totals: Array | None, hist: Array) -> list[Any]:
        """Fill `hist`, and return the rows' sums, unless no feature was wanted."""
        if self._has_gaps:
            hist.fill(0)
        if rows is None:
            n_rows = self.table.n_rows
            size = min(store.CHUNK_VALUES, self._width * (n_rows + 1))
            buffers = np.empty((self._n_threads, size), self.stats_dtype)
        else:
            n_rows = len(rows)
            if self._packed.size <= self._width * n_rows:
                self._packed = np.empty((1, self._width * (n_rows + 1)), self.stats_dtype)
            buffers = self._packed
        sums, flat, given = [], hist.ravel(), self._no_totals if totals is None else totals
        for first, sweepers in self._passes:
            if first:
                given, flat = given[MAX_WIDTH:], flat[MAX_WIDTH:]
            found = self._no_totals
            for i, sweeper in enumerate(sweepers):
                found = sweeper.run(rows, n_rows, buffers, i > 0, given, flat, self.n_sums)
            sums += found.tolist()
        if not all(map(math.isfinite, sums)):
            k = int(np.isfinite(sums).argmin())
            refuse_not_finite(k, self._columns[k], rows)
        return sums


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
    dtype = sum_dtype(columns)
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

    builder = HistogramBuilder(table, columns, count, wanted, n_threads)
    hist = builder.empty()
    builder.build(rows, totals, hist)
    # A bin can overflow though the total does not; narrower floats are too small for that.
    if columns and columns[0].dtype == np.float64 and not np.isfinite(hist).all():
        k = int(np.isfinite(hist).all(axis=0).argmin())
        refuse_not_finite(k, columns[k], rows)
    if out is None:
        return hist
    out[...] = hist
    return out


def fix(table: BinnedTable, hist: Array, totals: Any, wanted: Array | None, n_threads: int) -> None:
    _check_histogram("hist", hist, table)
    if hist.dtype not in (np.float64, np.int64):
        raise TypeError(f"hist must be float64 or int64, not {hist.dtype}")
    totals = as_totals(totals, hist.shape[1], hist.dtype)
    features = table.features[
        table.usable if wanted is None else table.usable[wanted[table.usable]]
    ]
    if hist.dtype == np.int64:
        _check_exact_bins(hist, features)
    n_threads = threads_for(len(hist), n_threads)
    blocks = even_blocks(len(features), n_threads)
    columns = hist.T.copy()  # one at a time, so that one variant serves any layout and any K
    for k, column in enumerate(columns):
        histogram.fix_histograms(features, blocks, totals[k:], column, n_threads=n_threads)
    hist[:] = columns.T


def _check_exact_bins(hist: Array, features: Array) -> None:
    first, n_bins, most_frequent = (
        features[name] for name in ("first_bin", "n_bins", "most_frequent")
    )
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
    check_lines(name, hist, table)
    if not hist.flags.writeable:
        raise ValueError(f"{name} is read-only")


def check_lines(name: str, hist: Array, table: BinnedTable) -> None:
    if hist.ndim != 2 or len(hist) != table.bin_offsets[-1]:
        raise ValueError(
            f"{name} has shape {hist.shape}, but a histogram has {table.bin_offsets[-1]:,} lines, "
            "one for each bin, and a column for each statistic"
        )
