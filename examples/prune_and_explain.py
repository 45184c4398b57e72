"""Import a LightGBM model of late flights, prune it, refit its leaves and explain it."""

import lightgbm as lgb
import numpy as np
from sklearn.metrics import log_loss

import gbjit as gb
from examples.flights import hold_out, load_flights


def main():
    X, y, X_test, y_test = hold_out(*load_flights())
    X, X_test = X.drop(columns="tailnum"), X_test.drop(columns="tailnum")
    params = {"objective": "binary", "num_leaves": 255, "learning_rate": 0.3, "verbose": -1}
    booster = gb.Booster.from_lightgbm(lgb.train(params, lgb.Dataset(X, y), 40))
    before = log_loss(y_test, booster.predict(X_test)), sum(t.n_leaves for t in booster.trees)

    ds = gb.Dataset(X, y, reference=booster)  # the model's own thresholds are its bins
    booster.base_score = np.log(y.mean() / (1 - y.mean()))
    scores = np.full(len(y), booster.base_score)
    for tree in booster.trees:
        tree.prune(tree.nodes.n_rows < 500)
        p = 1 / (1 + np.exp(-scores))
        grad, hess = tree.partition(ds).sums((p - y, p * (1 - p))).T
        tree.leaf_values = -0.3 * grad / (hess + 1)
        scores += tree.predict(ds)
    after = log_loss(y_test, booster.predict(X_test)), sum(t.n_leaves for t in booster.trees)
    print("held-out loss {:.4f} with {:,} leaves, and {:.4f} with {:,}".format(*before, *after))
    assert after[0] < 1.03 * before[0] and after[1] < 0.65 * before[1]

    effects = abs(booster.predict(X_test[::20], pred_contrib=True)[:, :-1]).mean(axis=0)
    for j in effects.argsort()[::-1][:3]:
        print(f"{X.columns[j]} moves the log-odds by {effects[j]:.2f} on average")


if __name__ == "__main__":
    main()
