"""Matching later data to the columns and categories of earlier data, by name and by value."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.schema import Levels, Schema, are_numbers
from gbjit.api.inputs.sparse import SparseBatch


def column_order(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """Find each of the `wanted` names among `names`."""
    places = {name: j for j, name in enumerate(names)}
    if lacking := [name for name in wanted if name not in places]:
        raise ValueError(f"X lacks columns that the earlier data had: {lacking}")
    if extra := sorted(places.keys() - wanted):
        raise ValueError(f"X has columns that the earlier data lacked: {extra}; drop them")
    return [places[name] for name in wanted]


def check_same_width(n_cols: int, theirs: int | None) -> None:
    if theirs not in (None, n_cols):
        raise ValueError(f"X has {n_cols:,} columns, but the reference has {theirs:,}")


def check_same_order(
    given: Sequence[str] | None, theirs: Sequence[str] | None, argument: str = "feature_name"
) -> None:
    """Features may be renamed, but a name that moved would get another feature's bins."""
    if given is theirs:
        return
    places = {name: j for j, name in enumerate(theirs or ())}
    for j, name in enumerate(given or ()):
        if places.get(name, j) != j:
            raise ValueError(
                f"{argument} has {name!r} as column {j}, but the reference has it as column "
                f"{places[name]}; put the columns in the reference's order"
            )


def check_same_names(given: Sequence[str] | None, theirs: Sequence[str] | None, what: str) -> None:
    """Check the columns of binned data, which cannot be put in order as a frame's are."""
    if given is None or theirs is None or given is theirs:
        return
    check_same_order(given, theirs, what)
    for j, (name, their_name) in enumerate(zip(given, theirs, strict=False)):
        if name != their_name:
            raise ValueError(
                f"{what} has {name!r} as column {j}, but the reference has {their_name!r}; "
                "give both the same names"
            )


def recoding(
    label: str, present: Sequence[Any], levels: Levels, extend: bool
) -> tuple[Array, Levels]:
    """Return the code in `levels` of each `present` value, then a NaN; and the levels.

    A value that has no code gets a new one if `extend`, and NaN otherwise.
    """
    if present and levels and _kinds(present).isdisjoint(_kinds(levels)):
        raise TypeError(
            f"{label} holds values like {present[0]!r}, but its categories are like {levels[0]!r}"
        )
    codes = {level: code for code, level in enumerate(levels)}
    if extend:
        for level in sorted_levels([level for level in present if level not in codes]):
            codes.setdefault(level, len(codes))  # Arrow lists -0.0 and 0.0 apart
    dtype = np.float32 if len(codes) <= 2**24 else np.float64
    return np.array([*(codes.get(v, np.nan) for v in present), np.nan], dtype), (*codes,)


def level_values(label: str, levels: Levels, known: Schema) -> Array:
    """Return a categorical's values, then a NaN, where the earlier data had plain numbers."""
    if levels and not are_numbers(levels):
        cause = "the earlier data had numbers there"
        if known.origin.unplaced_levels:
            cause = "LightGBM's model does not say which levels are its own; pass a data frame"
        elif known.origin.may_hold_codes:
            cause = (
                "the bins come from a file or a model without levels for it; pass the codes. "
                "LightGBM's datasets keep none, nor does XGBoost before 3.1, and 3.1.1 to 3.3 "
                "damage those beyond ASCII"
            )
        raise TypeError(f"{label} is categorical, but {cause}")
    if known.origin.may_hold_codes and levels != tuple(range(len(levels))):
        raise ValueError(
            f"{label} is categorical, but the bins come from a file without levels, which may "
            "hold either its values or its codes; pass the right ones as plain numbers"
        )
    return np.array([*levels, np.nan], np.float64)


def sorted_levels(levels: list[Any]) -> list[Any]:
    return sorted(levels, key=lambda level: (isinstance(level, str), level))


def check_codes_are_clear(ours: Schema, known: Schema) -> None:
    """Refuse plain numbers in a column whose categories were numbers other than their codes."""
    plain = [(j, known.levels[j]) for j in known.levels.keys() - ours.levels.keys()]
    unplaced = () if ours.levels else known.origin.unplaced_levels
    for j, categories in [*plain, *((None, levels) for levels in unplaced)]:
        if are_numbers(categories) and categories != tuple(range(len(categories))):
            column = "a column that the model does not name" if j is None else known.describe(j)
            raise ValueError(
                f"{column} had numbers for categories, so "
                f"{'a file or ' * (j is None)}an array could hold either those or their codes; "
                "pass a data frame"
            )


def matched_entries(batch: SparseBatch, known: Schema, extend: bool) -> SparseBatch:
    """Give a canonical batch that came from a frame the columns and the codes of `known`."""
    order, schema, tables = _matching(batch.schema, known, extend)
    if order is not None:
        batch = batch.to_columns(np.array(order))
    if tables:
        batch = batch.to_columns()
        batch = replace(batch, values=batch.values.astype(np.result_type(*tables.values())))
    for j, table in tables.items():
        codes = batch.values[batch.indptr[j] : batch.indptr[j + 1]]
        codes[:] = recoded(codes, table)
    return replace(batch, schema=schema)


def matched_cells(batch: DenseBatch, known: Schema, extend: bool) -> DenseBatch:
    """Do the same for a dense batch."""
    order, schema, tables = _matching(batch.schema, known, extend)
    if order is None and not tables:
        return replace(batch, schema=schema)
    columns = batch.source if isinstance(batch.source, list) else list(batch.source.T)
    columns = [columns[j] for j in order or range(batch.n_cols)]
    for j, table in tables.items():
        columns[j] = recoded(columns[j], table)
    return replace(batch, source=columns, schema=schema)


def _matching(
    ours: Schema, known: Schema, extend: bool
) -> tuple[list[int] | None, Schema, dict[int, Array]]:
    """Return the columns' new order, if any, their schema, and the new codes that they need."""
    order = None
    if ours.names and known.origin.names_lack_spaces:
        ours = replace(ours, names=known.spelled(ours.names))
    if None not in (ours.names, known.names) and ours.names != known.names:
        order = column_order(ours.names or (), known.names or ())
        ours = ours.reordered(order)
    levels = {j: known.levels[j] for j in ours.levels if j in known.levels}
    tables = {}
    for j, own in ours.levels.items():
        if j not in levels:
            tables[j] = level_values(ours.describe(j), own, known)
        elif own != levels[j][: len(own)]:
            tables[j], levels[j] = recoding(ours.describe(j), own, levels[j], extend)
    return order, replace(ours, levels=levels), tables


def recoded(codes: Array, table: Array) -> Array:
    is_code = (codes >= 0) & (codes < len(table)) & (codes == np.floor(codes))
    return table[np.where(is_code, codes, -1).astype(np.intp)]


def _kinds(values: Sequence[Any]) -> set[str]:
    return {
        "text" if issubclass(kind, str) else "number" if issubclass(kind, Number | np.bool_) else ""
        for kind in set(map(type, values))
    }
