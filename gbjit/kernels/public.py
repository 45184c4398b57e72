"""Histograms and Split for a user's own compiled code. Serial, and checking every index."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

from gbjit.kernels.binning import stores
from gbjit.kernels.histogram.accumulate import Node, accumulate_column, accumulate_entries
from gbjit.kernels.histogram.fix import fix_column
from gbjit.kernels.jit.compiler import In, Out, allocating, serial, signed
from gbjit.kernels.jit.marks import GROUP
from gbjit.kernels.tree.partition import collect, count_marks, mark_span
from gbjit.kernels.view import DatasetView
from gbjit.kernels.watch import BadIndex, BadType, BadValue


def type_check(ndim: int, kinds: Any, demand: str) -> Callable[[Any], bool]:
    """A check while compiling, where Numba's own complaint would be about a line deep in a loop.

    It returns whether its argument holds booleans.
    """

    def check(value: Any) -> bool:
        return np.asarray(value).dtype == bool

    @overload(check, strict=False)  # type: ignore[untyped-decorator]
    def compiled(value: Any) -> Any:
        item = getattr(value, "dtype", value)
        if getattr(value, "ndim", 0) != ndim or not isinstance(item, kinds):
            raise TypingError(f"{demand}, not {value}")
        is_boolean = item == types.boolean
        return lambda value: is_boolean

    return check


_WHOLE = types.Integer | types.Boolean
_check_feature = type_check(0, types.Integer, "feature must be a column number")
_is_mask = type_check(1, _WHOLE, "rows, features and bins must be 1-D integers or booleans")
_check_stats = type_check(2, _WHOLE | types.Float, "stats must be an (n_rows, K) array of reals")


@allocating
def _indices(given: In | None, size: int) -> Out:
    """A checked int32 copy of numbers, or the numbers that a mask or None stands for."""
    if given is None:
        return np.arange(size).astype(np.int32)
    if _is_mask(given):
        if len(given) != size:
            raise BadValue("a mask needs an entry for each row, feature or bin")
        return np.flatnonzero(given).astype(np.int32)
    indices = np.empty(len(given), np.int32)
    for i, index in enumerate(given):
        if not 0 <= index < size:
            raise BadIndex("a row, feature or bin number is out of range")
        indices[i] = index
    return indices


@allocating
def _as_flag(value: bool) -> bool:
    if value != 0 and value != 1:
        raise BadType("count and default_left must be True or False")
    return value == 1


@serial
def _accumulate_group(view: DatasetView, place: np.void, rows: In, pairs: In, sums: Out) -> None:
    sums[: 2 * place["n_group_bins"]] = 0
    store, group, node = place["store"], place["group"], Node(rows, signed(0), len(rows), pairs)
    if store == stores.ENTRIES:
        accumulate_entries(view.by_row, view.row_ptr[group], node, 2, sums)
    elif store == stores.NIBBLES:
        accumulate_column(view.nibbles[group], 1, node, 2, sums)
    elif store == stores.WORDS:
        accumulate_column(view.words[group], 0, node, 2, sums)
    elif store == stores.SHORTS:
        accumulate_column(view.shorts[group], 0, node, 2, sums)
    else:
        accumulate_column(view.bytes[group], 0, node, 2, sums)


@allocating
def _construct_histograms(view: DatasetView, stats: In, rows: In, features: In, count: bool) -> Out:
    n_rows, n_stats = stats.shape
    if n_rows != view.n_rows:
        raise BadValue("stats needs one line for each row of the dataset, whatever `rows` is")
    n_sums = n_stats + int(count)
    if not n_sums:
        raise BadValue("stats has no columns")
    is_wanted = np.zeros(len(view.features), np.bool_)
    for j in features:
        is_wanted[j] = view.places[j]["store"] != stores.UNUSED
    hist = np.zeros(view.features["n_bins"].sum() * n_sums)
    pairs, total = np.ones(2 * len(rows)), np.empty(2)
    sums = np.empty(2 * view.places["n_group_bins"].max() if len(features) else 0)
    for first in range(0, n_sums, 2):  # two statistics at a time, so that any K is one variant
        for k in range(2):
            running = 0.0
            for i in range(len(rows)):
                value = float(stats[rows[i], first + k]) if first + k < n_stats else 1.0
                pairs[2 * i + k], running = value, running + value
            if not abs(running) < np.inf:
                raise BadValue("stats must be finite")
            total[k] = running
        summed = -1  # neighbours often share a group
        for j in np.flatnonzero(is_wanted):
            feature, place = view.features[j], view.places[j]
            group = signed(place["store"]) << 32 | signed(place["group"])
            if group != summed:
                _accumulate_group(view, place, rows, pairs, sums)
                summed = group
            for k in range(min(2, n_sums - first)):
                bins = hist[feature["first_bin"] * n_sums + first + k :]
                for b in range(feature["n_bins"]):
                    bins[b * n_sums] = sums[2 * (place["offset"] + b) + k]
                fix_column(bins, n_sums, feature["n_bins"], feature["most_freq_bin"], total[k])
    if not np.isfinite(hist).all():
        raise BadValue("the sum of a bin overflows float64")
    return hist.reshape(-1, n_sums)


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def construct_histograms(
    view: DatasetView,
    stats: In,
    rows: In | None = None,
    features: In | None = None,
    count: bool = False,
) -> Out:
    """`Dataset.construct_histograms` on one thread, callable in `@njit` and `prange` code.

    `view` is `ds.view`, `stats` an (n_rows, K) array, and `rows` and `features` are 1-D arrays of
    numbers or booleans. The sums are always float64; for floats they have the method's bits.

    Bad input raises. From a `prange` loop, the error comes when the compiled function that took
    `view` from Python returns.
    """
    _check_stats(stats)
    chosen = _indices(features, len(view.features))
    return _construct_histograms(view, stats, _indices(rows, view.n_rows), chosen, _as_flag(count))


@allocating
def _split(view: Any, j: int, by_bin: In, rows: In) -> tuple[Out, Out]:
    by_stored_bin = np.empty(max(256, view.places[j]["n_group_bins"]), np.uint8)
    by_row = np.zeros(view.n_rows if view.places[j]["store"] == stores.ENTRIES else 0, np.uint8)
    bits = np.empty(len(rows) // GROUP + 1, np.uint8)
    mark_span(view, j, by_bin, rows, range(len(rows)), by_stored_bin, by_row, bits)
    n_left, out = count_marks(bits, len(rows)), np.empty(len(rows), np.int32)
    collect(rows, 0, bits, 0, out[:n_left])
    collect(rows, 0, bits, 255, out[n_left:])
    return out[:n_left], out[n_left:]


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def split(
    view: DatasetView,
    feature: int,
    threshold: int | In,
    rows: In | None = None,
    default_left: bool = False,
) -> tuple[Out, Out]:
    """`Dataset.split` on one thread, callable in `@njit` and `prange` code.

    `feature` is a column number. `threshold` is a bin, or for a categorical feature an array of the
    bins that go left. Returns the left and the right rows. Errors are as in `construct_histograms`.
    """
    _check_feature(feature)
    missing_goes_left = _as_flag(default_left)
    if not 0 <= feature < len(view.features):
        raise BadIndex("the feature number is out of range")
    info, given = view.features[feature], np.asarray(threshold)
    if not info["n_bins"]:
        raise BadValue("the feature has no bins: its values cannot divide the rows")
    if given.ndim != int(info["is_categorical"]):
        raise BadType("threshold must be one bin, or for a categorical feature an array of bins")
    goes_left = np.zeros(info["n_bins"], np.uint8)
    for b in _indices(given.ravel(), info["n_bins"]):
        goes_left[b if info["is_categorical"] else 0 : b + 1] = 1
    if info["missing_bin"] >= 0 and not info["is_categorical"]:
        goes_left[info["missing_bin"]] = missing_goes_left
    return _split(view, feature, goes_left, _indices(rows, view.n_rows))
