"""XBART: each tree of a sum is grown anew from its root, with splits drawn by their likelihood.

He and Hahn, "Stochastic Tree Ensembles for Regularized Nonlinear Regression", JASA, 2023. Cuts are
bins, counted once for all nodes. Features' weights and the leaves' prior are not sampled.
"""

import numba
import numpy as np

import gbjit as gb
from examples.recipes.data import air_times

ALPHA, BETA = 0.95, 1.25  # of the prior on a tree's depth


@numba.njit
def evidence(sums, noise, prior):
    """A leaf's log marginal likelihood, from its residuals' sum and count, and two variances."""
    spread = noise + prior * sums[1]
    return (np.log(noise / spread) + prior * sums[0] ** 2 / (noise * spread)) / 2


def drawn(left, right, parent, feature, params, node):
    """With Gumbel noise on log weights, the greatest is a draw by weight. Below 0 is no split."""
    noise, prior, n_cuts = params[0], params[1], params[2]
    split = evidence(left, noise, prior) + evidence(right, noise, prior)
    leaf = evidence(parent, noise, prior) + np.log(n_cuts * ((1 + node.depth) ** BETA / ALPHA - 1))
    return split - np.log(-np.log(node.random)) - leaf + np.log(-np.log(node.shared_random))


def fit(X, y, n_trees=30, n_sweeps=40, burn_in=15):
    """Returns a booster for the posterior mean."""
    ds, rng = gb.Dataset(X, max_bin=100), np.random.default_rng(0)
    params = np.array([y.var(), y.var() / n_trees, ds.bin_offsets[-1] - ds.n_features])
    grower = gb.TreeGrower(ds, num_leaves=256, gain=drawn, gain_params=params, min_data_in_leaf=5)
    fitted, stats = np.zeros((n_trees, len(y))), np.column_stack([y - y.mean(), np.ones(len(y))])
    booster, residuals = gb.Booster(base_score=y.mean()), stats[:, 0]
    for sweep, t in np.ndindex(n_sweeps, n_trees):
        residuals += fitted[t]
        tree = grower.grow(stats)
        total, count = tree.leaf_stats.T
        precision = 1 / params[1] + count / params[0]
        tree.leaf_values = rng.normal(total / params[0] / precision, precision**-0.5)
        fitted[t] = tree.predict(ds)
        residuals -= fitted[t]
        params[0] = np.sum(residuals**2) / rng.chisquare(len(y))
        if sweep >= burn_in:
            tree.leaf_values /= n_sweeps - burn_in
            booster.append(tree)
    return booster


def main():
    train, _, (X, y) = air_times(4000)
    ours, usual = fit(*train, n_sweeps=25), gb.train({}, gb.Dataset(*train))
    errors = [np.sqrt(np.mean((model.predict(X) - y) ** 2)) for model in (ours, usual)]
    print(f"held-out RMSE {errors[0]:.2f} minutes; train's is {errors[1]:.2f}")
    assert errors[0] < 1.05 * errors[1]


if __name__ == "__main__":
    main()
