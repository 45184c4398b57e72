"""Statistics on the device: reading them from users, and turning them into fixed point."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from gbjit.api.backends import statistics
from gbjit.api.backends.cuda.matrix import MAX_WIDTH, PLACE_BYTES
from gbjit.api.backends.statistics import SUM_LIMIT, as_columns, sum_dtype
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.api.inputs.devices import is_on_device
from gbjit.kernels.cuda import histogram
from gbjit.kernels.cuda.columns import to_fixed
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu

MAX_EXPONENT = 1000  # so that a factor and its inverse are ordinary floats


def device_columns(stats: Any, n_rows: int) -> list[DeviceArray]:
    """As `as_columns`, but their dtypes may differ. What lies on the device is not copied."""
    parts = statistics.named_parts(stats)
    if not any(isinstance(part, DeviceArray) or is_on_device(part) for part in parts.values()):
        return _uploaded(stats, n_rows)
    columns: list[DeviceArray] = []
    for name, part in parts.items():
        if isinstance(part, DeviceArray) or is_on_device(part):
            part = DeviceArray.borrowed(name, part)
        else:
            part = as_numbers(name, part)
        statistics.check_length(name, part, n_rows)
        is_ready = isinstance(part, DeviceArray) and part.is_native
        columns += part.columns() if is_ready else _uploaded(part, n_rows)
    return columns


def _uploaded(stats: Any, n_rows: int) -> list[DeviceArray]:
    columns = as_columns(stats, n_rows)
    is_unconverted = columns and type(stats) is np.ndarray and stats.dtype == columns[0].dtype
    if is_unconverted and stats.flags.c_contiguous:  # picking its columns apart takes longer
        return DeviceArray.of(stats).columns()
    return [DeviceArray.of(column) for column in columns]


class Shares(NamedTuple):
    """Which rows each block sums, as in `kernels/cuda/histogram.py`."""

    size: int
    lines: Buffer
    rows: Buffer | None
    spans: Buffer

    @classmethod
    def of(
        cls, jobs: Array, sizes: Array, n_wanted: int, rows: Buffer | None, spans: Buffer
    ) -> Self:
        """A job gets shares by its size: no more than its rows can fill, and at least one."""
        fair = sizes * n_wanted // max(1, sizes.sum())
        counts = np.minimum(fair, -(-sizes // gpu().block_threads)).clip(1)
        numbers = np.arange(counts.sum()) - offsets_of(counts)[:-1].repeat(counts)
        lines = np.column_stack([jobs.repeat(counts, 0), numbers, counts.repeat(counts)])
        return cls(len(lines), Buffer.sent(lines), rows, spans)


class FixedPoint:
    """Statistics as int64, in groups of MAX_WIDTH. A sum times its column's unit is the real one.

    A float column's unit is the least power of two with which no sum of `rows` can overflow.
    Only the values of `rows` are converted.
    """

    def __init__(
        self, columns: Sequence[DeviceArray], count: bool, rows: Buffer | None, n_rows: int
    ) -> None:
        n_summed, is_float = n_rows if rows is None else len(rows), sum_dtype(columns).kind == "f"
        if is_float:
            factors = [_factor(k, column, rows, n_summed) for k, column in enumerate(columns)]
        else:
            _check_exact(columns, n_summed)
            factors = [0.0] * len(columns)
        walks = [column.walk for column in columns]
        if count:
            walks.append((Buffer.sent(np.ones(1, np.int8)), 0, 0))
            factors.append(0.0)
        self.units: Array = np.array([1 / f if f else 1 for f in factors], sum_dtype(columns))
        self.groups: list[tuple[int, int, Buffer]] = []  # first column, width, values
        grid = grid_for(n_summed)
        for first in range(0, len(walks), MAX_WIDTH):
            width = min(MAX_WIDTH, len(walks) - first)
            self.groups.append((first, width, fixed := Buffer.empty(n_rows * width, np.int64)))
            for k in range(width):
                (values, start, step), factor = walks[first + k], factors[first + k]
                to_fixed(grid, values, start, step, rows, n_summed, factor, width, fixed[k:])

    def add_totals(self, shares: Shares, n_places: int, sums: Buffer) -> None:
        for first, width, fixed in self.groups:
            histogram.sum_rows(
                (shares.size, gpu().block_threads, width * PLACE_BYTES), n_places, width, fixed,
                sums[first * n_places :], shares.rows, shares.lines, shares.spans,
            )  # fmt: skip


def _factor(k: int, column: DeviceArray, rows: Buffer | None, n_summed: int) -> float:
    largest = max(map(abs, column.extremes(rows)))
    if largest == math.inf:
        statistics.refuse_not_finite(k, np.asarray(column), None if rows is None else rows.read())
    room = SUM_LIMIT.bit_length() - 1 - n_summed.bit_length()
    return 2.0 ** min(room - math.frexp(largest)[1], MAX_EXPONENT)


def _check_exact(columns: Sequence[DeviceArray], n_summed: int) -> None:
    ends = (end for c in columns if c.dtype.itemsize == 8 for end in c.extremes())
    if 2 * max(map(abs, ends), default=0) * max(1, n_summed) >= SUM_LIMIT:  # these are rounded
        statistics.check_exact(list(map(np.asarray, columns)), n_summed)
