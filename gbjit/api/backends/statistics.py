"""The per-row statistics that histograms sum."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import as_floats, as_numbers, exact_float, is_native
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.objectives import quantized

# Sums and totals each stay below this, so that a total minus a sum still fits int64.
SUM_LIMIT = 2**62

_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_OVERFLOW = "the sum of column {} of stats overflows float64"


class Stats(NamedTuple):
    """Checked statistics on a back end's device, and how they are to be summed."""

    columns: tuple[Any, ...]
    interleaved: Array | None = None  # the same values row after row, if that is how they lie
    feature_mask: Array = np.empty(0, bool)  # of usable features only
    counted: bool = False  # whether a last sum counts the rows
    scales: Array | None = None  # what a unit of each column is worth, if they are quantized
    row_wise: bool = False
    by: Array | None = None  # each row's group, if each group has sums of its own
    n_groups: int = 1

    @property
    def n_sums(self) -> int:
        return self.n_groups * len(self.columns) + self.counted

    @property
    def hist_dtype(self) -> np.dtype[Any]:
        return sum_dtype(self.columns) if self.scales is None else _FLOAT64


NO_STATS = Stats(())


def read_stats(given: Any, n_rows: int, as_float: bool) -> Stats:
    is_table = type(given) is np.ndarray and given.ndim == 2 and len(given) == n_rows
    is_plain = is_table and given.size and given.flags.c_contiguous and is_native(given)
    if is_plain and (given.dtype.kind == "f" or not as_float):  # as those of `train` are
        return Stats(tuple(given.T), given.ravel())
    columns = as_columns(given, n_rows)
    if as_float and not columns:
        raise ValueError("stats has no columns")
    if as_float and columns[0].dtype.kind != "f":
        columns = [as_floats(column, exact_float(column.dtype)) for column in columns]
    return Stats(tuple(columns))


def as_columns(stats: Any, n_rows: int) -> list[Array]:
    """Columns of one dtype that kernels can read, from an array, a frame or a tuple of columns."""
    # The usual (grad, hess) is recognised quickly: the checks are a fifth of a small leaf's time.
    is_plain = type(stats) is tuple and all(type(c) is np.ndarray and is_native(c) for c in stats)
    if is_plain and all(c.shape == (n_rows,) and c.dtype == stats[0].dtype for c in stats):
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
    found = np.empty((threads_for(len(column), n_threads), 2))
    quantized.value_range(column, found, n_threads=len(found))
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


def over_groups(sums: Array, n_stats: int, n_groups: int) -> Array:
    """Along the last axis: each statistic's total, without a count that may follow."""
    if n_groups == 1:
        return sums[..., :n_stats]
    return sums[..., : n_groups * n_stats].reshape(*sums.shape[:-1], n_groups, n_stats).sum(-2)


def refuse_not_finite(k: int, column: Array, rows: Array | None) -> NoReturn:
    """Name the value that kept a sum over these rows from being finite."""
    bad = ~np.isfinite(column if rows is None else column[rows])
    if not bad.any():
        raise ValueError(_OVERFLOW.format(k))
    row = bad.argmax() if rows is None else rows[bad.argmax()]
    raise ValueError(f"stats must be finite, but row {row}, column {k} is {column[row]}")


def refuse_overflow(sums: Array) -> None:
    """For rows of sums of statistics that are known to be finite."""
    if not np.isfinite(sums).all():
        raise ValueError(_OVERFLOW.format(np.isfinite(sums).all(axis=0).argmin()))


def as_totals(totals: Any, width: int, dtype: np.dtype[Any]) -> Array:
    given = np.atleast_1d(as_numbers("totals", totals))
    if given.shape != (width,):
        raise ValueError(f"totals has shape {given.shape}, but the histogram has {width} columns")
    floats = as_floats(given, np.float64)
    if not np.isfinite(floats).all():
        raise ValueError(f"totals must be finite, not {floats}")
    if dtype.kind == "f":
        return floats
    if (floats != np.floor(floats)).any():
        raise ValueError(f"the totals of integer statistics must be whole int64 numbers: {given}")
    if any(abs(total) >= SUM_LIMIT for total in given.tolist()):
        raise ValueError(f"totals of 2**62 or more in size could make bins overflow int64: {given}")
    return given.astype(np.int64)
