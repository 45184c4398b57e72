"""Sending binned rows down trees.

A tree is its splits in the order they were made: split s moves some rows of an earlier leaf to
the new leaf s + 1. So a batch of rows can take the splits in turn, each with one comparison that
vectorises over the rows, and no pointer is followed:

leaf of each row           0 0 0 0 0 0
after split 0, of leaf 0   0 1 1 0 1 0
after split 1, of leaf 1   0 2 1 0 2 0

That costs a step for every split, and a table lookup for a categorical one. So a tree that is
large, or rich in those, is walked instead: all unfinished rows go down one level at a time.
"""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned

BATCH = 2048  # rows whose leaves stay in the first cache, and whose bins in the second

SPLIT = np.dtype(
    [
        ("leaf", "i4"),
        ("line", "i4"),  # of the columns
        ("threshold", "i4"),  # greater bins go right; none is greater, in a categorical
        ("flipped_bin", "i4"),  # a missing bin that goes the other way, or -1
        ("table", "i8"),  # for a categorical, where its goes-right flags start; else 0, a clear one
        ("next", "i4", 2),  # for each side, its next split, or minus its leaf
    ]
)

TREE = np.dtype(
    [
        ("first_split", "i8"),
        ("n_splits", "i8"),
        ("first_flag", "i8"),
        ("is_walked", "i8"),
        ("first_value", "i8"),  # values lie output by output, one for each leaf
        ("first_output", "i8"),
        ("n_outputs", "i8"),
    ]
)


@serial
def _sweep(splits: In, flags: In, columns: In, start: int, leaves: Out) -> None:
    # All numbers take the bins' own type, so that a vector holds as many rows as it can.
    narrow = leaves.dtype.type
    leaves[:] = 0
    for s in range(len(splits)):
        split = splits[s]
        bins, old, new = columns[split["line"], start:], narrow(split["leaf"]), narrow(s + 1)
        threshold, flipped = narrow(split["threshold"]), narrow(split["flipped_bin"])
        if split["table"]:
            goes_right = flags[split["table"] :]
            for i in range(len(leaves)):
                moves = (leaves[i] == old) & goes_right[bins[i]]
                leaves[i] = max(leaves[i], narrow(new * moves))
        else:
            flips = split["flipped_bin"] >= 0
            for i in range(len(leaves)):
                moves = (leaves[i] == old) & (
                    (bins[i] > threshold) ^ (flips & (bins[i] == flipped))
                )
                leaves[i] = max(leaves[i], narrow(new * moves))  # a store without a branch


@serial
def _walk(splits: In, flags: In, columns: In, start: int, walk: Out, leaves: Out) -> None:
    rows, places, n_walking = walk[0], walk[1], len(leaves)
    for i in range(n_walking):
        rows[i], places[i] = i, 0
    while n_walking:
        for i in range(n_walking):
            split = splits[unsigned(places[i])]
            b = signed(columns[unsigned(split["line"]), unsigned(start + rows[i])])
            goes_right = (b > split["threshold"]) ^ (b == split["flipped_bin"])
            goes_right ^= flags[unsigned(split["table"] + b * (split["table"] > 0))]
            places[i] = split["next"][unsigned(goes_right)]
        # A loop of its own: a store whose address waits for all those loads would hold up the next.
        n_left_over = 0
        for i in range(n_walking):
            row, place = rows[i], places[i]
            leaves[unsigned(row)] = -place
            rows[unsigned(n_left_over)], places[unsigned(n_left_over)] = row, place
            n_left_over += int(place > 0)
        n_walking = n_left_over


@serial
def _route_block(
    trees: In,
    splits: In,
    flags: In,
    values: In,
    columns: In,
    start: int,
    stop: int,
    buffer: Out,
    walk: Out,
    out: Out,
) -> None:
    for first in range(start, stop, BATCH):
        leaves = buffer[: stop - first]
        for tree in trees:
            own = splits[tree["first_split"] :][: tree["n_splits"]]
            if tree["is_walked"]:
                _walk(own, flags[tree["first_flag"] :], columns, first, walk, leaves)
            else:
                _sweep(own, flags[tree["first_flag"] :], columns, first, leaves)
            for k in range(tree["n_outputs"]):
                of_leaf = values[tree["first_value"] + k * (len(own) + 1) :]
                sums = out[tree["first_output"] + k, first:]
                for i in range(len(leaves)):
                    sums[i] += of_leaf[leaves[i]]


@kernel
def add_trees(
    trees: In,
    splits: In,
    flags: In,
    values: In,
    columns: In,
    blocks: In,
    buffers: Out,
    walks: Out,
    out: Out,
) -> None:
    """Add to out[output, row] the value of the row's leaf in each tree, in order.

    Block b owns its rows, two lines of BATCH integers in `walks[b]`, and one in `buffers[b]`, whose
    type must hold every bin and every leaf number. The trees are trusted.
    """
    for b in prange(len(blocks) - 1):
        _route_block(
            trees, splits, flags, values, columns, blocks[b], blocks[b + 1],
            buffers[b], walks[b], out,
        )  # fmt: skip
