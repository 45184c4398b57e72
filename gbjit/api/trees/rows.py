"""What `predict` is given, as pieces of raw or binned rows that suit a tree's bins."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.dataset import bridge, files
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs import readers
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.matching import check_same_names
from gbjit.api.inputs.pieces import row_pieces
from gbjit.api.inputs.sources import Source
from gbjit.api.matrix.described import MatrixBase
from gbjit.api.matrix.dmatrix import DMatrix
from gbjit.api.matrix.files import is_binary as is_binary_dmatrix
from gbjit.api.matrix.quantile import QuantileDMatrix

Piece = tuple[int, BinMatrix | Batch]  # the number of its first row, and the rows


def resolve_path(X: Any, file_options: Mapping[str, Any], caller: Callable[..., Any]) -> Any:
    """A path becomes a request for text, or what its binary file holds. All else stays."""
    if not readers.is_path(X):
        readers.refuse_options(X, file_options, caller)
        return X
    request = readers.Request.of(X, file_options, caller)
    if files.is_binary(request.path):
        return Dataset(X, **file_options)
    if is_binary_dmatrix(request.path):
        return DMatrix(X, **file_options)
    return replace(request, to_predict=True)


@contextmanager
def pieces_of(X: Any, binning: Binning, n_threads: int) -> Iterator[tuple[int, Iterable[Piece]]]:
    """The number of rows, and the pieces. A file or a cached matrix may not fit in memory."""
    if isinstance(X, readers.Request):
        request = replace(binning.matching(X), as_lightgbm=not binning.kept.all_rounded)
        with closing(readers.read(request, n_threads)) as source:
            yield source.whole()[0].n_rows, _blocks(source, binning)
        return
    table = read_whole(X, binning, n_threads)
    if isinstance(X, MatrixBase) and X.cache_dir is not None and not isinstance(table, BinMatrix):
        yield table.n_rows, row_pieces(table, X._memory)
    else:
        yield table.n_rows, [(0, table)]


def read_whole(X: Any, binning: Binning, n_threads: int) -> BinMatrix | Batch:
    if isinstance(X, Dataset):
        try:
            binning.check_aligned(X._binning, "the dataset")
        except ValueError as error:
            if X._raw is None:
                raise ValueError(f"{error}, or with free_raw_data=False") from None
            return binning.read(raw_rows(X, binning), n_threads)
        return X._table
    if isinstance(X, QuantileDMatrix):
        check_same_names(X.feature_names, binning.known.names, "the matrix")
        return bridge.table_of(X, binning.over(X._mappers), Storage(enable_bundle=False), n_threads)
    return binning.read(X, n_threads)


def raw_rows(X: Dataset | QuantileDMatrix, reader: Binning | None = None) -> Batch:
    """The values that a dataset has kept, with the meaning of its columns, for a model to read."""
    if not isinstance(X, Dataset) or X._raw is None:
        raise ValueError(
            "linear leaves (linear_tree) need raw values; build each Dataset with "
            "free_raw_data=False"
        )
    schema, missing = X._binning.known, np.nan if X._binning.kept.all_rounded else None
    # A model that has not met a frame knows the features' names, and not the columns'.
    names = X.feature_names if reader and reader.column_names is None else schema.names
    return replace(read_table(X._raw), schema=replace(schema, names=names, missing=missing))


def count_rows(X: Any, n_threads: int) -> int:
    """For a model without trees, which has no bins to read them by."""
    if isinstance(X, readers.Request):
        with closing(readers.read(X, n_threads)) as source:
            return source.whole()[0].n_rows
    return (X if isinstance(X, Dataset | QuantileDMatrix) else read_table(X)).n_rows


def _blocks(source: Source, binning: Binning) -> Iterator[Piece]:
    first = 0
    for part in source:
        yield first, binning.read(part.batch, source.n_threads)
        first += part.batch.n_rows
