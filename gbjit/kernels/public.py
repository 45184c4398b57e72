"""Histograms and Split for a user's own compiled code. Serial, and checking every index."""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

from gbjit.kernels.compiler import In, Out, allocating, serial, unsigned
from gbjit.kernels.features import DatasetView
from gbjit.kernels.histogram import write_fixed
from gbjit.kernels.intrinsics import load_vector, store_vector
from gbjit.kernels.partition import GROUP, collect, mark_block


@allocating
def _all(given: None, size: int) -> Out:
    return np.arange(size).astype(np.int32)


@allocating
def _masked(mask: In, size: int) -> Out:
    if len(mask) != size:
        raise ValueError("a mask needs an entry for each row, feature or bin")
    return np.flatnonzero(mask).astype(np.int32)


@allocating
def _listed(given: In, size: int) -> Out:
    indices = np.empty(len(given), np.int32)
    for i in range(len(given)):
        index = given[i]
        if not 0 <= index < size:
            raise IndexError("a row, feature or bin number is out of range")
        indices[i] = index
    return indices


def _indices(given: In | None, size: int) -> Out:
    """A checked int32 copy of numbers, or the numbers that a mask or None stands for."""
    if given is None:
        return _all(given, size)
    return _masked(given, size) if given.dtype == bool else _listed(given, size)


@overload(_indices)  # type: ignore[untyped-decorator]
def _compiled_indices(given: Any, size: Any) -> Any:
    if isinstance(given, types.NoneType | types.Omitted) or given is None:
        choice: Any = _all
    elif getattr(given, "ndim", 0) == 1 and isinstance(given.dtype, types.Integer | types.Boolean):
        choice = _masked if given.dtype == types.boolean else _listed
    else:
        raise TypingError(f"rows, features and bins must be 1-D integers or booleans, not {given}")

    def call(given: Any, size: Any) -> Any:
        return choice(given, size)

    return call


def _check_stats(stats: In) -> None:
    """Checked while compiling. Numba's own complaint would be about a line deep in a loop."""


@overload(_check_stats)  # type: ignore[untyped-decorator]
def _compiled_check_stats(stats: Any) -> Any:
    reals = types.Float | types.Integer | types.Boolean
    if getattr(stats, "ndim", 0) != 2 or not isinstance(stats.dtype, reals):
        raise TypingError(f"stats must be an (n_rows, K) array of real numbers, not {stats}")

    def call(stats: Any) -> Any:
        pass

    return call


def _check_feature(feature: int) -> None:
    """As `_check_stats`."""


@overload(_check_feature)  # type: ignore[untyped-decorator]
def _compiled_check_feature(feature: Any) -> Any:
    if not isinstance(feature, types.Integer):
        raise TypingError(f"feature must be a column number, not {feature}")

    def call(feature: Any) -> Any:
        pass

    return call


@allocating
def _as_flag(value: bool) -> bool:
    if value != 0 and value != 1:
        raise TypeError("count and default_left must be True or False")
    return value == 1


@serial
def _add_pairs(bins: In, rows: In, pairs: In, sums: Out) -> None:
    for i in range(len(rows)):
        at = 2 * np.int64(bins[unsigned(rows[i])])
        store_vector(sums, at, load_vector(sums, at, 2) + load_vector(pairs, 2 * i, 2))


@allocating
def _construct_histograms(view: DatasetView, stats: In, rows: In, features: In, count: bool) -> Out:
    n_rows, n_stats = stats.shape
    if n_rows != view.n_rows:
        raise ValueError("stats needs one line for each row of the dataset, whatever `rows` is")
    n_sums, total_bins, most_bins = n_stats + int(count), 0, 0
    if not n_sums:
        raise ValueError("stats has no columns")
    for feature in view.features:
        total_bins, most_bins = total_bins + feature["n_bins"], max(most_bins, feature["n_bins"])
    hist = np.zeros(total_bins * n_sums)
    pairs, sums, total = np.ones(2 * len(rows)), np.empty(2 * most_bins), np.empty(2)
    for first in range(0, n_sums, 2):  # two statistics at a time, so that any K is one variant
        for k in range(2):
            running = 0.0
            for i in range(len(rows)):
                value = float(stats[rows[i], first + k]) if first + k < n_stats else 1.0
                pairs[2 * i + k], running = value, running + value
            if not abs(running) < np.inf:
                raise ValueError("stats must be finite")
            total[k] = running
        for j in features:
            feature, line = view.features[j], view.lines[j]
            sums[: 2 * feature["n_bins"]] = 0
            if feature["n_bins"] > 1 << 16:
                _add_pairs(view.bins32[line], rows, pairs, sums)
            elif feature["n_bins"] > 1 << 8:
                _add_pairs(view.bins16[line], rows, pairs, sums)
            elif feature["n_bins"]:
                _add_pairs(view.bins8[line], rows, pairs, sums)
            else:
                continue
            for k in range(min(2, n_sums - first)):
                write_fixed(
                    sums[k:], 2, feature["n_bins"], feature["most_frequent"], total[k:], 1,
                    hist[feature["first_bin"] * n_sums + first + k :], n_sums,
                )  # fmt: skip
    for value in hist:
        if not abs(value) < np.inf:
            raise ValueError("the sum of a bin overflows float64")
    return hist.reshape(total_bins, n_sums)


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

    Bad input raises. Numba loses an exception that reaches a `prange` loop, so try the loop's body
    on one thread first, or catch it in the function that the loop calls.
    """
    _check_stats(stats)
    chosen = _indices(features, len(view.features))
    return _construct_histograms(view, stats, _indices(rows, view.n_rows), chosen, _as_flag(count))


@allocating
def _split(view: DatasetView, j: int, goes_left: In, rows: In) -> tuple[Out, Out]:
    line, marks = view.lines[j], np.empty(len(rows) // GROUP + 1, np.uint8)
    if len(goes_left) > 1 << 16:
        n_left = mark_block(view.bins32[line], goes_left, rows, 0, len(rows), marks)
    elif len(goes_left) > 1 << 8:
        n_left = mark_block(view.bins16[line], goes_left, rows, 0, len(rows), marks)
    else:
        n_left = mark_block(view.bins8[line], goes_left, rows, 0, len(rows), marks)
    out = np.empty(len(rows), np.int32)
    collect(rows, 0, marks, 0, out[:n_left])
    collect(rows, 0, marks, 255, out[n_left:])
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
        raise IndexError("the feature number is out of range")
    known, given = view.features[feature], np.asarray(threshold)
    if not known["n_bins"]:
        raise ValueError("the feature has no bins: its values cannot divide the rows")
    if given.ndim != int(known["is_categorical"]):
        raise TypeError("threshold must be one bin, or for a categorical feature an array of bins")
    goes_left = np.zeros(known["n_bins"], np.uint8)
    for b in _indices(given.ravel(), known["n_bins"]):
        goes_left[b if known["is_categorical"] else 0 : b + 1] = 1
    if known["missing_bin"] >= 0 and not known["is_categorical"]:
        goes_left[known["missing_bin"]] = missing_goes_left
    return _split(view, feature, goes_left, _indices(rows, view.n_rows))
