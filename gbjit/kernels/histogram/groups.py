"""From a histogram for each group to one whose bins hold all the groups' sums."""

from gbjit.kernels.jit.compiler import In, Out, Thread, parallel, unsigned
from gbjit.kernels.tree.tasks import own_range

BATCH = 32  # bins, which stay in cache while every group visits them


@parallel
def interleave(by_group: In, n_stats: int, hist: Out, thread: Thread) -> None:
    """by_group[g, b, k] goes to hist[b, g * n_stats + k]. A count after them is added up."""
    n_groups, n_bins, n_sums = by_group.shape
    for batch in own_range(-(-n_bins // BATCH), thread):
        bins = range(batch * BATCH, min((batch + 1) * BATCH, n_bins))
        for g in range(n_groups):
            for b in bins:
                sums, line = by_group[g, unsigned(b)], hist[unsigned(b)]
                for k in range(n_stats):
                    line[unsigned(g * n_stats + k)] = sums[k]
                if n_sums > n_stats:
                    line[-1] = sums[n_stats] + (line[-1] if g else 0)
