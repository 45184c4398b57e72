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

from typing import NamedTuple

import numpy as np
from numba import prange

from gbjit.kernels.binning import stores
from gbjit.kernels.binning.stores import StoredColumns, count_below, feature_bin
from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import prefetch
from gbjit.kernels.jit.marks import GROUP, MARKED_FIRST, N_SET
from gbjit.kernels.jit.vectors import load_vector, permute, store_vector
from gbjit.kernels.tree.nodes import NodeTable, Rows, Splits, list_left_bins
from gbjit.kernels.tree.tasks import share_of

AHEAD = 128  # rows between a prefetch and its use

BLOCK = np.dtype(
    [
        ("node", "i8"),
        ("start", "i8"),
        ("stop", "i8"),
        ("rows_before", "i8"),  # in the whole wave
        ("n_left", "i8"),
        ("left_target", "i8"),  # where its rows go
        ("right_target", "i8"),
    ]
)

_LANES = np.arange(GROUP, dtype=np.int32)


class Blocks(NamedTuple):
    records: Out  # BLOCKs
    goes_left_bits: Out  # a byte for every eight rows of each block


class Flags(NamedTuple):
    """Room for each thread to note what goes left."""

    by_bin: Out
    by_stored_bin: Out
    by_row: Out  # zeros between calls; only a multi-value store needs it


@inlined
def _mark_byte(stored: In, goes_left: In, rows: In | None, first: int, n_rows: int) -> int:
    bits = 0
    for lane in range(n_rows):
        row = first + lane
        if rows is not None:
            row = signed(rows[unsigned(row)])
        bits |= signed(goes_left[stored[unsigned(row)]]) << lane
    return bits


@serial
def mark_column(
    stored: In, goes_left: In, rows: In | None, start: int, stop: int, bits: Out
) -> int:
    """Set a bit for each row of a span whose stored bin goes left, and count them."""
    n_left = 0
    for first in range(start, stop, GROUP):
        if rows is not None:
            prefetch(rows, first + 4 * AHEAD)
            prefetch(stored, signed(rows[unsigned(min(first + AHEAD, stop - 1))]))
        if first + GROUP <= stop:  # so that the loop unrolls
            byte = _mark_byte(stored, goes_left, rows, first, signed(GROUP))
        else:
            byte = _mark_byte(stored, goes_left, rows, first, stop - first)
        bits[unsigned((first - start) >> 3)] = byte
        n_left += signed(N_SET[unsigned(byte)])
    return n_left


@serial
def _mark_entries(
    columns: StoredColumns, j: int, by_bin: In, rows: In | None, start: int, stop: int,
    flags: Out, by_row: Out, bits: Out,
) -> int:  # fmt: skip
    """For a multi-value feature, first flag the rows that part from its most frequent bin.

    That takes only the entries between the least row of the span and the greatest.
    """
    least, greatest = start, stop - 1
    if rows is not None:
        least, greatest = len(by_row), -1
        for i in range(unsigned(start), unsigned(stop)):
            least, greatest = min(least, signed(rows[i])), max(greatest, signed(rows[i]))
    index = columns.places[j]["index"]
    own = slice(columns.indptr[index], columns.indptr[index + 1])
    entry_rows, entry_bins = columns.entry_rows[own], columns.entry_bins[own]
    near = range(count_below(entry_rows, least), count_below(entry_rows, greatest + 1))
    flags[0] = by_bin[columns.features[j]["most_freq_bin"]]
    flags[1] = 1 - flags[0]
    for e in near:
        by_row[unsigned(entry_rows[e])] = by_bin[entry_bins[e]] ^ flags[0]
    n_left = mark_column(by_row, flags, rows, start, stop, bits)
    for e in near:
        by_row[unsigned(entry_rows[e])] = 0
    return n_left


@serial
def list_stored_bins(columns: StoredColumns, j: int, by_bin: In, by_stored_bin: Out) -> None:
    """From the feature's bins that go left, those of its group."""
    place = columns.places[j]
    n_bins = 256 if place["store"] == stores.NIBBLES else place["n_group_bins"]
    if n_bins == columns.features[j]["n_bins"] and not place["offset"]:  # it is stored as it is
        for b in range(n_bins):
            by_stored_bin[b] = by_bin[b]
    elif place["store"] != stores.ENTRIES:
        for stored in range(n_bins):
            by_stored_bin[stored] = by_bin[
                unsigned(feature_bin(stored, place, columns.features[j]))
            ]


@serial
def mark_span(
    columns: StoredColumns, j: int, by_bin: In, rows: In | None, start: int, stop: int,
    by_stored_bin: Out, by_row: Out, bits: Out,
) -> int:  # fmt: skip
    """`mark_column` for feature j, in whichever store it is."""
    store, group = columns.places[j]["store"], columns.places[j]["group"]
    if store == stores.ENTRIES:
        return _mark_entries(columns, j, by_bin, rows, start, stop, by_stored_bin, by_row, bits)
    if store == stores.WORDS:
        return mark_column(columns.words[group], by_stored_bin, rows, start, stop, bits)
    if store == stores.SHORTS:
        return mark_column(columns.shorts[group], by_stored_bin, rows, start, stop, bits)
    column = columns.nibbles[group] if store == stores.NIBBLES else columns.bytes[group]
    return mark_column(column, by_stored_bin, rows, start, stop, bits)


@serial
def collect(rows: In | None, start: int, bits: In, flip: int, out: Out) -> None:
    """Fill `out` with the rows whose bit is set, or with flip = 255, those whose bit is not."""
    i = filled = 0
    # Whole vectors are stored, and the lanes past the marked rows are overwritten next time.
    while filled + GROUP <= len(out):
        byte = signed(bits[unsigned(i >> 3)]) ^ flip
        if rows is None:
            group = load_vector(_LANES, 0, GROUP) + np.int32(start + i)
        else:
            group = load_vector(rows, start + i, GROUP)
        store_vector(out, filled, permute(group, load_vector(MARKED_FIRST, byte * GROUP, GROUP)))
        filled += signed(N_SET[unsigned(byte)])
        i += GROUP
    while filled < len(out):
        byte = (signed(bits[unsigned(i >> 3)]) ^ flip) >> (i & 7)
        out[filled] = start + i if rows is None else rows[start + i]
        filled += byte & 1
        i += 1 if byte else GROUP - (i & 7)


@serial
def _own_blocks(blocks: In, thread: int, n_threads: int) -> tuple[int, int]:
    """The range of blocks whose middles lie in a thread's share of the rows."""
    first = stop = 0
    if len(blocks):
        n_rows = blocks[-1]["rows_before"] + blocks[-1]["stop"] - blocks[-1]["start"]
        share = share_of(n_rows, thread, n_threads)
        for block in blocks:
            middle = block["rows_before"] + (block["stop"] - block["start"]) // 2
            first += middle < share.start
            stop += middle < share.stop
    return first, stop


@serial
def _mark_blocks(
    columns: StoredColumns, table: NodeTable, rows: Rows, blocks: Blocks, n_blocks: int,
    flags: Flags, thread: int, n_threads: int,
) -> None:  # fmt: skip
    by_bin, by_stored = flags.by_bin[thread], flags.by_stored_bin[thread]
    by_row = flags.by_row[thread]
    first, stop = _own_blocks(blocks.records[:n_blocks], thread, n_threads)
    for b in range(first, stop):
        block, bits = blocks.records[b], blocks.goes_left_bits[b]
        j = signed(table.splits.records[block["node"]]["feature"])
        if columns.places[j]["store"] == stores.UNUSED:  # another worker has it
            continue
        if b == first or block["node"] != blocks.records[b - 1]["node"]:
            list_left_bins(table.splits, block["node"], columns.features[j], by_bin)
            list_stored_bins(columns, j, by_bin, by_stored)
        start, end = block["start"], block["stop"]
        if rows.are_all:
            n_left = mark_span(columns, j, by_bin, None, start, end, by_stored, by_row, bits)
        else:
            n_left = mark_span(
                columns, j, by_bin, rows.numbers, start, end, by_stored, by_row, bits
            )
        block["n_left"] = n_left


@serial
def _cut_into_blocks(nodes: In, wave: In, block_rows: int, blocks: Out) -> int:
    n_blocks = n_rows = 0
    for i in wave:
        for start in range(nodes[i]["start"], nodes[i]["stop"], block_rows):
            block = blocks[n_blocks]
            block["node"] = i
            block["start"], block["stop"] = start, min(start + block_rows, nodes[i]["stop"])
            block["rows_before"] = n_rows
            n_rows += block["stop"] - start
            n_blocks += 1
    return n_blocks


@kernel
def mark_rows(
    columns: StoredColumns, table: NodeTable, wave: In, rows: Rows, blocks: Blocks, flags: Flags,
    n_threads: int,
) -> int:  # fmt: skip
    """Cut the nodes into blocks, mark the rows that go left in each, and return how many blocks."""
    n_blocks = _cut_into_blocks(
        table.nodes, wave, 8 * blocks.goes_left_bits.shape[1], blocks.records
    )
    for thread in prange(n_threads):
        _mark_blocks(columns, table, rows, blocks, n_blocks, flags, signed(thread), n_threads)
    return n_blocks


@serial
def _lay_out_children(nodes: Out, wave: In, blocks: Out) -> None:
    """Give the children their spans, and each block its two targets in them."""
    half, b = nodes[0]["stop"], 0
    for i in wave:
        parent = nodes[i]
        left, right = nodes[parent["left"]], nodes[parent["left"] + 1]
        shift = 0 if i == 0 else half if parent["depth"] % 2 else -half
        left["start"] = left["stop"] = parent["start"] + shift
        first = b
        while b < len(blocks) and blocks[b]["node"] == i:
            blocks[b]["left_target"] = left["stop"]
            left["stop"] += blocks[b]["n_left"]
            b += 1
        right["start"] = right["stop"] = left["stop"]
        for block in blocks[first:b]:
            block["right_target"] = right["stop"]
            right["stop"] += block["stop"] - block["start"] - block["n_left"]
        left["n_rows"] = left["stop"] - left["start"]
        right["n_rows"] = right["stop"] - right["start"]


@serial
def _place_blocks(
    rows: Rows, blocks: Blocks, n_blocks: int, buffer: Out, thread: int, n_threads: int
) -> None:
    first, stop = _own_blocks(blocks.records[:n_blocks], thread, n_threads)
    for b in range(first, stop):
        block = blocks.records[b]
        n_right = block["stop"] - block["start"] - block["n_left"]
        for flip in range(0, 256, 255):  # the left rows, then the right ones
            target = block["right_target"] if flip else block["left_target"]
            out = buffer[target : target + (n_right if flip else block["n_left"])]
            if rows.are_all:
                collect(None, block["start"], blocks.goes_left_bits[b], flip, out)
            else:
                collect(rows.numbers, block["start"], blocks.goes_left_bits[b], flip, out)


@kernel
def place_rows(
    nodes: Out, wave: In, rows: Rows, blocks: Blocks, n_blocks: int, buffer: Out, n_threads: int
) -> None:
    """Write the marked rows to the spans of the children. Each block owns its two targets."""
    _lay_out_children(nodes, wave, blocks.records[:n_blocks])
    for thread in prange(n_threads):
        _place_blocks(rows, blocks, n_blocks, buffer, signed(thread), n_threads)


@kernel
def list_left(
    columns: StoredColumns, splits: Splits, i: int, by_bin: Out, by_stored_bin: Out
) -> None:
    """What goes left at split i, for a device that marks the rows itself."""
    j = signed(splits.records[i]["feature"])
    list_left_bins(splits, i, columns.features[j], by_bin)
    list_stored_bins(columns, j, by_bin, by_stored_bin)
