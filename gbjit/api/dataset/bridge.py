"""From XGBoost's side to a dataset: any matrix brings its fields, and a quantile one its bins."""

from typing import Any

import numpy as np

from gbjit.api.bins.batch_bins import bin_batch
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.cuts import Presence
from gbjit.api.bins.layout import Storage
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.packed import NAN_MISSING
from gbjit.api.bins.rearranging import row_blocks
from gbjit.api.bins.stacking import Stack, as_chunk
from gbjit.api.common.memory import Allocator
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.schema import Schema
from gbjit.api.matrix import layouts
from gbjit.api.matrix.entries import Entries
from gbjit.api.matrix.quantile import QuantileDMatrix


def check_request(bin_mappers: Any, keeps_raw: bool) -> None:
    if bin_mappers is not None:
        raise TypeError("a QuantileDMatrix has its bins already; leave out bin_mappers")
    if keeps_raw:
        raise ValueError("free_raw_data is False, but a QuantileDMatrix keeps no raw values")


def table_of(
    matrix: QuantileDMatrix,
    reference: MapperTable | None,
    storage: Storage,
    n_threads: int,
    memory: Allocator | None = None,
) -> BinMatrix:
    """Its bins, shared; or if the reference has missing bins for other features, binned again."""
    memory = memory or matrix._memory
    if reference is None or reference == matrix._mappers:
        return BinMatrix(matrix._mappers, matrix._binned, storage, n_threads, memory)
    cuts, packed = matrix._cuts, reference.packed
    if len(reference) != matrix.n_features:
        raise _other_cuts()
    presence = Presence(
        packed.missing_type == NAN_MISSING, packed.n_bins > 0, np.zeros(len(packed), bool)
    )
    if not packed.bins_alike(cuts.mappers(presence, float(matrix._missing), matrix._levels)):
        raise _other_cuts()
    # A lower edge may happen to equal the value that stands for missing in raw data.
    mappers, lower_edges = MapperTable.of(packed.read_as(np.nan)), cuts.lower_edges()
    with memory.shelf() as chunks:
        for _, block in row_blocks(matrix._binned, memory.at_once):
            columns = layouts.by_column(block, cuts, matrix._presence)
            bins = cuts.indptr[:-1].repeat(np.diff(columns.indptr)) + columns.data.astype(np.int32)
            edges = Entries.of(columns.indptr, columns.indices, lower_edges[bins])
            batch = edges.as_batch(True, block.n_rows, Schema(missing=np.nan), n_threads)
            chunks.append(as_chunk(bin_batch(batch, mappers, n_threads)))
        binned = Stack(chunks, mappers, memory).join()
    return BinMatrix(reference, binned, storage, n_threads, memory)


def match_types(info: MetaInfo, mappers: MapperTable) -> None:
    """`categorical_feature` or a reference may have overruled the types that a matrix brought."""
    if info.feature_types is not None:
        kinds = zip(info.feature_types, mappers.features["is_categorical"].tolist(), strict=True)
        info.feature_types = ["c" if is_c else "q" if own == "c" else own for own, is_c in kinds]


def _other_cuts() -> ValueError:
    return ValueError(
        "the QuantileDMatrix has other cuts, and keeps no raw values to bin again; build it with "
        "ref=, or use the raw values or a DMatrix"
    )
