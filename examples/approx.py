"""XGBoost's `approx` method: before each tree, cut the features at Hessian-weighted quantiles."""

import numpy as np
from sklearn.datasets import load_breast_cancer

import gbjit as gb

ETA = 0.3
XGBOOST_DEFAULTS = {
    "grow_policy": "depthwise",
    "lambda_l2": 1,
    "min_data_in_leaf": 0,
    "min_sum_hessian_in_leaf": 1,
    "min_gain_to_split": 1e-6,
}


def boost(dm, n_rounds, max_depth=3, max_bin=16):
    booster, scores = gb.Booster(link="sigmoid"), np.zeros(dm.n_rows)
    for _ in range(n_rounds):
        p = 1 / (1 + np.exp(-scores))
        grad, hess = p - dm.info.label, p * (1 - p)
        # Rows that are still in doubt weigh most, so the few cuts gather where they lie.
        ds = gb.Dataset(gb.QuantileDMatrix(dm, max_bin=max_bin, hess=hess))
        grower = gb.TreeGrower(ds, num_leaves=2**max_depth, max_depth=max_depth, **XGBOOST_DEFAULTS)
        tree = grower.grow((grad, hess))
        tree.leaf_values *= ETA
        scores += tree.predict(ds)
        booster.append(tree)  # each tree keeps its own cuts
    return booster


def main():
    X, y = load_breast_cancer(return_X_y=True)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    dm, is_held_out = gb.DMatrix(X, y), np.arange(len(y)) % 4 == 0
    booster = boost(dm.slice(~is_held_out), n_rounds=20)
    accuracy = np.mean((booster.predict(X[is_held_out]) > 0.5) == y[is_held_out])
    print(f"held-out accuracy {accuracy:.3f}, with 16 bins that move from tree to tree")
    assert accuracy > 0.93


if __name__ == "__main__":
    main()
