"""Differentially private boosting: random splits cost no privacy, and leaves get Gaussian noise.

Maddock et al., "Federated Boosted Decision Trees with Differential Privacy", CCS 2022. The account
is kept in zCDP (Bun and Steinke, 2016), for adding or removing one row. NumPy's noise is not
hardened against attacks on floats. Here other flights stand in for the public rows and codes.
"""

import numpy as np
from sklearn.metrics import roc_auc_score

import gbjit as gb
from examples.recipes.data import lateness

SENSITIVITY = np.hypot(1, 0.25)  # one row's gradient and Hessian, which go to one leaf of a tree
PUBLIC_RANGES = [(0, 5000), (1, 12), (1, 31), (0, 2400), (0, 2), (0, 103), (0, 15)]


def noise_for(epsilon, delta, n_rounds):
    """A round spends SENSITIVITY² / (2 noise²) of rho; epsilon = rho + 2 √(rho ln 1/delta)."""
    rho = (np.sqrt(np.log(1 / delta) + epsilon) - np.sqrt(np.log(1 / delta))) ** 2
    return SENSITIVITY * np.sqrt(n_rounds / (2 * rho))


def fit(X, y, public_valid, epsilon, delta=1e-6, n_rounds=100, rng=None):
    """Early stopping reads only the model and public rows. A known `rng` gives no privacy."""
    rng, noise = np.random.default_rng(rng), noise_for(epsilon, delta, n_rounds)
    bins = gb.Dataset(np.linspace(*np.transpose(PUBLIC_RANGES), 32), min_data_in_bin=1)
    ds, sizes = gb.Dataset(X, y, reference=bins), np.diff(bins.bin_offsets)

    def at_random(node, hist):
        feature, place = divmod(node.random * len(sizes), 1)
        return gb.Split(int(feature), int(place * (sizes[int(feature)] - 1)))

    def noisy_steps(tree, partition, scores):
        grad, hess = rng.normal(tree.leaf_stats, noise).T
        return np.clip(-grad / (hess.clip(0) + 1 + 5 * noise), -2, 2)

    params = {"objective": "binary", "boost_from_average": False, "learning_rate": 0.3}
    booster = gb.train(
        params | {"max_depth": 4, "early_stopping_round": 30}, ds, n_rounds, choose=at_random,
        leaf_values=noisy_steps, valid_sets=gb.Dataset(*public_valid, reference=bins),
    )  # fmt: skip
    return booster.without_stats()


def main():
    train, valid, (X, y) = lateness(30_000)
    aucs = [roc_auc_score(y, fit(*train, valid, e, rng=0).predict(X)) for e in (np.inf, 1, 0.02)]
    print("held-out AUC {:.3f} without noise, {:.3f} at epsilon 1, {:.3f} at 0.02".format(*aucs))
    assert aucs[0] > aucs[1] > max(0.64, aucs[2])


if __name__ == "__main__":
    main()
