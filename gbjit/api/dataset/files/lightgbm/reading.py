"""Reading LightGBM's binary dataset and its serialized reference."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.binned import NO_ENTRIES, Binned
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.common.arrays import Array
from gbjit.api.common.files import FilePath, blaming
from gbjit.api.common.memory import Allocator
from gbjit.api.dataset.files.lightgbm import header, layout, mappers, stores
from gbjit.api.dataset.files.lightgbm.header import Header
from gbjit.api.dataset.files.lightgbm.layout import Cursor
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin


class _Group(NamedTuple):
    rest: Cursor  # what follows the mappers
    features: range
    is_multi_value: bool
    is_sparse: bool


def read(
    path: FilePath,
    content: memoryview,
    storage: Storage,
    n_threads: int,
    memory: Allocator,
    keeps_label: bool = True,
) -> DatasetState:
    """Without `keeps_label`, the caller has labels of its own, so the file's may be anything."""
    file = Cursor(content[len(layout.FILE_TOKEN) :], "the file")
    with blaming(f"{path} cannot be read"):
        head = header.decode(file.section("the header"))
        # First, because a label for each row shows that the number of rows is real.
        label, info = _read_fields(file.section("the section of labels"), head)
        groups, decoder = _read_groups(file, head)
        records = decoder.checked_records()
        if head.has_raw:  # of no use: they are rounded, and lack categorical and unusable features
            file.take(4 * head.n_rows * int(np.count_nonzero(records["is_categorical"] == 0)))
        file.finish()
        mapper_table = decoder.table(head.columns, head.n_features)
        binned = _read_stores(groups, records, head, memory)
    if np.isfinite(label).all():
        info.label = label
    elif keeps_label:
        row = np.isfinite(label).argmin()
        raise ValueError(
            f"{path} has the label {label[row]} in row {row:,}, but labels must be finite; "
            "give others with label="
        )
    table = BinMatrix(mapper_table, binned, storage, n_threads, memory)
    return DatasetState(table, info, head.options, None, None, _origin(head))


def read_reference(data: Any, n_threads: int) -> DatasetState:
    """Return a dataset with the reference's mappers, options and names, and no rows."""
    try:
        content = memoryview(data).tobytes()
    except TypeError:
        raise TypeError(f"a serialized reference is bytes, not {type(data).__name__}") from None
    with blaming("the serialized reference cannot be read"), np.errstate(invalid="ignore"):
        if not content.startswith(layout.REFERENCE_TOKEN):
            raise ValueError("it does not start as those from serialize_reference do")
        rest = Cursor(memoryview(content)[len(layout.REFERENCE_TOKEN) :], "it")
        if rest.take(len(layout.REFERENCE_VERSION)) != layout.REFERENCE_VERSION:
            raise ValueError("its version is not v1, the only one that this gbjit reads")
        head = header.decode(rest.section("the header"))
        groups, decoder = _read_groups(rest, head)
        for cursor in rest, *(group.rest for group in groups):
            cursor.finish()
        mapper_table = decoder.table(head.columns, head.n_features)
        info = MetaInfo(0, head.n_features)
        info.feature_names = head.names
    indptr = np.zeros(len(head.columns) + 1, np.int64)
    binned = Binned(0, [], NO_ENTRIES._replace(features=np.sort(head.columns), indptr=indptr))
    table = BinMatrix(mapper_table, binned, Storage(), n_threads)
    return DatasetState(table, info, head.options, None, None, _origin(head))


def _origin(head: Header) -> Origin:
    """The format says neither whether the rows were sparse, nor whether categories are codes."""
    origin = Origin.of_label_place(head.label_idx, head.n_features)
    return replace(origin, is_sparse=True, may_hold_codes=True)


def _read_fields(cursor: Cursor, head: Header) -> tuple[Array, MetaInfo]:
    """Return the labels as they are, and the other fields checked."""
    n_rows, n_weights, n_queries = cursor.count(), cursor.count(), cursor.count()
    if n_rows != head.n_rows:
        raise ValueError(f"it has {n_rows:,} labels for {head.n_rows:,} rows")
    label = cursor.array("<f4", n_rows)
    info = MetaInfo(n_rows, head.n_features)
    info.weight = cursor.array("<f4", n_weights) if n_weights else None
    info.group_ptr = cursor.array("<i4", n_queries + 1) if n_queries else None
    info.feature_names, info.label_idx = head.names, head.label_idx
    cursor.finish()
    return label, info


def _read_groups(file: Cursor, head: Header) -> tuple[list[_Group], mappers.Decoder]:
    groups = []
    decoder = mappers.Decoder()
    start = 0
    for size in head.group_sizes.tolist():
        group = file.section("a group of features")
        # Being dense multi-value moves a group's bins in LightGBM's histograms, not in its stores.
        is_multi_value, _, is_sparse, n_members = group.unpack(layout.GROUP)
        if n_members != size:
            raise ValueError(f"a group has {n_members:,} features, but the header says {size:,}")
        decoder.gather(group, size)
        groups.append(_Group(group, range(start, start + size), is_multi_value, is_sparse))
        start += size
    return groups, decoder


def _read_stores(groups: list[_Group], records: Array, head: Header, memory: Allocator) -> Binned:
    decoder = stores.Decoder(head.n_rows, records, head.columns)
    is_sparse = (records["sparse_rate"] >= layout.SPARSE_RATE).tolist()
    for group in groups:
        if group.is_multi_value:
            for feature in group.features:
                decoder.gather(group.rest, feature, feature + 1, is_sparse[feature])
        else:
            decoder.gather(group.rest, group.features.start, group.features.stop, group.is_sparse)
        group.rest.finish()
    return decoder.binned(memory)
