"""The other libraries, told in their own words what LightGBM's parameters say.

Each function trains, with binning, and returns a function that predicts.
"""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numba
import numpy as np
import scipy.sparse
import xgboost as xgb

from asv_bench.benchmarks.jobs import N_ROUNDS

LEARNING_RATE, MAX_BIN, MIN_DATA_IN_LEAF = 0.1, 255, 20  # LightGBM's defaults


def lightgbm(params, data, n_threads, mode):
    import lightgbm as lgb  # a machine for the GPU may have XGBoost alone

    params = params | {"num_threads": n_threads, f"force_{mode}_wise": True}
    ds = lgb.Dataset(data.X, data.y, group=data.group)
    valid = [ds.create_valid(data.X_test, data.y_test)] if "metric" in params else []
    return lgb.train(params, ds, N_ROUNDS, valid_sets=valid).predict


def _hessian_factor(params):
    """What LightGBM multiplies p * (1 - p) by. A peer's learning rate makes up for another."""
    k = params.get("num_class")
    return k / (k - 1) if k else 1


def xgboost_params(params):
    objective = {
        "binary": {
            "objective": "binary:logistic",
            "min_child_weight": 3,  # it cannot count rows; this is about the Hessian of 20
        },
        "multiclass": {
            "objective": "multi:softprob",
            "num_class": params.get("num_class"),
            "eta": LEARNING_RATE * 2 / _hessian_factor(params),
            "min_child_weight": 0.1,  # here, and in ranking, Hessians are far smaller
        },
        "lambdarank": {
            "objective": "rank:ndcg",
            "lambdarank_pair_method": "topk",
            "lambdarank_num_pair_per_sample": 30,
            "min_child_weight": 0.1,
        },
    }
    return {
        "eta": LEARNING_RATE, "grow_policy": "lossguide", "max_leaves": params["num_leaves"],
        "max_depth": 0, "max_bin": MAX_BIN, "lambda": 0, "max_cat_threshold": 32,
        "subsample": params.get("bagging_fraction", 1),
        "colsample_bytree": params.get("feature_fraction", 1),
    } | objective[params["objective"]]  # fmt: skip


def xgboost_model(params, data, n_threads, n_rounds=N_ROUNDS, device="cpu"):
    own = xgboost_params(params) | {"nthread": n_threads, "device": device}
    binned = partial(
        xgb.QuantileDMatrix, max_bin=MAX_BIN, nthread=n_threads, enable_categorical=True
    )
    matrix, valid = binned(data.X, data.y, group=data.group), []
    if "metric" in params:
        own["eval_metric"] = params["metric"]
        valid = [(binned(data.X_test, data.y_test, ref=matrix), "valid")]
    return xgb.train(own, matrix, n_rounds, evals=valid, verbose_eval=False)


def xgboost(params, data, n_threads):
    return xgboost_model(params, data, n_threads).inplace_predict


def sklearn(params, data, n_threads):
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(
        learning_rate=LEARNING_RATE / _hessian_factor(params),
        max_iter=N_ROUNDS,
        max_leaf_nodes=params["num_leaves"],
        early_stopping=False,
    ).fit(data.X, data.y)
    return lambda X: model.predict_proba(X)[:, slice(None) if "num_class" in params else 1]


def limited(n_threads):
    """scikit-learn takes no thread count. Setting the limit is slow, so it is not timed."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(n_threads, "openmp")


def _sklearn_can(params, X):
    """It cannot rank or bag, and takes neither sparse data nor more categories than bins."""
    if params["objective"] == "lambdarank" or "bagging_fraction" in params:
        return False
    kinds = getattr(X, "dtypes", ())
    most = max((len(getattr(kind, "categories", ())) for kind in kinds), default=0)
    return most <= MAX_BIN and not scipy.sparse.issparse(X)


def catboost(module, params, data, n_threads):
    """Plain Newton boosting: no time goes to ordering, noise, leaf iterations or logs."""
    options = {
        "loss_function": "Logloss", "iterations": N_ROUNDS, "depth": params["max_depth"],
        "learning_rate": LEARNING_RATE, "border_count": MAX_BIN - 1, "l2_leaf_reg": 0,
        "boosting_type": "Plain", "bootstrap_type": "No", "random_strength": 0,
        "leaf_estimation_iterations": 1, "leaf_estimation_backtracking": "No",
        "boost_from_average": True, "thread_count": n_threads,
        "metric_period": N_ROUNDS, "logging_level": "Silent", "allow_writing_files": False,
    }  # fmt: skip
    model = module.CatBoost(options).fit(data.X, data.y)
    return lambda X: model.predict(X, "Probability")[:, 1]


def onedal(module, params, data, n_threads):
    """In float32, which is its faster type, and without the scikit-learn wrapper's checks."""
    module.daalinit(n_threads)
    training = module.gbt_classification_training(
        2, fptype="float", splitMethod="inexact", maxIterations=N_ROUNDS,
        maxTreeDepth=params["max_depth"], shrinkage=LEARNING_RATE, lambda_=0,
        minObservationsInLeafNode=MIN_DATA_IN_LEAF, maxBins=MAX_BIN,
    )  # fmt: skip
    model = training.compute(data.X, data.y[:, np.newaxis]).model
    prediction = module.gbt_classification_prediction(
        2, fptype="float", resultsToEvaluate="computeClassProbabilities"
    )
    return lambda X: prediction.compute(X, model).probabilities[:, 1]


OPTIONAL = {"CatBoost": ("catboost", catboost), "oneDAL": ("daal4py", onedal)}


def is_missing(peer):
    return peer in OPTIONAL and find_spec(OPTIONAL[peer][0]) is None


def of(job, data, n_threads):
    """The calls that do a job, by name."""
    if job.peer in OPTIONAL:
        numba.get_num_threads()  # starts our pool, which would otherwise take to oneDAL's TBB
        module, train = OPTIONAL[job.peer]
        trainers = {job.peer: partial(train, import_module(module))}
    else:
        trainers = {
            "LightGBM row-wise": partial(lightgbm, mode="row"),
            "LightGBM column-wise": partial(lightgbm, mode="col"),
        }
    if job.peer is None:
        trainers["XGBoost"] = xgboost
        if _sklearn_can(job.params, data.X):
            trainers["scikit-learn"] = sklearn
    return {name: partial(train, job.params, data, n_threads) for name, train in trainers.items()}
