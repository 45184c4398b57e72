"""The gradients of each objective on the device. The host checks labels and starts scores."""

from collections.abc import Callable

import numpy as np

from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.objectives.classes import Binary, Multiclass
from gbjit.api.boosting.objectives.ranking import LambdaRank
from gbjit.api.boosting.objectives.regression import Regression
from gbjit.kernels.cuda import gradients, ranking
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer

Gradients = Callable[[Buffer, Buffer], None]  # as `Objective.gradients`, but flat


def on_device(objective: Objective) -> Gradients:
    has_bias = isinstance(objective, LambdaRank) and objective.bias is not None
    if has_bias or type(objective) not in (Regression, Binary, Multiclass, LambdaRank):
        return _through_the_host(objective)
    n_rows, label = len(objective.label), Buffer.of(objective.label)
    weight = None if objective.weight is None else Buffer.of(objective.weight)
    if isinstance(objective, LambdaRank):
        return _lambdarank(objective, label, weight)
    grid = grid_for(n_rows)
    if isinstance(objective, Binary):
        sigmoid = objective.parameters.sigmoid
        negative_weight, positive_weight = objective.class_weights.tolist()
        return lambda scores, stats: gradients.logistic_loss(
            grid, scores, stats, n_rows, label, weight, sigmoid, negative_weight, positive_weight
        )
    if isinstance(objective, Multiclass):
        return lambda scores, stats: gradients.softmax_loss(
            grid, scores, stats, n_rows, label, weight, len(objective.start)
        )
    return lambda scores, stats: gradients.squared_error(grid, scores, stats, n_rows, label, weight)


def _lambdarank(objective: LambdaRank, label: Buffer, weight: Buffer | None) -> Gradients:
    p, queries, n_rows = objective.parameters, objective.queries, len(label)
    loss, query = objective.loss, Buffer.of(queries.query.astype(np.int32))
    grid, ptr = grid_for(n_rows), Buffer.of(queries.ptr)
    gains, scales, discounts = map(Buffer.of, (loss.gains, loss.scales, loss.discounts))
    order, pulls = Buffer.empty(n_rows, np.int32), Buffer.empty(n_rows, np.float64)
    normalising = pulls if p.lambdarank_norm else None

    def run(scores: Buffer, stats: Buffer) -> None:
        ranking.rank_rows(grid, scores, n_rows, query, ptr, order)
        ranking.sum_pairs(
            grid, scores, n_rows, query, ptr, order, gains, label, scales, discounts, p.sigmoid,
            p.lambdarank_truncation_level, p.lambdarank_norm, pulls, stats,
        )  # fmt: skip
        ranking.scale_queries(grid, n_rows, query, ptr, normalising, weight, stats)

    return run


def _through_the_host(objective: Objective) -> Gradients:
    """For those without a kernel on the device, such as a user's function."""

    def run(scores: Buffer, stats: Buffer) -> None:
        given = scores.read().reshape(len(objective.start), -1)
        found = np.empty((*given.shape, 2), np.float32)
        objective.gradients(given, found)
        stats.write(found)

    return run
