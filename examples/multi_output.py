"""One tree a round for all ten digits: ten gradients, ten Hessians, and vector leaves."""

import numba
import numpy as np
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import gbjit as gb

N_CLASSES, L2, LEARNING_RATE = 10, 1.0, 0.3


@numba.njit
def score(sums, l2):
    total = 0.0
    for k in range(N_CLASSES):
        total += sums[k] ** 2 / (sums[N_CLASSES + k] + l2)
    return total


@numba.njit
def summed_gain(left, right, parent, feature, params):
    return score(left, params[0]) + score(right, params[0]) - score(parent, params[0])


def main():
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    ds, rng = gb.Dataset(X), np.random.default_rng(0)
    grower = gb.TreeGrower(ds, num_leaves=16, gain=summed_gain, gain_params=[L2])
    booster = gb.Booster(base_score=np.zeros(N_CLASSES), link="softmax")
    scores = np.zeros((len(y), N_CLASSES))
    for _ in range(100):
        p = softmax(scores, axis=1)
        stats = p - np.eye(N_CLASSES)[y], p * (1 - p)
        tree = grower.grow(stats, features=rng.random(ds.n_features) < 0.3)
        grad, hess = np.hsplit(tree.leaf_stats, 2)
        tree.leaf_values = -LEARNING_RATE * grad / (hess + L2)
        scores += tree.predict(ds)
        booster.append(tree)

    accuracy = np.mean(booster.predict(X_test).argmax(axis=1) == y_test)
    print(f"{booster}: held-out accuracy {accuracy:.3f}")
    assert accuracy > 0.95


if __name__ == "__main__":
    main()
