"""The loop of a metric that NumPy has no fast way to run."""

from gbjit.kernels.jit.compiler import In, Out, kernel, unsigned


@kernel
def count_ordered_pairs(positives: In, negatives: In, count: Out) -> None:
    """Count the pairs whose positive scores higher, and half of the ties. Both are ascending."""
    n_below = n_not_above = doubled = 0
    for score in positives:
        while n_below < len(negatives) and negatives[unsigned(n_below)] < score:
            n_below += 1
        n_not_above = max(n_not_above, n_below)
        while n_not_above < len(negatives) and negatives[unsigned(n_not_above)] == score:
            n_not_above += 1
        doubled += n_below + n_not_above
    count[0] = doubled / 2
