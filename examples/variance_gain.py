"""A gain of your own: a Gaussian likelihood, which finds where the variance changes."""

import numba
import numpy as np

import gbjit as gb


@numba.njit
def log_likelihood(sums):
    n, total, squares = sums[0], sums[1], sums[2]
    return -n / 2 * np.log(squares / n - (total / n) ** 2)


@numba.njit
def gaussian_gain(left, right, parent, feature, params):
    if min(left[0], right[0]) < params[0]:
        return -np.inf
    return log_likelihood(left) + log_likelihood(right) - log_likelihood(parent)


def main():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (20_000, 5))
    sigma = np.where(X[:, 2] > 0.3, 3.0, np.where(X[:, 4] > 0, 1.0, 0.3))
    y = rng.normal(0, sigma)  # the mean is 0 everywhere, so squared error sees nothing

    grower = gb.TreeGrower(
        gb.Dataset(X), gain=gaussian_gain, gain_params=[50], min_gain_to_split=20
    )
    tree = grower.grow((np.ones_like(y), y, y**2))
    n, total, squares = tree.leaf_stats.T
    tree.leaf_values = np.sqrt(squares / n - (total / n) ** 2)

    error = np.mean(abs(tree.predict(X) / sigma - 1))
    print(f"{tree}\nthe standard deviation is off by {error:.1%} on average")
    assert error < 0.05


if __name__ == "__main__":
    main()
