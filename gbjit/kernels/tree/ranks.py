"""A stable sort by falling key, which neither allocates nor branches on the keys."""

from gbjit.kernels.jit.compiler import In, Out, serial, signed, unsigned

SHORT_RUN = 128  # items that are ranked faster by counting than by merging


@serial
def rank_stably(keys: In, start: int, stop: int, spare: Out, order: Out) -> None:
    """Fill order[start:stop] with those numbers, sorted. `spare` is as long. NaNs go anywhere."""
    run = SHORT_RUN
    for first in range(start, stop, run):
        items = range(unsigned(first), unsigned(min(first + run, stop)))
        spare[: len(items)] = 0  # for each rank, the earlier items that tie for it
        for item in items:
            rank = 0
            for other in items:
                rank += (not keys[other] <= keys[item]) & (keys[item] == keys[item])
            order[first + rank + spare[rank]] = item
            spare[rank] += 1
    while run < stop - start:
        for first in range(start, stop - run, 2 * run):
            for at in range(run):
                spare[at] = order[first + at]
            a, b, end = 0, first + run, min(first + 2 * run, stop)
            while a < run:
                earlier = spare[unsigned(a)]
                later = order[unsigned(b)] if b < end else earlier
                takes_later = signed(keys[later] > keys[earlier])
                order[unsigned(a + b - run)] = later if takes_later else earlier
                a, b = a + 1 - takes_later, b + takes_later
        run *= 2
