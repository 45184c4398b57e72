"""LightGBM's row sampler, which must be matched draw for draw to get its bins."""

from gbjit.kernels.compiler import Out, kernel, serial, signed, unsigned


@serial
def _advance(state: int) -> int:
    return (214013 * state + 2531011) & 0xFFFFFFFF


@kernel
def pick_by_scanning(n_items: int, state: int, picked: Out) -> None:
    """Fill `picked` by giving each item in turn the chance that leaves the sample exact."""
    item = n_picked = 0
    while n_picked < len(picked):
        state = _advance(state)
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
        state = _advance(state)
        item = (state & 0x7FFFFFFF) % (newest + 1)
        if signed(taken[item >> 3]) >> (item & 7) & 1:
            item = newest
        taken[item >> 3] |= 1 << (item & 7)
        picked[i] = item
