"""From XGBoost's side to a dataset: any matrix brings its fields, and a quantile one its bins."""

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.cuts import Presence
from gbjit.api.bins.encoding import apply_bins
from gbjit.api.bins.mapper import NAN_MISSING, BinMappers
from gbjit.api.bins.rearranging import row_blocks
from gbjit.api.bins.stacking import Stack, as_chunk
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.common.memory import Allocator
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.schema import Schema
from gbjit.api.matrix import layouts
from gbjit.api.matrix.entries import Entries
from gbjit.api.matrix.quantile import QuantileDMatrix


def table_of(
    matrix: QuantileDMatrix,
    reference: BinMappers | None,
    storage: Storage,
    n_threads: int,
    memory: Allocator | None = None,
) -> BinMatrix:
    """Share its bins, or bin again if the reference has missing bins for other features."""
    memory = memory or matrix._memory
    if reference is None or reference == matrix._mappers:
        return BinMatrix(matrix._mappers, matrix._binned, storage, n_threads, memory)
    cuts = matrix._cuts
    if len(reference) != matrix.n_features:
        raise _other_cuts()
    presence = Presence(
        reference.missing_type == NAN_MISSING, reference.n_bins > 0, np.zeros(len(reference), bool)
    )
    if reference != cuts.mappers(presence, float(matrix._missing), matrix._levels):
        raise _other_cuts()
    # A lower edge may happen to equal the value that stands for missing in raw data.
    mappers = reference.read_as(np.nan)
    lower_edges = cuts.lower_edges()
    with memory.shelf() as chunks:
        for _, block in row_blocks(matrix._binned, memory.at_once):
            columns = layouts.by_column(block, cuts, matrix._presence)
            bins = cuts.indptr[:-1].repeat(np.diff(columns.indptr)) + columns.data.astype(np.int32)
            edges = Entries.of(columns.indptr, columns.indices, lower_edges[bins])
            batch = edges.as_batch(True, block.n_rows, Schema(missing=np.nan), n_threads)
            chunks.append(as_chunk(apply_bins(batch, mappers, n_threads)))
        binned = Stack(chunks, mappers, memory).join()
    return BinMatrix(reference, binned, storage, n_threads, memory)


def match_types(info: MetaInfo, mappers: BinMappers) -> None:
    """`categorical_feature` or a reference may have overruled the types that a matrix brought."""
    if info.feature_types is not None:
        kinds = zip(info.feature_types, mappers.features["is_categorical"].tolist(), strict=True)
        info.feature_types = ["c" if is_c else "q" if own == "c" else own for own, is_c in kinds]


def _other_cuts() -> ValueError:
    return ValueError(
        "the QuantileDMatrix has other cuts, and keeps no raw values to bin again; build it with "
        "ref=, or use the raw values or a DMatrix"
    )
