"""Dask arrays and frames as blocks on the workers, from which any rows and columns can be cut."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
from dask.core import flatten

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.batches import is_sparse, read_dense
from gbjit.api.inputs.matching import sorted_levels
from gbjit.api.inputs.schema import Schema

# The tasks of a frame's shuffle, by any of Dask's methods. Those of an array keep their order.
_SHUFFLE = re.compile("(shuffle|hash-join)-transfer|(disk|simple|task)shuffle")


def is_dask(value: Any) -> bool:
    """Whether it is an array, a frame or a series of Dask's."""
    return dask.is_dask_collection(value) and hasattr(value, "ndim")


def check_table(X: Any, others: str) -> Any:
    if not is_dask(X):
        kind = type(X).__name__
        raise TypeError(f"X must be a Dask array or data frame, {others}, not {kind}")
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, not {X.ndim}")
    return X


@dataclass(frozen=True)
class Grid:
    name: str
    blocks: list[list[Any]]  # futures, by row and by column
    row_ptr: Array
    column_ptr: Array
    was_persisted: bool  # if so, the user has chosen the workers

    @property
    def n_rows(self) -> int:
        return int(self.row_ptr[-1])

    @property
    def n_columns(self) -> int:
        return int(self.column_ptr[-1])

    def cut(self, rows: Sequence[range]) -> list[list[Any]]:
        return list(self.lines(rows, None).values())

    def lines(self, rows: Sequence[range], columns: Array | None) -> dict[int, list[Any]]:
        """Futures that lie side by side, by their first row. There is at least one such line."""
        lines = {}
        for span in rows:
            first, last = self.row_ptr.searchsorted([span.start, span.stop - 1], "right") - 1
            for i in range(first, last + 1) if span else ():
                start, stop = self.row_ptr[i : i + 2].tolist()
                part = slice(max(span.start, start) - start, min(span.stop, stop) - start)
                if stop > start:
                    is_whole = part == slice(0, stop - start)
                    lines[start + part.start] = self._line(
                        i, slice(None) if is_whole else part, columns
                    )
        return lines or {0: self._line(int(np.diff(self.row_ptr).argmax()), slice(0, 0), columns)}

    def _line(self, i: int, rows: slice, columns: Array | None) -> list[Any]:
        line = []
        for j, block in enumerate(self.blocks[i]):
            start, stop = self.column_ptr[j : j + 2]
            own = (
                None if columns is None else columns[(columns >= start) & (columns < stop)] - start
            )
            if own is not None and not len(own):
                continue
            own = None if own is None or len(own) == stop - start else own
            is_whole = rows == slice(None) and own is None
            line.append(block if is_whole else block.client.submit(_part, block, rows, own))
        return line


def grids_of(client: Any, given: dict[str, Any]) -> dict[str, Grid]:
    """They are computed together, since they often share most of their work."""
    lazy = {name: _as_dask(name, value) for name, value in given.items() if value is not None}
    _check_shuffles(lazy)
    frames = {name: value for name, value in lazy.items() if not isinstance(value, da.Array)}
    arrays = {name: value for name, value in lazy.items() if name not in frames}
    blocks: dict[str, list[list[Any]]] = {}
    for kind in filter(None, (arrays, frames)):  # Dask cannot optimize the two kinds together
        persisted = client.persist(list(kind.values()))
        blocks |= dict(zip(kind, map(_blocks, persisted), strict=True))
    shapes = client.gather(
        {name: [client.map(np.shape, line) for line in own] for name, own in blocks.items()}
    )
    return {
        name: _grid(name, blocks[name], shapes[name], _is_persisted(value))
        for name, value in lazy.items()
    }


def schema_of(client: Any, X: Any, grid: Grid) -> Schema:
    """The names, and the categories of all the partitions together."""
    if isinstance(X, da.Array):
        return Schema()
    filled = [grid.blocks[i][0] for i in np.flatnonzero(np.diff(grid.row_ptr))]
    first, *others = client.gather(client.map(_schema, filled or grid.blocks[0]))
    levels = dict(first.levels)
    for j in {j for other in others for j in {*levels, *other.levels}}:
        declared = {schema.levels.get(j) for schema in (first, *others)}
        if None in declared:
            raise ValueError(f"{first.describe(j)} is categorical in only some partitions")
        if len(declared) > 1:
            if j in first.ordered:
                raise ValueError(
                    f"the partitions rank other categories in {first.describe(j)}; give it one "
                    "CategoricalDtype"
                )
            levels[j] = tuple(sorted_levels(list(set().union(*declared))))
    return replace(first, levels=levels)


def _as_dask(name: str, value: Any) -> Any:
    if not is_dask(value):
        value = da.from_array(as_numbers(name, value), chunks=-1, name=False, asarray=False)
    if value.ndim not in (1, 2):
        raise ValueError(f"{name} must have 1 or 2 dimensions, not {value.ndim}")
    return value


def _check_shuffles(lazy: dict[str, Any]) -> None:
    """Each run of a shuffle may give another order. Frames that are computed together share one."""
    X = lazy.get("X")
    theirs = set() if X is None else _shuffles(X)
    for name, value in lazy.items():
        own = _shuffles(value)
        are_frames = not any(isinstance(each, da.Array) for each in (X, value))
        if own != theirs and not (are_frames and own and theirs):
            source, other = (name, "X") if own else ("X", name)
            raise ValueError(
                f"{source} comes from a sort, a join or a shuffle, so its rows may be in another "
                f"order than those of {other}; persist the frame before you take both from it"
            )


def _shuffles(value: Any) -> set[str]:
    names = {key[0] for key in value.__dask_graph__() if isinstance(key, tuple)}
    return {name for name in names if _SHUFFLE.search(name)}


def _is_persisted(value: Any) -> bool:
    """So is what follows from persisted chunks one for one, such as some columns of a frame."""
    return len(distributed.futures_of(value)) >= value.npartitions


def _blocks(persisted: Any) -> list[list[Any]]:
    found = distributed.futures_of(persisted)
    if not isinstance(persisted, da.Array):
        return [[future] for future in sorted(found, key=lambda future: future.key[-1])]
    by_key = {future.key: future for future in found}
    return [[by_key[key] for key in flatten([line])] for line in persisted.__dask_keys__()]


def _grid(name: str, blocks: list[list[Any]], shapes: Any, was_persisted: bool) -> Grid:
    """Sparse blocks may lack their last columns, so the width is the greatest."""
    sizes = np.array([[(*shape, 1)[:2] for shape in line] for line in shapes], np.int64)
    if (sizes[:, :, 0] != sizes[:, :1, 0]).any():
        raise ValueError(f"chunks of {name} that lie side by side have different numbers of rows")
    row_ptr, column_ptr = offsets_of(sizes[:, 0, 0]), offsets_of(sizes[:, :, 1].max(axis=0))
    if sizes.shape[1] > 1 and (sizes[:, :, 1] != sizes[:1, :, 1]).any():
        raise ValueError(f"chunks of {name} that lie one above another have different widths")
    return Grid(name, blocks, row_ptr, column_ptr, was_persisted)


def _part(block: Any, rows: slice, columns: Array | None) -> Any:
    if is_sparse(block):
        block = block.tocsr()[rows]
        if columns is not None:
            block.resize(block.shape[0], max(block.shape[1], columns.max() + 1))
        return block if columns is None else block[:, columns]
    cells = getattr(block, "iloc", block)
    return cells[rows] if columns is None else cells[rows, columns]


def _schema(frame: Any) -> Schema:
    return read_dense(frame.head(0)).schema
