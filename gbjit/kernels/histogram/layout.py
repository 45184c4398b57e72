"""What the histogram kernel knows of a store, and which of its two layouts a task reads.

columns   g0: r0 r1 r2 ...          A pass reads a few columns, whose sums fit the first cache.
          g1: r0 r1 r2 ...          That suits all rows, or a dense sample of them.

tiles     r0: g0 g1 ... g15         A pass finds up to 16 groups of a row in one cache line.
          r1: g0 g1 ... g15         That suits the scattered rows of a node.
"""

from gbjit.kernels.histogram.accumulate import TILE_LANES, WORD, Node
from gbjit.kernels.jit.compiler import Const, In, inlined
from gbjit.kernels.jit.structs import Struct, record

BY_COLUMN, BY_TILE, WHOLE_TILE = range(3)

# Finding one scattered row in a tile takes about as long as passing so many rows of one column.
ROWS_PER_TILE_READ = 128

GROUP = record(
    tile="i8",
    lane="i8",
    column_start="i8",  # its first item in `columns`, or in `row_ptr`
    tile_start="i8",
    n_bins="i8",
)
GROUP_FEATURE = record(first_bin="i8", n_bins="i4", most_freq_bin="i4", group="i4", offset="i4")


class StoredBins(Struct):
    """One store. Its arrays are flat."""

    columns: In  # of a multi-value store, the bins of its rows
    tiles: In  # empty if the columns are small enough to stay in cache
    row_ptr: In | None  # only a multi-value store has it
    n_rows: int
    tile_width: int
    nibbles: Const
    lane_bins: Const  # room for one group's sums


class Plan(Struct):
    """The wanted features of a store, and the groups that hold them."""

    groups: In  # GROUPs
    features: In  # GROUP_FEATUREs
    feature_ptr: In  # group g has features[feature_ptr[g] : feature_ptr[g + 1]]
    tile_ptr: In  # and tile t has groups[tile_ptr[t] : tile_ptr[t + 1]]
    row_cost: int  # of one group, for each row
    fixed_cost: int  # and to clear and write its bins


@inlined
def choose_layout(store: StoredBins, groups: In, node: Node) -> int:
    """For some groups of one tile."""
    if not (len(node.rows) and len(store.tiles) and node.n_rows):
        return BY_COLUMN
    has_words = store.tile_width == TILE_LANES and store.tiles.itemsize == 1
    if has_words and 3 * len(groups) >= 2 * max(groups[-1]["lane"] + 1, WORD + 2):
        return WHOLE_TILE
    step = node.n_rows // 16 + 1
    for i in range(node.start + step, node.start + node.n_rows, step):
        if node.rows[i] < node.rows[i - step]:  # shuffled rows miss the cache in every column
            return BY_TILE
    return BY_COLUMN if node.n_rows * ROWS_PER_TILE_READ >= store.n_rows * len(groups) else BY_TILE
