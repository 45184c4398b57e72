"""LightGBM's `pred_early_stop`: a row keeps the scores that it has once its class is clear."""

from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.common.arrays import Array


def scores_until_clear(
    booster: Booster, X: Any, rounds: range, period: int, margin: float, **options: Any
) -> Array:
    """(n_outputs, n_rows). It gives LightGBM's numbers, but saves no time: all rows are routed."""
    scores: Any = None
    is_open = True
    for first in rounds[::period]:
        count = min(period, rounds.stop - first)
        part = booster.predict(
            X, raw_score=True, start_iteration=first, num_iteration=count, **options
        )
        part = part.reshape(len(part), -1).T
        scores = part.copy() if scores is None else scores + part * is_open
        ranked = np.sort(scores if len(scores) > 1 else [scores[0], -scores[0]], axis=0)
        is_open = ranked[-1] - ranked[-2] <= margin
    return scores
