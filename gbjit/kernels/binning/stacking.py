"""Copying a batch's binned entries to their places among those of the whole table."""

from gbjit.kernels.jit.compiler import In, Out, kernel


@kernel
def place_entries(
    indptr: In, rows: In, bins: In, first_row: int, starts: In, all_rows: Out, all_bins: Out
) -> None:
    """Feature f's entries go to starts[f] and on, with their rows counted from `first_row`."""
    for f in range(len(starts)):
        own_rows, own_bins = rows[indptr[f] : indptr[f + 1]], bins[indptr[f] :]
        new_rows, new_bins = all_rows[starts[f] :], all_bins[starts[f] :]
        for k in range(len(own_rows)):
            new_rows[k] = own_rows[k] + first_row
            new_bins[k] = own_bins[k]
