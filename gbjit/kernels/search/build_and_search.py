"""A small leaf's histogram and search in one call, since calls are much of what it costs.

Each thread searches the features that it has just built, while they are still in its cache.
"""

from numba import prange

from gbjit.kernels.histogram.build import (
    END_MEMBER,
    FIRST_MEMBER,
    block_start,
    build_block,
    pack_share,
)
from gbjit.kernels.jit.compiler import Columns, Const, Floats, In, Out, kernel, signed
from gbjit.kernels.search.gain import SplitParams
from gbjit.kernels.search.numerical import keep_best, search_block


@kernel
def build_and_search(
    # As for `build_histograms`, of a gradient and a Hessian:
    cells: In, row_ptr: In | None, stride: int, tiled: Const, nibbles: Const, n_lanes: Const,
    lane_slots: Const, lines: In, members: In, width: Const, n_sums: Const, totals: Out,
    scratch: Out, packed: Out,
    # As for `search_leaves`, of the same features:
    features: In, rules: SplitParams, constrained: Const, orders: Out, work: Out, best: Out,
    listed: Out,
    # Of the two leaves:
    given_total: Out, stats: Columns, rows: In, flat: Out, built: In, sibling: Out, allowed: In,
    nodes: Floats, splittable: Out,
) -> None:  # fmt: skip
    """Sum `rows` into `built`, take that from the parent's histogram `sibling`, and search both.

    `flat` is `built` in one line, and `given_total` is room for the sums of its node.
    """
    # Not literals, each of which would compile the loops once more.
    n_blocks, zero, two, yes = len(best), signed(0), signed(2), len(best) > 0
    given_total[0], given_total[1] = nodes[0], nodes[1]
    for j in range(len(allowed)):
        splittable[0, j] = splittable[1, j] = allowed[j]
    pack_share(stats, rows, zero, signed(1), width, packed)
    for b in prange(n_blocks):
        first = block_start(lines, tiled, signed(b), n_blocks)
        own = lines[first : block_start(lines, tiled, signed(b) + 1, n_blocks)]
        start, stop = own[0, FIRST_MEMBER], own[-1, END_MEMBER]
        build_block(
            cells, row_ptr, stride, tiled, nibbles, n_lanes, lane_slots, own, members, width,
            n_sums, stats, rows, zero, len(rows), given_total, totals[b], packed, yes, scratch[b],
            flat, two,
        )  # fmt: skip
        search_block(
            built, sibling, two, yes, features[start:stop], allowed, nodes, zero, rules,
            constrained, orders[b], work[b], None, splittable, best[b], listed[b],
        )  # fmt: skip
    keep_best(two, best, listed)
