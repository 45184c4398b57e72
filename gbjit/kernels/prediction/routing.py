"""Sending rows down packed trees, a block of rows at a time.

A small tree is swept. Split s moves some rows of an earlier leaf to the leaf s + 1, so a block can
take the splits in turn, a byte to a row, with its leaves in registers and no pointer to follow:

leaf of each row           0 0 0 0 0 0
after split 0, of leaf 0   0 1 1 0 1 0
after split 1, of leaf 1   0 2 1 0 2 0

That costs a step for every split, however few the rows. So a large tree is walked instead, and so
is every tree for a few rows. All walkers go down one level together, so that their loads overlap.
"""

import numpy as np

from gbjit.kernels.binning.encoding import Grids, encode_block
from gbjit.kernels.jit.compiler import In, Out, Thread, inlined, parallel, serial, signed, unsigned
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.jit.vectors import as_lanes, load_vector, store_vector, where
from gbjit.kernels.prediction.packing import GREATEST_CODE, LEAST_CODE, Forest, goes_right
from gbjit.kernels.tree.tasks import share_of

BLOCK = 256  # rows: eight registers of AVX2
FEW_ROWS = 8  # take as long to walk as a block takes to sweep
TOGETHER = 4  # trees whose values are added in one pass

_ZEROS = np.zeros(BLOCK, np.uint8)


class Inputs(Struct):
    """How a forest's inputs are found in a table of raw values."""

    columns: In
    places: In  # in the grids
    grids: Grids
    numbers: In  # 0, 1, 2...


class Scratch(Struct):
    """For each thread, but `faults`."""

    bins: Out  # (n_inputs, BLOCK)
    codes: Out  # BLOCK for each line
    swept: Out  # (TOGETHER, BLOCK) uint8 leaves
    walkers: Out  # (3, BLOCK): who is still walking, where to, and everyone's leaf
    values: Out  # these two are for `encode_block`
    places: Out
    faults: Out  # item 0 is set if some value cannot be a category


@serial
def _make_line(line: np.void, tables: In, bins: In, codes: Out) -> None:
    if line["table"]:
        table = tables[line["table"] :]
        for i in range(len(bins)):
            codes[i] = table[unsigned(bins[i])]
        return
    shift, missing_bin = np.int32(LEAST_CODE - line["first_bin"]), line["missing_bin"]
    least, greatest, missing_code = (
        np.int32(LEAST_CODE),
        np.int32(GREATEST_CODE),
        line["missing_code"],
    )
    for i in range(len(bins)):
        b = np.int32(bins[i])
        codes[i] = (
            missing_code if b == missing_bin else min(max(np.int32(b + shift), least), greatest)
        )


@serial
def _sweep(steps: In, codes: In, out: Out) -> None:
    leaves = load_vector(_ZEROS, 0, BLOCK)
    for s, step in enumerate(steps):
        line = load_vector(codes, signed(step["line"]) * BLOCK, BLOCK)
        moves = (leaves == step["leaf"]) & ((line & step["mask"]) > step["threshold"])
        leaves = where(moves, np.uint8(s + 1), leaves)
    store_vector(out, 0, leaves)


@serial
def _walk(
    forest: Forest, bins: In, rows_of: In, start: int, step: int, n: int, walkers: Out
) -> None:
    """Walker i starts at the split walkers[1, i], with the bins in column start + i * step."""
    routes, tables, who, places, leaves = (
        forest.routes,
        forest.tables,
        walkers[0],
        walkers[1],
        walkers[2],
    )
    for i in range(n):
        who[i] = i
    while n:
        # A loop of its own: a store whose address waits for the loads below would hold them up.
        n_left_over = 0
        for i in range(n):
            walker, place = who[i], places[i]
            leaves[unsigned(walker)] = ~place
            who[unsigned(n_left_over)], places[unsigned(n_left_over)] = walker, place
            n_left_over += int(place >= 0)
        n = n_left_over
        for i in range(n):
            route = routes[unsigned(places[i])]
            b = bins[unsigned(rows_of[unsigned(route["input"])]), unsigned(start + who[i] * step)]
            places[i] = route["next"][unsigned(goes_right(route, tables, signed(b)))]


@inlined
def _add_values(tree: np.void, values: In, leaves: In, first_row: int, out: Out) -> None:
    width = unsigned(tree["n_outputs"])
    for k in range(tree["n_outputs"]):
        of_leaf, sums = values[tree["first_value"] + k :], out[tree["first_output"] + k, first_row:]
        for i in range(len(leaves)):
            sums[i] += of_leaf[unsigned(leaves[i]) * width]


@inlined
def _go_together(trees: In) -> bool:
    n_alike = 0
    for tree in trees:
        is_plain = tree["is_swept"] and tree["n_outputs"] == 1
        n_alike += int(is_plain and tree["first_output"] == trees[0]["first_output"])
    return n_alike == TOGETHER


@serial
def _add_together(trees: In, values: In, swept: In, sums: Out) -> None:
    """The same additions in the same order, but a sum is loaded and stored only once."""
    firsts = as_lanes(trees["first_value"], TOGETHER)
    for i in range(len(sums)):
        total = sums[i]
        for k in range(TOGETHER):
            total += values[unsigned(firsts[k] + swept[k, i])]
        sums[i] = total


@serial
def add_row(
    forest: Forest, trees: In, values: In, bins: In, rows_of: In, column: int, walkers: Out,
    row: int, out: Out,
) -> None:  # fmt: skip
    """Walk all the trees for one column of bins."""
    for first in range(0, len(trees), BLOCK):
        some = trees[first : first + BLOCK]
        for t, tree in enumerate(some):
            walkers[1, t] = tree["first_split"] if tree["n_splits"] else ~0
        _walk(forest, bins, rows_of, column, signed(0), len(some), walkers)
        for t, tree in enumerate(some):
            first_value = tree["first_value"] + walkers[2, t] * tree["n_outputs"]
            for k in range(tree["n_outputs"]):
                out[unsigned(tree["first_output"] + k), unsigned(row)] += values[
                    unsigned(first_value + k)
                ]


@serial
def _add_block(
    forest: Forest, trees: In, values: In, bins: In, rows_of: In, columns: range, scratch: Scratch,
    thread: int, first_row: int, out: Out,
) -> None:  # fmt: skip
    start, n = columns.start, len(columns)
    codes, swept, walkers = scratch.codes[thread], scratch.swept[thread], scratch.walkers[thread]
    if n < FEW_ROWS:
        for i in range(n):
            add_row(forest, trees, values, bins, rows_of, start + i, walkers, first_row + i, out)
        return
    for at, line in enumerate(forest.lines):
        own = bins[rows_of[line["input"]], start : start + n]
        _make_line(line, forest.tables, own, codes[at * BLOCK :])
    t = 0
    while t < len(trees):
        tree, some = trees[t], trees[t : t + TOGETHER]
        if _go_together(some):
            for k, each in enumerate(some):
                _sweep(forest.steps[each["first_split"] :][: each["n_splits"]], codes, swept[k])
            _add_together(some, values, swept, out[tree["first_output"], first_row : first_row + n])
            t += TOGETHER - 1
        elif tree["is_swept"]:
            _sweep(forest.steps[tree["first_split"] :][: tree["n_splits"]], codes, swept[0])
            _add_values(tree, values, swept[0, :n], first_row, out)
        else:
            walkers[1, :n] = tree["first_split"] if tree["n_splits"] else ~0
            _walk(forest, bins, rows_of, start, signed(1), n, walkers)
            _add_values(tree, values, walkers[2, :n], first_row, out)
        t += 1


@parallel
def add_binned(
    bins: In, rows_of: In, start: int, stop: int, forest: Forest, trees: In, values: In,
    scratch: Scratch, first_row: int, out: Out, thread: Thread,
) -> None:  # fmt: skip
    """Add to out[output, first_row + i] the leaf values of column i of `bins`, tree by tree.

    Input f has the bins in row rows_of[f], and i goes from `start` to `stop`.
    """
    share, number = share_of(stop - start, thread), thread.number
    for first in range(start + share.start, start + share.stop, BLOCK):
        block = range(first, min(first + BLOCK, start + share.stop))
        _add_block(
            forest, trees, values, bins, rows_of, block, scratch, number, first_row + first, out
        )


@parallel
def add_raw(
    table: In, inputs: Inputs, start: int, stop: int, forest: Forest, trees: In, values: In,
    scratch: Scratch, first_row: int, out: Out, thread: Thread,
) -> None:  # fmt: skip
    """The same for rows of raw values. Binned as in a dataset, they reach the same leaves."""
    share, number = share_of(stop - start, thread), thread.number
    bins = scratch.bins[number]
    for first in range(start + share.start, start + share.stop, BLOCK):
        last = min(first + BLOCK, start + share.stop)
        fault = encode_block(
            table, first, last, inputs.columns, inputs.places, inputs.grids, scratch.values[number],
            scratch.places[number], -first, bins,
        )  # fmt: skip
        if fault >= 0:
            scratch.faults[0] = 1
            return
        _add_block(
            forest, trees, values, bins, inputs.numbers, range(last - first), scratch, number,
            first_row + first, out,
        )  # fmt: skip
