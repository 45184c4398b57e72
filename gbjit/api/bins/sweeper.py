"""Calling the histogram kernel on one store: by which walk, and on how many threads."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gbjit.api.bins.store import COLUMN_LANES, Store, Walk, next_power_of_two
from gbjit.api.common.arrays import Array, aligned_empty
from gbjit.kernels.histogram import build as histogram
from gbjit.kernels.jit.threads import threads_for

NARROW_BYTES = 8  # with bins up to this size, those of a whole tile fit the first cache
NARROW_LANES = 7  # columns swept at once into such bins; more would run out of registers
MAX_SWEEP_BYTES = 48 << 10  # if their slots take more, columns are no faster than tiles
ROWS_PER_SLOT = 4  # clearing and copying a slot takes about as long as adding this many cells

Stats = tuple[Array, ...]


class Sweeper:
    """One store's histogram kernel, with the arguments that stay the same from leaf to leaf."""

    def __init__(
        self,
        store: Store,
        wanted: Array | None,
        stats: Stats,
        n_sums: int,
        dtype: np.dtype[Any],
        n_threads: int,
        max_parts: int,
    ) -> None:
        """`wanted` is a mask over the store's members, of which some must be set."""
        walks, members = (store.plain_walk, store.tile_walk), store.members
        if wanted is not None:
            ptr, members = np.append(0, wanted.cumsum())[store.line_ptr], members[wanted]
            walks = _narrowed(walks[0], ptr), _narrowed(walks[1], ptr)
        self._is_narrow = n_sums * dtype.itemsize <= NARROW_BYTES
        if self._is_narrow:
            walks = _with_more_lanes(walks[0]), _with_more_lanes(walks[1])
        self.store, self._n_threads, self._n_lines = store, n_threads, len(walks[0].lines)
        n_tasks, width = max(max_parts, min(n_threads, self._n_lines)), next_power_of_two(n_sums)
        n_slots = store.n_scratch_slots * (2 if stats[0].dtype == np.int8 else 1)
        scratch = aligned_empty((n_tasks, n_slots * width), dtype)
        totals = np.empty((n_tasks, width + 32), dtype)  # the threads stay cache lines apart
        # The most lines of a thread for which columns can be faster than tiles.
        fits = COLUMN_LANES * store.mean_slots * width * dtype.itemsize <= MAX_SWEEP_BYTES
        self._max_dense_lines = self._n_lines if fits else COLUMN_LANES - 1
        if store.tile_walk is store.plain_walk:
            self._max_dense_lines = 0
        rest = members, width, n_sums, totals, scratch
        self._plain_walk, self.tile_walk = walks[0] + rest, walks[1] + rest
        self.sums = totals[:, :n_sums]  # of each part, until the next run
        cells, row_ptr, _, *constants, _ = walks[1]
        types: Hashable = (
            cells.dtype, row_ptr is None, *constants, stats[0].dtype, len(stats), n_sums, dtype
        )  # fmt: skip
        self._build = histogram.build_histograms.pinned(types)

    def shares_evenly(self, n_blocks: int) -> bool:
        """Whether that many blocks of its lines are about equal ranges of ascending features."""
        return self.store.in_order and self.store.most_members <= 2 and self._n_lines >= n_blocks

    def run(self, stats: Stats, rows: Array | None, n_rows: int, *rest: Any) -> None:
        """`rest` is the kernel's last arguments."""
        store, n_parts = self.store, rest[-2]
        work = int(n_rows * store.cells_per_line + ROWS_PER_SLOT * store.mean_slots) * self._n_lines
        n_threads = threads_for(work, self._n_threads)
        n_blocks = 1 if n_parts > 1 else min(n_threads, self._n_lines)
        plainly = self._walks_plainly(rows, n_blocks)
        fixed = self._plain_walk if plainly else self.tile_walk
        arguments = *fixed, n_blocks, stats, rows, n_rows, *rest
        self._build.run((rows is None, plainly), arguments, min(n_threads, n_blocks * n_parts))

    def _walks_plainly(self, rows: Array | None, n_blocks: int) -> bool:
        store, n_lines = self.store, self._n_lines // n_blocks
        wants_every_line = self._n_lines == len(store.n_slots)
        if wants_every_line and store.has_whole_tiles(n_blocks):
            # Only over all rows do columns win, where a tile's bins overflow the first cache.
            return rows is None and not self._is_narrow
        return rows is None or (
            n_lines <= self._max_dense_lines and store.is_dense_sample(rows, n_lines)
        )


def _with_more_lanes(walk: Walk) -> Walk:
    is_by_columns = walk.n_lanes == COLUMN_LANES and not walk.tiled
    return walk._replace(n_lanes=NARROW_LANES) if is_by_columns else walk


def _narrowed(walk: Walk, member_ptr: Array) -> Walk:
    """With other members for each line, and without the lines that then have none."""
    lines = np.column_stack(
        [walk.lines[:, : histogram.FIRST_MEMBER], member_ptr[:-1], member_ptr[1:]]
    )
    return Walk(*walk[:-1], lines[member_ptr[1:] > member_ptr[:-1]])
