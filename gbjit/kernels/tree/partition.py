"""LightGBM's Split: a stable partition of rows, without a branch that depends on the data.

rows        2  3  5  8 | 9 11 12 14       a node, in two blocks
goes left   1  0  0  1 | 1  1  0  1       mark_rows: a bit for each row, a count for each block
result      2  8  9 11 14 | 3  5 12       place_rows: each block knows where to write

A node is a span of one half of a buffer, and its children take the same span of the other half,
so nothing is copied back. The root's rows lie outside the buffer.

. . . . . . | . . . . . .      0: a b c d e f
b e a c d f | . . . . . .      1: b e      2: a c d f
b e . . . . | . . c a d f      1: b e      3: c         4: a d f
"""

import numpy as np

from gbjit.kernels.binning import stores
from gbjit.kernels.binning.stores import StoredColumns, count_below, feature_bin
from gbjit.kernels.jit import compiler
from gbjit.kernels.jit.compiler import In, Out, Thread, inlined, parallel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import prefetch
from gbjit.kernels.jit.marks import GROUP, MARKED_FIRST, N_SET
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.jit.vectors import load_vector, permute, store_vector
from gbjit.kernels.tree.nodes import NodeTable, Splits, copy, list_left_bins, row_at
from gbjit.kernels.tree.tasks import count_blocks, own_items, share_of

AHEAD = 128  # rows between a prefetch and its use
BLOCK = 1024  # rows; threads share out blocks, whose bits are whole cache lines

_LANES = np.arange(GROUP, dtype=np.int32)


class Marks(Struct):
    # For the blocks of each node of a wave in turn:
    goes_left_bits: Out
    n_left: Out
    # Room for each thread to note what goes left:
    by_bin: Out
    by_stored_bin: Out
    by_row: Out  # zeros between calls; only a multi-value store needs it


@inlined
def _mark_byte(stored: In, goes_left: In, rows: In, first: int, n_rows: int) -> int:
    byte = 0
    for lane in range(n_rows):
        byte |= signed(goes_left[stored[unsigned(row_at(rows, first + lane))]]) << lane
    return byte


@serial
def _mark_column(stored: In, goes_left: In, rows: In, span: range, bits: Out) -> None:
    n_whole, n_others = divmod(len(span), GROUP)
    for at in range(n_whole):
        first = span.start + at * GROUP
        prefetch(rows, first + 4 * AHEAD)
        prefetch(stored, row_at(rows, min(first + AHEAD, span.stop - 1)))
        bits[at] = _mark_byte(stored, goes_left, rows, first, signed(GROUP))
    if n_others:
        bits[n_whole] = _mark_byte(stored, goes_left, rows, span.stop - n_others, n_others)


@serial
def _flip_entries(columns: StoredColumns, j: int, by_bin: In, near: range, by_row: Out) -> None:
    """Flip the flags of those rows that a multi-value feature parts from its most frequent bin."""
    index, usual = columns.places[j]["index"], by_bin[columns.features[j]["most_freq_bin"]]
    own = slice(columns.indptr[index], columns.indptr[index + 1])
    rows, bins = columns.entry_rows[own], columns.entry_bins[own]
    for e in range(count_below(rows, near.start), count_below(rows, near.stop)):
        by_row[unsigned(rows[e])] ^= by_bin[bins[e]] ^ usual


@serial
def list_stored_bins(columns: StoredColumns, j: int, by_bin: In, by_stored_bin: Out) -> None:
    """From the feature's bins that go left, those of its group; or of the flags of `by_row`."""
    place, feature = columns.places[j], columns.features[j]
    n_bins = 256 if place["store"] == stores.NIBBLES else place["n_group_bins"]
    if place["store"] == stores.ENTRIES:
        by_stored_bin[0] = by_bin[feature["most_freq_bin"]]
        by_stored_bin[1] = 1 - by_stored_bin[0]
    elif n_bins == feature["n_bins"] and not place["offset"]:  # it is stored as it is
        copy(by_bin[:n_bins], by_stored_bin)
    else:
        for stored in range(n_bins):
            by_stored_bin[stored] = by_bin[unsigned(feature_bin(stored, place, feature))]


@serial
def mark_span(
    columns: StoredColumns, j: int, by_bin: In, rows: In, span: range, by_stored_bin: Out,
    by_row: Out, bits: Out,
) -> None:  # fmt: skip
    """Set a bit for each row of a span whose bin of feature j goes left."""
    store, group = columns.places[j]["store"], columns.places[j]["group"]
    list_stored_bins(columns, j, by_bin, by_stored_bin)
    if store == stores.ENTRIES:
        least, greatest = len(by_row), -1
        for i in span:
            least, greatest = min(least, row_at(rows, i)), max(greatest, row_at(rows, i))
        _flip_entries(columns, j, by_bin, range(least, greatest + 1), by_row)
        _mark_column(by_row, by_stored_bin, rows, span, bits)
        _flip_entries(columns, j, by_bin, range(least, greatest + 1), by_row)
    elif store == stores.WORDS:
        _mark_column(columns.words[group], by_stored_bin, rows, span, bits)
    elif store == stores.SHORTS:
        _mark_column(columns.shorts[group], by_stored_bin, rows, span, bits)
    else:
        column = columns.nibbles[group] if store == stores.NIBBLES else columns.bytes[group]
        _mark_column(column, by_stored_bin, rows, span, bits)


@inlined
def count_marks(bits: In, n_rows: int) -> int:
    n_marked = 0
    for byte in bits[: (n_rows + GROUP - 1) // GROUP]:
        n_marked += signed(N_SET[byte])
    return n_marked


@serial
def collect(rows: In, start: int, bits: In, flip: int, out: Out) -> None:
    """Fill `out` with the rows whose bit is set, or with flip = 255, those whose bit is not."""
    i = filled = 0
    # Whole vectors are stored, and the lanes past the marked rows are overwritten next time.
    while filled + GROUP <= len(out):
        byte = signed(bits[unsigned(i >> 3)]) ^ flip
        if len(rows):
            group = load_vector(rows, start + i, GROUP)
        else:
            group = load_vector(_LANES, 0, GROUP) + np.int32(start + i)
        store_vector(out, filled, permute(group, load_vector(MARKED_FIRST, byte * GROUP, GROUP)))
        filled += signed(N_SET[unsigned(byte)])
        i += GROUP
    while filled < len(out):
        byte = (signed(bits[unsigned(i >> 3)]) ^ flip) >> (i & 7)
        out[filled] = row_at(rows, start + i)
        filled += byte & 1
        i += 1 if byte else GROUP - (i & 7)


@serial
def _own_blocks(node: np.void, share: range, done: int) -> tuple[int, int, int, range]:
    """A node's blocks; the first and the stop of those in a thread's share; and their span."""
    n_blocks = -((node["start"] - node["stop"]) // BLOCK)
    first, stop = own_items(share, done, signed(1), n_blocks)
    start = node["start"] + first * BLOCK
    return n_blocks, first, stop, range(start, min(node["start"] + stop * BLOCK, node["stop"]))


@parallel
def mark_rows(
    columns: StoredColumns, table: NodeTable, wave: In, rows: In, marks: Marks, thread: Thread
) -> None:
    """Mark the rows that go left, and count those of each block."""
    share, done = share_of(count_blocks(table.nodes, wave, signed(BLOCK)), thread), signed(0)
    by_bin, by_stored_bin = marks.by_bin[thread.number], marks.by_stored_bin[thread.number]
    for i in wave:
        n_blocks, first, stop, span = _own_blocks(table.nodes[i], share, done)
        j, by_row = signed(table.splits.records[i]["feature"]), marks.by_row[thread.number]
        if first < stop and columns.places[j]["store"] != stores.UNUSED:  # or another worker has it
            bits = marks.goes_left_bits[(done + first) * BLOCK // GROUP :]
            list_left_bins(table.splits, i, columns.features[j], by_bin)
            mark_span(columns, j, by_bin, rows, span, by_stored_bin, by_row, bits)
            for b in range(stop - first):
                n_rows = min(BLOCK, len(span) - b * BLOCK)
                marks.n_left[done + first + b] = count_marks(bits[b * BLOCK // GROUP :], n_rows)
        done += n_blocks


@compiler.shared
def children_start(nodes: In, i: int) -> int:
    half = nodes[0]["stop"]
    return nodes[i]["start"] + (0 if i == 0 else half if nodes[i]["depth"] % 2 else -half)


@compiler.shared
def lay_out_children(nodes: Out, i: int, n_left: int) -> None:
    start, n_rows = children_start(nodes, i), nodes[i]["stop"] - nodes[i]["start"]
    left, right = nodes[nodes[i]["left"]], nodes[nodes[i]["left"] + 1]
    left["start"], left["stop"], left["n_rows"] = start, start + n_left, n_left
    right["start"], right["stop"], right["n_rows"] = start + n_left, start + n_rows, n_rows - n_left


@parallel
def place_rows(nodes: Out, wave: In, rows: In, marks: Marks, buffer: Out, thread: Thread) -> None:
    """Write the marked rows to the span of each left child, and the others to the right one's."""
    share, done = share_of(count_blocks(nodes, wave, signed(BLOCK)), thread), signed(0)
    for i in wave:
        n_blocks, first, stop, span = _own_blocks(nodes[i], share, done)
        counts = marks.n_left[done : done + n_blocks]
        n_left, n_before, n_own = sum(counts), sum(counts[:first]), sum(counts[first:stop])
        if first < stop:
            bits = marks.goes_left_bits[(done + first) * BLOCK // GROUP :]
            out = buffer[children_start(nodes, i) :]
            collect(rows, span.start, bits, signed(0), out[n_before:][:n_own])
            rights = out[n_left + first * BLOCK - n_before :]
            collect(rows, span.start, bits, signed(255), rights[: len(span) - n_own])
        if thread.number == 0:
            lay_out_children(nodes, i, n_left)
        done += n_blocks


@compiler.kernel
def list_left(columns: StoredColumns, splits: Splits, i: int, by_bin: Out, by_stored: Out) -> None:
    """What goes left at split i, for a device that marks the rows itself."""
    j = signed(splits.records[i]["feature"])
    list_left_bins(splits, i, columns.features[j], by_bin)
    list_stored_bins(columns, j, by_bin, by_stored)
