"""The kinds of `data` that LightGBM takes, and what its Dataset does with them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gbjit.api.inputs.batches import is_sparse


class Sequence(ABC):
    """Rows that are read `batch_size` at a time. A subclass takes numbers, slices and lists."""

    batch_size = 4096

    @abstractmethod
    def __getitem__(self, idx: int | slice | list[int]) -> Any: ...

    @abstractmethod
    def __len__(self) -> int: ...


def readable(data: Any) -> Any:
    """Sequences become batches."""
    parts = _sequences(data)
    return data if parts is None else _batches(parts)


def _sequences(data: Any) -> list[Sequence] | None:
    parts = data if isinstance(data, list) and data else [data]
    return parts if all(isinstance(part, Sequence) for part in parts) else None


def _batches(parts: list[Sequence]) -> Iterator[Any]:
    for part in parts:
        size = part.batch_size or Sequence.batch_size
        for start in range(0, len(part), size):
            yield np.asarray(part[start : min(start + size, len(part))])


def rows_of(data: Any, rows: list[int]) -> Any:
    """None if `data` has no rows to take, as a path has none."""
    import narwhals.stable.v2 as nw  # slow to import

    if (parts := _sequences(data)) is not None:
        starts = np.cumsum([0, *map(len, parts)])
        owners = starts.searchsorted(rows, "right") - 1
        return np.array(
            [parts[k][int(row - starts[k])] for row, k in zip(rows, owners, strict=True)]
        )
    if isinstance(data, np.ndarray):
        return data[rows]
    if is_sparse(data):
        return data.tocsr()[rows].asformat(data.format)
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    return frame[rows].to_native() if isinstance(frame, nw.DataFrame) else None


def side_by_side(left: Any, right: Any) -> Any:
    """Of the left one's kind. None unless both are arrays, SciPy matrices or pandas frames."""
    from scipy import sparse  # slow to import

    if not all(
        isinstance(x, np.ndarray) or is_sparse(x) or hasattr(x, "iloc") for x in (left, right)
    ):
        return None
    if is_sparse(left):
        return sparse.hstack([left, type(left)(right)], left.format)
    right = right.toarray() if is_sparse(right) else right
    if isinstance(left, np.ndarray):
        return np.hstack([left, right])
    first, n_columns = left.shape[1], left.shape[1] + right.shape[1]
    added = type(left)(right).set_axis(left.index).set_axis(range(first, n_columns), axis=1)
    both = left.set_axis(range(first), axis=1)
    both[added.columns] = added
    return both


def is_in_order(frame: Any, names: tuple[str, ...] | None, shown: Callable[[], list[str]]) -> bool:
    """Whether its columns are not the model's `names`, but only numbers, or the names `shown`."""
    columns = getattr(frame, "columns", np.empty(0))
    own = tuple(map(str, columns))
    if names is None or own == names or set(own) == set(names):
        return False
    return columns.dtype.kind in "iu" or [name.replace(" ", "_") for name in own] == shown()


def by_position(data: Any, names: tuple[str, ...] | None, must_match: bool) -> Any:
    """Give a frame the model's names, in order. With `must_match`, it must have them already."""
    import narwhals.stable.v2 as nw  # slow to import

    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or names is None or len(names) != len(frame.columns):
        return data
    for j, (own, name) in enumerate(zip(frame.columns, names, strict=True)):
        if must_match and str(own).replace(" ", "_") != name.replace(" ", "_"):
            raise ValueError(f"column {j} is {own!r}, but the model has {name!r} there")
    return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()
