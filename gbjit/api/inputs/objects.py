"""Arrays of Python objects, such as a frame with columns of several types gives."""

from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NULLS = "NoneType", "NAType", "NaTType"  # by name, as pandas may not be installed


def unboxed(cells: NDArray[Any], *, reads_text: bool = False) -> NDArray[Any]:
    """Return numbers with the nulls masked, or if some cell is neither, the cells as they are."""
    plain = np.ma.getdata(cells).astype(object, copy=False)
    kinds = set(map(type, plain.flat))
    nulls = {kind for kind in kinds if kind.__name__ in _NULLS}
    kinds -= nulls
    if not all(
        _is_number(kind) or (reads_text and issubclass(kind, str | bytes)) for kind in kinds
    ):
        return cells
    if not all(map(_is_number, kinds)) and any("_" in str(cell) for cell in plain.flat):
        return cells  # Python would read the id "3_14" as 314
    is_null = np.ma.getmaskarray(cells)
    if nulls:
        found = np.fromiter(map(nulls.__contains__, map(type, plain.flat)), bool, plain.size)
        is_null = is_null | found.reshape(plain.shape)
        plain = np.where(is_null, 0, plain)
    for dtype, suitable in (bool, bool | np.bool_), (np.int64, Integral), (np.float64, object):
        if all(issubclass(kind, suitable) for kind in kinds):
            with suppress(OverflowError, ValueError):  # too large, or text that is no number
                numbers = plain.astype(dtype)
                return np.ma.MaskedArray(numbers, is_null) if is_null.any() else numbers
    return cells


def first_misfit(cells: NDArray[Any]) -> str:
    """Describe the first cell that is neither a number nor a null, if there is one."""
    for cell in np.ma.getdata(cells).flat:
        if not _is_number(type(cell)) and type(cell).__name__ not in _NULLS:
            return f", such as {cell!r:.40}"
    return ""


def _is_number(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_) and not issubclass(kind, np.timedelta64)
