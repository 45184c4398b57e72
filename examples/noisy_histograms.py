"""Trees that see the rows only through noisy histograms, as in differential privacy.

This shows the mechanism alone. A guarantee would also need fixed bins and a privacy budget.
"""

import numpy as np
from sklearn.metrics import roc_auc_score

import gbjit as gb
from examples.flights import NUMERICAL, hold_out, load_flights


def boost(ds, noise, n_rounds=20):
    rng = np.random.default_rng(0)

    def add_noise(hist, leaf):
        hist += rng.normal(0, noise, hist.shape)

    grower = gb.TreeGrower(
        ds, num_leaves=16, lambda_l2=500, min_sum_hessian_in_leaf=500, on_histogram=add_noise
    )
    booster, scores = gb.Booster(link="sigmoid"), np.zeros(ds.n_rows)
    for _ in range(n_rounds):
        p = 1 / (1 + np.exp(-scores))
        tree = grower.grow((p - ds.info.label, p * (1 - p)))  # its leaves are noisy too
        tree.leaf_values *= 0.3
        scores += tree.predict(ds)
        booster.append(tree)
    return booster


def main():
    X, y = load_flights()
    X, y, X_test, y_test = hold_out(X[NUMERICAL], y)
    ds, aucs = gb.Dataset(X, y, max_bin=32), {}
    for noise in 0, 10, 300:
        aucs[noise] = roc_auc_score(y_test, boost(ds, noise).predict(X_test))
        print(f"noise {noise:3}: held-out AUC {aucs[noise]:.3f}")
    assert aucs[0] > aucs[10] > max(0.68, aucs[300])


if __name__ == "__main__":
    main()
