"""LightGBM's random numbers, which must be matched draw for draw to get its bins and its trees."""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, kernel, shared, signed, unsigned

ROWS_PER_STREAM = 1024

_MULTIPLIER, _INCREMENT = 214013, 2531011


@shared
def next_state(state: int) -> int:
    return (_MULTIPLIER * state + _INCREMENT) & 0xFFFFFFFF


def advance(state: int, n_draws: int) -> int:
    """The state after so many draws, by the sum of a geometric series."""
    power = pow(_MULTIPLIER, n_draws, (_MULTIPLIER - 1) << 32)
    return (power * state + _INCREMENT * ((power - 1) // (_MULTIPLIER - 1))) % 2**32


@kernel
def flip_coins(chance: float, states: Out, heads: Out) -> None:
    """Give each row that chance. Each run of ROWS_PER_STREAM rows draws on its own state."""
    for stream in range(len(states)):
        state, own = signed(states[stream]), heads[stream * ROWS_PER_STREAM :][:ROWS_PER_STREAM]
        for i in range(len(own)):
            state = next_state(state)
            own[i] = (state >> 16 & 0x7FFF) < chance * 0x8000
        states[stream] = state


@kernel
def pick_others(is_top: In, n_top: int, n_others: int, states: Out, picked: Out) -> None:
    """For GOSS, mark `n_others` of the rows that are not among the top, on the same streams.

    Ties can make more than `n_top` rows top ones. Then fewer may be marked, as in LightGBM.
    """
    n_candidates = len(is_top) - n_top
    for row in range(len(is_top)):
        picked[row] = False
        if not is_top[row]:
            states[row // ROWS_PER_STREAM] = state = next_state(
                signed(states[row // ROWS_PER_STREAM])
            )
            picked[row] = (state >> 16 & 0x7FFF) / 0x8000 < np.float64(n_others) / n_candidates
            n_others, n_candidates = n_others - int(picked[row]), n_candidates - 1


@kernel
def pick_by_scanning(n_items: int, state: int, picked: Out) -> None:
    """Fill `picked` by giving each item in turn the chance that leaves the sample exact."""
    item = n_picked = 0
    while n_picked < len(picked):
        state = next_state(state)
        picked[unsigned(n_picked)] = item
        # draw / 2**15 < wanted / remaining, in integers: no rounding can change this test.
        draw = state >> 16 & 0x7FFF
        n_picked += int(draw * (n_items - item) < (len(picked) - n_picked) << 15)
        item += 1


@kernel
def pick_by_drawing(n_items: int, state: int, taken: Out, picked: Out) -> None:
    """Fill `picked`, unsorted, by Floyd's method. `taken` is one clear bit per item."""
    for i in range(len(picked)):
        newest = n_items - len(picked) + i
        state = next_state(state)
        item = (state & 0x7FFFFFFF) % (newest + 1)
        if signed(taken[item >> 3]) >> (item & 7) & 1:
            item = newest
        taken[item >> 3] |= 1 << (item & 7)
        picked[i] = item
