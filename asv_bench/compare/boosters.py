"""Training and prediction beside LightGBM, XGBoost and scikit-learn. Training includes binning."""

from functools import partial

import lightgbm as lgb
import numpy as np
import scipy.sparse
import xgboost as xgb
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from asv_bench.benchmarks import workloads
from asv_bench.benchmarks.workloads import ONE_HOT, SCALE, TRAINING, TRAINING_SHAPES
from asv_bench.compare.timing import Contest, Race
from examples.flights import hold_out

N_ROUNDS = 100 if SCALE >= 1 else 5
XGBOOST = {
    "objective": "binary:logistic", "eta": 0.1, "grow_policy": "lossguide", "max_leaves": 63,
    "max_depth": 0, "max_bin": 255, "lambda": 0, "max_cat_threshold": 32,
    "min_child_weight": 3,  # it cannot count rows; this is about the Hessian of 20
}  # fmt: skip


def _lightgbm(X, y, n_threads, mode):
    params = TRAINING | {"num_threads": n_threads, f"force_{mode}_wise": True}
    return lgb.train(params, lgb.Dataset(X, y), N_ROUNDS).predict


def xgboost_model(X, y, n_threads, n_rounds=N_ROUNDS, device="cpu"):
    params = XGBOOST | {"nthread": n_threads, "device": device}
    data = xgb.QuantileDMatrix(X, y, max_bin=255, nthread=n_threads, enable_categorical=True)
    return xgb.train(params, data, n_rounds)


def _xgboost(X, y, n_threads):
    return xgboost_model(X, y, n_threads).inplace_predict


def _sklearn(X, y, n_threads):
    model = HistGradientBoostingClassifier(
        max_iter=N_ROUNDS, max_leaf_nodes=63, early_stopping=False
    )
    with threadpool_limits(n_threads, "openmp"):
        model.fit(X, y)
    return lambda X: model.predict_proba(X)[:, 1]


def _ours(X, y, n_threads, n_rounds=None):
    binning = ONE_HOT if scipy.sparse.issparse(X) else {}  # as LightGBM has by default
    return workloads.trained(X, y, n_rounds or N_ROUNDS, n_threads, **binning).predict


def _race(name, X, y, X_test, y_test, n_threads, target):
    peers = {
        "LightGBM row-wise": partial(_lightgbm, X, y, n_threads, "row"),
        "LightGBM column-wise": partial(_lightgbm, X, y, n_threads, "col"),
        "XGBoost": partial(_xgboost, X, y, n_threads),
    }
    if "flights" not in name:  # scikit-learn takes neither 4,000 tail numbers nor sparse data
        peers["scikit-learn"] = partial(_sklearn, X, y, n_threads)

    def check(ours, peer, theirs):
        # On one-hot data, LightGBM's bundles lose some values, and that changes its trees.
        if peer == "LightGBM column-wise" and not scipy.sparse.issparse(X):
            np.testing.assert_allclose(ours(X_test), theirs(X_test), rtol=0, atol=1e-12)
        return log_loss(y_test, theirs(X_test)) / log_loss(y_test, ours(X_test))

    _ours(X, y, n_threads, 2)  # compiles
    return Race(f"train, {name}", partial(_ours, X, y, n_threads), peers, target, check=check)


def _dense_race(name, n_threads, target):
    n_rows, n_cols = TRAINING_SHAPES[name]
    data = *workloads.labelled(n_rows, n_cols), *workloads.labelled(100_000, n_cols, seed=1)
    return _race(name, *data, n_threads, target)


def train_wide(n_threads):
    """Apart from the others, because its peers take longer than all else together."""
    yield _dense_race("200k x 500", n_threads, 2)


def train(n_threads):
    yield _dense_race("10k x 28", n_threads, 1.5)
    yield _dense_race("1M x 28", n_threads, 2.5)
    yield _race("flights", *hold_out(*workloads.flights()), n_threads, 2)


def train_one_hot(n_threads):
    yield _race("one-hot flights", *hold_out(*workloads.one_hot_flights()), n_threads, 2)


def predict(n_threads):
    data, (X, y) = workloads.labelled(100_000, 28), workloads.labelled(1_000_000, 28, seed=1)
    ours = partial(_ours(*data, n_threads), X)
    peers = {
        "LightGBM": partial(_lightgbm(*data, n_threads, "col"), X, num_threads=n_threads),
        "XGBoost": partial(_xgboost(*data, n_threads), X),
    }

    def check(ours, peer, theirs):
        if peer == "LightGBM":
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)
        return log_loss(y, theirs) / log_loss(y, ours)

    ours()  # compiles
    yield Race("predict, 1M x 28", ours, peers, 3.5, check=check, n_rounds=5)


def custom_gain(n_threads):
    """No target: the peer is our own built-in gain."""
    for name, shape in TRAINING_SHAPES.items():
        data = workloads.labelled(*shape)
        ours = workloads.first_tree(*data, workloads.newton_gain, n_threads)
        built_in = workloads.first_tree(*data, None, n_threads)
        gains = [sum(split.gain for _, split in grow().splits) for grow in (ours, built_in)]
        np.testing.assert_allclose(*gains, rtol=0.01)
        yield Contest(
            f"a tree with a custom gain, {name}", ours, {"the built-in gain": built_in}, None
        )


FAMILIES = train, train_one_hot, train_wide, predict, custom_gain
