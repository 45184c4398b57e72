"""Writing LightGBM's binary dataset and its serialized reference.

Each dense feature is a group of its own, and all the sparse ones form a last, multi-value group.
Neither can lose a value, as LightGBM's own bundles can.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gbjit.api.bins.binned import Binned, Entries
from gbjit.api.bins.rearranging import feature_range, take_features
from gbjit.api.common.arrays import Array
from gbjit.api.common.files import FilePath, replacing
from gbjit.api.common.memory import Allocator
from gbjit.api.dataset.files.lightgbm import header, layout, limits, mappers, stores
from gbjit.api.dataset.files.lightgbm.layout import GROUP, field, section
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.pieces import joined, ranges_of


def save_binary(path: FilePath, state: DatasetState, exact: bool) -> None:
    limits.check_file(state, exact)
    table = state.table
    binned = table.unpack()
    encoder = mappers.Encoder(table.mappers)
    records = encoder.records
    n_slots = mappers.slot_counts(encoder.records)
    is_sparse = _settle_sparse_rates(records, binned)
    columns = {j: column for js, bins in binned.columns for j, column in zip(js, bins, strict=True)}

    def dense_store(j: int) -> bytes:
        bins = columns[j] if j in columns else table.column(j)
        return stores.encode_dense(bins, int(records["most_freq_bin"][j]), int(n_slots[j]))

    sparse_stores = _sparse_stores(binned.entries, records, is_sparse, table.memory)
    with replacing(path) as file:
        file.write(layout.FILE_TOKEN)
        file.write(_header(state, records, is_sparse))
        file.writelines(_fields(state.info))
        file.writelines(_groups(encoder, is_sparse, dense_store, sparse_stores))


def serialize_reference(state: DatasetState, exact: bool) -> bytes:
    limits.check_reference(state, exact)
    encoder = mappers.Encoder(state.table.mappers)
    records = encoder.records
    records["sparse_rate"] = np.nan_to_num(records["sparse_rate"])
    is_sparse = (records["n_bins"] > 0) & (records["sparse_rate"] >= layout.SPARSE_RATE)
    is_sparse &= state.table.storage.is_enable_sparse
    start = layout.REFERENCE_TOKEN, layout.REFERENCE_VERSION, _header(state, records, is_sparse)
    return b"".join([*start, *_groups(encoder, is_sparse, lambda j: b"", b"")])


def _settle_sparse_rates(records: Array, binned: Binned) -> Array:
    """Give each record a sparse rate, and return a mask of the features to store as sparse.

    LightGBM tells the kind of store from that rate, so the rows' own rate replaces the sample's
    where there was no sample, and where the sample would make sparse rows dense.
    """
    rates = records["sparse_rate"]
    for features, bins in binned.columns:
        for i in np.flatnonzero(np.isnan(rates[features])):
            rates[features[i]] = np.mean(bins[i] == records["most_freq_bin"][features[i]])
    listed = binned.entries.features
    sampled, actual = rates[listed], 1 - np.diff(binned.entries.indptr) / binned.n_rows
    understated = (sampled < layout.SPARSE_RATE) & (actual >= layout.SPARSE_RATE)
    rates[listed] = np.where(np.isnan(sampled) | understated, actual, sampled)
    is_sparse = np.zeros(len(records), bool)
    is_sparse[listed] = rates[listed] >= layout.SPARSE_RATE
    return is_sparse


def _sparse_stores(entries: Entries, records: Array, is_sparse: Array, memory: Allocator) -> Array:
    def encoded(some: slice) -> Array:
        own = feature_range(entries, some)
        if not (kept := is_sparse[own.features]).all():
            own = take_features(own, kept)
        return stores.encode_sparse(own, records[own.features])

    return joined(map(encoded, ranges_of(entries.indptr, memory.at_once)), np.uint8, memory)


def _header(state: DatasetState, records: Array, is_sparse: Array) -> bytes:
    info = state.info
    n_slots = mappers.slot_counts(records)
    dense = np.flatnonzero((records["n_bins"] > 0) & ~is_sparse)
    sparse = np.flatnonzero(is_sparse)
    sizes, values = np.ones(len(dense), np.int64), 1 + n_slots[dense]
    if len(sparse):
        sizes, values = np.append(sizes, len(sparse)), np.append(values, 1 + n_slots[sparse].sum())
    head = header.Header(
        info.n_rows, info.n_features, np.append(dense, sparse), sizes, state.options,
        info.feature_names, label_idx=info.label_idx or 0,
    )  # fmt: skip
    return header.encode(head, values)


def _fields(info: MetaInfo) -> list[Any]:
    label = np.zeros(info.n_rows, np.float32) if info.label is None else info.label
    weight = () if (weights := info.row_weights) is None else weights
    group_ptr = () if info.group_ptr is None else info.group_ptr
    counts = map(layout.COUNT.pack, (info.n_rows, len(weight), max(0, len(group_ptr) - 1)))
    return section(*counts, field(label, "<f4"), field(weight, "<f4"), field(group_ptr, "<i4"))


def _groups(
    encoder: mappers.Encoder, is_sparse: Array, dense_store: Callable[[int], bytes], sparse: Any
) -> Iterator[Any]:
    is_dense = (encoder.records["n_bins"] > 0) & ~is_sparse
    content, offsets = encoder.encode(is_dense)
    for i, j in enumerate(np.flatnonzero(is_dense).tolist()):
        mapper = content[offsets[i] : offsets[i + 1]]
        yield from section(GROUP.pack(False, False, False, 1), mapper, dense_store(j))
    if n_sparse := np.count_nonzero(is_sparse):
        content, _ = encoder.encode(is_sparse)
        yield from section(GROUP.pack(True, False, False, n_sparse), content, sparse)
