"""NGBoost: a normal distribution for each row, boosted along the natural gradient.

Duan et al., "NGBoost: Natural Gradient Boosting for Probabilistic Prediction", ICML 2020.
The paper's line search is left out: a natural gradient has about the right length already.
"""

import numpy as np
from scipy.stats import norm

import gbjit as gb
from examples.recipes.data import air_times

PARAMS = {"num_class": 2, "max_depth": 3, "learning_rate": 0.1, "early_stopping_round": 20}


def natural_gradient(scores, ds):
    """Scores are a mean and a log deviation. With Hessians of 1, trees fit it by least squares."""
    error = scores[:, 0] - ds.info.label
    z = error * np.exp(-scores[:, 1])
    return np.column_stack([error, (1 - z**2) / 2]), np.ones_like(scores)


def log_loss(scores, ds):
    z = (scores[:, 0] - ds.info.label) * np.exp(-scores[:, 1])
    return "log loss", np.mean(scores[:, 1] + z**2 / 2), False


def fit(X, y, valid, n_rounds=300):
    """Returns a function from rows to their means and deviations."""
    centre, scale = y.mean(), y.std()  # so that scores of 0 are the best constants
    ds = gb.Dataset(X, (y - centre) / scale)
    held_out = gb.Dataset(valid[0], (valid[1] - centre) / scale, reference=ds)
    params = PARAMS | {"objective": natural_gradient}
    booster = gb.train(params, ds, n_rounds, valid_sets=held_out, feval=log_loss)

    def predict(X):
        mean, log_deviation = booster.predict(X).T
        return centre + scale * mean, scale * np.exp(log_deviation)

    return predict


def main():
    train, valid, (X, y) = air_times(4000)
    mean, deviation = fit(*train, valid)(X)
    covered = np.mean(abs(y - mean) < norm.ppf(0.95) * deviation)
    print(f"the 90% intervals cover {covered:.1%} of held-out air times")
    assert 0.85 < covered < 0.93
    assert norm.logpdf(y, mean, deviation).mean() > norm.logpdf(y, mean, (y - mean).std()).mean()


if __name__ == "__main__":
    main()
