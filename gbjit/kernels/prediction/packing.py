"""Trees packed for prediction. An input is a feature that some split uses.

Every split has a ROUTE, which tests a bin and points to what follows. A split of a small tree also
has a STEP, which tests one byte of a row: it goes right if `code & mask > threshold`. Those bytes
lie in lines, each made from the bins of one input:

    numerical     255 thresholds share a line, if they send missing values the same way
    categorical   7 splits share a line, with a bit each, through a table with a byte for each bin
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.structs import Struct, record

LINE_BINS, LINE_BITS = 255, 7
LEAST_CODE, GREATEST_CODE = -128, 127
NO_THRESHOLD = 2**31 - 1

TREE = record(
    first_split="i8",
    n_splits="i8",
    is_swept="i8",
    first_value="i8",  # values lie leaf by leaf
    first_output="i8",
    n_outputs="i8",
)
ROUTE = record(
    input="i4",
    threshold="i4",  # greater bins go right; none is greater, in a categorical split
    flipped_bin="i4",  # a missing bin that goes the other way, or -1
    mask="i4",  # a categorical split's bit, set for the bins that go right; else 0
    table="i8",
    next=("i4", 2),  # for each side, its split, or ~leaf
)
STEP = record(line="i4", mask="i1", threshold="i1", leaf="u1")
LINE = record(input="i4", first_bin="i4", missing_bin="i4", missing_code="i4", table="i8")
INPUT = record(
    n_bins="i8",
    missing_bin="i8",
    # While packing:
    first_slot="i8",  # a slot notes the line of some thresholds, or of a table
    n_categorical="i8",
    table="i8",
)


class Forest(Struct):
    routes: Out
    steps: Out
    lines: Out
    tables: Out  # int8; item 0 is for no table


@inlined
def goes_right(route: np.void, tables: In, b: int) -> bool:
    by_category = tables[unsigned(route["table"] + b * (route["mask"] != 0))] & route["mask"]
    return ((b > route["threshold"]) ^ (b == route["flipped_bin"])) | (by_category != 0)


@serial
def _link(splits: In, first: int, parents: Out, routes: Out) -> None:
    """Point each of a tree's routes to its children. `parents` has the last split of each leaf."""
    for s, split in enumerate(splits):
        leaf = split["leaf"]
        routes[first + s]["next"][0], routes[first + s]["next"][1] = ~leaf, ~(s + 1)
        if s:
            sides = routes[parents[leaf]]["next"]
            sides[signed(sides[0] != ~leaf)] = first + s
        parents[leaf] = parents[s + 1] = first + s


@serial
def _add_categories(own: np.void, left_bins: In, route: np.void, tables: Out) -> None:
    route["threshold"], route["flipped_bin"], route["table"] = NO_THRESHOLD, -1, own["table"]
    route["mask"] = mask = 1 << own["n_categorical"] % LINE_BITS
    table = tables[own["table"] :]
    for b in range(own["n_bins"]):
        table[b] |= mask
    for b in left_bins:
        table[b] &= ~mask
    own["n_categorical"] += 1


@kernel
def pack_trees(
    trees: In, splits: In, categories: In, input_of: In, inputs: Out, slots: Out, parents: Out,
    routes: Out, steps: Out, lines: Out, tables: Out,
) -> int:  # fmt: skip
    """Pack MADE splits, and return the number of lines. `slots` start at -1, and `tables` at 0."""
    n_lines, n_categories, n_table_bytes = 0, 0, 1
    for tree in trees:
        first = tree["first_split"]
        _link(splits[first : first + tree["n_splits"]], first, parents, routes)
        for s in range(first, first + tree["n_splits"]):
            split, route, step, own = splits[s], routes[s], steps[s], inputs[input_of[s]]
            route["input"], step["leaf"] = input_of[s], split["leaf"] & 255
            threshold, missing_bin, slot = split["threshold"], own["missing_bin"], own["first_slot"]
            if split["is_categorical"]:
                if own["n_categorical"] % LINE_BITS == 0:
                    own["table"], slots[slot] = n_table_bytes, -1
                    n_table_bytes += own["n_bins"]
                _add_categories(own, categories[n_categories:][:threshold], route, tables)
                n_categories += threshold
                step["mask"], step["threshold"] = route["mask"], 0
            else:
                is_flipped = (
                    missing_bin >= 0 and (missing_bin <= threshold) != split["default_left"]
                )
                route["threshold"], route["mask"], route["table"] = threshold, 0, 0
                route["flipped_bin"] = missing_bin if is_flipped else -1
                step["mask"], step["threshold"] = -1, LEAST_CODE + threshold % LINE_BINS
                slot += 2 * (threshold // LINE_BINS) + (missing_bin >= 0 and split["default_left"])
            if tree["is_swept"] and slots[slot] < 0:
                line, slots[slot] = lines[n_lines], n_lines
                line["input"], line["table"] = input_of[s], route["table"]
                line["first_bin"], line["missing_bin"] = (
                    threshold // LINE_BINS * LINE_BINS,
                    missing_bin,
                )
                line["missing_code"] = LEAST_CODE if split["default_left"] else GREATEST_CODE
                n_lines += 1
            step["line"] = slots[slot]
    return n_lines
