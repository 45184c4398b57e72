"""LightGBM's bin finding, to the last bit."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gbjit.api.bins.merging import least_merged
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.packed import (
    BIN_OF_ZERO,
    NAN_MISSING,
    NONE_MISSING,
    ZERO_MISSING,
    Packed,
)
from gbjit.api.bins.samples import Group, sample_groups
from gbjit.api.bins.tally import ZERO, Tally, pick, tally_room, tally_sample
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.binning.bounds import find_bounds
from gbjit.kernels.jit.threads import threads_for

MOST_FREQUENT_SHARE = 0.7
CATEGORY_COVERAGE = np.float32(0.99)


class Found(NamedTuple):
    """Some features' bins, before it is known which are usable. Each has at least one."""

    features: Array
    n_bins: Array
    ranges: Array  # the least and the greatest sampled value
    has_missing: Array
    least_merged: Array
    values: Array  # for each bin, its upper bound or category
    counts: Array  # and its sampled rows


def sampled_rows(n_rows: int, options: BinningOptions) -> Array:
    return pick(n_rows, options.bin_construct_sample_cnt, options.data_random_seed % 2**32)[0]


def check_category_signs(least: float, schema: Schema, feature: int) -> None:
    """All negative values share the missing bin, so any but the usual -1 would be lost there."""
    if least < -1 and float(least).is_integer():  # a fraction is refused later, with its row
        raise ValueError(
            f"{schema.describe(feature)} has the category {least:g}, but categories start at 0, "
            "and only -1 stands for missing; make it a categorical column of a frame, or renumber "
            "them, with NaN for missing"
        )


def find_mappers(
    batch: Batch,
    options: BinningOptions,
    is_categorical: Array,
    given: tuple[Array, Packed],
    n_threads: int,
    n_rows: int,
    memory: Allocator = MEMORY,
) -> Packed:
    """A mapper for each column: the given one, or one found on a sample of the rows.

    `given` is some ascending features and their mappers. Those that are found have no levels.
    `n_rows` is more than the batch's if that is the sample already.
    """
    if len(given[0]) == batch.n_cols:
        return given[1]
    rows = sampled_rows(batch.n_rows, options)
    finder = _Finder(options, is_categorical, given[0], len(rows), n_rows, batch)

    # NumPy's sort beats any that Numba can compile; it and the kernels release the GIL.
    n_values = len(batch.values) if isinstance(batch, SparseBatch) else len(rows) * batch.n_cols
    n_threads = threads_for(n_values // 4, n_threads)
    groups = sample_groups(batch, rows, n_threads, memory)
    with ThreadPoolExecutor(n_threads) as pool:
        parts = [given, *(pool.map if n_threads > 1 else map)(finder.find, groups)]
    order = np.concatenate([features for features, _ in parts]).argsort(kind="stable")
    return Packed.joined([part for _, part in parts]).take(order)


class _Finder:
    def __init__(
        self,
        options: BinningOptions,
        is_categorical: Array,
        skipped: Array,
        n_sampled: int,
        n_rows: int,
        batch: Batch,
    ) -> None:
        self._options, self._is_categorical, self._n_sampled = options, is_categorical, n_sampled
        self._schema = batch.schema
        self._min_leaf_sample = int(options.min_data_in_leaf * n_sampled / max(1, n_rows))
        nan_is_missing = options.use_missing and not options.zero_as_missing
        self._reading = n_sampled, batch.schema.missing is not None, nan_is_missing
        limits = options.max_bin_by_feature or options.max_bin
        self._max_bins = np.broadcast_to(np.array(limits, np.int64), len(is_categorical))
        self._forced = {j: own for j, own in (options.forced_bins or {}).items() if own}
        self._is_special = is_categorical.copy()
        self._is_special[list(self._forced)] = True
        self._is_plain = ~self._is_special
        self._is_plain[skipped] = self._is_special[skipped] = False

    def find(self, group: Group) -> tuple[Array, Packed]:
        """The group's features, except the skipped ones, and their mappers."""
        features, samples = group[0], group[1]()
        samples.sort()
        is_plain = self._is_plain[features]
        plain = slice(None) if is_plain.all() else is_plain
        parts = [self._find_plain(features[plain], samples[plain])]
        for line in np.flatnonzero(self._is_special[features]):
            parts.append(self._find_special(int(features[line]), samples[line]))
        found = Found(*map(np.concatenate, zip(*parts, strict=True)))
        return found.features, self._finish(found)

    def _find_plain(self, features: Array, samples: Array) -> Found:
        max_bins, (n_features, width) = self._max_bins[features], samples.shape
        room = np.minimum(max_bins, width + 3).sum()
        n_bins, ranges = np.empty(n_features, np.int64), np.empty((n_features, 2))
        bounds, counts = np.empty(room), np.empty(room, np.int64)
        find_bounds(
            samples, *self._reading, max_bins, self._options.min_data_in_bin,
            *tally_room(width), n_bins, ranges, bounds, counts,
        )  # fmt: skip
        has_missing, used = np.isnan(bounds[n_bins.cumsum() - 1]), slice(n_bins.sum())
        bounds, counts = bounds[used], counts[used]
        merged = least_merged(samples, n_bins, bounds, counts)
        return Found(features, n_bins, ranges, has_missing, merged, bounds, counts)

    def _find_special(self, feature: int, sample: Array) -> Found:
        """A categorical feature, or one with forced bounds."""
        tally = tally_sample(sample, *self._reading)
        limits = int(self._max_bins[feature]), self._options.min_data_in_bin
        n_missing = self._n_sampled - tally.n_rows
        if self._is_categorical[feature]:
            check_category_signs(tally.values[0], self._schema, feature)
            values, counts, has_missing = _categories(tally, n_missing, *limits)
        else:
            values, counts = _forced_bounds(tally, n_missing, *limits, self._forced[feature])
            has_missing = n_missing > 0
        return Found(
            np.array([feature]), np.array([len(values)]), tally.values[None, [0, -1]],
            np.array([has_missing]), np.array([np.nan]), values, counts,
        )  # fmt: skip

    def _finish(self, found: Found) -> Packed:
        features, n_bins, ranges, has_missing, merged, values, counts = found
        is_categorical, firsts = self._is_categorical[features], offsets_of(n_bins)[:-1]
        usable = n_bins > 1
        if self._options.feature_pre_filter:
            usable &= (is_categorical & (n_bins > 2)) | self._can_split(counts, n_bins, firsts)

        missing_type = np.where(has_missing, NAN_MISSING, NONE_MISSING)
        if self._options.use_missing and self._options.zero_as_missing:
            missing_type[~is_categorical & (n_bins > 2)] = ZERO_MISSING
        shares = counts / max(1, self._n_sampled)  # forced bounds make bins even without rows
        dominant = np.flatnonzero(shares >= MOST_FREQUENT_SHARE)
        owners = firsts.searchsorted(dominant, "right") - 1
        most_frequent = np.full(len(features), BIN_OF_ZERO)
        most_frequent[owners] = dominant - firsts[owners]

        fields = {
            "n_bins": n_bins * usable,
            "values": values[usable.repeat(n_bins)],
            "is_categorical": is_categorical,
            "missing_type": np.where(usable, missing_type, NONE_MISSING),
            "most_freq_bin": np.where(usable, most_frequent, BIN_OF_ZERO),
            "min_value": np.where(usable, ranges[:, 0], np.nan),
            "max_value": np.where(usable, ranges[:, 1], np.nan),
            "least_merged": merged,
            "sparse_rate": np.full(len(features), np.nan),
        }
        packed = Packed.of(fields, {})
        packed.sparse_rate[usable] = shares[firsts + packed.most_frequent][usable]
        return packed

    def _can_split(self, counts: Array, n_bins: Array, firsts: Array) -> Array:
        # Each feature's counts add up to the sample.
        left = counts.cumsum() - (np.arange(len(n_bins)) * self._n_sampled).repeat(n_bins)
        is_enough = np.minimum(left, self._n_sampled - left) >= self._min_leaf_sample
        return np.logical_or.reduceat(is_enough, firsts)


def _forced_bounds(
    tally: Tally, n_missing: int, max_bin: int, min_rows: int, forced: Sequence[float]
) -> tuple[Array, Array]:
    """Each bin's upper bound and count. Missing values, if any, take one bin: the last."""
    cuts = _cuts_around_forced(tally, max_bin - bool(n_missing), min_rows, forced)
    bounds = np.array([*cuts, np.inf])
    counts = np.diff(tally.before[tally.values.searchsorted(bounds, "right")], prepend=0)
    if n_missing:
        return np.append(bounds, np.nan), np.append(counts, n_missing)
    return bounds, counts


def _cuts_around_forced(
    tally: Tally, budget: int, min_rows: int, forced: Sequence[float]
) -> list[float]:
    """Zero's bounds and the forced ones come first; the ranges between them share the rest."""
    negative, positive = tally.signs()
    fixed = [-ZERO] if negative.n_rows else []
    if positive.n_rows or budget == 2:
        fixed.append(ZERO)
    fixed = sorted([*fixed, *(bound for bound in forced if abs(bound) > ZERO)][: budget - 1])

    n_free = budget - 1 - len(fixed)
    edges = [0, *tally.values.searchsorted([*fixed, np.inf])]
    cuts: list[float] = []
    for i in range(len(fixed) + 1):
        part, n_cuts = tally.part(edges[i], edges[i + 1]), n_free - len(cuts)
        if i < len(fixed):
            n_cuts = min(n_cuts, int(part.n_rows * n_free / max(1, tally.n_rows) + 0.5))
        cuts += part.cuts(n_cuts + 1, min_rows)
    return sorted(fixed + cuts)


def _categories(
    tally: Tally, n_missing: int, max_bin: int, min_rows: int
) -> tuple[Array, Array, bool]:
    """Each bin's category and count, most frequent first, after bin 0 for all the others.

    The flag says whether any sampled row is in bin 0.
    """
    n_sampled = tally.n_rows + n_missing
    valid = tally.part(int(tally.values.searchsorted(0.0)), len(tally.values))
    n_missing = n_sampled - valid.n_rows
    order = np.argsort(-np.diff(valid.before), kind="stable")
    counts, rank = np.diff(valid.before)[order], np.arange(len(order))

    # Coverage outranks max_bin, so there can be more bins than that.
    coverage = int(float(np.float32(valid.n_rows) * CATEGORY_COVERAGE) + 0.5)
    has_room = rank + 1 < min(max_bin, len(order) + bool(n_missing))
    wanted = (counts.cumsum() - counts < coverage) | has_room
    wanted &= ((counts >= min_rows) | (rank < 2)) & (valid.n_rows > 0)
    n_kept = int(np.append(wanted, False).argmin())

    # Values that cannot be categories are refused when the rows are binned, sampled or not.
    kept = np.minimum(valid.values[order[:n_kept]], MAX_SIZE)
    return (
        np.append(-1, kept).astype(np.int32),
        np.append(n_sampled - counts[:n_kept].sum(), counts[:n_kept]),
        n_kept < len(order) or n_missing > 0,
    )
