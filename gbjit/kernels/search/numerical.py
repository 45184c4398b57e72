"""The thresholds of numerical features, scanned LANES features at a time.

A scan moves a feature's bins one by one to the scanned side, and scores the split after each step.
Each vector lane keeps the running sums of one feature, in LightGBM's order and so with its bits.

Every feature is scanned downward, which leaves missing values on the left. One with a missing bin
is then scanned upward too, which leaves them on the right.
"""

import numpy as np

from gbjit.kernels.jit.compiler import Const, In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import keep_apart
from gbjit.kernels.jit.vectors import (
    Vector,
    any_lane,
    load_pairs,
    load_vector,
    store_vector,
    where,
)
from gbjit.kernels.search.gain import (
    EPSILON,
    Parent,
    SplitParams,
    Sums,
    estimate_rows,
    is_too_small,
    rest_of,
    score_to_beat,
    split_score,
)
from gbjit.kernels.search.state import (
    LANES,
    Newton,
    Search,
    Task,
    add_gain,
    bins_of,
    drop_feature,
    is_better,
    parent_of,
    record_sides,
)

DOWN, UP = -1, 1
RUN = 16  # steps between two looks at whether every lane has ended

# Places in a thread's floats. Each has LANES numbers, and a set of Sums has three times as many.
PARENT, START = 0, 3 * LANES  # Sums; START is what the scanned side begins with
N_STEPS, SKIPPED_STEP, MONOTONE, TO_BEAT, LANE_BEST, HAS_SPLIT = range(6 * LANES, 12 * LANES, LANES)
STEPS = 12 * LANES  # from here on, for each step: the scanned side's Sums, then the score
SCORE, STEP_SIZE = 3 * LANES, 4 * LANES
# Places in its integers.
BATCH, FIRST_BIN, N_INTEGERS = range(0, 3 * LANES, LANES)


@serial
def _scan(
    pool: In, first_bins: Vector, direction: int, parent: Parent, params: SplitParams,
    constrained: Const, floats: Out,
) -> tuple[Vector, int]:  # fmt: skip
    """Write each step's sums and score. Returns each lane's best score, and the number of steps.

    A lane that has ended reads on into other bins, so the pool has a spare slot at either end.
    """
    keep_apart()
    n_steps = load_vector(floats, N_STEPS, LANES)
    skipped = load_vector(floats, SKIPPED_STEP, LANES)
    monotone = load_vector(floats, MONOTONE, LANES)
    scanned = _load_sums(floats, START)
    best = ruled_out = n_steps - np.inf
    ceiling = n_steps + np.inf  # on a lane's scores; it falls to -inf when the lane ends
    has_skips = any_lane(skipped >= 0)

    # In a small node, many of the first steps leave too little on the scanned side.
    step = signed(0)
    stop = _next_end(n_steps, step, len(pool))
    while step < stop:
        moved = _move(pool, first_bins, direction, step, skipped, has_skips, scanned, parent.sums)
        if any_lane(~is_too_small(moved, params)):
            break
        store_vector(floats, STEPS + step * STEP_SIZE + SCORE, ruled_out)
        scanned = moved
        step += 1

    while any_lane((ceiling > ruled_out) & (n_steps > step)):
        ceiling = where(n_steps > step, ceiling, ruled_out)
        start, step = step, _next_end(n_steps, step, step + RUN)
        for s in range(start, step):
            scanned = _move(
                pool, first_bins, direction, s, skipped, has_skips, scanned, parent.sums
            )
            rest = rest_of(parent.sums, scanned)
            is_passed_over = is_too_small(scanned, params)
            ceiling = where(is_too_small(rest, params) & ~is_passed_over, ruled_out, ceiling)
            l2 = params.lambda_l2
            score = split_score(scanned, rest, monotone, l2, parent, params, constrained)
            score = where(is_passed_over, ruled_out, where(ceiling < score, ceiling, score))
            best = where(score > best, score, best)
            _store_sums(floats, STEPS + s * STEP_SIZE, scanned)
            store_vector(floats, STEPS + s * STEP_SIZE + SCORE, score)
    return best, step


@inlined
def _move(
    pool: In, first_bins: Vector, direction: int, step: int, skipped: Vector, has_skips: bool,
    scanned: Sums, parent: Sums,
) -> Sums:  # fmt: skip
    """Add each lane's next bin to its scanned side."""
    grad, hess = load_pairs(pool, first_bins, direction * step)
    if has_skips:
        grad, hess = where(skipped == step, 0.0, grad), where(skipped == step, 0.0, hess)
    n_rows = estimate_rows(hess, parent)
    return Sums(scanned.grad + grad, scanned.hess + hess, scanned.n_rows + n_rows)


@inlined
def _next_end(n_steps: Vector, step: int, latest: int) -> int:
    """The first step after this one at which a lane ends; or this one, if all have."""
    for lane in range(LANES):
        if n_steps[lane] > step:
            latest = min(latest, int(n_steps[lane]))
    return latest if any_lane(n_steps > step) else step


@inlined
def _load_sums(floats: In, at: int) -> Sums:
    grad, hess = load_vector(floats, at, LANES), load_vector(floats, at + LANES, LANES)
    return Sums(grad, hess, load_vector(floats, at + 2 * LANES, LANES))


@inlined
def _store_sums(floats: Out, at: int, sums: Sums) -> None:
    store_vector(floats, at, sums.grad)
    store_vector(floats, at + LANES, sums.hess)
    store_vector(floats, at + 2 * LANES, sums.n_rows)


@inlined
def _lane_sums(floats: In, at: int) -> Sums:
    return Sums(floats[at], floats[at + LANES], floats[at + 2 * LANES])


@inlined
def _set_lane_sums(floats: Out, at: int, sums: Sums) -> None:
    floats[at], floats[at + LANES], floats[at + 2 * LANES] = sums


@inlined
def goes_both_ways(feature: np.void) -> bool:
    return feature["missing_bin"] >= 0 and feature["n_bins"] > 2


@inlined
def _first_moved(feature: np.void, direction: int) -> int:
    if direction == UP:
        return 0
    return feature["n_bins"] - 1 - (goes_both_ways(feature) and feature["nan_is_last"])


@serial
def _prepare_lane(
    search: Search, task: Task, feature: np.void, direction: int, lane: int, floats: Out
) -> None:
    first = _first_moved(feature, direction)
    search.integers[task.thread, FIRST_BIN + lane] = task.first_bin + feature["first_bin"] + first
    start, skipped_step = Sums(0.0, EPSILON, 0.0), -1
    if goes_both_ways(feature) and not feature["nan_is_last"]:
        skipped_step = (feature["missing_bin"] - first) * direction
    n_steps = first
    if direction == UP:
        n_steps = (feature["n_bins"] - 1) * goes_both_ways(feature)
        if n_steps and feature["nan_is_last"] and not feature["most_freq_bin"]:
            # LightGBM does not store bin 0 then, and rounds as the other bins leave it.
            whole = _lane_sums(floats, PARENT + lane)
            start, skipped_step = Sums(whole.grad, whole.hess - EPSILON, whole.n_rows), 0
            bins = search.pool[bins_of(task, feature)]
            for b in range(1, len(bins)):
                start = rest_of(
                    start, Sums(bins[b, 0], bins[b, 1], estimate_rows(bins[b, 1], whole))
                )
    _set_lane_sums(floats, START + lane, start)
    floats[N_STEPS + lane] = n_steps
    floats[SKIPPED_STEP + lane] = skipped_step
    floats[MONOTONE + lane] = feature["monotone"] * direction


@inlined
def _candidate(feature: np.void, direction: int, step: int) -> tuple[int, bool]:
    """The threshold after a step, and whether missing values go left."""
    if direction == UP:
        return step, False
    default_left = goes_both_ways(feature) or not feature["nan_is_last"]
    return _first_moved(feature, direction) - step - 1, default_left


@serial
def _record(
    search: Search, newton: Newton, task: Task, feature: np.void, direction: int, lane: int,
    score: float,
) -> None:  # fmt: skip
    """Make the first step with this score the best split."""
    floats, step = search.floats[task.thread], 0
    while floats[STEPS + step * STEP_SIZE + SCORE + lane] != score:
        step += 1
    node, split = search.table.nodes[task.node], search.best.records[task.best]
    parent = Parent(_lane_sums(floats, PARENT + lane), node["output"], node["lower"], node["upper"])
    scanned = _lane_sums(floats, STEPS + step * STEP_SIZE + lane)
    left = scanned if direction == UP else rest_of(parent.sums, scanned)
    record_sides(search, newton, task, left, newton.params.lambda_l2, parent)
    split["feature"] = feature["column"]
    split["threshold"], split["default_left"] = _candidate(feature, direction, step)
    split["net_gain"] = score - floats[TO_BEAT + lane]
    split["gain"] = split["net_gain"] + newton.params.min_gain_to_split


@serial
def _report_gains(
    search: Search, newton: Newton, task: Task, feature: np.void, direction: int, lane: int,
    n_steps: int,
) -> None:  # fmt: skip
    floats = search.floats[task.thread]
    for step in range(min(n_steps, int(floats[N_STEPS + lane]))):
        threshold, default_left = _candidate(feature, direction, step)
        moved = threshold + (direction == DOWN)
        if not (step == floats[SKIPPED_STEP + lane] and moved == feature["missing_bin"]):
            net_gain = floats[STEPS + step * STEP_SIZE + SCORE + lane] - floats[TO_BEAT + lane]
            gain = net_gain + newton.params.min_gain_to_split
            add_gain(search, task, feature, threshold, signed(default_left), gain)


@inlined
def only_gain(
    search: Search, newton: Newton, task: Task, feature: np.void, parent: Parent, to_beat: float
) -> float:
    """The net gain of a feature with two bins. One-hot data has thousands, and few need a scan."""
    params, at = newton.params, unsigned(task.first_bin + feature["first_bin"] + 1)
    grad, hess = search.pool[at, 0], search.pool[at, 1]
    scanned = Sums(grad, EPSILON + hess, estimate_rows(hess, parent.sums))
    rest, monotone = rest_of(parent.sums, scanned), float(DOWN * feature["monotone"])
    score = split_score(
        scanned, rest, monotone, params.lambda_l2, parent, params, newton.constrained
    )
    return (
        -np.inf if is_too_small(scanned, params) | is_too_small(rest, params) else score - to_beat
    )


@serial
def search_thresholds(
    search: Search, newton: Newton, task: Task, features: In, n_lanes: int
) -> None:
    """Improve the task's best split by the features that its BATCH lists."""
    floats, integers = search.floats[task.thread], search.integers[task.thread]
    params, split = newton.params, search.best.records[task.best]
    n_directions = 1
    for lane in range(LANES):  # a spare lane repeats the last feature
        integers[BATCH + lane] = integers[BATCH + min(lane, n_lanes - 1)]
        feature = features[integers[BATCH + lane]]
        _set_lane_sums(floats, PARENT + lane, parent_of(search, newton, task, feature).sums)
        floats[HAS_SPLIT + lane] = False
        n_directions = 2 if goes_both_ways(feature) else n_directions
    node = search.table.nodes[task.node]
    parent = Parent(_load_sums(floats, PARENT), node["output"], node["lower"], node["upper"])
    to_beat = score_to_beat(parent, False, params, newton.constrained)
    store_vector(floats, TO_BEAT, to_beat)
    store_vector(floats, LANE_BEST, to_beat)

    for direction in range(DOWN, DOWN + 2 * n_directions, 2):
        for lane in range(LANES):
            _prepare_lane(search, task, features[integers[BATCH + lane]], direction, lane, floats)
        first_bins = load_vector(integers, FIRST_BIN, LANES)
        scores, n_steps = _scan(
            search.pool, first_bins, direction, parent, params, newton.constrained, floats
        )
        for lane in range(n_lanes):
            feature, score = features[integers[BATCH + lane]], scores[lane]
            if len(search.gains.values):
                _report_gains(search, newton, task, feature, direction, lane, n_steps)
            elif score > floats[LANE_BEST + lane]:
                net_gain = score - to_beat[lane]
                floats[LANE_BEST + lane] = net_gain + to_beat[lane]  # rounded as in LightGBM
                floats[HAS_SPLIT + lane] = True
                gain, j = net_gain + params.min_gain_to_split, feature["column"]
                if split["feature"] == j or is_better(net_gain, gain, j, split):
                    _record(search, newton, task, feature, direction, lane, score)
    for lane in range(n_lanes):
        if not floats[HAS_SPLIT + lane]:
            drop_feature(search, newton, task, features[integers[BATCH + lane]])
