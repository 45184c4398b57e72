"""Models that LightGBM and XGBoost train with seeded random settings, and rows to try them on."""

import json

import lightgbm as lgb
import numpy as np
import xgboost as xgb

from gbjit.kernels.binning.bounds import ZERO

CATEGORICAL = 4
LIGHTGBM_OBJECTIVES = [
    "regression", "regression_l1", "huber", "fair", "poisson", "quantile", "mape", "gamma",
    "tweedie", "binary", "multiclass", "multiclassova", "cross_entropy", "cross_entropy_lambda",
    "lambdarank", "rank_xendcg",
]  # fmt: skip
XGBOOST_OBJECTIVES = [
    "reg:squarederror", "reg:squaredlogerror", "reg:logistic", "reg:pseudohubererror",
    "reg:absoluteerror", "reg:quantileerror", "binary:logistic", "binary:logitraw", "binary:hinge",
    "count:poisson", "survival:cox", "survival:aft", "multi:softmax", "multi:softprob",
    "rank:ndcg", "rank:map", "rank:pairwise", "reg:gamma", "reg:tweedie",
]  # fmt: skip


def table(rng, n_rows=600):
    """With gaps, zeros, few values, categories and a constant; and a score that uses them."""
    X = rng.normal(size=(n_rows, 7)).astype(np.float32).astype(float)
    X[:, 1] *= rng.random(n_rows) < 0.6
    X[:, 2], X[:, CATEGORICAL], X[:, 6] = X[:, 2].round(), rng.zipf(1.3, n_rows) % 40, 1
    score = X[:, 0] + X[:, 1] * X[:, 2] + 2 * np.sin(X[:, CATEGORICAL]) + (X[:, 1] == 0)
    for j in 0, 3, CATEGORICAL:
        gaps = rng.random(n_rows) < 0.15
        X[gaps, j] = np.nan
        score += gaps * rng.normal(0, 2)
    return X, score + rng.normal(size=n_rows) / 3


def label_for(objective, score):
    if objective.startswith(("multi", "lambda", "rank")) and objective != "rank:map":
        return np.digitize(score, [0, 1.5])
    if objective.startswith(("binary", "cross", "reg:logistic", "rank:map")):
        return (score > 0.5) * 1.0
    return np.log1p(np.exp(score)) + 0.1


def pick(rng, *options):
    return options[rng.integers(len(options))]


def lightgbm_model(objective, seed):
    rng = np.random.default_rng([seed, len(objective), ord(objective[-1])])
    X, score = table(rng)
    params = {
        "objective": objective, "verbose": -1, "num_threads": 1, "min_data_per_group": 5,
        "num_class": 3 if objective.startswith("multi") else 1, "sigmoid": pick(rng, 1, 0.7),
        "num_leaves": pick(rng, 2, 9, 40), "min_data_in_leaf": pick(rng, 2, 20),
        "max_bin": pick(rng, 7, 255, 500), "reg_sqrt": pick(rng, False, True),
        "max_cat_to_onehot": pick(rng, 4, 99),
    }  # fmt: skip
    params |= pick(rng, {}, {"zero_as_missing": True}, {"use_missing": False})
    forest = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}
    params |= [{}, {"boosting": "dart", "drop_rate": 0.5}, forest][seed % 3]
    group = np.full(30, 20) if "rank" in objective else None
    ds = lgb.Dataset(X, label_for(objective, score), group=group, categorical_feature=[CATEGORICAL])
    return lgb.train(params, ds, 6), X


def matrix(X, has_categories=True, **fields):
    types = ["c" if j == CATEGORICAL and has_categories else "q" for j in range(X.shape[1])]
    return xgb.DMatrix(X, feature_types=types, enable_categorical=True, nthread=1, **fields)


def xgboost_model(objective, seed, **changes):
    rng = np.random.default_rng([seed, len(objective), ord(objective[-1])])
    X, score = table(rng)
    params = {
        "objective": objective, "nthread": 1, "max_depth": pick(rng, 1, 4, 7),
        "gamma": pick(rng, 0, 0, 0.5), "max_cat_to_onehot": pick(rng, 4, 99),
        "tree_method": pick(rng, "hist", "approx"),
    }  # fmt: skip
    params |= {"num_class": 3} if objective.startswith("multi") else {}
    params |= {"quantile_alpha": [0.2, 0.8]} if "quantile" in objective else {}
    forest = {"num_parallel_tree": 3, "subsample": 0.7} if "error" not in objective else {}
    params |= [{}, {"booster": "dart", "rate_drop": 0.5}, forest][seed % 3] | changes
    label = label_for(objective, score)
    fields = {"group": np.full(30, 20)} if "rank" in objective else {}
    if objective == "survival:aft":
        fields = {"label_lower_bound": label, "label_upper_bound": 2 * label}
    if "multi_strategy" in changes and not objective.startswith("multi"):
        label = np.column_stack([label, score])
    has_categories = "multi_strategy" not in changes and params["tree_method"] != "exact"
    return xgb.train(params, matrix(X, has_categories, label=label, **fields), 5), X


def lightgbm_thresholds(model):
    nodes, found = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]], set()
    for node in nodes:
        if "threshold" in node:
            nodes += node["left_child"], node["right_child"]
            if node["decision_type"] == "<=":
                found.add((node["split_feature"], node["threshold"]))
    return sorted(found)


def xgboost_thresholds(model):

    booster = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]
    keys = "left_children", "split_type", "split_indices", "split_conditions"
    trees = booster.get("gbtree", booster)["model"]["trees"]
    nodes = (node for tree in trees for node in zip(*map(tree.get, keys), strict=True))
    return sorted({(j, bound) for left, is_listed, j, bound in nodes if left > 0 and not is_listed})


def probes(X, thresholds, dtype, has_categories=True):
    """Rows of X, each with a value on or beside a threshold, or with an odd one."""
    changes = []
    for j, bound in thresholds:
        bound = dtype(np.clip(bound, -1e38, 1e38))
        changes += [
            (j, x)
            for x in (
                np.nextafter(bound, dtype(-np.inf)),
                bound,
                np.nextafter(bound, dtype(np.inf)),
            )
        ]
    odd = np.nan, 0, ZERO, -ZERO, 1e-36, -1e-36, 1e30, -1e30
    changes += [
        (j, x) for j in range(X.shape[1]) for x in odd if j != CATEGORICAL or not has_categories
    ]
    changes += [(CATEGORICAL, x) for x in (np.nan, -1, -7, 1000, *range(45))]
    changes *= 4  # each in several rows, so that some reach its node
    rows = X[np.arange(len(changes)) % len(X)].astype(dtype)
    for row, (j, value) in zip(rows, changes, strict=True):
        row[j] = value
    return np.vstack([X.astype(dtype), rows])
