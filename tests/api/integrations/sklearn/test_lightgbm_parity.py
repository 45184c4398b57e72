"""The same calls give the same results as on LightGBM's estimators."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.api.integrations.sklearn.problems import (
    TASKS,
    estimator_for,
    huber,
    largest,
    log_loss,
    problem,
)

pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")

PARITY = {
    "enable_bundle": False,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
    "n_jobs": 1,
}


def peer_for(task):
    return lgb.LGBMRegressor if task == "regression" else lgb.LGBMClassifier


def fit_both(task, X, y, params, **options):
    params = PARITY | {"n_estimators": 10} | params
    return [kind(task)(**params).fit(X, y, **options) for kind in (estimator_for, peer_for)]


def assert_same_scores(ours, theirs, X):
    for options in {"raw_score": True}, {"raw_score": True, "num_iteration": 2}:
        assert_allclose(ours.predict(X, **options), theirs.predict(X, **options), atol=1e-12)
    assert_array_equal(ours.predict(X, pred_leaf=True), theirs.predict(X, pred_leaf=True))


def assert_same(ours, theirs, X):
    assert_same_scores(ours, theirs, X)
    if hasattr(theirs, "classes_"):
        assert_array_equal(ours.classes_, theirs.classes_)
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, rtol=1e-5)
    for name in ["n_estimators_", "n_iter_", "best_iteration_", "objective_", "feature_name_"]:
        assert getattr(ours, name) == getattr(theirs, name)
    assert_same_records(ours, theirs)


def assert_same_records(ours, theirs):
    for name in "evals_result_", "best_score_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert found.keys() == expected.keys()
        for set_name, metrics in expected.items():
            assert list(found[set_name]) == list(metrics)
            for metric, values in metrics.items():
                assert_allclose(found[set_name][metric], values, rtol=1e-6)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_names_and_defaults(task):
    hooks = "gain", "stats", "sample", "leaf_values", "category_key", "on_histogram", "choose"
    expected = peer_for(task)().get_params() | dict.fromkeys(hooks) | {"gain_params": ()}
    assert estimator_for(task)().get_params() == expected


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"num_leaves": 5, "max_depth": 3, "learning_rate": 0.3, "importance_type": "gain"},
        {"reg_alpha": 1, "reg_lambda": 2, "min_split_gain": 0.5, "min_child_weight": 8},
        {"subsample": 0.7, "subsample_freq": 2, "colsample_bytree": 0.6},
        {"subsample": 0.7, "subsample_freq": 1, "subsample_for_bin": 200, "random_state": 7},
        {"min_child_samples": 40, "max_bin": 15, "feature_pre_filter": True},
        {"min_data_in_leaf": 30, "lambda_l2": 3, "monotone_constraints": [1, 0, 0, 0]},
        {"boosting_type": "goss", "learning_rate": 0.5},
    ],
    ids=lambda params: "-".join(params),
)
def test_frames_and_parameters(task, params):
    assert_same(*fit_both(task, *problem(task), params), problem(task, seed=1)[0])


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_as_the_random_state(generator):
    X, y = problem("binary")
    ours, theirs = (
        kind("binary")(**PARITY, n_estimators=5, colsample_bytree=0.5, random_state=generator(1))
        for kind in (estimator_for, peer_for)
    )
    assert_same(ours.fit(X, y), theirs.fit(X, y), X)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_arrays_with_weights_and_starting_scores(task, form):
    frame, y = problem(task)
    X = form(frame.assign(town=frame["town"].cat.codes).to_numpy().clip(0))
    rng = np.random.default_rng(0)
    start = rng.normal(size=(len(y), 3) if task == "multiclass" else len(y))
    options = {"sample_weight": rng.random(len(y)), "init_score": start, "categorical_feature": [3]}
    assert_same(*fit_both(task, X, y, {}, **options), X)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("class_weight", ["balanced", {"low": 3}])
def test_class_weights(task, class_weight):
    (X, y), valid = problem(task), problem(task, seed=1)
    weights = np.random.default_rng(0).random(len(y))
    models = fit_both(
        task, X, y, {"class_weight": class_weight}, sample_weight=weights, eval_set=[valid],
        eval_class_weight=[class_weight], eval_sample_weight=[weights],
    )  # fmt: skip
    assert_same(*models, X)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("by_callback", [False, True])
def test_early_stopping(task, by_callback):
    (X, y), valid = problem(task), problem(task, seed=1)
    params = {"n_estimators": 60, "learning_rate": 0.3}
    options = {
        "eval_set": [(X, y), valid],
        "eval_metric": "l1" if task == "regression" else "error",
    }
    if by_callback:
        options["callbacks"] = [lgb.early_stopping(3, first_metric_only=True, min_delta=0.001)]
    else:
        params["early_stopping_rounds"] = 3
    ours, theirs = fit_both(task, X, y, params, **options)
    assert 0 < ours.best_iteration_ < 57
    assert_same(ours, theirs, valid[0])


def test_named_sets_given_apart_and_a_metric_of_ones_own():
    (X, y), first, second = (problem("regression", seed) for seed in range(3))
    models = fit_both(
        "regression", X, y, {"metric": "rmse"}, eval_X=(first[0], second[0]),
        eval_y=(first[1], second[1]), eval_names=["one", "two"], eval_metric=[largest, "l1"],
        eval_init_score=[None, np.ones(len(y))],
    )  # fmt: skip
    assert_same(*models, X)


def test_two_classes_by_softmax():
    X, y = problem("binary")
    ours, theirs = fit_both("binary", X, y, {"objective": "multiclass", "num_class": 2})
    assert_same(ours, theirs, X)
    assert_array_equal(ours.decision_function(X) > 0, ours.predict(X) == ours.classes_[1])


def test_a_regression_objective_of_ones_own():
    X, y = problem("regression")
    weights = np.random.default_rng(0).random(len(y))
    options = {"sample_weight": weights, "eval_set": problem("regression", seed=1)}
    assert_same(*fit_both("regression", X, y, {"objective": huber}, **options), X)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_class_objective_of_ones_own(task):
    """The trees are LightGBM's, but there `predict` and the built-in metrics get raw scores."""
    (X, y), (X_valid, y_valid) = problem(task), problem(task, seed=1)
    options = {"eval_set": [(X_valid, y_valid)], "eval_metric": largest}
    ours, theirs = fit_both(task, X, y, {"objective": log_loss}, **options)
    assert_same_scores(ours, theirs, X)
    found, expected = ours.best_score_["valid_0"], theirs.best_score_["valid_0"]
    assert found.pop("largest") == pytest.approx(expected["largest"])
    of_label = ours.predict_proba(X_valid)[y_valid[:, None] == ours.classes_]
    assert list(found.values()) == pytest.approx([-np.log(of_label).mean()])
    assert ours.score(X, y) > 0.7
