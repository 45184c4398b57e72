"""Each feature's best split of a node: its offer. The rules of `api/trees/rules` pick among them.

The scans are those of the plain search. Their scores are only read anew, if a feature may try just
one threshold, or if the bounds on an output depend on the threshold.
"""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, Thread, inlined, kernel, serial, signed
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.search import gain as rules
from gbjit.kernels.search import numerical, state
from gbjit.kernels.search.categorical import search_categories
from gbjit.kernels.search.custom import OwnGain, scan_by_own_gain
from gbjit.kernels.search.extra import ANY, draw_only
from gbjit.kernels.search.find import prepare_bins
from gbjit.kernels.search.gain import Parent, SplitParams, Sums
from gbjit.kernels.search.numerical import DOWN, GRAD, HESS, LANES, N_ROWS, SCORE, STEP_SIZE, UP
from gbjit.kernels.search.state import Search, Task
from gbjit.kernels.tree.nodes import ZERO_SLOT, Splits
from gbjit.kernels.tree.tasks import share_of

LOWER, UPPER = range(2)


class Terms(Struct):
    """What rules ask of the scans. An array is empty if none does."""

    states: Out  # each feature's generator, for `draw_only`
    bounds: In  # (nodes of the wave, n_bins, 2): on the output of a side that has this bin
    # Each thread's scratch:
    only: Out  # each lane's one threshold
    rest_bounds: Out  # (most bins, 2)


@kernel
def find_offers(
    search: Search, own_gain: OwnGain | None, terms: Terms, wanted: In, wave: In, n_threads: int
) -> None:
    """Feature j's offer for node k of the wave goes to search.best[k * n_features + j]."""
    for number in prange(n_threads):
        thread = Thread(signed(number), n_threads)
        _offer_share(search, search.params, own_gain, terms, wanted, wave, thread)
    for i in wave:
        search.table.nodes[i]["sibling_slot"] = ZERO_SLOT


@serial
def _offer_share(
    search: Search, params: SplitParams | None, own_gain: OwnGain | None, terms: Terms, wanted: In,
    wave: In, thread: Thread,
) -> None:  # fmt: skip
    """A thread has the same features in every node, so each draws in the order of the wave."""
    share = share_of(len(wanted), thread)
    own = wanted[share.start : share.stop]
    for k, i in enumerate(wave):
        first_bin = search.table.nodes[i]["slot"] * search.n_bins
        task = Task(i, first_bin, k * len(search.features), thread.number)
        if params is not None:
            _offer_by_newton(search, params, terms, task, own)
        if own_gain is not None:
            for j in own:
                if prepare_bins(search, task, search.features[j]):
                    scan_by_own_gain(search, own_gain, _of_feature(task, j), search.features[j])


@inlined
def _of_feature(task: Task, j: int) -> Task:
    return Task(task.node, task.first_bin, task.best + j, task.thread)


@serial
def _offer_by_newton(
    search: Search, params: SplitParams, terms: Terms, task: Task, wanted: In
) -> None:
    lanes, n_lanes = search.lanes[task.thread], 0
    for at, j in enumerate(wanted):
        feature = search.features[j]
        is_searched = prepare_bins(search, task, feature)
        parent = state.parent_of(search, task, feature)
        if is_searched and not feature["is_categorical"]:
            to_beat = rules.score_to_beat(parent, np.bool_(False), params, search.constrained)
            numerical.fill_lane(lanes[n_lanes], j, parent.sums, to_beat)
            terms.only[task.thread, n_lanes] = draw_only(
                terms.states, feature, feature["n_bins"] - 2
            )
            n_lanes += 1
        elif is_searched and parent.lower <= parent.upper:
            search_categories(search, _of_feature(task, j), feature, parent, terms.states)
        if n_lanes == LANES or (n_lanes and at == len(wanted) - 1):
            _offer_thresholds(search, terms, task, lanes[:n_lanes], parent)
            n_lanes = 0


@serial
def _offer_thresholds(search: Search, terms: Terms, task: Task, lanes: Out, node: Parent) -> None:
    parent = Parent(numerical.sums_in_lanes(lanes["parent"]), node.output, node.lower, node.upper)
    for direction in signed(DOWN), signed(UP):
        n_steps = 0
        for lane in lanes:
            n_steps += numerical.prepare_lane(search, task, lane, direction)
            lane["monotone"] *= not len(terms.bounds)  # other bounds make other outputs
        if not n_steps:
            break
        scores, n_steps = numerical.scan(
            search.pool, lanes, direction, parent, search.params, search.constrained,
            search.floats[task.thread],
        )  # fmt: skip
        for at, lane in enumerate(lanes):
            steps, score, outputs = search.floats[task.thread, at:], scores[at], (0.0, 0.0)
            own, n_own = _of_feature(task, lane["feature"]), min(n_steps, int(lane["n_steps"]))
            only = terms.only[task.thread, at]
            if only != ANY:
                score = _keep_only(search.features[lane["feature"]], direction, only, steps, n_own)
            if len(terms.bounds):
                score, outputs = _score_by_bin(search, terms, own, lane, direction, steps, n_own)
            if score > lane["best"]:
                numerical.offer(search, own, lane, direction, steps, score, node)
                for side in range(2 if len(terms.bounds) else 0):
                    search.best.records[own.best]["outputs"][side] = outputs[side]
    for lane in lanes:
        if not lane["best"] > lane["to_beat"]:
            state.drop_feature(search, task, lane["feature"])


@serial
def _keep_only(feature: np.void, direction: int, threshold: int, steps: Out, n_steps: int) -> float:
    """Rule out the steps to all other thresholds, and return the score that is left."""
    score = -np.inf
    for step in range(n_steps):
        is_drawn = numerical.candidate(feature, direction, step)[0] == threshold
        if is_drawn and not numerical.skips_missing(feature, direction, step):
            score = steps[step * STEP_SIZE + SCORE]
        else:
            steps[step * STEP_SIZE + SCORE] = -np.inf
    return score


@serial
def _score_by_bin(
    search: Search, terms: Terms, task: Task, lane: np.void, direction: int, steps: Out,
    n_steps: int,
) -> tuple[float, tuple[float, float]]:  # fmt: skip
    """Score the steps with each side bounded by all its bins. Returns the best, and its outputs."""
    feature, params = search.features[lane["feature"]], search.params
    bounds = terms.bounds[task.best // len(search.features), feature["first_bin"] :]
    first, of_rest = numerical.first_moved(feature, direction), terms.rest_bounds[task.thread]
    lower, upper = -np.inf, np.inf
    if numerical.goes_both_ways(feature):
        lower, upper = bounds[feature["missing_bin"], LOWER], bounds[feature["missing_bin"], UPPER]
    for step in range(int(lane["n_steps"]) - 1, -1, -1):
        b = first + direction * (step + 1)
        lower, upper = max(lower, bounds[b, LOWER]), min(upper, bounds[b, UPPER])
        of_rest[step, LOWER], of_rest[step, UPPER] = lower, upper
    node, l2 = state.parent_of(search, task, feature), params.lambda_l2
    best, outputs, lower, upper = -np.inf, (0.0, 0.0), -np.inf, np.inf
    for step in range(n_steps):
        b, at = first + direction * step, step * STEP_SIZE
        if not numerical.skips_missing(feature, direction, step):
            lower, upper = max(lower, bounds[b, LOWER]), min(upper, bounds[b, UPPER])
        if not steps[at + SCORE] > -np.inf:
            continue
        near = Parent(node.sums, node.output, lower, upper)
        far = Parent(node.sums, node.output, of_rest[step, LOWER], of_rest[step, UPPER])
        scanned = Sums(steps[at + GRAD], steps[at + HESS], steps[at + N_ROWS])
        rest = rules.rest_of(node.sums, scanned)
        left = scanned if direction == UP else rest
        a = rules.child_output(scanned, l2, near, params)
        z = rules.child_output(rest, l2, far, params)
        score = rules.score_at(a, scanned, l2, params) + rules.score_at(z, rest, l2, params)
        is_in_order = feature["monotone"] * direction * (z - a) >= 0
        is_allowed = is_in_order and lower <= upper and far.lower <= far.upper
        steps[at + SCORE] = score if is_allowed else -np.inf
        if steps[at + SCORE] > best:
            right = rules.rest_of(node.sums, left)  # rounded as the plain search does
            z = rules.child_output(right, l2, far if direction == UP else near, params)
            a = rules.child_output(left, l2, near if direction == UP else far, params)
            best, outputs = score, (a, z)
    return best, outputs


@kernel
def take_offer(search: Search, offers: Splits, at: int, i: int, n_known: int) -> None:
    """Make an offer node i's split. The scan has written the first `n_known` sums of each side."""
    state.copy_split(offers, at, search.table.splits, i, n_known)
    if n_known < search.pool.shape[1]:
        feature = search.features[offers.records[at]["feature"]]
        state.sum_sides(search, i, feature, n_known, search.integers[0])
