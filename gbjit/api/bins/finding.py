"""LightGBM's bin finding, to the last bit."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gbjit.api.bins.mapper import BinMapper, Bins, MissingType
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.tally import ZERO, Tally, pick, tally_sample
from gbjit.api.inputs.arrays import Array
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.scalars import MAX_SIZE
from gbjit.api.inputs.schema import Levels
from gbjit.kernels.threads import even_blocks, threads_for

COLUMNS_AT_ONCE = 16  # sampled together: a cache line of a row-major float32 table
MOST_FREQUENT_SHARE = 0.7
CATEGORY_COVERAGE = np.float32(0.99)


def find_mappers(
    batch: DenseBatch,
    options: BinningOptions,
    is_categorical: Array,
    given: dict[int, BinMapper],
    n_threads: int,
) -> tuple[BinMapper, ...]:
    """A mapper for each column: the given one, or one found on a sample of the rows."""
    rows, _ = pick(batch.n_rows, options.bin_construct_sample_cnt, options.data_random_seed % 2**32)
    min_leaf_sample = int(options.min_data_in_leaf * len(rows) / max(1, batch.n_rows))

    def find_group(start: int, stop: int) -> list[BinMapper]:
        samples = batch.sample(rows, slice(start, stop))
        return [
            given.get(j)
            or _find(
                sample, j, is_categorical[j], batch.schema.levels.get(j), options, min_leaf_sample
            )
            for j, sample in enumerate(samples, start)
        ]

    # NumPy's sort beats any that Numba can compile; it and the kernels release the GIL.
    n_threads = threads_for(len(rows) * batch.n_cols // 4, n_threads)
    n_groups = n_threads * math.ceil(batch.n_cols / COLUMNS_AT_ONCE / n_threads)
    groups = even_blocks(batch.n_cols, max(1, n_groups)).tolist()
    with ThreadPoolExecutor(n_threads) as pool:
        found = (pool.map if n_threads > 1 else map)(find_group, groups[:-1], groups[1:])
        return tuple(mapper for group in found for mapper in group)


def _find(
    sample: Array,
    feature: int,
    is_categorical: bool,
    levels: Levels | None,
    options: BinningOptions,
    min_leaf_sample: int,
) -> BinMapper:
    sample.sort()
    numbers = sample[: sample.searchsorted(sample.dtype.type(np.nan))]
    n_nans = len(sample) - len(numbers)
    missing_type: MissingType = "none"
    if options.use_missing:
        missing_type = "zero" if options.zero_as_missing else "nan" if n_nans else "none"
    n_missing = n_nans if missing_type == "nan" else 0
    tally = tally_sample(numbers, n_nans - n_missing)

    limit = options.max_bin_by_feature[feature] if options.max_bin_by_feature else options.max_bin
    if is_categorical:
        values, counts, missing_type = _categories(tally, n_missing, limit, options.min_data_in_bin)
    else:
        forced = (options.forced_bins or {}).get(feature)
        values, counts = _bounds(tally, n_missing, limit, options.min_data_in_bin, forced)
        if missing_type == "zero" and len(values) == 2:
            missing_type = "none"

    filtered = options.feature_pre_filter and not (is_categorical and len(values) > 2)
    if len(values) < 2 or (filtered and not _can_split(counts, min_leaf_sample)):
        return BinMapper._of(Bins(values[:0], bool(is_categorical), "none", levels=levels))
    n_sampled = max(1, len(sample))  # forced bounds make bins even without rows
    dominant = counts.max() / n_sampled >= MOST_FREQUENT_SHARE
    most_frequent = int(counts.argmax()) if dominant else None
    summary = {"min_value": float(tally.values[0]), "max_value": float(tally.values[-1])}
    mapper = BinMapper._of(
        Bins(values, bool(is_categorical), missing_type, most_frequent, levels, summary)
    )
    summary["sparse_rate"] = int(counts[mapper.most_freq_bin]) / n_sampled
    return mapper


def _can_split(counts: Array, min_rows: int) -> bool:
    left = counts[:-1].cumsum()
    return bool((np.minimum(left, counts.sum() - left) >= min_rows).any())


def _bounds(
    tally: Tally, n_missing: int, max_bin: int, min_rows: int, forced: Sequence[float] | None
) -> tuple[Array, Array]:
    """Each bin's upper bound and count. Missing values, if any, take one bin: the last."""
    budget = max_bin - bool(n_missing)
    if forced:
        cuts = _cuts_around_forced(tally, budget, min_rows, forced)
    else:
        cuts = _cuts_around_zero(tally, budget, min_rows)
    bounds = np.array([*cuts, np.inf])
    counts = np.diff(tally.before[tally.values.searchsorted(bounds, "right")], prepend=0)
    if n_missing:
        return np.append(bounds, np.nan), np.append(counts, n_missing)
    return bounds, counts


def _cuts_around_zero(tally: Tally, budget: int, min_rows: int) -> list[float]:
    """Zero gets a bin; the two signs share the others in proportion to their rows."""
    negative, positive = tally.signs()
    cuts = []
    if negative.n_rows and budget > 1:
        share = negative.n_rows / (negative.n_rows + positive.n_rows)
        cuts = [*negative.cuts(max(1, int(share * (budget - 1))), min_rows), -ZERO]
    remaining = budget - 1 - len(cuts)
    if positive.n_rows and remaining > 0:
        cuts += [ZERO, *positive.cuts(remaining, min_rows)]
    return cuts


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
) -> tuple[Array, Array, MissingType]:
    """Each bin's category and count, most frequent first, after bin 0 for all the others."""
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
        "none" if n_kept == len(order) and not n_missing else "nan",
    )
