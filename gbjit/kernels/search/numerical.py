"""The thresholds of numerical features, scanned LANES features at a time.

A scan moves a feature's bins one by one to the scanned side, and scores the split after each step.
Each vector lane keeps the running sums of one feature, in LightGBM's order and so with its bits.

Every feature is scanned downward, which leaves missing values on the left. One with a missing bin
is then scanned upward too, which leaves them on the right.
"""

import numpy as np

from gbjit.kernels.jit.compiler import Const, In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import keep_apart
from gbjit.kernels.jit.structs import record
from gbjit.kernels.jit.vectors import Vector, any_lane, as_lanes, load_pairs, store_vector, where
from gbjit.kernels.search import gain as rules
from gbjit.kernels.search import state
from gbjit.kernels.search.gain import EPSILON, Parent, SplitParams, Sums
from gbjit.kernels.search.state import BEST, Search, Task

LANES = 4
DOWN, UP = -1, 1
RUN = 16  # steps between two looks at whether every lane has ended
# A thread's floats have a vector of each of these for each step: the scanned side, then the score.
GRAD, HESS, N_ROWS, SCORE, STEP_SIZE = range(0, 5 * LANES, LANES)

SUMS = record(grad="f8", hess="f8", n_rows="f8")
LANE = record(
    feature="i8",
    parent=SUMS,
    to_beat="f8",
    best="f8",  # of the feature's scores so far
    # For one direction:
    first_bin="i8",  # in the pool
    start=SUMS,  # what the scanned side begins with
    n_steps="f8",
    skipped_step="f8",
    monotone="f8",
)


@serial
def search_thresholds(search: Search, task: Task, lanes: Out, node: Parent) -> None:
    """Improve the task's best split by the features that `fill_lane` has put in these LANEs."""
    parent = Parent(sums_in_lanes(lanes["parent"]), node.output, node.lower, node.upper)
    for direction in DOWN, UP:
        n_steps = 0
        for lane in lanes:
            n_steps += prepare_lane(search, task, lane, signed(direction))
        if not n_steps:
            break
        scores, n_steps = scan(
            search.pool, lanes, signed(direction), parent, search.params, search.constrained,
            search.floats[task.thread],
        )  # fmt: skip
        for at, lane in enumerate(lanes):
            steps = search.floats[task.thread, at:]
            if search.goal.kind != BEST:
                _report_gains(search, task, lane, signed(direction), steps, n_steps)
            elif scores[at] > lane["best"]:
                offer(search, task, lane, signed(direction), steps, scores[at], node)
    for lane in lanes:
        if not lane["best"] > lane["to_beat"]:
            state.drop_feature(search, task, lane["feature"])


@serial
def scan(
    pool: In, lanes: In, direction: int, parent: Parent, params: SplitParams, constrained: Const,
    steps: Out,
) -> tuple[Vector, int]:  # fmt: skip
    """Write each step's sums and score. Returns each lane's best score, and the number of steps.

    A lane that has ended reads on into other bins, so the pool has a spare slot at either end.
    """
    keep_apart()
    first_bins, n_steps = as_lanes(lanes["first_bin"], LANES), as_lanes(lanes["n_steps"], LANES)
    skipped, monotone = as_lanes(lanes["skipped_step"], LANES), as_lanes(lanes["monotone"], LANES)
    scanned, l2 = sums_in_lanes(lanes["start"]), params.lambda_l2
    best = ruled_out = n_steps - np.inf
    ceiling = n_steps + np.inf  # on a lane's scores; it falls to -inf when the lane ends

    # In a small node, many of the first steps leave too little on the scanned side.
    step, stop = signed(0), _next_end(n_steps, signed(0), len(pool))
    while step < stop:
        moved = _move(pool, first_bins, direction, step, skipped, scanned, parent.sums)
        if any_lane(~rules.is_too_small(moved, params)):
            break
        store_vector(steps, step * STEP_SIZE + SCORE, ruled_out)
        scanned = moved
        step += 1

    while any_lane((ceiling > ruled_out) & (n_steps > step)):
        ceiling = where(n_steps > step, ceiling, ruled_out)
        start, step = step, _next_end(n_steps, step, step + RUN)
        for s in range(start, step):
            scanned = _move(pool, first_bins, direction, s, skipped, scanned, parent.sums)
            rest = rules.rest_of(parent.sums, scanned)
            is_passed_over = rules.is_too_small(scanned, params)
            ceiling = where(rules.is_too_small(rest, params) & ~is_passed_over, ruled_out, ceiling)
            score = rules.split_score(scanned, rest, monotone, l2, parent, params, constrained)
            score = where(is_passed_over, ruled_out, where(ceiling < score, ceiling, score))
            best = where(score > best, score, best)
            store_vector(steps, s * STEP_SIZE + GRAD, scanned.grad)
            store_vector(steps, s * STEP_SIZE + HESS, scanned.hess)
            store_vector(steps, s * STEP_SIZE + N_ROWS, scanned.n_rows)
            store_vector(steps, s * STEP_SIZE + SCORE, score)
    return best, step


@inlined
def _move(
    pool: In, first_bins: Vector, direction: int, step: int, skipped: Vector, scanned: Sums,
    parent: Sums,
) -> Sums:  # fmt: skip
    """Add each lane's next bin to its scanned side."""
    grad, hess = load_pairs(pool, first_bins, direction * step)
    if any_lane(skipped >= 0):
        grad, hess = where(skipped == step, 0.0, grad), where(skipped == step, 0.0, hess)
    return rules.with_bin(scanned, grad, hess, parent)


@inlined
def _next_end(n_steps: Vector, step: int, latest: int) -> int:
    """The first step after this one at which a lane ends, of which there must be one."""
    for lane in range(LANES):
        if n_steps[lane] > step:
            latest = min(latest, int(n_steps[lane]))
    return latest


@inlined
def sums_in_lanes(sums: In) -> Sums:
    grad, hess = as_lanes(sums["grad"], LANES), as_lanes(sums["hess"], LANES)
    return Sums(grad, hess, as_lanes(sums["n_rows"], LANES))


@inlined
def _sums_of(sums: np.void) -> Sums:
    return Sums(sums["grad"], sums["hess"], sums["n_rows"])


@inlined
def fill_lane(lane: np.void, j: int, parent: Sums, to_beat: float) -> None:
    lane["feature"], lane["to_beat"], lane["best"] = j, to_beat, to_beat
    lane["parent"]["grad"], lane["parent"]["hess"], lane["parent"]["n_rows"] = parent


@inlined
def goes_both_ways(feature: np.void) -> bool:
    return feature["missing_bin"] >= 0 and feature["n_bins"] > 2


@inlined
def first_moved(feature: np.void, direction: int) -> int:
    last = feature["n_bins"] - 1 - (goes_both_ways(feature) and feature["nan_is_last"])
    return 0 if direction == UP else last


@inlined
def prepare_lane(search: Search, task: Task, lane: np.void, direction: int) -> int:
    """Returns the steps of its scan."""
    feature = search.features[lane["feature"]]
    n_steps = first = first_moved(feature, direction)
    start, skipped_step = Sums(0.0, EPSILON, 0.0), -1
    if goes_both_ways(feature) and not feature["nan_is_last"]:
        skipped_step = (feature["missing_bin"] - first) * direction
    if direction == UP and goes_both_ways(feature):
        n_steps = feature["n_bins"] - 1
        if feature["nan_is_last"] and not feature["most_freq_bin"]:
            # LightGBM does not store bin 0 then, and rounds as the other bins leave it.
            whole, bins = _sums_of(lane["parent"]), search.pool[state.bins_of(task, feature)]
            start, skipped_step = Sums(whole.grad, whole.hess - EPSILON, whole.n_rows), 0
            for b in range(1, len(bins)):
                n_rows = rules.estimate_rows(bins[b, 1], whole)
                start = rules.rest_of(start, Sums(bins[b, 0], bins[b, 1], n_rows))
    lane["first_bin"] = task.first_bin + feature["first_bin"] + first
    lane["start"]["grad"], lane["start"]["hess"], lane["start"]["n_rows"] = start
    lane["n_steps"], lane["skipped_step"] = n_steps, skipped_step
    lane["monotone"] = feature["monotone"] * direction
    return n_steps


@inlined
def skips_missing(feature: np.void, direction: int, step: int) -> bool:
    """Such a step moves nothing, so it is no candidate."""
    moved = first_moved(feature, direction) + direction * step
    return goes_both_ways(feature) and moved == feature["missing_bin"]


@inlined
def candidate(feature: np.void, direction: int, step: int) -> tuple[int, bool]:
    """The threshold after a step, and whether missing values go left."""
    if direction == UP:
        return step, False
    default_left = goes_both_ways(feature) or not feature["nan_is_last"]
    return first_moved(feature, direction) - step - 1, default_left


@serial
def offer(
    search: Search, task: Task, lane: np.void, direction: int, steps: In, score: float, node: Parent
) -> None:
    """The first step with this score is the feature's best split, and may be the task's."""
    feature, split = search.features[lane["feature"]], search.best.records[task.best]
    net_gain = score - lane["to_beat"]
    gain = net_gain + search.params.min_gain_to_split
    lane["best"] = net_gain + lane["to_beat"]  # rounded as in LightGBM
    net_gain = rules.favoured(net_gain, feature["monotone"])
    if state.is_better(net_gain, gain, lane["feature"], split):
        at = 0
        while steps[unsigned(at + SCORE)] != score:
            at += STEP_SIZE
        threshold, default_left = candidate(feature, direction, at // STEP_SIZE)
        state.write_split(split, feature, threshold, default_left, net_gain, gain)
        parent = Parent(_sums_of(lane["parent"]), node.output, node.lower, node.upper)
        scanned = Sums(steps[at + GRAD], steps[at + HESS], steps[at + N_ROWS])
        left = scanned if direction == UP else rules.rest_of(parent.sums, scanned)
        state.write_sides(search, task, left, search.params.lambda_l2, parent)


@serial
def _report_gains(
    search: Search, task: Task, lane: np.void, direction: int, steps: In, n_steps: int
) -> None:
    feature = search.features[lane["feature"]]
    for step in range(min(n_steps, int(lane["n_steps"]))):
        threshold, default_left = candidate(feature, direction, step)
        if not skips_missing(feature, direction, step):
            net_gain = steps[step * STEP_SIZE + SCORE] - lane["to_beat"]
            gain = net_gain + search.params.min_gain_to_split
            state.add_gain(search, task, feature, threshold, signed(default_left), gain)


@inlined
def only_score(search: Search, task: Task, feature: np.void, parent: Parent) -> float:
    """That of a feature with two bins. One-hot data has thousands, and few need a scan."""
    params, pool = search.params, search.pool
    at = unsigned(task.first_bin + feature["first_bin"] + 1)
    scanned = rules.with_bin(Sums(0.0, EPSILON, 0.0), pool[at, 0], pool[at, 1], parent.sums)
    rest, monotone = rules.rest_of(parent.sums, scanned), float(DOWN * feature["monotone"])
    l2, constrained = params.lambda_l2, search.constrained
    score = rules.split_score(scanned, rest, monotone, l2, parent, params, constrained)
    is_allowed = not (rules.is_too_small(scanned, params) | rules.is_too_small(rest, params))
    return score if is_allowed else -np.inf
