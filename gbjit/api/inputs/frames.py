"""Data frames and series of any library, read through narwhals."""

from dataclasses import replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_shape
from gbjit.api.inputs import arrow
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.matching import column_order, level_values, recoded, recoding, sorted_levels
from gbjit.api.inputs.schema import Levels, Schema, check_unique
from gbjit.api.inputs.series import Column, is_sparse_series, plainly_named, series_numbers


def read_frame(frame: nw.DataFrame[Any], known: Schema | None, extend: bool) -> DenseBatch:
    """Read a frame, matching its names and categories to those of `known`, if given.

    A category that `known` lacks gets a new code if `extend`, and is missing otherwise.
    """
    check_shape(*frame.shape)
    if known and (unused := known.origin.unused_names.intersection(known.names or ())):
        # They may be absent or hold text, as in a file, where they are read as zeros.
        frame = frame.with_columns(nw.lit(0.0).alias(name) for name in sorted(unused))
    names = tuple(map(str, frame.columns))
    names = known.spelled(names) if known else names
    check_unique("column names", names)
    is_pandas = frame.implementation.is_pandas()
    sources = [s for _, s in frame.to_native().items()] if is_pandas else list(frame.iter_columns())
    if known and known.names is not None and known.names != names:
        sources = [sources[j] for j in column_order(names, known.names)]
        names = known.names
    if known and known.origin.unplaced_levels:
        known = _with_placed_levels(known, sources)

    columns = []
    for j, source in enumerate(sources):
        column = _read_directly(source, j, known) if is_pandas else None
        if column is None:
            series = nw.from_native(source, series_only=True) if is_pandas else source
            column = _read_column(f"column {names[j]!r}", series, j, known, extend)
        columns.append(column)
    levels = {j: column.levels for j, column in enumerate(columns) if column.levels is not None}
    ordered = frozenset(j for j, column in enumerate(columns) if column.is_ordered)
    types = tuple(column.type for column in columns)
    schema = Schema(names, levels, known.ordered if known else ordered, types)
    return DenseBatch([column.values for column in columns], len(frame), len(columns), schema)


def _with_placed_levels(known: Schema, sources: list[Any]) -> Schema:
    """As LightGBM does, give the lists to the categorical columns in turn."""
    dtypes = [nw.from_native(source, series_only=True).dtype for source in sources]
    columns = [j for j, dtype in enumerate(dtypes) if dtype in (nw.Categorical, nw.Enum)]
    if len(columns) != len(lists := known.origin.unplaced_levels):
        raise ValueError(
            f"X has {len(columns)} categorical columns, but LightGBM's model was trained on "
            f"{len(lists)}; give them the types that they had then"
        )
    return replace(known, levels=dict(zip(columns, lists, strict=True)))


class _ReadColumn(NamedTuple):
    values: Any  # numbers or codes
    type: str  # as in MetaInfo.feature_types
    levels: Levels | None = None
    is_ordered: bool = False


def _read_column(
    label: str, series: Column, j: int, known: Schema | None, extend: bool
) -> _ReadColumn:
    if known and j in known.levels:
        codes, levels = category_codes(label, series, known.levels[j], extend)
        return _ReadColumn(codes, "c", levels)
    if is_sparse_series(series):
        return _ReadColumn(SparseColumn(series), _type_of(series))
    if series.dtype not in (nw.Categorical, nw.Enum):
        return _ReadColumn(series_numbers(label, series), _type_of(series))
    levels, is_ordered = _declared_levels(label, series)
    codes, _ = category_codes(label, series, levels, extend=False)
    if known:
        return _ReadColumn(recoded(codes, level_values(label, levels, known)), "float")
    return _ReadColumn(codes, "c", levels, is_ordered)


def _read_directly(series: Any, j: int, known: Schema | None) -> _ReadColumn | None:
    """Read a pandas column that holds its numbers or codes already, or return None.

    The result is that of `_read_column`, which takes up to 2 ms even for a short column.
    """
    dtype = series.dtype
    theirs = known.levels.get(j) if known else None
    if isinstance(dtype, np.dtype):
        if theirs is not None or dtype.kind not in "biuf" or not dtype.isnative:
            return None
        values = series.to_numpy()
        if np.isnan(values[:1024]).all():  # a column of nulls gets another type
            return None
        return _ReadColumn(values, {"b": "i", "f": "float"}.get(dtype.kind, "int"))
    if dtype.name != "category" or (known and len(theirs or ()) != len(dtype.categories)):
        return None
    levels = tuple(dtype.categories.tolist())
    if known and (theirs is None or levels != theirs):
        return None
    codes = series.array.codes.astype(np.float32 if len(levels) <= 2**24 else np.float64)
    codes[codes < 0] = np.nan
    return _ReadColumn(codes, "c", theirs or levels, dtype.ordered)


def read_series(series: nw.Series[Any], known: Schema | None, extend: bool) -> DenseBatch:
    """Read it as a table of one column, which is matched by name only if it has one."""
    if series.name not in (None, ""):
        return read_frame(series.to_frame(), known, extend)
    batch = read_frame(series.alias("0").to_frame(), known and replace(known, names=None), extend)
    return replace(batch, schema=replace(batch.schema, names=None))


def category_codes(
    label: str, series: Column, levels: Levels, extend: bool
) -> tuple[Array, Levels]:
    """Return each row's position in `levels` or NaN, and the levels, perhaps extended."""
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


def _type_of(series: Column) -> str:
    return "int" if series.dtype.is_integer() else "i" if series.dtype == nw.Boolean else "float"


def _by_value(series: Column) -> Column:
    dictionary = arrow.dictionary_column(series)
    return plainly_named(series) if dictionary is None else arrow.decoded(dictionary)


def _distinct(label: str, series: Column) -> list[Any]:
    try:
        return [value for value in series.unique().drop_nulls().to_list() if value == value]
    except TypeError as error:
        raise TypeError(f"{label} holds values that cannot be categories: {error}") from None


def _factorize(label: str, series: Column) -> tuple[list[Any], Array]:
    """Return the distinct values, and each row's position among them, with -1 for a null."""
    series = _by_value(series)
    present = _distinct(label, series)
    if not present:
        return [], np.full(len(series), -1)
    positions = series.replace_strict(
        present, list(range(len(present))), default=-1, return_dtype=nw.Int32
    )
    return present, positions.to_numpy()


def _declared_levels(label: str, series: Column) -> tuple[Levels, bool]:
    """Return a categorical's levels, and whether they are ranked.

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
