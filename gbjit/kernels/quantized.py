"""LightGBM's gradient discretizer, and small integers packed into words that one add updates.

A word is the sum of each field times 2**(bits * k). Sums of words are then words of sums, whatever
the signs, so long as each sum fits its bits.
"""

import numpy as np
from numba import prange

from gbjit.kernels.compiler import Columns, Const, In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.intrinsics import prefetch
from gbjit.kernels.sweeps import AHEAD


@serial
def _range_block(values: In, found: Out) -> None:
    low, high, total = np.inf, -np.inf, 0.0
    for i in range(len(values)):
        value = np.float64(values[i])
        low, high, total = min(low, value), max(high, value), total + 0 * value
    found[0], found[1] = low + total, high + total


@kernel
def value_range(values: In, blocks: In, found: Out) -> None:
    """found[b] gets the least and the greatest value of block b, or NaN unless all are finite."""
    for b in prange(len(blocks) - 1):
        _range_block(values[blocks[b] : blocks[b + 1]], found[b])


@serial
def _round_block(
    grad: In, hess: In, factors: In, noise: In, shift: int, start: int, stop: int, out: Out
) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        at = signed(i) + shift
        u = noise[unsigned(at - len(noise) if at >= len(noise) else at)]
        g, h = grad[i] * factors[0], hess[i] * factors[1]
        out[i, 0] = np.int32(np.copysign(abs(g) + u[0], g))
        out[i, 1] = np.int32(np.copysign(abs(h) + u[1], h))


@kernel
def discretize(
    grad: In, hess: In, factors: In, noise: In, shift: int, blocks: In, out: Out
) -> None:
    """Scale each row's pair, add its line of `noise`, rotated by `shift`, and cut toward zero."""
    for b in prange(len(blocks) - 1):
        _round_block(grad, hess, factors, noise, shift, blocks[b], blocks[b + 1], out)


@serial
def _pack_block(
    stats: Columns, rows: In | None, n_fields: Const, bits: int, start: int, stop: int, words: Out
) -> None:
    count = 1 << bits * len(stats) if n_fields > len(stats) else 0
    for i in range(unsigned(start), unsigned(stop)):
        if rows is not None:
            prefetch(stats[0], signed(rows[unsigned(min(signed(i) + AHEAD, len(rows) - 1))]))
        row, word = unsigned(i if rows is None else rows[i]), count
        for k in range(len(stats)):
            word += signed(stats[k][row]) << bits * k
        words[i] = word


@kernel
def pack_words(
    stats: Columns, rows: In | None, n_fields: Const, bits: int, n_blocks: int, words: Out
) -> None:
    """A word for each of `rows`, or of all. A field beyond the statistics counts the rows."""
    for b in prange(n_blocks):
        start, stop = len(words) * signed(b) // n_blocks, len(words) * (signed(b) + 1) // n_blocks
        _pack_block(stats, rows, n_fields, bits, start, stop, words)


@kernel
def unpack_words(words: In, n_fields: Const, bits: int, scales: In, out: Out) -> None:
    """Write each word's fields, times their scales, to `out`, which is flat."""
    half = 1 << bits - 1
    for i in range(len(words)):
        word = signed(words[i])
        for k in range(n_fields):
            field = ((word + half) & (2 * half - 1)) - half if k < n_fields - 1 else word
            out[i * n_fields + k] = field * scales[k]
            word = (word - field) >> bits
