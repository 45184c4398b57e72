import math

import numpy as np
import pytest

from gbjit.kernels.objectives.gradients import BATCH, logistic_loss


def plain_logistic(score, label, weight, sigmoid, class_weights):
    slope = sigmoid if label > 0 else -sigmoid
    response = -slope / (1 + math.exp(slope * score))
    factor = class_weights[int(label > 0)]
    hess = abs(response) * (sigmoid - abs(response))
    return response * factor * weight, hess * factor * weight


@pytest.mark.parametrize("sigmoid", [1.0, 0.7])
@pytest.mark.parametrize("spread", [1, 10, 100])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_logistic_gradients_round_as_with_the_c_librarys_exp(sigmoid, spread, is_weighted):
    rng, n = np.random.default_rng(spread), 100_000
    scores = rng.normal(scale=spread, size=(1, n))
    scores[0, :5] = 0, np.nan, 100, -100, 37
    label, weight = rng.integers(2, size=n).astype(np.float32), rng.random(n, np.float32)
    weight = weight if is_weighted else np.ones(n)
    class_weights, stats = np.array([1.0, 2.3]), np.empty((1, n, 2), np.float32)
    given = weight if is_weighted else None
    odds = np.empty((2, BATCH))
    logistic_loss(scores, label, given, sigmoid, class_weights, odds, stats, n_threads=2)
    rows = zip(scores[0].tolist(), label.tolist(), weight.tolist(), strict=True)
    expected = [plain_logistic(*row, sigmoid, class_weights.tolist()) for row in rows]
    np.testing.assert_array_equal(stats[0], np.float32(expected))
