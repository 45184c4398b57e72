"""Choosing a store for each feature, and filling the stores."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gbjit.api.bins.binned import Binned, Columns, Entries
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.rearranging import as_entries, take_features, with_entries
from gbjit.api.bins.storage.dense import DTYPES, DenseStore, make_tiles
from gbjit.api.bins.storage.multi_value import MultiValueStore
from gbjit.api.bins.storage.store import Store, group_offsets, shared_bins
from gbjit.api.common.arrays import Array
from gbjit.api.common.jobs import in_order
from gbjit.api.common.memory import Allocator
from gbjit.kernels.binning import bundling
from gbjit.kernels.binning import stores as store_kernels
from gbjit.kernels.jit.threads import threads_for

SPARSE_SHARE = (
    0.4  # a feature is sparse if at most this share of the rows is outside its commonest bin
)
MIN_FILL = 0.3  # a group that fewer of the rows use is faster and smaller as a list of entries
MIN_GROUPS = 5  # a store costs a pass over the rows, so is not opened to save fewer groups
MAX_BUNDLE_BINS = 1 << 16  # of a bundle
SAMPLED_ROWS = 2048  # to see whether a column is sparse
CELLS_AT_ONCE = 1 << 22  # turned into entries, to bound the memory


class Storage(NamedTuple):
    """Which stores a table may pick. They never change a result."""

    enable_bundle: bool = True
    is_enable_sparse: bool = True


def make_stores(
    mappers: BinMappers, binned: Binned, storage: Storage, n_threads: int, memory: Allocator
) -> list[Store]:
    feature_info, n_rows, stores = mappers.features, binned.n_rows, list[Store]()
    found = (p for c in binned.columns if any(storage) for p in _sparse_columns(mappers, c))
    entries = with_entries(binned.entries, found, memory)
    counts = np.diff(entries.indptr)
    is_sparse = counts <= SPARSE_SHARE * n_rows
    is_sparse &= feature_info["n_bins"][entries.features] < MAX_BUNDLE_BINS

    # A group goes by the number of its first feature; a dense feature is a group of its own.
    leaders = np.arange(len(feature_info))
    if storage.enable_bundle and is_sparse.sum() > 1:
        _bundle(feature_info, entries, np.flatnonzero(is_sparse), n_rows, n_threads, leaders)
    is_dense = feature_info["n_bins"] > 0
    of_entries = leaders[entries.features]
    is_thin = np.bincount(of_entries, counts)[of_entries] < MIN_FILL * n_rows
    saved = len(np.unique(of_entries[is_thin])) - counts[is_thin].sum() / max(1, MIN_FILL * n_rows)
    if storage.is_enable_sparse and saved >= MIN_GROUPS:
        thin = entries if is_thin.all() else take_features(entries, is_thin, memory)
        stores.append(MultiValueStore.of(feature_info[thin.features], thin, n_rows, memory))
        is_dense[thin.features] = False

    features = np.flatnonzero(is_dense)
    features = features[leaders[features].argsort(kind="stable")]
    numbers = _store_numbers(feature_info[features], _group_ptr(leaders[features]))
    for number in np.unique(numbers).tolist():
        members = feature_info[features[numbers == number]]
        group_ptr = _group_ptr(leaders[members["column"]])
        columns = _fill(members, group_ptr, DTYPES[number], binned, entries, memory)
        if number == store_kernels.NIBBLES:
            group_ptr = np.append(group_ptr[:-1:2], len(members))
            columns = _paired(columns, memory)
        tiles = make_tiles(columns := memory.keep(columns), n_threads, memory)
        stores.append(DenseStore(number, members, group_ptr, columns, tiles))
    return stores


def _paired(columns: Array, memory: Allocator) -> Array:
    """Each group's bins in the low half of a byte, and the next group's in the high half."""
    pairs, seconds = memory.zeros(columns[::2].shape, columns.dtype), columns[1::2]
    np.left_shift(seconds, 4, out=pairs[: len(seconds)])
    pairs |= columns[::2]
    return pairs


def _sparse_columns(mappers: BinMappers, columns: Columns) -> Iterator[Entries]:
    most_freq_bin = mappers.features["most_freq_bin"][columns.features]
    sample, n_rows = columns.bins, columns.bins.shape[1]
    if n_rows > SAMPLED_ROWS:  # by the golden ratio, since a fixed step can meet a period
        sample = sample.take((np.arange(SAMPLED_ROWS) * 0.618034 % 1 * n_rows).astype(int), axis=1)
    counts = (sample != most_freq_bin.astype(sample.dtype)[:, None]).sum(axis=1)
    sparse = np.flatnonzero(counts <= SPARSE_SHARE * sample.shape[1])
    step = CELLS_AT_ONCE // max(1, n_rows) + 1
    for some in np.split(sparse, range(step, len(sparse), step)) if len(sparse) else ():
        yield as_entries(Columns(columns.features[some], columns.bins[some]), mappers)


def _bundle(
    feature_info: Array,
    entries: Entries,
    sparse: Array,
    n_rows: int,
    n_threads: int,
    leaders: Array,
) -> None:
    """Column order suits one-hot blocks, and the fullest first suits the rest; keep the better."""
    counts, sizes = np.diff(entries.indptr)[sparse], shared_bins(feature_info[entries.features])

    def bundled(order: Array) -> Array:
        previous, bundles = np.empty((2, len(sizes)), np.int64)
        bundling.first_fit(
            entries.indptr, entries.rows, sizes, MAX_BUNDLE_BINS - 1, order,
            np.zeros(n_rows, np.int64), np.zeros((bundling.N_FIELDS, bundling.N_OPEN), np.int64),
            previous, bundles,
        )  # fmt: skip
        return bundles[sparse]

    def cost(bundles: Array) -> float:
        return np.minimum(np.bincount(bundles, counts), MIN_FILL * n_rows).sum()

    jobs = [partial(bundled, order) for order in (sparse, sparse[(-counts).argsort(kind="stable")])]
    best = min(in_order(jobs, threads_for(int(counts.sum()) // 16, n_threads)), key=cost)
    features = entries.features[sparse]
    leaders[features] = features[np.unique(best, return_index=True)[1]][best]


def _group_ptr(leaders: Array) -> Array:
    return np.append(np.flatnonzero(np.diff(leaders, prepend=-1)), len(leaders))


def _store_numbers(members: Array, group_ptr: Array) -> Array:
    sizes = np.diff(group_ptr)
    _, n_group_bins = group_offsets(store_kernels.WORDS, members, group_ptr)
    numbers = store_kernels.BYTES + (n_group_bins > 1 << 8) + (n_group_bins > 1 << 16)
    is_small = (sizes == 1) & (n_group_bins <= store_kernels.NIBBLE_BINS)
    if is_small.sum() // 2 >= MIN_GROUPS:
        numbers[is_small] = store_kernels.NIBBLES
    return numbers.repeat(sizes)


def _fill(
    members: Array,
    group_ptr: Array,
    dtype: np.dtype[np.generic],
    binned: Binned,
    entries: Entries,
    memory: Allocator,
) -> Array:
    """The stored bins of dense groups and bundles."""
    features, sizes = members["column"], np.diff(group_ptr)
    for given in binned.columns:
        if len(sizes) == len(features) and np.array_equal(given.features, features):
            return given.bins
    groups, alone = np.arange(len(sizes)).repeat(sizes), (sizes == 1).repeat(sizes)
    columns = memory.empty((len(sizes), binned.n_rows), dtype)
    columns[:] = (members["most_freq_bin"] * alone)[group_ptr[:-1], None].astype(dtype)
    is_listed = np.isin(features, entries.features)
    if is_listed.any():
        offsets = group_offsets(store_kernels.WORDS, members, group_ptr)[0][is_listed]
        chosen = entries.features.searchsorted(features[is_listed])
        _, indptr, rows, bins = entries
        store_kernels.spread_entries(
            indptr, rows, bins, chosen, 0, offsets, groups[is_listed], columns
        )
    targets = dict(zip(features[~is_listed].tolist(), groups[~is_listed].tolist(), strict=True))
    for given in binned.columns:
        for feature, bins in zip(given.features.tolist(), given.bins, strict=True):
            if feature in targets:
                columns[targets[feature]] = bins
    return columns
