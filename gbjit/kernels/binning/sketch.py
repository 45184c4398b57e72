"""A weighted quantile sketch, after Greenwald and Khanna, and the cuts that it gives.

A column's summary lists some of its distinct values in order, always with the least and the
greatest. BELOW is at least the weight of all smaller values, and UPTO at most the weight of those
and the value itself. So the weight that lies unlisted between two neighbours is at most the second
one's BELOW minus the first one's UPTO: their gap.

Merging sorted values into a summary widens no gap, and an entry is dropped only if the gap that it
leaves is within SLACK. The error therefore does not grow with the number of merges.

These kernels are serial. They run in Python threads, between NumPy's sorts.
"""

import numpy as np

from gbjit.kernels.binning.encoding import BATCH, as_xgboost_reads
from gbjit.kernels.jit.compiler import In, Out, kernel, serial, unsigned

VALUE, BELOW, UPTO = range(3)
SLACK = 0.25  # the widest gap, in average bins


@kernel
def gather_columns(table: In, missing: np.float32, columns: Out, counts: Out, faults: Out) -> None:
    """Copy column j to columns[j], with a NaN that sorts last for each missing value.

    Adds the other values to `counts`, and the infinite ones among them to `faults`.
    """
    for first in range(0, len(table), BATCH):
        for j in range(table.shape[1]):
            column = columns[j, first : first + BATCH]
            n_present = 0
            n_infinite = 0
            for i in range(len(column)):
                column[i] = table[unsigned(first + i), unsigned(j)]
            for i in range(len(column)):  # apart from the strided loop, so that it vectorises
                value = as_xgboost_reads(column[i], missing)
                column[i] = value if value == value else np.float32(np.nan)
                n_present += int(value == value)
                n_infinite += int(abs(value) == np.float32(np.inf))
            counts[j] += n_present
            faults[j] += n_infinite


@serial
def _merge(
    old: In, values: In, weights: In | None, start: int, stop: int, slack: float, out: Out
) -> int:
    """Returns the number of entries, or -1 if `out` is too short for them."""
    i, k, n = 0, start, 0
    old_upto = new_upto = 0.0  # the weight that each side has passed
    last_upto = kept_upto = -np.inf  # of the last entry of `out`, and of the one before it
    while i < len(old) or k < stop:
        old_value = old[unsigned(i), VALUE] if i < len(old) else np.inf
        value = min(old_value, np.float64(values[unsigned(k)])) if k < stop else old_value
        below = new_upto + (old[unsigned(i), BELOW] if i < len(old) else old_upto)
        weight = 0.0
        while k < stop and values[unsigned(k)] == value:
            weight += 1.0 if weights is None else weights[unsigned(k)]
            k += 1
        if value == old_value:
            old_upto = old[unsigned(i), UPTO]
            i = i + 1
        elif weight == 0:
            continue
        if below - kept_upto > slack:  # the last entry is needed; otherwise this one replaces it
            if n == len(out):
                return -1
            kept_upto = last_upto
            n = n + 1
        new_upto += weight
        last_upto = old_upto + new_upto
        at = unsigned(n - 1)
        out[at, VALUE], out[at, BELOW], out[at, UPTO] = value, below, last_upto
    return n


@serial
def _total(old: In, weights: In | None, start: int, stop: int) -> float:
    total = old[len(old) - 1, UPTO] if len(old) else 0.0
    if weights is None:
        return total + (stop - start)
    for k in range(start, stop):
        total += weights[unsigned(k)]
    return total


@kernel
def absorb(
    indptr: In,
    entries: In,
    starts: In,
    stops: In,
    values: In,
    weights: In | None,
    max_bin: int,
    new_indptr: Out,
    new_entries: Out,
) -> None:
    """Merge the sorted, finite values[starts[j]:stops[j]] into the summary of each column j.

    A value without weight is left out. `new_entries` needs room for all of both sides.
    """
    at = new_indptr[0] = 0
    for j in range(len(starts)):
        old = entries[indptr[j] : indptr[j + 1]]
        out = new_entries[at:]
        # Up to 2 * max_bin + 1 distinct values are all kept, so their quantiles are exact.
        n = _merge(old, values, weights, starts[j], stops[j], -np.inf, out[: 2 * max_bin + 1])
        if n < 0:
            slack = SLACK * _total(old, weights, starts[j], stops[j]) / max_bin
            n = _merge(old, values, weights, starts[j], stops[j], slack, out)
        at = new_indptr[j + 1] = at + n


@serial
def _choose(summary: In, max_bin: int, out: Out) -> int:
    size, n, i = len(summary), 0, 1
    while i < size and n < max_bin - 1:
        # Cut k is the first value past k average bins, or else the next after the last cut.
        if size <= max_bin or summary[i, UPTO] * max_bin > (n + 1) * summary[size - 1, UPTO]:
            out[n] = summary[i, VALUE]
            n += 1
        i += 1
    out[n] = summary[size - 1, VALUE] if size else 0.0
    return n + 1


@kernel
def choose_cuts(indptr: In, entries: In, max_bin: int, cut_ptr: Out, cuts: Out) -> None:
    """Write each column's inner cuts and then its greatest value, or 0: `max_bin` at most."""
    at = cut_ptr[0] = 0
    for j in range(len(indptr) - 1):
        at = cut_ptr[j + 1] = at + _choose(entries[indptr[j] : indptr[j + 1]], max_bin, cuts[at:])
