"""One number for all the values of a batch, whatever their type and their order in memory."""

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.inputs.checksum import checksum_cells
from gbjit.kernels.jit.threads import even_blocks, threads_for


def checksum(batch: Batch, n_threads: int) -> int:
    if isinstance(batch, SparseBatch):
        arrays = batch.indptr, batch.indices, batch.values
        return hash(tuple(_of_cells(array[:, None], 0, n_threads) for array in arrays))
    chunks = batch.chunks()
    return sum(_of_cells(table, row * batch.n_cols, n_threads) for row, table in chunks) % 2**64


def _of_cells(table: Array, first: int, n_threads: int) -> int:
    steps = np.array([table.shape[1], 1])
    if np.isfortran(table):  # walk it as it lies
        table, steps = table.T, steps[::-1].copy()
    n_threads = threads_for(table.size, n_threads)
    totals = np.empty(n_threads, np.uint64)
    blocks = even_blocks(len(table), n_threads)
    checksum_cells(table, first, steps, blocks, totals, n_threads=n_threads)
    return int(totals.sum())
