"""Trees packed into arrays, and sending raw or binned rows down many of them at once."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.backends.nodes import Threshold
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.encoding import SparseEncoder, encode_dense
from gbjit.api.bins.mapper import BinMapper, bin_dtype
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.splitting import Split
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.trees.rows import pieces_of, read_whole
from gbjit.kernels.jit.threads import even_blocks, threads_for
from gbjit.kernels.tree import routing

# Cycles for one row: to sweep a numerical or a categorical split, and to walk down one level.
NUMERICAL_COST, CATEGORICAL_COST, LEVEL_COST = 0.1, 2.0, 13
# Cycles of one kernel call on each thread: Ctrl-C is noticed only between calls.
CALL_COST = 500_000_000
# Sparse rows are spread out into bins this many at a time, but never too few for the vectors.
CHUNK_CELLS, MIN_CHUNK_ROWS = 1 << 23, 64

Chunk = tuple[slice, Array, Array]  # some rows, a matrix of their bins, and each feature's line


class Routes(NamedTuple):
    """One tree's splits, as `routing.SPLIT`s whose lines are still feature numbers."""

    binning: Binning
    splits: Array
    flags: Array
    is_walked: bool
    cost: float  # cycles for one row


class TreeOutput(NamedTuple):
    """A tree's part in a sum: `values`, one line for each leaf, go to `output` and onward."""

    routes: Routes
    values: Array
    output: int


def bins_going_left(mapper: BinMapper, threshold: Threshold, default_left: bool) -> Array:
    """One byte for each bin: 1 if it goes left. The threshold is trusted."""
    goes_left, is_numerical = np.zeros(mapper.n_bins, np.uint8), isinstance(threshold, int)
    goes_left[slice(threshold + 1) if isinstance(threshold, int) else list(threshold)] = 1
    if is_numerical and mapper.missing_bin is not None:
        goes_left[mapper.missing_bin] = default_left
    return goes_left


def pack(binning: Binning, splits: Sequence[tuple[int, Split]]) -> Routes:
    records, depths = [], [0]
    flags, n_flags = [np.zeros(1, bool)], 1
    links: dict[int, tuple[list[int], int]] = {}  # for each leaf, the pair and side that lead to it
    for s, (leaf, split) in enumerate(splits):
        mapper, threshold, flipped, table = binning.mappers[split.feature], MAX_SIZE, -1, 0
        if isinstance(split.threshold, int):
            threshold, missing_bin = split.threshold, mapper.missing_bin
            if missing_bin is not None and (missing_bin <= threshold) != split.default_left:
                flipped = missing_bin
        else:
            flags.append(bins_going_left(mapper, split.threshold, False) == 0)
            table, n_flags = n_flags, n_flags + mapper.n_bins
        sides = [-leaf, -(s + 1)]
        records.append((leaf, split.feature, threshold, flipped, table, sides))
        if s:
            parent, side = links[leaf]
            parent[side] = s
        depths[leaf] += 1
        depths.append(depths[leaf])
        links[leaf], links[s + 1] = (sides, 0), (sides, 1)
    sweep_cost = NUMERICAL_COST * len(splits) + CATEGORICAL_COST * (len(flags) - 1)
    is_walked = sweep_cost > LEVEL_COST * len(splits).bit_length()
    cost = LEVEL_COST * max(depths) if is_walked else sweep_cost
    packed = np.array(records, routing.SPLIT)
    return Routes(binning, packed, np.concatenate(flags), is_walked, cost)


def sum_terms(X: Any, terms: Sequence[TreeOutput], start: Array, n_threads: int) -> Array:
    """(n_outputs, n_rows): each output's `start` plus its terms, of which there must be some."""
    out = None
    for binning, group in groupby(terms, lambda term: term.routes.binning):
        forest = _Forest(list(group))
        with pieces_of(X, binning, n_threads) as (n_rows, pieces):
            if out is None:
                out = np.repeat(start[:, None], n_rows, axis=1)
            for first, piece in pieces:
                _add(piece, binning, forest, out[:, first : first + piece.n_rows], n_threads)
    assert out is not None
    return out


def add_term(ds: Dataset, term: TreeOutput, out: Array, n_threads: int) -> None:
    binning = term.routes.binning
    _add(read_whole(ds, binning, n_threads), binning, _Forest([term]), out, n_threads)


def _add(
    source: BinMatrix | Batch, binning: Binning, forest: "_Forest", out: Array, n_threads: int
) -> None:
    if isinstance(source, BinMatrix):
        chunks = _stored_chunks(source, forest.features.tolist())
    else:
        # Raw values are binned too, so that both kinds of input cannot but reach the same leaf.
        chunks = _binned_chunks(source, binning, forest.features, n_threads)
    for rows, columns, lines in chunks:
        sums = np.ascontiguousarray(out[:, rows])  # a copy only for part of several outputs
        forest.add(columns, lines, sums, n_threads)
        out[:, rows] = sums


def _stored_chunks(table: BinMatrix, features: list[int]) -> Iterator[Chunk]:
    is_whole = table.has_matrix(features)
    for rows in [slice(None)] if is_whole else _ranges(table.n_rows, len(features)):
        yield rows, *table.matrix_of(features, rows)


def _binned_chunks(
    batch: Batch, binning: Binning, features: Array, n_threads: int
) -> Iterator[Chunk]:
    mappers, lines = binning.mappers, np.arange(len(features))
    dtype = bin_dtype(mappers.n_bins[features].max(initial=0))
    if not len(features):
        yield slice(None), np.empty((0, batch.n_rows), dtype), lines
    elif isinstance(batch, DenseBatch):
        columns = np.empty((len(features), batch.n_rows), dtype)
        encode_dense(batch, mappers, features, columns, n_threads)
        yield slice(None), columns, lines
    else:
        encoder = SparseEncoder(batch, mappers, features, n_threads)
        for rows in _ranges(batch.n_rows, len(features)):
            columns = np.empty((len(features), rows.stop - rows.start), dtype)
            encoder.fill(rows.start, columns)
            yield rows, columns, lines


def _ranges(n_rows: int, n_features: int) -> list[slice]:
    step = max(MIN_CHUNK_ROWS, CHUNK_CELLS // max(1, n_features))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


class _Forest:
    def __init__(self, terms: list[TreeOutput]) -> None:
        trees, n_splits, n_flags, n_values = [], 0, 0, 0
        self._costs: list[float] = []
        for (_, splits, flags, is_walked, cost), values, output in terms:
            width = values.size // len(values)
            trees.append((n_splits, len(splits), n_flags, is_walked, n_values, output, width))
            n_splits, n_flags = n_splits + len(splits), n_flags + len(flags)
            n_values += values.size
            self._costs.append(cost + width)
        self._trees = np.array(trees, routing.TREE)
        # As bytes, because NumPy joins records field by field, slowly.
        joined = np.concatenate([term.routes.splits.view(np.uint8) for term in terms])
        self._splits = joined.view(routing.SPLIT)
        self._flags = np.concatenate([term.routes.flags for term in terms])
        self._values = np.concatenate([term.values.T.ravel() for term in terms])
        features, self._positions = np.unique(self._splits["line"], return_inverse=True)
        self.features = features.astype(np.int64)

    def add(self, columns: Array, lines: Array, out: Array, n_threads: int) -> None:
        self._splits["line"] = lines[self._positions]
        n_rows, most_leaves = columns.shape[1], int(self._trees["n_splits"].max()) + 1
        n_threads = threads_for(2 * n_rows * len(self._trees), n_threads)
        dtype = np.promote_types(columns.dtype, bin_dtype(most_leaves))
        blocks = even_blocks(n_rows, n_threads)
        buffers = np.empty((n_threads, routing.BATCH), dtype)
        walks = np.empty((n_threads, 2, routing.BATCH), np.int32)
        for trees in self._runs(n_rows / n_threads):
            routing.add_trees(
                trees, self._splits, self._flags, self._values, columns, blocks, buffers, walks,
                out, n_threads=n_threads,
            )  # fmt: skip

    def _runs(self, n_rows: float) -> list[Array]:
        """The trees in order, in runs that each cost about CALL_COST for so many rows."""
        if sum(self._costs) * n_rows <= CALL_COST:
            return [self._trees]
        calls = np.cumsum(self._costs) * n_rows // CALL_COST
        return np.split(self._trees, np.flatnonzero(np.diff(calls)) + 1)
