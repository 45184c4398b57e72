"""PGBM: each leaf's value is a random variable, so one model gives a mean and a variance.

Sprangers, Schelter and de Rijke, "Probabilistic Gradient Boosting Machines for Large-Scale
Probabilistic Regression", KDD 2021. This is its squared error, whose Hessian does not vary.
"""

import numpy as np

import gbjit as gb
from examples.recipes.data import air_times

RATE = 0.1
PARAMS = {"learning_rate": RATE, "early_stopping_round": 20}


def fit(X, y, valid, n_rounds=100):
    """Returns a function from rows to their means and deviations."""
    ds, deviations = gb.Dataset(X, y), []

    def note_deviations(tree, partition, scores):
        """The leaves stay as they are. Their variance is that of their rows' gradients."""
        n_rows, squares = partition.leaf_sizes, partition.sums((scores - y) ** 2)[:, 0]
        variances = (squares - n_rows * tree.leaf_values**2) / np.maximum(n_rows - 1, 1)
        deviations.append(RATE * np.sqrt(variances.clip(0)))
        return tree.leaf_values

    held_out = gb.Dataset(*valid, reference=ds)
    booster = gb.train(PARAMS, ds, n_rounds, valid_sets=held_out, leaf_values=note_deviations)
    correlation = np.log10(len(y)) / 100  # of a tree with those before it: the paper's rule

    def predict(X):
        so_far = 0.0
        for leaves, of_leaves in zip(
            booster.predict(X, pred_leaf=True).T, deviations, strict=False
        ):
            step = of_leaves[leaves]
            so_far = np.sqrt(so_far**2 + step**2 - 2 * correlation * so_far * step)
        return booster.predict(X), so_far

    return predict


def main():
    train, valid, (X, y) = air_times(4000)
    mean, deviation = fit(*train, valid)(X)
    is_unsure = deviation > np.median(deviation)
    ratio = (y - mean)[is_unsure].std() / (y - mean)[~is_unsure].std()
    print(f"held-out errors are {ratio:.2f} times as wide in the half that the model doubts")
    assert ratio > 1.3


if __name__ == "__main__":
    main()
