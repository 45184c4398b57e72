"""Histograms by group. A node's rows are sorted by group, and each run is summed like a node."""

from typing import Any

import numpy as np

from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.backends.histogram_builder import HistogramBuilder
from gbjit.api.backends.interface import Backend
from gbjit.api.backends.statistics import Stats
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.selection import as_indices
from gbjit.kernels.histogram.groups import interleave
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.tree.nodes import NODE

MAX_SUMS = 1 << 27  # of one histogram: a gigabyte


def with_groups(stats: Stats, by: Any, matrix: BinMatrix) -> Stats:
    """Check each row's group. There are as many as the greatest of all the rows reaches."""
    if np.shape(by) != (matrix.n_rows,):
        raise ValueError(
            f"by has shape {np.shape(by)}, but needs a group for each of the dataset's "
            f"{matrix.n_rows:,} rows, whatever `rows` is"
        )
    try:
        codes = np.asarray(by)
        codes = as_indices("group", codes.view(np.uint8) if codes.dtype == bool else by, 2**31 - 1)
    except IndexError:
        raise ValueError(
            f"by must hold whole numbers from 0, not {np.min(by)} to {np.max(by)}"
        ) from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"by must hold whole numbers from 0: {error}") from None
    n_groups = int(codes.max(initial=0)) + 1
    if (size := n_groups * stats.n_sums * max(1, matrix.n_bins)) > MAX_SUMS:
        raise ValueError(
            f"by has groups up to {n_groups - 1:,}, so a histogram would hold {size:,} sums, and "
            f"the limit is {MAX_SUMS:,}; number them from 0, or use fewer groups or bins"
        )
    # NumPy sorts 8 and 16 bits by counting.
    return stats._replace(by=codes.astype(np.min_scalar_type(n_groups - 1)), n_groups=n_groups)


def sum_leaves_by_group(backend: Backend, stats: Stats, by: Any) -> Array:
    _check_is_local(backend)
    grouped, leaves = with_groups(stats, by, backend.matrix), backend.nodes.leaves.tolist()
    assert grouped.by is not None
    sums = np.empty((len(leaves), grouped.n_groups, len(stats.columns)))
    for of_leaf, rows in zip(sums, map(backend.rows_of, leaves), strict=True):
        for k, column in enumerate(stats.columns):
            of_leaf[:, k] = np.bincount(grouped.by[rows], column[rows], grouped.n_groups)
    return sums


def _check_is_local(backend: Backend) -> None:
    if type(backend) is not CpuBackend:
        raise ValueError('by= needs a dataset on the "cpu" of one process, not on CUDA or Dask')


def grouped_backend(plain: Backend) -> CpuBackend:
    _check_is_local(plain)
    backend = CpuBackend(plain.matrix, plain.n_threads)
    backend.builder = GroupedBuilder(plain.matrix, plain.n_threads)
    return backend


class GroupedBuilder(HistogramBuilder):
    def __init__(self, matrix: BinMatrix, n_threads: int) -> None:
        super().__init__(matrix, n_threads)
        self._hists = np.empty((0, 0, 0))

    def load(self, stats: Stats, rows: Array | None) -> None:
        super().load(stats._replace(by=None, n_groups=1), rows)
        self._by: Any = stats.by
        shape = stats.n_groups, self._matrix.n_bins, self._stats.n_sums
        if (shape, stats.hist_dtype) != (self._hists.shape, self._hists.dtype):
            self._hists = np.empty(shape, stats.hist_dtype)
        self._hists.fill(0)  # for the features that are not wanted

    def build(
        self, nodes: Array, wave: Array, rows: Array, totals: Array | None, pool: Array
    ) -> Array:
        n_groups, n_stats = len(self._hists), len(self._stats.columns)
        found = np.zeros((len(nodes), pool.shape[2]), pool.dtype)
        runs, slots = np.zeros(n_groups, NODE), np.arange(n_groups)
        n_threads = threads_for(self._hists.size, self._max_threads)
        for i in wave.tolist():
            span = slice(nodes["start"][i], nodes["stop"][i])
            own = rows[span] if len(rows) else np.arange(span.start, span.stop, dtype=np.int32)
            groups = self._by[own]
            ptr = offsets_of(np.bincount(groups, minlength=n_groups))
            runs["start"], runs["stop"], runs["slot"] = ptr[:-1], ptr[1:], slots
            sums = super().build(runs, slots, own[groups.argsort(kind="stable")], None, self._hists)
            interleave(self._hists, n_stats, pool[nodes["slot"][i]], n_threads=n_threads)
            interleave(sums[:, None], n_stats, found[i : i + 1])
        return found
