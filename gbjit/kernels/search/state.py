"""What the scans of a search share: its options, their scratch, and where results go."""

from typing import Any, NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import Const, In, Out, inlined, serial
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.search import gain as rules
from gbjit.kernels.search.gain import EPSILON, Parent, Sums
from gbjit.kernels.tree.nodes import NO_SPLIT, NodeTable, Splits, copy, list_left_bins

BEST, TABLE, FORCED = range(3)


class Goal(Struct):
    """What a search is for: each node's BEST split, or else the gains that lie above `floor`.

    These are added to a TABLE of `gains`; or one candidate's goes to a split that is FORCED.
    """

    kind: int
    gains: Out  # (n_bins, 2), laid out as by `split_gains`; -inf for none yet
    forced: int  # the candidate's place in such a table, when that is flat
    floor: float


class Search(Struct):
    goal: Goal
    table: NodeTable
    pool: Out  # (n_slots * n_bins, K): the histograms, one after another
    flat_pool: Out  # the same
    n_bins: int
    features: In  # every FEATURE
    inherits: bool  # whether nodes have sums; if not, each feature's own bins give them
    best: Splits  # for each thread, for each node of the wave
    # For the built-in gain:
    params: Any  # SplitParams; None with a user's gain
    constrained: Const  # whether outputs are clipped, smoothed or bounded
    count_column: int  # of the histogram, if that counts rows; else 0
    # Each thread's scratch:
    lanes: Out
    floats: Out
    integers: Out


class Task(NamedTuple):
    """One thread's search of one node."""

    node: int
    first_bin: int  # where the node's histogram begins in the pool
    best: int  # its entry in `Search.best`
    thread: int


@inlined
def bins_of(task: Task, feature: np.void) -> slice:
    first = task.first_bin + feature["first_bin"]
    return slice(first, first + feature["n_bins"])


@serial
def parent_of(search: Search, task: Task, feature: np.void) -> Parent:
    node = search.table.nodes[task.node]
    grad, hess = search.table.sums[task.node, 0], search.table.sums[task.node, 1]
    n_rows = node["n_rows"]
    if not search.inherits:
        grad = hess = counted = 0.0
        bins = search.pool[bins_of(task, feature)]
        for b in range(len(bins)):
            grad, hess = grad + bins[b, 0], hess + bins[b, 1]
            counted += bins[b, search.count_column]
        n_rows = counted if search.count_column else n_rows
    sums = Sums(grad, hess + 2 * EPSILON, n_rows)
    return Parent(sums, node["output"], node["lower"], node["upper"])


@inlined
def drop_feature(search: Search, task: Task, j: int) -> None:
    """It has no allowed split in this node."""
    if rules.drops_features(search.params) and search.goal.kind == BEST:
        search.table.feature_masks[task.node, j] = False


@inlined
def is_better(net_gain: float, gain: float, feature: int, split: np.void) -> bool:
    """Of equal gains the lowest feature wins, in any order. Within one, its scan has decided."""
    if split["feature"] == NO_SPLIT or split["feature"] == feature:
        return True
    return (net_gain, gain, -feature) > (split["net_gain"], split["gain"], -split["feature"])


@serial
def write_split(
    split: np.void, feature: np.void, threshold: int, default_left: Any, net_gain: float,
    gain: float,
) -> None:  # fmt: skip
    split["feature"], split["is_categorical"] = feature["column"], feature["is_categorical"]
    split["threshold"], split["default_left"] = threshold, default_left
    split["net_gain"], split["gain"] = net_gain, gain


@inlined
def copy_split(source: Splits, at: int, target: Splits, i: int, n_sums: int) -> None:
    target.records[i] = split = source.records[at]
    n_categories = split["threshold"] * split["is_categorical"]
    copy(source.categories[at, :n_categories], target.categories[i])
    for side in range(2):
        copy(source.sides[at, side, :n_sums], target.sides[i, side])


@serial
def write_sides(search: Search, task: Task, left: Sums, l2: float, parent: Parent) -> None:
    """Give the best split its sums and outputs."""
    split, sides = search.best.records[task.best], search.best.sides[task.best]
    for s, side in enumerate((left, rules.rest_of(parent.sums, left))):
        sides[s, 0], sides[s, 1] = side.grad, side.hess - EPSILON
        output = rules.child_output(side, l2, parent, search.params)
        split["outputs"][s] = output if abs(output) < np.inf else 0.0  # no Hessian, no step


@serial
def add_gain(search: Search, task: Task, feature: np.void, b: int, side: int, gain: float) -> None:
    """For the candidate at a feature's bin b. Without a missing bin, it stands for both sides."""
    goal, at = search.goal, feature["first_bin"] + b
    for s in range(2):
        if gain > goal.floor and (s == side or feature["missing_bin"] < 0):
            if goal.kind == TABLE:
                before = goal.gains[at, s]
                goal.gains[at, s] = gain if before == -np.inf else before + gain
            elif 2 * at + s == goal.forced:
                search.table.splits.records[task.node]["gain"] = gain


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
            left, right = (left + bins[b, k], right) if goes_left[b] else (left, right + bins[b, k])
        splits.sides[i, 0, k], splits.sides[i, 1, k] = left, right
