"""What a leaf outputs and what a split scores, under LightGBM's regularisers.

Each formula takes numbers, or vectors with a lane for each of several features. So it says `where`
for `if`, unless it tests a parameter. The order of operations is LightGBM's: a change in the last
bit can pick another split.
"""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import Const, formula
from gbjit.kernels.jit.vectors import Lanes, trunc, where

# LightGBM pads Hessian sums with this. It is a float32 there, and its bits matter.
EPSILON = float(np.float32(1e-15))


class SplitParams(NamedTuple):
    """LightGBM's options for a split, with its defaults. A grower takes each field by its name."""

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


class Sums(NamedTuple):
    """Of a node, or of one side of a split. As in LightGBM, a side's rows are an estimate."""

    grad: Lanes
    hess: Lanes
    n_rows: Lanes


class Parent(NamedTuple):
    """The node that is being split. Its children's outputs must lie in lower..upper."""

    sums: Sums
    output: float
    lower: float
    upper: float


@formula
def split_score(
    scanned: Sums, rest: Sums, monotone: Lanes, l2: float, parent: Parent, params: SplitParams,
    constrained: Const,
) -> Lanes:  # fmt: skip
    """Both sides' scores, added up, or -inf to rule the split out. Every candidate comes here.

    With monotone = 1 `rest` must not output less than `scanned`; with -1, not more.
    """
    if constrained:
        scanned_output = child_output(scanned, l2, parent, params)
        rest_output = child_output(rest, l2, parent, params)
        score = score_at(scanned_output, scanned, l2, params)
        score = score + score_at(rest_output, rest, l2, params)
        score = where(monotone * (rest_output - scanned_output) < 0, -np.inf, score)
    else:
        score = best_score(scanned, l2, params) + best_score(rest, l2, params)
    return score


@formula
def favoured(net_gain: float, monotone: int) -> float:
    """A constrained feature wins a tie, as LightGBM's factor for it is just over 1."""
    return net_gain * (1 + EPSILON) if monotone else net_gain


@formula
def drops_features(params: SplitParams) -> bool:
    """Whether a feature with no allowed split in a node is left out below it, as in LightGBM."""
    return True


@formula
def is_too_small(side: Sums, params: SplitParams) -> Lanes:
    """A scan passes over such a scanned side, and ends when the rest is such."""
    return (side.n_rows < params.min_data_in_leaf) | (side.hess < params.min_sum_hessian_in_leaf)


@formula
def score_to_beat(
    parent: Parent, is_categorical: bool | np.bool_, params: SplitParams, constrained: Const
) -> Lanes:
    """That of the unsplit node, plus min_gain_to_split."""
    sums, l2 = parent.sums, params.lambda_l2
    is_smoothed = params.path_smooth > EPSILON
    if not (constrained and (is_smoothed or params.max_delta_step > 0)):
        return best_score(sums, l2, params) + params.min_gain_to_split
    if is_categorical and is_smoothed:
        return score_at(parent.output, sums, l2, params) + params.min_gain_to_split
    output = _smoothed(newton_step(sums, l2, params), sums, parent, params)
    return score_at(output, sums, l2, params) + params.min_gain_to_split


@formula
def best_score(sums: Sums, l2: float, params: SplitParams) -> Lanes:
    """Twice the loss that an unconstrained Newton step saves."""
    grad = _shrunk(sums.grad, params)
    return grad * grad / (sums.hess + l2)


@formula
def score_at(output: Lanes, sums: Sums, l2: float, params: SplitParams) -> Lanes:
    """The same, for any other output."""
    return -(2 * _shrunk(sums.grad, params) * output + (sums.hess + l2) * output * output)


@formula
def newton_step(sums: Sums, l2: float, params: SplitParams) -> Lanes:
    output = -_shrunk(sums.grad, params) / (sums.hess + l2)
    if params.max_delta_step > 0:
        return clip(output, -params.max_delta_step, params.max_delta_step)
    return output


def leaf_output(grad: Lanes, hess: Lanes, params: SplitParams) -> Lanes:
    """The step of a leaf by itself, which is 0 if it has no Hessian. For Python."""
    is_flat = hess + params.lambda_l2 == 0
    step = newton_step(Sums(grad, where(is_flat, np.inf, hess), 0.0), params.lambda_l2, params)
    return where(is_flat, 0.0, step)


@formula
def child_output(side: Sums, l2: float, parent: Parent, params: SplitParams) -> Lanes:
    """The value that this side's leaf gets, before the learning rate."""
    output = _smoothed(newton_step(side, l2, params), side, parent, params)
    return clip(output, parent.lower, parent.upper)


@formula
def estimate_rows(hess: Lanes, parent: Sums) -> Lanes:
    """The rows of one bin, from its share of the Hessian."""
    return trunc(hess * (parent.n_rows / parent.hess) + 0.5)


@formula
def with_bin(side: Sums, grad: Lanes, hess: Lanes, parent: Sums) -> Sums:
    return Sums(side.grad + grad, side.hess + hess, side.n_rows + estimate_rows(hess, parent))


@formula
def rest_of(parent: Sums, side: Sums) -> Sums:
    return Sums(parent.grad - side.grad, parent.hess - side.hess, parent.n_rows - side.n_rows)


@formula
def clip(value: Lanes, lower: float, upper: float) -> Lanes:
    return where(value < lower, lower, where(value > upper, upper, value))


@formula
def _shrunk(grad: Lanes, params: SplitParams) -> Lanes:
    if params.lambda_l1 > 0:
        return grad - clip(grad, -params.lambda_l1, params.lambda_l1)
    return grad


@formula
def _smoothed(output: Lanes, sums: Sums, parent: Parent, params: SplitParams) -> Lanes:
    if params.path_smooth <= EPSILON:
        return output
    weight = sums.n_rows / params.path_smooth
    return output * weight / (weight + 1) + parent.output / (weight + 1)
