"""What the scans of a search share: its options, their scratch, and where results go."""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import Const, Out, inlined, serial
from gbjit.kernels.search.gain import (
    EPSILON,
    Parent,
    SplitParams,
    Sums,
    child_output,
    drops_features,
    rest_of,
)
from gbjit.kernels.tree.nodes import NO_SPLIT, NodeTable, Splits, list_left_bins

LANES = 4  # numerical features that are scanned at once


class Newton(NamedTuple):
    """The built-in gain."""

    params: SplitParams
    constrained: Const  # whether outputs are clipped, smoothed or bounded
    count_column: int  # of the histogram, if that counts rows; else 0


class Gains(NamedTuple):
    """Where the gain of every candidate is added, unless `values` is empty."""

    values: Out  # (1 or len(wave), n_bins, 2), laid out as by `split_gains`; -inf for none yet
    first_bin: int  # the place in a histogram where `values` begins
    floor: float  # only gains above it count


class Search(NamedTuple):
    table: NodeTable
    pool: Out  # (n_slots * n_bins, K): the histograms, one after another
    flat_pool: Out  # the same
    n_bins: int
    inherits: bool  # whether nodes have sums; if not, each feature's own bins give them
    gains: Gains
    best: Splits  # for each thread, for each node of the wave
    floats: Out  # each thread's scratch
    integers: Out


class Task(NamedTuple):
    """One thread's search of one node."""

    node: int
    first_bin: int  # where the node's histogram begins in the pool
    place: int  # in the wave
    best: int  # its entry in `Search.best`
    thread: int


@inlined
def bins_of(task: Task, feature: np.void) -> slice:
    """Where the node's bins of a feature lie in the pool."""
    first = task.first_bin + feature["first_bin"]
    return slice(first, first + feature["n_bins"])


@serial
def parent_of(search: Search, newton: Newton, task: Task, feature: np.void) -> Parent:
    node = search.table.nodes[task.node]
    grad, hess = search.table.sums[task.node, 0], search.table.sums[task.node, 1]
    n_rows = node["n_rows"]
    if not search.inherits:
        grad = hess = counted = 0.0
        bins = search.pool[bins_of(task, feature)]
        for b in range(len(bins)):
            grad, hess = grad + bins[b, 0], hess + bins[b, 1]
            counted += bins[b, newton.count_column]
        n_rows = counted if newton.count_column else n_rows
    sums = Sums(grad, hess + 2 * EPSILON, n_rows)
    return Parent(sums, node["output"], node["lower"], node["upper"])


@inlined
def drop_feature(search: Search, newton: Newton, task: Task, feature: np.void) -> None:
    """It has no allowed split in this node."""
    if drops_features(newton.params) and not len(search.gains.values):
        search.table.feature_masks[task.node, feature["column"]] = False


@inlined
def is_better(net_gain: float, gain: float, feature: int, split: np.void) -> bool:
    """Of equal gains, the lowest feature wins. So the order of the search does not matter."""
    if split["feature"] == NO_SPLIT:
        return True
    return (net_gain, gain, -feature) > (split["net_gain"], split["gain"], -split["feature"])


@serial
def record_sides(
    search: Search, newton: Newton, task: Task, left: Sums, l2: float, parent: Parent
) -> None:
    """Give the best split its sums and outputs."""
    split, sides = search.best.records[task.best], search.best.sides[task.best]
    side = left
    for s in range(2):
        sides[s, 0], sides[s, 1] = side.grad, side.hess - EPSILON
        output = child_output(side, l2, parent, newton.params)
        output = output if abs(output) < np.inf else 0.0  # no Hessian, no step
        if s:
            split["right_output"] = output
        else:
            split["left_output"] = output
        side = rest_of(parent.sums, left)


@serial
def add_gain(search: Search, task: Task, feature: np.void, b: int, side: int, gain: float) -> None:
    """For the candidate at a feature's bin b. Without a missing bin, it stands for both sides."""
    values = search.gains.values
    totals = values[task.place % len(values), feature["first_bin"] + b - search.gains.first_bin]
    for s in range(2):
        if gain > search.gains.floor and (s == side or feature["missing_bin"] < 0):
            totals[s] = gain if totals[s] == -np.inf else totals[s] + gain


@serial
def sum_sides(search: Search, i: int, feature: np.void, first_sum: int, goes_left: Out) -> None:
    """Add up the bins on each side of node i's split, for the statistics from `first_sum` on."""
    splits = search.table.splits
    first = search.table.nodes[i]["slot"] * search.n_bins + feature["first_bin"]
    bins = search.pool[first : first + feature["n_bins"]]
    list_left_bins(splits, i, feature, goes_left)
    for k in range(first_sum, bins.shape[1]):
        left = right = 0.0
        for b in range(len(bins)):
            if goes_left[b]:
                left += bins[b, k]
            else:
                right += bins[b, k]
        splits.sides[i, 0, k], splits.sides[i, 1, k] = left, right
