"""What the histogram kernel knows of a store, and which of its two layouts a task reads.

columns   g0: r0 r1 r2 ...          A pass reads a few columns, whose sums fit the first cache.
          g1: r0 r1 r2 ...          That suits all rows, or a dense sample of them.

tiles     r0: g0 g1 ... g15         A pass finds up to 16 groups of a row in one cache line.
          r1: g0 g1 ... g15         That suits the scattered rows of a node.
"""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.histogram.accumulate import TILE_LANES, WORD
from gbjit.kernels.jit.compiler import Const, In, inlined
from gbjit.kernels.tree.nodes import Rows

BY_COLUMN, BY_TILE, WHOLE_TILE = range(3)

# Finding one scattered row in a tile takes about as long as passing so many rows of one column.
ROWS_PER_TILE_READ = 128

GROUP = np.dtype(
    [("lane", "i8"), ("n_bins", "i8"), ("first_feature", "i8"), ("stop_feature", "i8")]
)
GROUP_FEATURE = np.dtype(
    [
        ("first_bin", "i8"),
        ("n_bins", "i4"),
        ("most_freq_bin", "i4"),
        ("group", "i4"),
        ("offset", "i4"),
    ]
)


class StoredBins(NamedTuple):
    """One store. Its arrays are flat."""

    columns: In  # of a multi-value store, the bins of its rows
    tiles: In  # empty if the columns are small enough to stay in cache
    row_ptr: In | None  # only a multi-value store has it
    n_rows: int
    tile_width: int
    nibbles: Const
    lane_bins: Const  # room for one group's sums


class Plan(NamedTuple):
    """The groups of a store that hold wanted features."""

    groups: In  # GROUPs
    features: In  # GROUP_FEATUREs
    tile_ptr: In  # tile t has groups[tile_ptr[t] : tile_ptr[t + 1]]
    whole_ptr: In  # the same for all rows, which are read by column: one tile, if that can be
    column_starts: In  # each group's first item in `columns`, or in `row_ptr`; then FEW_LANES more
    tile_starts: In  # the same in `tiles`
    row_cost: int  # of one group, for each row
    fixed_cost: int  # and to clear and write its bins


@inlined
def choose_layout(store: StoredBins, groups: In, rows: Rows, n_rows: int) -> int:
    """For some groups of one tile, and a node with so many rows."""
    if rows.are_all or not len(store.tiles) or not n_rows:
        return BY_COLUMN
    has_words = store.tile_width == TILE_LANES and store.tiles.itemsize == 1
    if has_words and 3 * len(groups) >= 2 * max(groups[-1]["lane"] + 1, WORD + 2):
        return WHOLE_TILE
    is_dense_sample = n_rows * ROWS_PER_TILE_READ >= store.n_rows * len(groups)
    return BY_COLUMN if is_dense_sample and rows.are_ascending else BY_TILE
