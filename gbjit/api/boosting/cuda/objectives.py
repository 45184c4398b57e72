"""The gradients of each objective on the device. The host checks labels and starts scores."""

from collections.abc import Callable

import numpy as np

from gbjit.api.boosting.objectives import Binary, LambdaRank, Multiclass, Objective, Regression
from gbjit.kernels.cuda import gradients, ranking
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer

Gradients = Callable[[Buffer, Buffer], None]  # as `Objective.gradients`, but flat


def on_device(objective: Objective) -> Gradients:
    if not isinstance(objective, Regression | Binary | Multiclass | LambdaRank):
        return _through_the_host(objective)
    assert objective._label is not None
    n_rows, label = len(objective._label), Buffer.of(objective._label)
    weight = None if objective._weight is None else Buffer.of(objective._weight)
    if isinstance(objective, LambdaRank):
        return _lambdarank(objective, label, weight)
    run, options = gradients.squared_error, []
    if isinstance(objective, Binary):
        run = gradients.logistic_loss
        options = [objective._parameters.sigmoid, *objective._class_weights.tolist()]
    elif isinstance(objective, Multiclass):
        run, options = gradients.softmax_loss, [len(objective.start)]
    grid = grid_for(n_rows)
    return lambda scores, stats: run(grid, scores, stats, n_rows, label, weight, *options)


def _lambdarank(objective: LambdaRank, label: Buffer, weight: Buffer | None) -> Gradients:
    p, queries, n_rows = objective._parameters, objective._queries, len(label)
    query = np.arange(len(queries.ptr) - 1, dtype=np.int32).repeat(np.diff(queries.ptr))
    grid, groups = grid_for(n_rows), (n_rows, Buffer.of(query), Buffer.of(queries.ptr))
    gains, scales, discounts = map(Buffer.of, (queries.gains, objective._scales, queries.discounts))
    order, pulls = Buffer.empty(n_rows, np.int32), Buffer.empty(n_rows, np.float64)

    def run(scores: Buffer, stats: Buffer) -> None:
        ranking.rank_rows(grid, scores, *groups, order)
        ranking.sum_pairs(
            grid, scores, *groups, order, gains, label, scales, discounts, p.sigmoid,
            p.lambdarank_truncation_level, p.lambdarank_norm, pulls, stats,
        )  # fmt: skip
        ranking.scale_queries(grid, *groups, pulls if p.lambdarank_norm else None, weight, stats)

    return run


def _through_the_host(objective: Objective) -> Gradients:
    """A user's function gets NumPy scores on any device."""

    def run(scores: Buffer, stats: Buffer) -> None:
        given = scores.read().reshape(len(objective.start), -1)
        found = np.empty((*given.shape, 2), np.float32)
        objective.gradients(given, found)
        stats.write(found)

    return run
