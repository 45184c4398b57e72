"""The numbers in a series of any data frame library, read through narwhals."""

from typing import Any

import narwhals
import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from gbjit.api.common.arrays import Array
from gbjit.api.inputs import arrow
from gbjit.api.inputs.objects import unboxed

DataFrame = nw.DataFrame
Series = nw.Series
Column = narwhals.Series[Any]


def as_frame(name: str, value: Any) -> Any:
    """Return a narwhals frame or series if `value` is one, else `value` itself."""
    try:
        frame = nw.from_native(arrow.as_table(value), pass_through=True, allow_series=True)
    except DuplicateError as error:
        raise ValueError(f"{name} repeats a column name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        if frame.implementation.is_polars():  # the others stand for data on a cluster or a server
            return frame.collect()
        raise TypeError(f"{name} is a lazy frame; collect it first")
    return frame


def frame_numbers(name: str, value: Any) -> Array:
    """Return the numbers in a series, a frame or any other array-like."""
    frame = as_frame(name, value)
    if isinstance(frame, nw.Series):
        return series_numbers(name, frame)
    if isinstance(frame, nw.DataFrame) and frame.columns:
        columns = [series_numbers(f"{name} column {s.name!r}", s) for s in frame.iter_columns()]
        masked = any(isinstance(column, np.ma.MaskedArray) for column in columns)
        return (np.ma.stack(columns) if masked else np.stack(columns)).T
    return np.asarray(value)


def series_numbers(label: str, series: Column) -> Array:
    series = plainly_named(series)
    if is_sparse_series(series):
        return np.asarray(series.to_native())
    dtype = series.dtype
    n_nulls = series.null_count()
    if n_nulls == len(series):  # libraries give such a column any type
        return np.full(len(series), np.nan, np.float32)
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        return series.cast(nw.Float64).to_numpy()
    if dtype.is_float():
        return series.to_numpy()
    if dtype.is_integer() or dtype == nw.Boolean:
        if not n_nulls:
            return series.to_numpy()
        # A mask, not NaN: int64 must round to float32 directly, not by way of float64.
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return np.ma.MaskedArray(filled.to_numpy(), series.is_null().to_numpy())
    if dtype == nw.Unknown:
        dtype = getattr(series.to_native(), "dtype", dtype)
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":  # big-endian, or long double
            return np.asarray(series.to_native())
    if dtype in (nw.Object, nw.String, nw.Categorical, nw.Enum):  # the last two, in a field
        cells = unboxed(np.asarray(series.to_numpy(), object), reads_text=True)
        if cells.dtype != object:
            return cells
    if series.dtype.is_temporal():
        advice = "convert it to numbers, such as a timestamp or a year and a month"
    elif label.startswith("column"):
        advice = (
            'convert it to numbers or to a categorical: astype("category") in pandas, '
            "cast(pl.Categorical) in polars, dictionary_encode() in Arrow"
        )
    else:
        advice = "convert it to numbers"
    raise TypeError(f"{label} has the type {dtype}; {advice}")


def plainly_named(series: Column) -> Column:
    """polars takes a name such as "*" or "^a.*$" for a pattern, even in a series' methods."""
    return series.alias("values") if series.implementation.is_polars() else series


def is_sparse_series(series: Column) -> bool:
    dtype: Any = getattr(series.to_native(), "dtype", None)
    return type(dtype).__name__ == "SparseDtype" and dtype.subtype.kind in "biuf"
