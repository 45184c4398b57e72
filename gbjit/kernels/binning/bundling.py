"""Exclusive feature bundling, on all the rows, so that no value is ever lost.

Each row has a bit for each of 64 open bundles, set if a feature of it uses the row. One pass over a
feature's rows thus finds every open bundle that it fits.
"""

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned

N_OPEN = 64
BUNDLE, N_SLOTS, LAST_FEATURE, N_FIELDS = range(4)  # of an open bundle


@serial
def _toggle(rows: In, seat: int, taken: Out) -> None:
    for i in range(len(rows)):
        taken[unsigned(rows[i])] ^= signed(1) << seat  # with the JIT off, too, bit 63 is the sign


@serial
def _first_that_fits(rows: In, room: int, seats: In, taken: In) -> int:
    blocked = 0
    for seat in range(N_OPEN):
        blocked |= signed(seats[N_SLOTS, seat] > room) << seat
    for i in range(len(rows)):
        blocked |= taken[unsigned(rows[i])]
        if blocked == -1:
            break
    seat = 0
    while seat < N_OPEN and blocked >> seat & 1:
        seat += 1
    return seat


@kernel
def first_fit(
    indptr: In, rows: In, sizes: In, max_slots: int, order: In, taken: Out, seats: Out,
    previous: Out, bundles: Out,
) -> None:  # fmt: skip
    """Put the features of a CSC matrix, in `order`, each in the first open bundle that it fits.

    If there is none, the oldest is closed to make room. `bundles` gets their numbers, and
    `previous` links their features. `taken` (int64, one for each row) and `seats` start as zeros.
    """
    n_bundles = 0
    for f in order:
        own = rows[indptr[f] : indptr[f + 1]]
        seat = _first_that_fits(own, max_slots - sizes[f], seats, taken)
        if seat == N_OPEN:
            seat = n_bundles % N_OPEN
            feature = seats[LAST_FEATURE, seat]
            seats[N_SLOTS, seat] = 0
            while feature >= 0:
                _toggle(rows[indptr[feature] : indptr[feature + 1]], seat, taken)
                feature = previous[feature]
        if not seats[N_SLOTS, seat]:
            seats[BUNDLE, seat], seats[LAST_FEATURE, seat] = n_bundles, -1
            n_bundles += 1
        _toggle(own, seat, taken)
        bundles[f], previous[f] = seats[BUNDLE, seat], seats[LAST_FEATURE, seat]
        seats[N_SLOTS, seat] += sizes[f]
        seats[LAST_FEATURE, seat] = f
