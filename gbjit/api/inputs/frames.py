"""Data frames and series of any library, read through narwhals."""

from dataclasses import replace
from typing import Any

import narwhals
import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_shape
from gbjit.api.inputs import arrow
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.matching import column_order, level_values, recoded, recoding, sorted_levels
from gbjit.api.inputs.objects import unboxed
from gbjit.api.inputs.schema import Levels, Schema, check_unique

DataFrame, Series = nw.DataFrame, nw.Series
Column = narwhals.Series[Any]


def as_frame(name: str, value: Any) -> Any:
    """A narwhals frame or series if `value` is one, else `value` itself."""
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
    """The numbers in a series, a frame or any other array-like."""
    frame = as_frame(name, value)
    if isinstance(frame, nw.Series):
        return _numbers(name, frame)
    if isinstance(frame, nw.DataFrame) and frame.columns:
        columns = [_numbers(f"{name} column {s.name!r}", s) for s in frame.iter_columns()]
        masked = any(isinstance(column, np.ma.MaskedArray) for column in columns)
        return (np.ma.stack(columns) if masked else np.stack(columns)).T
    return np.asarray(value)


def read_frame(frame: nw.DataFrame[Any], known: Schema | None, extend: bool) -> DenseBatch:
    """Read a frame, matching its names and categories to those of `known`, if given.

    A category that `known` lacks gets a new code if `extend`, and is missing otherwise.
    """
    check_shape(*frame.shape)
    if known and (unused := known.origin.unused_names.intersection(known.names or ())):
        # They may be absent or hold text, as in a file, where they are read as zeros.
        frame = frame.with_columns(nw.lit(0.0).alias(name) for name in sorted(unused))
    names = tuple(map(str, frame.columns))
    check_unique("column names", names)
    all_series = list(frame.iter_columns())
    if known and known.names is not None and known.names != names:
        all_series, names = [all_series[j] for j in column_order(names, known.names)], known.names

    columns: list[Any] = []
    levels, ordered = {}, set()
    column: Any
    for j, series in enumerate(all_series):
        label = f"column {names[j]!r}"
        if known and j in known.levels:
            column, levels[j] = category_codes(label, series, known.levels[j], extend)
        elif series.dtype not in (nw.Categorical, nw.Enum):
            column = SparseColumn(series) if _is_sparse(series) else _numbers(label, series)
        elif known:
            own, _ = _declared_levels(label, series)
            codes, _ = category_codes(label, series, own, extend=False)
            column = recoded(codes, level_values(label, own, known))
        else:
            levels[j], is_ordered = _declared_levels(label, series)
            column, _ = category_codes(label, series, levels[j], extend=False)
            if is_ordered:
                ordered.add(j)
        columns.append(column)
    types = tuple("c" if j in levels else _type_of(s) for j, s in enumerate(all_series))
    ranked = known.ordered if known else frozenset(ordered)
    schema = Schema(names, levels, ranked, types)
    return DenseBatch(columns, len(frame), len(columns), schema)


def read_series(series: nw.Series[Any], known: Schema | None, extend: bool) -> DenseBatch:
    """As a table of one column, which is matched by name only if it has one."""
    if series.name not in (None, ""):
        return read_frame(series.to_frame(), known, extend)
    batch = read_frame(series.alias("0").to_frame(), known and replace(known, names=None), extend)
    return replace(batch, schema=replace(batch.schema, names=None))


def category_codes(
    label: str, series: Column, levels: Levels, extend: bool
) -> tuple[Array, Levels]:
    """Each row's position in `levels`, NaN if it has none; and the levels, perhaps extended."""
    present, positions = _factorize(label, series)
    codes, levels = recoding(label, present, levels, extend)
    return codes[positions], levels


class SparseColumn:
    """A sparse column of pandas, whose cells are written out only for the rows asked for.

    Its fill value is a value like any other, as in LightGBM and XGBoost.
    """

    def __init__(self, series: Column) -> None:
        self._array = array = series.to_native().array
        self.dtype = np.result_type(array.dtype.subtype, array.fill_value)

    def __getitem__(self, rows: slice | Array) -> Array:
        return np.asarray(self._array[rows])


def _is_sparse(series: Column) -> bool:
    dtype: Any = getattr(series.to_native(), "dtype", None)
    return type(dtype).__name__ == "SparseDtype" and dtype.subtype.kind in "biuf"


def _type_of(series: Column) -> str:
    return "int" if series.dtype.is_integer() else "i" if series.dtype == nw.Boolean else "float"


def _numbers(label: str, series: Column) -> Array:
    series = _plainly_named(series)
    if _is_sparse(series):
        return np.asarray(series.to_native())
    dtype, n_nulls = series.dtype, series.null_count()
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


def _plainly_named(series: Column) -> Column:
    """polars takes a name such as "*" or "^a.*$" for a pattern, even in a series' methods."""
    return series.alias("values") if series.implementation.is_polars() else series


def _by_value(series: Column) -> Column:
    dictionary = arrow.dictionary_column(series)
    return _plainly_named(series) if dictionary is None else arrow.decoded(dictionary)


def _distinct(label: str, series: Column) -> list[Any]:
    try:
        return [value for value in series.unique().drop_nulls().to_list() if value == value]
    except TypeError as error:
        raise TypeError(f"{label} holds values that cannot be categories: {error}") from None


def _factorize(label: str, series: Column) -> tuple[list[Any], Array]:
    """The distinct values, and each row's position among them, with -1 for a null."""
    series = _by_value(series)
    present = _distinct(label, series)
    if not present:
        return [], np.full(len(series), -1)
    positions = series.replace_strict(
        present, list(range(len(present))), default=-1, return_dtype=nw.Int32
    )
    return present, positions.to_numpy()


def _declared_levels(label: str, series: Column) -> tuple[Levels, bool]:
    """A categorical's levels, and whether they are ranked.

    Where the order of codes is an accident of the library, the values are sorted instead,
    as pandas sorts them, so that all libraries give one table the same codes.
    """
    if (dictionary := arrow.dictionary_column(series)) is not None:
        if dictionary.type.ordered:
            return tuple(arrow.declared_values(dictionary)), True
    elif series.implementation.is_pandas_like():
        return tuple(series.cat.get_categories().to_list()), nw.is_ordered_categorical(series)
    elif series.dtype == nw.Enum:  # how polars declares any fixed set of categories, ranked or not
        return tuple(series.to_native().dtype.categories), False
    return tuple(sorted_levels([*{*_distinct(label, _by_value(series))}])), False
