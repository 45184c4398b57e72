"""LightGBM's bin finding, to the last bit: sample the rows, sort each column, and cut it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from gbjit.api.bins.mapper import BIN_OF_ZERO, NAN_MISSING, NONE_MISSING, ZERO_MISSING, BinMappers
from gbjit.api.bins.merging import least_merged
from gbjit.api.bins.request import BinRequest
from gbjit.api.bins.samples import ColumnSample, column_samples, sampled_rows
from gbjit.api.bins.value_counts import ValueCounts, category_bins, forced_bins
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.binning.bounds import FoundBins, Sampling, find_bounds
from gbjit.kernels.jit.threads import threads_for

MOST_FREQUENT_SHARE = 0.7


def find_bins(
    table: Batch,
    request: BinRequest,
    n_threads: int,
    memory: Allocator = MEMORY,
    n_rows: int | None = None,
) -> BinMappers:
    """Return a mapper for each column: the given one, or one found on a sample of the rows.

    With `n_rows`, the table is itself the sample of one that has so many.
    """
    mappers = request.given
    if len(mappers) < table.n_cols:
        found = _find_others(table, request, n_threads, memory, n_rows or table.n_rows)
        features, parts = zip((request.given_features, mappers), *found, strict=True)
        mappers = BinMappers.joined(parts).take(np.concatenate(features).argsort(kind="stable"))
    if mappers.levels != request.levels:
        mappers = replace(mappers, levels=request.levels)
    return mappers if table.schema.missing is None else mappers.read_as(table.schema.missing)


def check_category_signs(least: float, schema: Schema, feature: int) -> None:
    """All negative values share the missing bin, so any but the usual -1 would be lost there."""
    if least < -1 and float(least).is_integer():  # a fraction is refused later, with its row
        raise ValueError(
            f"{schema.describe(feature)} has the category {least:g}, but categories start at 0, "
            "and only -1 stands for missing; make it a categorical column of a frame, or renumber "
            "them, with NaN for missing"
        )


def _find_others(
    table: Batch, request: BinRequest, n_threads: int, memory: Allocator, n_rows: int
) -> Iterator[tuple[Array, BinMappers]]:
    """Yield the features that were given no mapper, and their mappers, a few at a time."""
    rows = sampled_rows(table.n_rows, request.options)
    finder = _Finder(request, table.schema, len(rows), n_rows)
    n_values = len(table.values) if isinstance(table, SparseBatch) else len(rows) * table.n_cols
    n_threads = threads_for(n_values // 4, n_threads)
    samples = column_samples(table, rows, n_threads, memory)
    if n_threads == 1:
        yield from map(finder.find, samples)
    else:  # NumPy's sort beats any that Numba can compile; it and the kernels release the GIL
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(finder.find, samples)


class _Finder:
    """Finds draft mappers, with the sampled rows in each bin, and then judges them by those."""

    def __init__(self, request: BinRequest, schema: Schema, n_sampled: int, n_rows: int) -> None:
        self._options = options = request.options
        self._schema = schema
        self._n_sampled = n_sampled
        self._min_leaf_sample = int(options.min_data_in_leaf * n_sampled / max(1, n_rows))
        nan_is_missing = options.use_missing and not options.zero_as_missing
        self._sampling = Sampling(n_sampled, schema.missing is not None, nan_is_missing)
        limits = options.max_bin_by_feature or options.max_bin
        self._max_bins = np.full(len(request.is_categorical), limits, np.int64)
        self._forced = {j: own for j, own in (options.forced_bins or {}).items() if own}
        self._is_special = request.is_categorical.copy()
        self._is_special[list(self._forced)] = True
        self._is_plain = ~self._is_special
        self._is_plain[request.given_features] = False
        self._is_special[request.given_features] = False

    def find(self, sample: ColumnSample) -> tuple[Array, BinMappers]:
        features, copy_values = sample
        values = copy_values()
        values.sort()
        is_plain = self._is_plain[features]
        plain = slice(None) if is_plain.all() else is_plain
        special = self._is_special[features].nonzero()[0]
        drafts, counts = zip(
            self._draft_plain(features[plain], values[plain]),
            *(self._draft_special(int(features[i]), values[i]) for i in special),
            strict=True,
        )
        mappers = self._judge(BinMappers.joined(drafts), np.concatenate(counts))
        return np.concatenate([features[plain], features[special]]), mappers

    def _draft_plain(self, features: Array, samples: Array) -> tuple[BinMappers, Array]:
        """Cut numerical features without forced bounds, all in one call."""
        n_features, n_values = samples.shape
        max_bins = self._max_bins[features]
        room = np.minimum(max_bins, n_values + 3).sum()
        n_bins = np.empty(n_features, np.int64)
        ranges = np.empty((n_features, 2))
        bounds = np.empty(room)
        counts = np.empty(room, np.int64)
        found = FoundBins(n_bins, ranges, bounds, counts)
        values, before = ValueCounts.room(n_values)
        min_rows = self._options.min_data_in_bin
        find_bounds(samples, self._sampling, max_bins, min_rows, values, before, found)
        used = slice(n_bins.sum())
        draft = BinMappers.from_fields(
            n_bins=n_bins,
            values=bounds[used],
            missing_type=np.where(np.isnan(bounds[n_bins.cumsum() - 1]), NAN_MISSING, NONE_MISSING),
            min_value=ranges[:, 0],
            max_value=ranges[:, 1],
            least_merged=least_merged(samples, n_bins, bounds[used], counts[used]),
        )
        return draft, counts[used]

    def _draft_special(self, feature: int, sample: Array) -> tuple[BinMappers, Array]:
        """Find the bins of a categorical feature, or of one with forced bounds."""
        counted = ValueCounts.of(sample, self._sampling)
        limits = int(self._max_bins[feature]), self._options.min_data_in_bin
        n_missing = self._n_sampled - counted.n_rows
        if feature in self._forced:
            values, counts = forced_bins(counted, n_missing, *limits, self._forced[feature])
            has_missing = n_missing > 0
        else:
            check_category_signs(counted.values[0], self._schema, feature)
            values, counts, has_missing = category_bins(counted, n_missing, *limits)
        draft = BinMappers.from_fields(
            n_bins=[len(values)],
            values=values,
            is_categorical=[feature not in self._forced],
            missing_type=[NAN_MISSING if has_missing else NONE_MISSING],
            min_value=counted.values[:1],
            max_value=counted.values[-1:],
        )
        return draft, counts

    def _judge(self, draft: BinMappers, counts: Array) -> BinMappers:
        """Empty the features that are unusable, and mark the special bins of the others."""
        n_bins = draft.n_bins
        firsts = draft.bin_offsets[:-1]
        is_categorical = draft.is_categorical > 0
        usable = n_bins > 1
        if self._options.feature_pre_filter:
            usable &= (is_categorical & (n_bins > 2)) | self._can_split(draft, counts)

        missing_type = np.where(usable, draft.missing_type, NONE_MISSING)
        if self._options.use_missing and self._options.zero_as_missing:
            missing_type[usable & ~is_categorical & (n_bins > 2)] = ZERO_MISSING
        shares = counts / max(1, self._n_sampled)  # forced bounds make bins even without rows
        dominant = (shares >= MOST_FREQUENT_SHARE).nonzero()[0]
        dominated = draft.features_at(dominant)
        dominant_bin = np.full(len(draft), BIN_OF_ZERO)
        dominant_bin[dominated] = dominant - firsts[dominated]

        mappers = BinMappers.from_fields(
            n_bins=n_bins * usable,
            values=draft.values[draft.per_bin(usable)],
            is_categorical=is_categorical,
            missing_type=missing_type,
            dominant_bin=np.where(usable, dominant_bin, BIN_OF_ZERO),
            min_value=np.where(usable, draft.min_value, np.nan),
            max_value=np.where(usable, draft.max_value, np.nan),
            least_merged=draft.least_merged,
        )
        mappers.sparse_rate[usable] = shares[firsts + mappers.most_freq_bin][usable]
        return mappers

    def _can_split(self, draft: BinMappers, counts: Array) -> Array:
        # Each feature's counts add up to the sample.
        left = counts.cumsum() - draft.per_bin(np.arange(len(draft)) * self._n_sampled)
        is_enough = np.minimum(left, self._n_sampled - left) >= self._min_leaf_sample
        return np.logical_or.reduceat(is_enough, draft.bin_offsets[:-1])
