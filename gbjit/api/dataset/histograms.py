"""ConstructHistograms and FixHistogram as users call them: the checks around a back end."""

from typing import Any

import numpy as np

from gbjit.api.backends import histogram_builder
from gbjit.api.backends.grouped import grouped_backend, with_groups
from gbjit.api.backends.interface import Backend
from gbjit.api.backends.statistics import SUM_LIMIT, Stats, as_totals, refuse_overflow
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag
from gbjit.api.inputs.arrays import as_numbers


def is_row_wise(force_col_wise: Any, force_row_wise: Any) -> bool:
    by_rows = as_flag("force_row_wise", force_row_wise)
    if as_flag("force_col_wise", force_col_wise) and by_rows:
        raise ValueError("give force_col_wise or force_row_wise, not both")
    return by_rows


def construct(backend: Backend, stats: Stats, rows: Any, totals: Any, out: Array | None) -> Array:
    matrix = backend.matrix
    n_stats, n_sums, dtype = len(stats.columns), stats.n_sums, stats.hist_dtype
    if not n_sums:
        raise ValueError("stats has no columns")
    if totals is not None:
        if stats.counted and as_numbers("totals", totals).size == n_stats:
            n_rows = matrix.n_rows if rows is None else len(rows)
            totals = np.append(as_totals(totals, n_stats, dtype), n_rows)
        totals = as_totals(totals, n_sums, dtype)
    if out is not None:
        _check_histogram("out", out, matrix)
        if (width := out.shape[1]) != n_sums or out.dtype != dtype:
            raise ValueError(f"out must have {n_sums} {dtype} columns, not {width} {out.dtype}")

    backend.start(rows, stats)
    hist = backend.construct_histogram()
    if totals is not None:
        histogram_builder.fix(matrix, stats.feature_mask, totals, hist, backend.n_threads)
    # A bin can overflow though the total does not; narrower floats are too small for that.
    if any(column.dtype == np.float64 for column in stats.columns):
        refuse_overflow(hist)
    if out is None:
        return hist
    out[...] = hist
    return out


def construct_by_group(plain: Backend, stats: Stats, rows: Any, by: Any) -> Array:
    backend, matrix = grouped_backend(plain), plain.matrix
    if stats.counted:  # for each group, where a grower wants one count for all
        ones = np.ones(matrix.n_rows, stats.columns[0].dtype if stats.columns else np.int8)
        stats = stats._replace(columns=(*stats.columns, ones), interleaved=None, counted=False)
    stats = with_groups(stats, by, matrix)
    hist = construct(backend, stats, rows, None, None)
    return hist.reshape(matrix.n_bins, stats.n_groups, len(stats.columns))


def fix(matrix: BinMatrix, hist: Array, totals: Any, feature_mask: Array, n_threads: int) -> None:
    _check_histogram("hist", hist, matrix)
    if hist.dtype not in (np.float64, np.int64):
        raise TypeError(f"hist must be float64 or int64, not {hist.dtype}")
    totals = as_totals(totals, hist.shape[1], hist.dtype)
    if hist.dtype == np.int64:
        _check_exact_bins(hist, matrix.features[feature_mask])
    fixed = np.array(hist, order="C")
    histogram_builder.fix(matrix, feature_mask, totals, fixed, n_threads)
    hist[:] = fixed


def _check_exact_bins(hist: Array, features: Array) -> None:
    first, n_bins = features["first_bin"], features["n_bins"]
    sizes = np.abs(hist, dtype=np.float64)
    sizes[first + features["most_freq_bin"]] = 0
    before = np.vstack([np.zeros(hist.shape[1]), sizes.cumsum(axis=0)])
    if (before[first + n_bins] - before[first] >= SUM_LIMIT).any():
        raise ValueError("a feature's bins add up to 2**62 or more, and could overflow int64")


def _check_histogram(name: str, hist: Any, matrix: BinMatrix) -> None:
    if not isinstance(hist, np.ndarray) or isinstance(hist, np.ma.MaskedArray):
        raise TypeError(f"{name} must be a NumPy array, not {type(hist).__name__}")
    check_bins(name, hist, matrix)
    if not hist.flags.writeable:
        raise ValueError(f"{name} is read-only")


def check_bins(name: str, hist: Array, matrix: BinMatrix) -> None:
    if hist.ndim != 2 or len(hist) != matrix.bin_offsets[-1]:
        raise ValueError(
            f"{name} has shape {hist.shape}, but a histogram has {matrix.bin_offsets[-1]:,} lines, "
            "one for each bin, and a column for each statistic"
        )
