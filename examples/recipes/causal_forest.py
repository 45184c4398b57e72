"""An honest causal forest: some rows choose a tree's splits, and others fill its leaves.

Athey, Tibshirani and Wager, "Generalized Random Forests", Annals of Statistics, 2019. This is for a
randomised treatment. Splits use the effects themselves, and there are no confidence intervals.
"""

import numba
import numpy as np

import gbjit as gb
from examples.recipes.data import air_times


@numba.njit
def effect(sums):
    """From the treated rows' count and outcome, and the controls'."""
    return sums[1] / sums[0] - sums[3] / sums[2]


def effect_gain(left, right, parent, feature, params):
    if min(left[0], left[2], right[0], right[2]) < params[0]:
        return -np.inf
    n_left, n_right = left[0] + left[2], right[0] + right[2]
    return n_left * n_right / (n_left + n_right) * (effect(left) - effect(right)) ** 2


def fit(X, treated, y, n_trees=100, min_per_arm=25):
    """Returns a function from rows to their effects."""
    ds, forest, rng = gb.Dataset(X), gb.Booster(), np.random.default_rng(0)
    stats = np.column_stack([treated, treated * y, ~treated, ~treated * y])
    grower = gb.TreeGrower(ds, num_leaves=len(y), gain=effect_gain, gain_params=[min_per_arm])
    for _ in range(n_trees):
        choosing, filling = np.array_split(rng.choice(len(y), len(y) * 9 // 20, False), 2)
        tree = grower.grow(stats, rows=choosing)
        honest = tree.partition(ds, rows=filling)
        # Trees are averaged before the division, so a leaf that lacks an arm does no harm.
        tree.leaf_values = honest.sums(stats) / honest.leaf_sizes.clip(1)[:, None]
        forest.append(tree)
    return lambda X: effect(forest.predict(X).T)


def trial(X):
    """Real flights with a planted effect, since no real row shows both outcomes."""
    rng = np.random.default_rng(0)
    planted, treated = 2.0 * (X[:, 0] > 1000) - X[:, 3] / 1200, rng.random(len(X)) < 0.5
    return treated, np.sin(X[:, 1] / 2) + treated * planted + rng.normal(size=len(X)), planted


def main():
    (X, _), _, (X_test, _) = air_times(8000)
    planted = trial(X_test)[2]
    error = np.sqrt(np.mean((fit(X, *trial(X)[:2])(X_test) - planted) ** 2))
    print(f"the effect is recovered to {error:.2f}; it varies by {planted.std():.2f}")
    assert error < 0.25 * planted.std()


if __name__ == "__main__":
    main()
