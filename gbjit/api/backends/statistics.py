"""The per-row statistics that histograms sum."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import as_floats, as_numbers, exact_float, is_native
from gbjit.kernels.jit.threads import even_blocks, threads_for
from gbjit.kernels.objectives import quantized

# Sums and totals each stay below this, so that a total minus a sum still fits int64.
SUM_LIMIT = 2**62

_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_OVERFLOW = "the sum of column {} of stats overflows float64"


class Stats(NamedTuple):
    """Checked statistics on a back end's device, and how they are to be summed."""

    columns: tuple[Any, ...]
    interleaved: Array | None = None  # the same values row after row, if that is how they lie
    counted: bool = False  # whether a last sum counts the rows
    scales: Array | None = None  # what a unit of each column is worth, if they are quantized
    row_wise: bool = False

    @property
    def n_sums(self) -> int:
        return len(self.columns) + self.counted

    @property
    def hist_dtype(self) -> np.dtype[Any]:
        return sum_dtype(self.columns) if self.scales is None else _FLOAT64


def read_stats(given: Any, n_rows: int, as_floats: bool) -> Stats:
    is_table = type(given) is np.ndarray and given.ndim == 2 and len(given) == n_rows
    is_plain = is_table and given.size and given.flags.c_contiguous and is_native(given)
    if is_plain and (given.dtype.kind == "f" or not as_floats):  # as those of `train` are
        return Stats(tuple(given.T), given.ravel())
    return Stats(tuple((as_float_columns if as_floats else as_columns)(given, n_rows)))


def as_columns(stats: Any, n_rows: int) -> list[Array]:
    """Columns of one dtype that kernels can read, from an array, a frame or a tuple of columns."""
    if type(stats) is tuple and stats and _are_ready(stats, n_rows):
        return list(stats)
    arrays = [as_numbers(name, part) for name, part in named_parts(stats).items()]
    columns: list[Array] = []
    for k, array in enumerate(arrays):
        check_length(f"stats[{k}]" if len(arrays) > 1 else "stats", array, n_rows)
        columns.extend(array.T if array.ndim == 2 else [array])

    dtypes = {column.dtype for column in columns}
    if len(dtypes) == 1 and all(map(is_native, arrays)):
        return columns
    if any(dtype.kind == "f" for dtype in dtypes) or any(map(np.ma.is_masked, arrays)):
        dtype = np.result_type(*map(exact_float, dtypes))
        return [c if c.dtype == dtype and is_native(c) else as_floats(c, dtype) for c in columns]
    check_exact(columns, None)
    fits = all(np.can_cast(dtype, np.int8) for dtype in dtypes)
    return [column.astype(np.int8 if fits else np.int64) for column in columns]


def named_parts(stats: Any) -> dict[str, Any]:
    if isinstance(stats, tuple) and not (stats and all(map(np.isscalar, stats))):
        return {f"stats[{k}]": part for k, part in enumerate(stats)}
    return {"stats": stats}


def check_length(name: str, array: Any, n_rows: int) -> None:
    if array.ndim not in (1, 2) or len(array) != n_rows:
        advice = "; pass separate columns as a tuple" if name == "stats" else ""
        raise ValueError(
            f"{name} has shape {array.shape}, but needs one line for each of the dataset's "
            f"{n_rows:,} rows, whatever `rows` is{advice}"
        )


def _are_ready(columns: tuple[Any, ...], n_rows: int) -> bool:
    """The usual (grad, hess), recognised quickly: the checks are a fifth of a small leaf's time."""
    for column in columns:
        if type(column) is not np.ndarray or column.shape != (n_rows,):
            return False
        if column.dtype != columns[0].dtype or not is_native(column):
            return False
    return True


def as_float_columns(stats: Any, n_rows: int) -> list[Array]:
    columns = as_columns(stats, n_rows)
    if not columns:
        raise ValueError("stats has no columns")
    return [c if c.dtype.kind == "f" else as_floats(c, exact_float(c.dtype)) for c in columns]


def as_scales(scales: Any, columns: Sequence[Any]) -> Array:
    given = np.atleast_1d(as_numbers("scales", scales))
    if not columns or not all(np.can_cast(column.dtype, np.int8) for column in columns):
        raise TypeError("with scales, stats must be int8; GradientDiscretizer makes both")
    floats = as_floats(given, np.float64)
    if floats.shape != (len(columns),) or not (np.abs(floats) < 1e290).all():  # sums stay finite
        raise ValueError(f"scales must be {len(columns)} finite numbers, not {given}")
    return floats


def sum_dtype(columns: Sequence[Any]) -> np.dtype[Any]:
    return _FLOAT64 if any(c.dtype.kind == "f" for c in columns) else _INT64


def extremes_of(column: Array, n_threads: int) -> tuple[float, float]:
    """The least and the greatest value, zeros if there is none, and NaN unless all are finite."""
    if not len(column):
        return 0.0, 0.0
    n_threads = min(len(column), threads_for(len(column), n_threads))
    found = np.empty((n_threads, 2))
    quantized.value_range(column, even_blocks(len(column), n_threads), found, n_threads=n_threads)
    return found.min().item(), found.max().item()


def check_exact(columns: Sequence[Array], n_summed: int | None) -> None:
    """Refuse integers whose sum over `n_summed` rows could reach SUM_LIMIT."""
    for k, column in enumerate(columns):
        if column.itemsize == 8 and column.dtype.kind in "iu":
            largest = max(int(column.max(initial=0)), -int(column.min(initial=0)))
            if largest * (n_summed or 1) >= SUM_LIMIT:
                raise ValueError(
                    f"column {k} of stats reaches {largest:,} in size, so its sums could "
                    "overflow int64; scale it down, or pass floats"
                )


def check_finite(sums: Array, stats: Stats, rows: Array | None) -> None:
    """Name the value that kept the sums over these rows from being finite."""
    for k, total in enumerate(sums.tolist()):
        if not math.isfinite(total):
            refuse_not_finite(k, stats.columns[k], rows)


def refuse_not_finite(k: int, column: Array, rows: Array | None) -> NoReturn:
    bad = ~np.isfinite(column if rows is None else column[rows])
    if not bad.any():
        raise ValueError(_OVERFLOW.format(k))
    row = bad.argmax() if rows is None else rows[bad.argmax()]
    raise ValueError(f"stats must be finite, but row {row}, column {k} is {column[row]}")


def refuse_overflow(sums: Array) -> None:
    """For rows of sums of statistics that are known to be finite."""
    if not np.isfinite(sums).all():
        raise ValueError(_OVERFLOW.format(np.isfinite(sums).all(axis=0).argmin()))


def as_totals(totals: Any, n_columns: int, dtype: np.dtype[Any]) -> Array:
    given = np.atleast_1d(as_numbers("totals", totals))
    if given.shape != (n_columns,):
        raise ValueError(
            f"totals has shape {given.shape}, but the histogram has {n_columns} columns"
        )
    floats = as_floats(given, np.float64)
    if not np.isfinite(floats).all():
        raise ValueError(f"totals must be finite, not {floats}")
    if dtype.kind == "f":
        return floats
    if (floats != np.floor(floats)).any():
        raise ValueError(f"the totals of integer statistics must be whole int64 numbers: {given}")
    if any(abs(total) >= SUM_LIMIT for total in given.tolist()):
        raise ValueError(
            f"totals must be below 2**62 in size, or bins could overflow int64: {given}"
        )
    return given.astype(np.int64)
