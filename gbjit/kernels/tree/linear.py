"""Linear leaves: fitting each leaf's model to its rows, and adding the models to scores.

Leaf k has the terms term_ptr[k]:term_ptr[k + 1], which each read a column of `table`. A row with a
value there that is not finite is left out.
"""

import math

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, parallel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import prefetch
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.jit.vectors import load_vector, store_vector
from gbjit.kernels.tree.tasks import own_range

BATCH, LANES = 64, 8  # rows that are gathered at a time, and that are then summed side by side
AHEAD = 16  # rows that are fetched before their turn
_ULP = float(np.finfo(np.float64).eps)
_COLLINEAR = 1e-13  # the share of a column that rounding can leave, after others have explained it


class Scratch(Struct):
    """For each thread. A side is the most terms of a leaf, and one more for the intercept."""

    batch: Out  # (side + 2, BATCH): the terms' values and ones, then gradients and Hessians
    lanes: Out  # (side * (side + 3) / 2, LANES)
    system: Out  # (side, side + 2)


@serial
def _add_batch(batch: In, side: int, lanes: Out) -> None:
    at = 0
    for a in range(side):
        for b in range(a, side + 1):
            total = load_vector(lanes[at], 0, LANES)
            for i in range(0, BATCH, LANES):
                other = load_vector(batch[b], i, LANES)  # after the last term, the gradient
                other = other * load_vector(batch[side + 1], i, LANES) if b < side else -other
                total = total + load_vector(batch[a], i, LANES) * other
            store_vector(lanes[at], 0, total)
            at += 1


@serial
def _sum_rows(
    table: In, columns: In, rows: In, stats: In, batch: Out, lanes: Out
) -> tuple[int, int]:
    """Sum the upper half of X'HX, with -X'g after each line.

    Returns the rows that count, and the values that come before their row's first missing one.
    """
    side, n_rows, n_values = len(columns) + 1, signed(0), signed(0)
    lanes[: side * (side + 3) // 2] = 0
    batch[: side + 2] = 1
    for at, row in enumerate(rows):
        ahead = unsigned(rows[min(at + AHEAD, len(rows) - 1)])
        prefetch(stats[ahead], 0)
        for column in columns[:: max(1, len(columns) - 1)]:  # the first and the last
            prefetch(table[ahead], column)
        i, total = unsigned(n_rows) % unsigned(BATCH), 0.0
        for a, column in enumerate(columns):
            batch[a, i] = table[unsigned(row), unsigned(column)]
            total += batch[a, i]
            n_values += total == total
        batch[side, i], batch[side + 1, i] = stats[unsigned(row), 0], stats[unsigned(row), 1]
        if math.isfinite(total):
            n_rows += 1
            if i == BATCH - 1:
                _add_batch(batch, side, lanes)
    batch[: side + 2, n_rows % BATCH :] = 0
    _add_batch(batch, side, lanes)
    return n_rows, n_values


@serial
def _solve(system: Out, side: int, out: Out) -> None:
    """Gauss-Jordan elimination, largest pivot first. A column that adds nothing gets 0.

    The right-hand side is column `side`. The next one holds each line's least pivot, and then
    infinity once it is used.
    """
    largest = 0.0
    for a in range(side):
        largest = max(largest, abs(system[a, a]))
    for a in range(side):
        system[a, side + 1] = max(_COLLINEAR * abs(system[a, a]), side * _ULP * largest)
    for _ in range(side):
        p, size = -1, 0.0
        for a in range(side):
            if abs(system[a, a]) > max(size, system[a, side + 1]):
                p, size = a, abs(system[a, a])
        if p < 0:
            break
        system[p, side + 1] = np.inf
        for a in range(side):
            factor = system[a, p] / system[p, p] * (a != p)
            for b in range(side + 1):
                system[a, b] -= factor * system[p, b]
    for a in range(side):
        out[a] = system[a, side] / system[a, a] if system[a, side + 1] == np.inf else 0.0


@parallel
def fit_leaves(
    table: In, term_ptr: In, columns: In, rows: In, ptr: In, stats: In, ridge: float,
    has_nan: bool, blocks: In, scratch: Scratch, out: Out, thread: Thread,
) -> None:  # fmt: skip
    """`out` has each leaf's coefficients and intercept. Those of too few rows stay as they are.

    If a feature of the tree `has_nan`, LightGBM counts values in place of rows, and so do we.
    """
    t = thread.number
    batch, lanes, system = scratch.batch[t], scratch.lanes[t], scratch.system[t]
    for leaf in range(blocks[t], blocks[t + 1]):
        own = columns[term_ptr[leaf] : term_ptr[leaf + 1]]
        side, at = len(own) + 1, 0
        n_rows, n_values = _sum_rows(
            table, own, rows[ptr[leaf] : ptr[leaf + 1]], stats, batch, lanes
        )
        if not n_rows or (n_values if has_nan else n_rows) < side:
            continue
        for a in range(side):
            for b in range(a, side):
                system[a, b] = system[b, a] = lanes[at + b - a].sum() + ridge * (a == b < side - 1)
            system[a, side] = lanes[at + side - a].sum()
            at += side - a + 1
        _solve(system, side, out[term_ptr[leaf] + leaf :])


@parallel
def add_models(
    table: In, leaves: In, term_ptr: In, columns: In, coefficients: In, offsets: In, out: Out,
    thread: Thread,
) -> None:  # fmt: skip
    """Add what each row's model has beyond its leaf's value."""
    for row in own_range(len(leaves), thread):
        leaf = unsigned(leaves[row])
        total = offsets[leaf]
        for term in range(unsigned(term_ptr[leaf]), unsigned(term_ptr[leaf + unsigned(1)])):
            total += coefficients[term] * table[row, unsigned(columns[term])]
        out[row] += total if math.isfinite(total) else 0.0
