"""Loops around a user's gain and category key. Each new function compiles them again, so they
are kept as small as can be; choosing among the results is left to NumPy.
"""

import numpy as np
from numba import prange

from gbjit.kernels.compiler import Callback, Const, In, Out, allocating, kernel, unsigned

# A scan moves the bins order[START:STOP] to the left one by one, or if ALONE, tries each by
# itself. The missing bin is never moved: it starts on the left if SIDE is 1. The gains go to
# column SIDE, and the parent's sums are line PARENT of the parents.
COLUMN, PARENT, START, STOP, MISSING_BIN, SIDE, ALONE, N_FIELDS = range(8)


@allocating
def _scan_block(
    gain: Callback,
    params: In,
    hist: In,
    n_seen: Const,
    n_sums: Const,
    min_rows: float,
    parents: In,
    scans: In,
    order: In,
    sides: Out,
    gains: Out,
) -> int:
    s = 0
    left, right = sides[:n_seen], sides[n_sums : n_sums + n_seen]
    try:
        for s in range(len(scans)):
            column, missing_bin, side = scans[s, COLUMN], scans[s, MISSING_BIN], scans[s, SIDE]
            sums, alone = parents[scans[s, PARENT]], scans[s, ALONE]
            parent = sums[:n_seen]
            for k in range(n_sums):
                sides[k] = hist[missing_bin, k] if side and missing_bin >= 0 else 0.0
            for i in range(scans[s, START], scans[s, STOP]):
                b = order[unsigned(i)]
                for k in range(n_sums):
                    moved = 0.0 if b == missing_bin else hist[unsigned(b), k]
                    sides[k] = total = moved if alone else sides[k] + moved
                    sides[n_sums + k] = sums[k] - total
                if min(sides[n_sums - 1], sides[2 * n_sums - 1]) >= min_rows:
                    value = gain(left, right, parent, column, params)
                    gains[unsigned(b), unsigned(side)] = value if value < np.inf else -np.inf
    except Exception:
        return s
    return -1


@kernel
def scan_gains(
    gain: Callback,
    params: In,
    hist: In,
    n_seen: Const,
    n_sums: Const,
    min_rows: float,
    parents: In,
    scans: In,
    blocks: In,
    order: In,
    sides: Out,
    gains: Out,
    faults: Out,
) -> None:
    """Write the gain of each candidate whose last column reaches `min_rows` on both sides.

    `gain` sees the first `n_seen` of the `n_sums` columns. Block b owns its scans and `sides[b]`.
    If `gain` raises, `faults[b]` gets the scan's place in the block, and `sides[b]` keeps the
    left and right sums; otherwise it gets -1.
    """
    for b in prange(len(blocks) - 1):
        faults[b] = _scan_block(
            gain, params, hist, n_seen, n_sums, min_rows, parents,
            scans[blocks[b] : blocks[b + 1]], order, sides[b], gains,
        )  # fmt: skip


@kernel
def category_keys(key: Callback, params: In, bins: In, keys: Out) -> None:
    for b in range(len(bins)):
        keys[b] = key(bins[b], params)
