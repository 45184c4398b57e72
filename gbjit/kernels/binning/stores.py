"""What the cells of a store mean, and reading features' bins back from them.

A line holds one or more features, its members. A member's bin b is the slot first_slot + b.

dense         slots  a0 a1 a2 a3           a cell is the bin
4-bit         slots  a0...a15 b0...b15     a cell is a's bin, plus 16 times b's
bundle        slots  -  a1 a2 b1 c0 c1     a cell names the one member that is outside its most
multi-value   the same                     frequent bin, if any; here, a row has a cell for each

A most frequent bin is never read from its slot. So if it is bin 0, the slot before serves for it.
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned

NIBBLE_SLOTS = 16

UNUSED, BYTES, SHORTS, WORDS, NIBBLES, ENTRIES = range(6)  # the stores

PLACE = np.dtype(
    [
        ("store", "i4"),
        ("line", "i4"),
        ("first_slot", "i4"),
        ("n_slots", "i4"),  # of its line
        ("member", "i4"),  # its number in the store
    ]
)


@inlined
def read_cells(cells: In, place: np.void, feature: np.void, bins: Out) -> None:
    first_slot, n_bins, usual = (
        signed(place["first_slot"]),
        feature["n_bins"],
        feature["most_frequent"],
    )
    shift, mask = 0, -1
    if place["store"] == NIBBLES:
        shift, mask, first_slot = first_slot // 4, NIBBLE_SLOTS - 1, 0
    for i in range(len(bins)):
        b = (signed(cells[i]) >> shift & mask) - first_slot
        bins[i] = b if (b >= 0) & (b < n_bins) else usual


@kernel
def read_columns(columns: In, start: int, places: In, features: In, lines: In, out: Out) -> None:
    """Fill out[lines[f]] with each feature's bins, from the row `start` on."""
    for f in range(len(places)):
        read_cells(columns[places[f]["line"], start:], places[f], features[f], out[lines[f]])


@serial
def count_below(rows: In, row: int) -> int:
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
    return low


@serial
def spread(rows: In, bins: In, start: int, first_slot: int, cells: Out) -> None:
    """Write one feature's entries to the cells of the rows from `start` on."""
    for i in range(count_below(rows, start), count_below(rows, start + len(cells))):
        cells[unsigned(rows[unsigned(i)] - start)] = first_slot + signed(bins[unsigned(i)])


@kernel
def spread_entries(
    indptr: In, rows: In, bins: In, chosen: In, start: int, first_slots: In, lines: In, out: Out
) -> None:
    """`spread` the chosen features of a CSC matrix, each to its line of `out`."""
    for f in range(len(chosen)):
        own = slice(indptr[chosen[f]], indptr[chosen[f] + 1])
        spread(rows[own], bins[own], start, first_slots[f], out[lines[f]])
