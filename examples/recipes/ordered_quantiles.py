"""Several quantiles from one tree a round, which never cross and keep monotone constraints.

Leaves take their residuals' quantiles, as in Friedman, "Greedy Function Approximation", 2001. A
row's predictions are then sorted, as in Chernozhukov, Fernández-Val and Galichon, "Quantile and
Probability Curves Without Crossing", 2010. Sorting monotone curves leaves them monotone.
"""

import numpy as np

import gbjit as gb
from examples.recipes.data import air_times

Q = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
PARAMS = {"num_class": len(Q), "early_stopping_round": 20}


def gradients(scores, ds):
    """Monotone constraints judge a side by the first two: the mean gradient, and a count."""
    grad = (scores > ds.info.label[:, None]) - Q
    return np.einsum("rq->r", grad) / len(Q), np.ones(len(grad)), grad


def summed_gain(left, right, parent, feature, params):
    gain = 0.0
    for k in range(2, len(parent)):
        gain += left[k] ** 2 / left[1] + right[k] ** 2 / right[1] - parent[k] ** 2 / parent[1]
    return gain


def pinball(predicted, y):
    error = y[:, None] - predicted
    return np.maximum(Q * error, (Q - 1) * error).mean()


def fit(X, y, valid, monotone, n_rounds=100):
    """Returns a function from rows to their (n_rows, len(Q)) quantiles."""
    centre = np.median(y)  # since scores start at zero
    ds = gb.Dataset(X, y - centre)
    booster = gb.train(
        PARAMS | {"monotone_constraints": monotone}, ds, n_rounds,
        stats=gradients, gain=summed_gain,
        leaf_values=lambda _, rows, scores: rows.quantiles(ds.info.label[:, None] - scores, Q),
        valid_sets=gb.Dataset(valid[0], valid[1] - centre, reference=ds),
        feval=lambda scores, ds: ("pinball", pinball(scores, ds.info.label), False),
    )  # fmt: skip
    return lambda X: centre + np.sort(booster.predict(X))


def main():
    train, valid, (X, y) = air_times(4000)
    predict = fit(*train, valid, monotone={0: 1})
    shares = (y[:, None] <= predict(X)).mean(axis=0)
    print(f"held-out shares below the quantiles {Q}: {shares.round(2)}")
    assert abs(shares - Q).max() < 0.08
    assert (
        predict(X + 100 * np.eye(X.shape[1])[0]) >= predict(X) - 1e-9
    ).all()  # farther is longer


if __name__ == "__main__":
    main()
