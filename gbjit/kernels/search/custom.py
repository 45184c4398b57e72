"""The scan for a user's gain: running sums here, then one call for all of a scan's candidates.

That call goes by address, so a new gain compiles only a short loop, and this kernel stays cached.
"""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import Const, In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import call, load_vector, store_vector

# A scan moves the bins order[START:STOP] to the left one by one, or if ALONE, tries each by
# itself. The missing bin is never moved: it starts on the left if SIDE is 1. The gains go to
# column SIDE, and the parent's sums are line PARENT of the parents.
COLUMN, PARENT, START, STOP, MISSING_BIN, SIDE, ALONE, N_FIELDS = range(8)


@serial
def _sum_sides(
    hist: In,
    n_sums: Const,
    min_rows: float,
    parent: In,
    scan: In,
    bins: In,
    n_seen: int,
    flat: Out,
    allowed: Out,
) -> None:
    total, missing_bin, alone = load_vector(parent, 0, n_sums), scan[MISSING_BIN], scan[ALONE]
    lefts, rights = flat[0], flat[1]
    left = total - total
    if scan[SIDE] and missing_bin >= 0:
        left = load_vector(hist, missing_bin * n_sums, n_sums)
    for i in range(len(bins)):
        if bins[i] != missing_bin:
            moved = load_vector(hist, bins[i] * n_sums, n_sums)
            left = moved if alone else left + moved
        # A count that the gain does not see spills into the next line, which then replaces it.
        store_vector(lefts, i * n_seen, left)
        store_vector(rights, i * n_seen, total - left)
        last = unsigned(i * n_seen + n_sums - 1)
        allowed[i] = 0.0 if min(lefts[last], rights[last]) >= min_rows else -np.inf


@serial
def _scan_block(
    rate: int,
    params: In,
    hist: In,
    n_sums: Const,
    min_rows: float,
    parents: In,
    scans: In,
    order: In,
    sides: In,
    flat: Out,
    values: Out,
    gains: Out,
) -> int:
    for s in range(len(scans)):
        bins, parent = order[scans[s, START] : scans[s, STOP]], parents[scans[s, PARENT]]
        rated, seen, side = values[: len(bins)], parent[: sides.shape[2]], unsigned(scans[s, SIDE])
        _sum_sides(hist, n_sums, min_rows, parent, scans[s], bins, len(seen), flat, rated)
        if not call(rate, (sides[0], sides[1], seen, signed(scans[s, COLUMN]), params, rated)):
            _sum_sides(hist, n_sums, min_rows, parent, scans[s], bins, len(seen), flat, rated)
            return s
        for i in range(len(bins)):
            gains[unsigned(bins[i]), side] = rated[i] if rated[i] < np.inf else -np.inf
    return -1


@kernel
def scan_gains(
    rate: int,
    params: In,
    hist: In,
    n_sums: Const,
    min_rows: float,
    parents: In,
    scans: In,
    blocks: In,
    order: In,
    sides: In,
    flat: Out,
    values: Out,
    gains: Out,
    faults: Out,
) -> None:
    """Write the gain of each candidate whose last sum reaches `min_rows` on both sides.

    `hist` is flat, and `rate` is from `callbacks.compile_gain`. Block b owns its scans, `values[b]`
    and `sides[b]`, which has a line for each side of each candidate of a scan, and one more; `flat`
    is the same memory with the lines joined. The gain sees as many sums as a line holds.

    If it raises, the buffers are left ready for another try, and `faults[b]` gets the scan's place
    in the block; otherwise it gets -1.
    """
    for b in prange(len(blocks) - 1):
        faults[b] = _scan_block(
            rate, params, hist, n_sums, min_rows, parents, scans[blocks[b] : blocks[b + 1]],
            order, sides[b], flat[b], values[b], gains,
        )  # fmt: skip
