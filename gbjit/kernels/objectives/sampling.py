"""LightGBM's random numbers, which must be matched draw for draw to get its bins and its trees."""

import numpy as np

from gbjit.kernels.jit.compiler import Out, Thread, kernel, parallel, shared, signed, unsigned
from gbjit.kernels.tree.tasks import own_range

ROWS_PER_STREAM = 1024

_MULTIPLIER = 214013
_INCREMENT = 2531011


@shared
def next_state(state: int) -> int:
    return (_MULTIPLIER * state + _INCREMENT) & 0xFFFFFFFF


def advance(state: int, n_draws: int) -> int:
    """Return the state after so many draws, by the sum of a geometric series."""
    power = pow(_MULTIPLIER, n_draws, (_MULTIPLIER - 1) << 32)
    return (power * state + _INCREMENT * ((power - 1) // (_MULTIPLIER - 1))) % 2**32


@parallel
def flip_coins(chance: float, states: Out, heads: Out, thread: Thread) -> None:
    """Give each row that chance. Each run of ROWS_PER_STREAM rows draws on its own state."""
    for stream in own_range(len(states), thread):
        state, own = signed(states[stream]), heads[signed(stream) * ROWS_PER_STREAM :]
        for row in range(min(ROWS_PER_STREAM, len(own))):
            state = next_state(state)
            own[row] = state >> 16 & 0x7FFF < chance * 0x8000
        states[stream] = state


@kernel
def pick_others(
    n_top: int, factor: float, states: Out, others: Out, is_kept: Out, stats: Out
) -> None:
    """For GOSS, keep some rows beside the top ones, and multiply their `stats` by `factor`.

    `is_kept` starts with the top rows. `others` has room for one more row than is wanted. If ties
    make more than `n_top` rows top ones, fewer may be kept, as in LightGBM. A row's chance depends
    on all the draws before it, so this is serial.
    """
    n_wanted = len(others) - 1
    n_candidates = len(is_kept) - n_top
    for stream in range(len(states)):
        state = signed(states[stream])
        start = stream * ROWS_PER_STREAM
        for row in range(unsigned(start), unsigned(min(start + ROWS_PER_STREAM, len(is_kept)))):
            is_candidate = 1 - signed(is_kept[row])
            state = next_state(state) if is_candidate else state
            draw = state >> 16 & 0x7FFF
            others[unsigned(n_wanted)] = row  # it is overwritten unless it is picked
            # draw / 2**15 < wanted / candidates, in integers: no rounding can change this test.
            n_wanted -= is_candidate & signed(draw * n_candidates < n_wanted << 15)
            n_candidates -= is_candidate
        states[stream] = state
    for at in range(n_wanted + 1, len(others)):
        other = others[at]
        is_kept[other] = True
        for output in range(len(stats)):
            stats[output, other, 0] *= np.float32(factor)
            stats[output, other, 1] *= np.float32(factor)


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
