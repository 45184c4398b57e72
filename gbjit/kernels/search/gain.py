"""What a leaf outputs and scores under LightGBM's regularisers.

The order of operations is LightGBM's too: a change in the last bit can pick another split.
"""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import Const, shared

# LightGBM pads Hessian sums with this. It is a float32 there, and its bits matter.
EPSILON = float(np.float32(1e-15))


class SplitParams(NamedTuple):
    """LightGBM's options for a split, with its defaults. All are floats, to have one type."""

    lambda_l1: float = 0.0
    lambda_l2: float = 0.0
    max_delta_step: float = 0.0
    path_smooth: float = 0.0
    min_gain_to_split: float = 0.0
    min_data_in_leaf: float = 20.0
    min_sum_hessian_in_leaf: float = 1e-3
    max_cat_to_onehot: float = 4.0
    max_cat_threshold: float = 32.0
    min_data_per_group: float = 100.0
    cat_smooth: float = 10.0
    cat_l2: float = 10.0


class Node(NamedTuple):
    """The leaf that is being split. Its children's outputs must lie in lower..upper."""

    grad: float
    hess: float
    n_rows: float
    output: float
    lower: float
    upper: float


@shared
def _shrunk(grad: float, rules: SplitParams) -> float:
    return grad - min(max(grad, -rules.lambda_l1), rules.lambda_l1)


@shared
def own_output(grad: float, hess: float, l2: float, rules: SplitParams) -> float:
    """The Newton step, clipped."""
    output, limit = -_shrunk(grad, rules) / (hess + l2), rules.max_delta_step
    return min(max(output, -limit), limit) if limit > 0 else output


def lone_output(grad: float, hess: float, rules: SplitParams) -> float:
    """The same for a leaf by itself, which may have no Hessian."""
    return own_output(grad, hess, rules.lambda_l2, rules) if hess + rules.lambda_l2 else 0.0


@shared
def smoothed(output: float, n_rows: float, node: Node, rules: SplitParams) -> float:
    if rules.path_smooth <= EPSILON:
        return output
    weight = n_rows / rules.path_smooth
    return output * weight / (weight + 1) + node.output / (weight + 1)


@shared
def child_output(
    grad: float, hess: float, n_rows: float, l2: float, node: Node, rules: SplitParams
) -> float:
    output = smoothed(own_output(grad, hess, l2, rules), n_rows, node, rules)
    return min(max(output, node.lower), node.upper)


@shared
def best_score(grad: float, hess: float, l2: float, rules: SplitParams) -> float:
    """Twice the loss that an unconstrained Newton step saves."""
    return _shrunk(grad, rules) * _shrunk(grad, rules) / (hess + l2)


@shared
def score_at(output: float, grad: float, hess: float, l2: float, rules: SplitParams) -> float:
    """The same, for any other output."""
    return -(2 * _shrunk(grad, rules) * output + (hess + l2) * output * output)


@shared
def unsplit_score(
    node: Node, is_categorical: bool, constrained: Const, rules: SplitParams
) -> float:
    """The score that a split must beat."""
    l2, is_smoothed = rules.lambda_l2, rules.path_smooth > EPSILON
    if not (constrained and (is_smoothed or rules.max_delta_step > 0)):
        return best_score(node.grad, node.hess, l2, rules)
    output = smoothed(own_output(node.grad, node.hess, l2, rules), node.n_rows, node, rules)
    if is_categorical and is_smoothed:
        output = node.output
    return score_at(output, node.grad, node.hess, l2, rules)
