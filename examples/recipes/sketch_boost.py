"""SketchBoost: one tree for all the classes, whose splits see a random projection of the gradients.

Iosipoi and Vakhrushev, "SketchBoost: Fast Gradient Boosted Decision Tree for Multioutput
Problems", NeurIPS 2022.
"""

import numpy as np

import gbjit as gb
from examples.recipes.data import carriers

WIDTH, L2 = 3, 1.0  # of the sketch; and the penalty on leaves
PARAMS = {"objective": "multiclass", "max_depth": 6, "num_leaves": 64, "learning_rate": 0.3}


def sketch_gain(left, right, parent, feature, params):
    """The last sum counts the rows."""
    gain = 0.0
    for k in range(WIDTH):
        gain += left[k] ** 2 / (left[-1] + L2) + right[k] ** 2 / (right[-1] + L2)
        gain -= parent[k] ** 2 / (parent[-1] + L2)
    return gain


def fit(X, y, valid, n_classes, n_rounds=100):
    ds, rng = gb.Dataset(X, y), np.random.default_rng(0)
    softmax, grad, hess = gb.Objective("multiclass", ds, num_class=n_classes), None, None

    def sketch(scores, ds):
        nonlocal grad, hess
        grad, hess = softmax(scores)
        projection = rng.normal(size=(n_classes, WIDTH)).astype(np.float32)
        # Not with @, whose BLAS threads would spin while gbjit's work.
        return np.einsum("ck,cr->kr", projection, grad.T).T, np.ones(len(grad), np.float32)

    def newton_steps(tree, partition, scores):
        return -partition.sums(grad) / (partition.sums(hess) + L2)

    params = PARAMS | {"num_class": n_classes, "min_data_in_leaf": 5, "early_stopping_round": 20}
    return gb.train(
        params, ds, n_rounds, valid_sets=gb.Dataset(*valid, reference=ds),
        stats=sketch, gain=sketch_gain, leaf_values=newton_steps,
    )  # fmt: skip


def main():
    train, valid, (X, y) = carriers(4000)
    booster = fit(*train, valid, n_classes=16)
    accuracy = np.mean(booster.predict(X).argmax(axis=1) == y)
    print(f"{booster}: held-out accuracy {accuracy:.3f}")
    assert accuracy > 0.65


if __name__ == "__main__":
    main()
