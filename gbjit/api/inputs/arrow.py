"""Arrow's dictionary columns, in a table or in a pandas frame.

A dictionary is only an encoding: it may repeat a value, hold a null or a NaN, and differ from
chunk to chunk. So these columns are read by value.
"""

from typing import Any

import narwhals.stable.v2 as nw
from narwhals.dependencies import get_pyarrow


def as_table(value: Any) -> Any:
    """Turn a record batch into a table, which narwhals can read, and leave anything else."""
    pa = get_pyarrow()
    return pa.Table.from_batches([value]) if pa and isinstance(value, pa.RecordBatch) else value


def dictionary_column(series: Any) -> Any:
    """Return the chunked array behind a narwhals series if it is a dictionary, else None."""
    if series.dtype not in (nw.Categorical, nw.Enum):
        return None
    native = series.to_native()
    if hasattr(native, "dtype") and hasattr(native.dtype, "pyarrow_dtype"):
        return native.array.__arrow_array__()
    return native if series.implementation.is_pyarrow() else None


def decoded(column: Any) -> Any:
    """Return a narwhals series of the values that a dictionary column stands for."""
    pa = get_pyarrow()
    kind = column.type.value_type
    if kind in ("string", "string_view"):  # decoding may pass 2 GB, and views lack kernels
        kind = pa.large_string()
    chunks = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks]
    return nw.from_native(pa.chunked_array(chunks, kind), series_only=True)


def declared_values(column: Any) -> list[Any]:
    """List the distinct values of all the chunks' dictionaries, in order, without nulls."""
    values = dict.fromkeys(v for chunk in column.chunks for v in chunk.dictionary.to_pylist())
    return [value for value in values if value is not None and value == value]
