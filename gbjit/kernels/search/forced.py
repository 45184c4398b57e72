"""Splits that nodes are given without a search, as in an oblivious tree."""

import numpy as np

from gbjit.kernels.jit.compiler import In, inlined, kernel, signed
from gbjit.kernels.search.gain import EPSILON, Parent, Sums, child_output, clip
from gbjit.kernels.search.state import Newton, Search, sum_sides


@inlined
def _forced_output(sums: In, parent: Parent, newton: Newton, root_hess: float) -> float:
    # The sums of an empty side are rounding errors, whose ratio could be anything.
    noise = max(1e-9 * parent.sums.hess, 1e-13 * abs(root_hess), EPSILON)
    if sums[1] <= noise or sums[1] < newton.params.min_sum_hessian_in_leaf:
        return clip(0.0, parent.lower, parent.upper)
    n_rows = max(0.0, sums[1] * parent.sums.n_rows / parent.sums.hess)
    return child_output(
        Sums(sums[0], sums[1], n_rows), newton.params.lambda_l2, parent, newton.params
    )


@kernel
def complete_splits(search: Search, newton: Newton | None, features: In, wave: In) -> None:
    """Work out the sums and outputs of splits that were forced on the nodes, allowed or not."""
    table = search.table
    for i in wave:
        node, split, sides = table.nodes[i], table.splits.records[i], table.splits.sides[i]
        feature = features[split["feature"]]
        sum_sides(search, i, feature, signed(0), search.integers[0])
        if newton is not None:
            sums = Sums(np.nan, sides[0, 1] + sides[1, 1] + 2 * EPSILON, node["n_rows"])
            parent = Parent(sums, node["output"], node["lower"], node["upper"])
            left = _forced_output(sides[0], parent, newton, table.sums[0, 1])
            right = _forced_output(sides[1], parent, newton, table.sums[0, 1])
            if feature["monotone"] * (right - left) < 0:
                left = right = clip(node["output"], node["lower"], node["upper"])
            split["left_output"], split["right_output"] = left, right
