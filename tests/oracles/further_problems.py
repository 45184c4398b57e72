"""The seeded problems of `random_problem`, each with one more objective, booster or rule."""

import json

import numpy as np

from tests.oracles.lightgbm_training import random_problem

OBJECTIVES = [
    "regression_l1", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie",
    "multiclassova", "cross_entropy", "cross_entropy_lambda", "rank_xendcg", "position", "sqrt",
]  # fmt: skip
BOOSTERS = ["dart", "rf", "linear"]
RULES = [
    "extra_trees", "bynode", "interactions", "basic", "intermediate", "advanced",
    "monotone_penalty", "feature_contri", "cegb", "forced", "balanced", "by_query",
]  # fmt: skip
_BASES = {
    "multiclassova": "multiclass", "cross_entropy": "regression", "rank_xendcg": "lambdarank",
    "position": "lambdarank", "balanced": "binary", "by_query": "lambdarank",
}  # fmt: skip
_SAMPLING = "bagging_fraction", "bagging_freq", "data_sample_strategy", "top_rate"


def further_problem(part, seed, folder):
    """As `random_problem`."""
    rng = np.random.default_rng([seed, *part.encode()])
    base = _BASES.get(part, "regression" if part in OBJECTIVES else None)
    while True:
        X, y, params, binning, fields = random_problem(int(rng.integers(10**6)))
        if base in (None, params["objective"]):
            break

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def without(*names):
        for name in names:
            params.pop(name, None), fields.pop(name, None), binning.pop(name, None)

    if part in OBJECTIVES and part not in ("position", "sqrt"):
        params["objective"] = part
    match part:
        case "huber" | "quantile":
            params["alpha"] = one_of(0.9, 0.5, 0.13)
        case "fair":
            params["fair_c"] = one_of(1.0, 3.0)
        case "mape":
            without("weight", *_SAMPLING[2:])  # LightGBM takes its Hessians for constant
        case "poisson":
            y, params["poisson_max_delta_step"] = np.floor(abs(y)), one_of(0.7, 0.2)
        case "gamma":
            y = abs(y) + 0.1
        case "tweedie":
            y, params["tweedie_variance_power"] = y.clip(0), one_of(1.5, 1.1, 1.9)
        case "multiclassova":
            params |= one_of({}, {"sigmoid": 0.7}, {"is_unbalance": True})
        case "cross_entropy" | "cross_entropy_lambda":
            y = one_of(1 / (1 + np.exp(1 - y)), y > 1)
            fields |= {"weight": fields["weight"] + 0.1} if "weight" in fields else {}
        case "rank_xendcg":
            without("sigmoid", "lambdarank_truncation_level", "lambdarank_norm")
            if params.get("bagging_fraction", 1) < 0.5:
                params["bagging_by_query"] = one_of(False, True)
        case "position":
            fields["position"] = rng.integers(0, 7, len(y))
            params["lambdarank_position_bias_regularization"] = one_of(0.0, 0.5)
        case "sqrt":
            params["objective"] = one_of("regression", "regression_l1", "fair", "quantile")
            params["reg_sqrt"] = True
        case "dart":
            params |= {"boosting": "dart", "drop_rate": one_of(0.1, 0.6), "max_drop": one_of(50, 2)}
            params |= {"skip_drop": one_of(0.5, 0.0), "uniform_drop": one_of(False, True)}
            params["xgboost_dart_mode"] = one_of(False, True)
            # After a round without a split, LightGBM's scores leave its model.
            without("max_delta_step", "min_gain_to_split", "lambda_l1", "min_sum_hessian_in_leaf")
            without("feature_fraction", "min_data_in_leaf")
        case "rf":
            without("init_score", "learning_rate", *_SAMPLING)
            params |= {"boosting": "rf", "bagging_fraction": one_of(0.4, 0.7), "bagging_freq": 1}
            params |= {"min_gain_to_split": 0, "lambda_l1": 0, "min_data_in_leaf": one_of(5, 20)}
            params["min_sum_hessian_in_leaf"] = 1e-3
            if params["objective"] == "multiclass":
                params["num_class"] = 4
            params["feature_fraction"] = one_of(1.0, 0.9)  # LightGBM's stumps lose the average
        case "linear":
            # Where a feature is constant in a leaf, rounding decides whether NaN in it matters.
            X[:, 1:4], X[:, 7:] = np.nan_to_num(X[:, 1:4]), np.nan_to_num(X[:, 7:])
            without("zero_as_missing", "max_bin", "lambda_l1", "max_delta_step", "path_smooth")
            params |= {"linear_tree": True, "linear_lambda": one_of(0.01, 1.0), "lambda_l2": 0}
            params |= {"min_data_in_leaf": 60, "num_leaves": one_of(4, 12)}
        case "extra_trees":
            X[:, 2] = rng.normal(size=len(X))  # a sparse feature may be bundled, and so moved
            params |= {"extra_trees": True} | one_of({}, {"extra_seed": 77})
        case "bynode":
            params["feature_fraction_bynode"] = one_of(0.2, 0.5, 0.9)
        case "interactions":
            groups = [rng.choice(9, one_of(2, 4), replace=False) for _ in range(one_of(1, 3))]
            params["interaction_constraints"] = [group.tolist() for group in groups]
            params |= one_of({}, {"feature_fraction_bynode": 0.6})
        case "basic" | "intermediate" | "advanced" | "monotone_penalty":
            X = np.nan_to_num(X)  # LightGBM's bounds forget where missing values go
            without("zero_as_missing", "path_smooth")  # with which it breaks the constraints
            # Clipped outputs make gains of 0 and ties, which rounding would decide.
            params["min_gain_to_split"] = max(params.get("min_gain_to_split", 0), 1e-6)
            params["monotone_constraints"] = [*rng.integers(-1, 2, 6).tolist(), 1, 0, 0]
            X[:, 3] = rng.normal(size=len(X))
            if part == "monotone_penalty":
                params["monotone_penalty"] = one_of(0.5, 1.0, 2.5)
            else:
                params["monotone_constraints_method"] = part
        case "feature_contri":
            params["feature_contri"] = rng.choice([0, 0.3, 1, 2], 9).tolist()
        case "cegb":
            params["cegb_tradeoff"] = one_of(1.0, 0.3)
            params |= one_of(
                {"cegb_penalty_split": 0.002},
                {"cegb_penalty_feature_coupled": rng.exponential(5, 9).tolist()},
                {"cegb_penalty_feature_lazy": rng.exponential(0.01, 9).tolist()},
            )
        case "forced":
            without("max_depth", "max_bin", "feature_fraction", "zero_as_missing")
            # LightGBM reads another leaf's output at the root, and no histogram of a small leaf.
            without("path_smooth", "min_gain_to_split", "min_sum_hessian_in_leaf", "lambda_l1")
            params |= {"num_leaves": max(params["num_leaves"], 7), "min_data_in_leaf": 5}
            splits = {"feature": 4, "threshold": 0.5, "left": {"feature": 0, "threshold": -0.2}}
            splits |= one_of({}, {"right": {"feature": 1, "threshold": 1}})
            (path := folder / "splits.json").write_text(json.dumps(splits))
            params["forcedsplits_filename"] = str(path)
        case "balanced":
            without(*_SAMPLING)
            params |= {"pos_bagging_fraction": one_of(1.0, 0.6), "neg_bagging_fraction": 0.4}
            params["bagging_freq"] = one_of(1, 2)
        case "by_query":
            without(*_SAMPLING)
            # Above a half, LightGBM moves the scores of the wrong rows outside the bag.
            params |= {"bagging_by_query": True, "bagging_fraction": one_of(0.5, 0.3)}
            params["bagging_freq"] = one_of(1, 2)
    return X, y, params, binning, fields
