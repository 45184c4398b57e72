"""ConstructHistograms and FixHistogram as users call them: the checks around the builders."""

from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag
from gbjit.api.dataset import histogram_builder
from gbjit.api.dataset.engine import Engine, Vector
from gbjit.api.dataset.statistics import SUM_LIMIT, as_totals, refuse_overflow, sum_dtype
from gbjit.api.inputs.arrays import as_numbers

_FLOAT64 = np.dtype(np.float64)
MAX_IDLE_BYTES = 2 << 20  # a larger call lets its buffers go


def is_row_wise(force_col_wise: Any, force_row_wise: Any) -> bool:
    by_rows = as_flag("force_row_wise", force_row_wise)
    if as_flag("force_col_wise", force_col_wise) and by_rows:
        raise ValueError("give force_col_wise or force_row_wise, not both")
    return by_rows


def construct(
    engine: Engine,
    stats: Any,
    rows: Vector | None,
    wanted: Array | None,
    count: bool,
    totals: Any,
    out: Array | None,
    row_wise: bool,
    n_threads: int,
) -> Array:
    table, idle, columns = engine.table, engine.idle, engine.columns(stats)
    n_rows = table.n_rows if rows is None else len(rows)
    n_sums = len(columns) + count
    if not n_sums:
        raise ValueError("stats has no columns")
    dtypes = [column.dtype for column in columns]
    if totals is not None:
        dtype = sum_dtype(columns)
        if count and as_numbers("totals", totals).size == len(columns):
            totals = np.append(as_totals(totals, len(columns), dtype), n_rows)
        totals = as_totals(totals, n_sums, dtype)
    if out is not None:
        _check_histogram("out", out, table)
        dtype = sum_dtype(columns)
        if out.shape[1] != n_sums or out.dtype != dtype:
            raise ValueError(
                f"out must have {n_sums} {dtype} columns, not {out.shape[1]} {out.dtype}"
            )

    features = None if wanted is None else wanted.tobytes()
    purpose = *dtypes, count, features, row_wise, n_threads
    summer = idle.pop(purpose, None) or engine.builder(columns, count, wanted, row_wise, n_threads)
    summer.load(columns, rows, None)
    hist = summer.empty()
    summer.build(rows, totals, hist)
    summer.unload()
    packed_bytes = n_rows * n_sums * (dtypes or [hist.dtype])[0].itemsize
    if max(packed_bytes, hist.nbytes) <= MAX_IDLE_BYTES:
        idle.clear()
        idle[purpose] = summer
    if totals is not None and not summer.uses_totals:
        histogram_builder.fix(table, wanted, totals, hist, n_threads)
    # A bin can overflow though the total does not; narrower floats are too small for that.
    if _FLOAT64 in dtypes:
        refuse_overflow(hist)
    if out is None:
        return hist
    out[...] = hist
    return out


def fix(table: BinMatrix, hist: Array, totals: Any, wanted: Array | None, n_threads: int) -> None:
    _check_histogram("hist", hist, table)
    if hist.dtype not in (np.float64, np.int64):
        raise TypeError(f"hist must be float64 or int64, not {hist.dtype}")
    totals = as_totals(totals, hist.shape[1], hist.dtype)
    if hist.dtype == np.int64:
        is_used = table.is_usable
        _check_exact_bins(hist, table.features[is_used if wanted is None else is_used & wanted])
    fixed = np.array(hist, order="C")
    histogram_builder.fix(table, wanted, totals, fixed, n_threads)
    hist[:] = fixed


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


def _check_histogram(name: str, hist: Any, table: BinMatrix) -> None:
    if not isinstance(hist, np.ndarray) or isinstance(hist, np.ma.MaskedArray):
        raise TypeError(f"{name} must be a NumPy array, not {type(hist).__name__}")
    check_lines(name, hist, table)
    if not hist.flags.writeable:
        raise ValueError(f"{name} is read-only")


def check_lines(name: str, hist: Array, table: BinMatrix) -> None:
    if hist.ndim != 2 or len(hist) != table.bin_offsets[-1]:
        raise ValueError(
            f"{name} has shape {hist.shape}, but a histogram has {table.bin_offsets[-1]:,} lines, "
            "one for each bin, and a column for each statistic"
        )
