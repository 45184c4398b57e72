"""An honest uplift forest: half of the rows choose each tree's splits, and the rest its leaves."""

import numba
import numpy as np

import gbjit as gb

N_TREES, MIN_PER_ARM = 50, 100


@numba.njit
def effect(sums):
    """From the treated rows' count and outcome, and the controls'."""
    return sums[1] / sums[0] - sums[3] / sums[2]


@numba.njit
def effect_gain(left, right, parent, feature, params):
    if min(left[0], left[2], right[0], right[2]) < MIN_PER_ARM:
        return -np.inf
    n_left, n_right = left[0] + left[2], right[0] + right[2]
    return n_left * n_right / (n_left + n_right) * (effect(left) - effect(right)) ** 2


def planted_effect(X):
    return 2.0 * (X[:, 0] > 0) - 1.0 * (X[:, 1] > 0.5)


def main():
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(size=(2, 20_000, 6))
    treated = rng.random(len(X)) < 0.5
    y = X[:, 2] + treated * planted_effect(X) + rng.normal(size=len(X))
    stats = treated, treated * y, ~treated, ~treated * y

    ds, forest = gb.Dataset(X), gb.Booster()
    grower = gb.TreeGrower(ds, num_leaves=6, gain=effect_gain)
    for _ in range(N_TREES):
        chooses = rng.random(len(X)) < 0.5
        tree = grower.grow(stats, rows=chooses)
        honest_sums = tree.partition(ds, rows=~chooses).sums(stats)
        tree.leaf_values = [effect(sums) / N_TREES for sums in honest_sums]
        forest.append(tree)

    error = np.sqrt(np.mean((forest.predict(X_test) - planted_effect(X_test)) ** 2))
    print(f"the effect is recovered to {error:.2f}; it varies by {planted_effect(X).std():.2f}")
    assert error < 0.2


if __name__ == "__main__":
    main()
