import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gbjit.sklearn import GBJitClassifier, GBJitRegressor
from tests.api.dataset.test_pickles import load
from tests.api.integrations.sklearn.problems import gain_without, log_loss, problem

X, Y = problem("multiclass")
VALID = problem("multiclass", seed=1)


def fitted(X=X, y=Y, **params):
    return GBJitClassifier(n_estimators=3, **params).fit(X, y)


@pytest.mark.parametrize(
    ("table", "column"), [(pl.from_pandas, pl.Series), (pa.table, pa.array), (lambda X: X, list)]
)
def test_every_kind_of_frame_gives_one_model(table, column):
    model = fitted(table(X), column(Y))
    assert model.feature_name_ == list(X)
    assert_array_equal(model.predict_proba(table(X)), fitted().predict_proba(X))


def test_categories_are_matched_by_value():
    reordered = X.assign(town=X["town"].cat.set_categories(["Rome", "Oslo", "Köln", "Bern"]))
    assert_array_equal(fitted().predict_proba(reordered), fitted().predict_proba(X))


def test_masked_cells_are_missing():
    values = X[["a", "b"]].to_numpy()
    masked = np.ma.array(np.nan_to_num(values), mask=np.isnan(values))
    assert_array_equal(fitted(masked).predict_proba(masked), fitted(values).predict_proba(values))


@pytest.mark.parametrize("labels", [[False, True], [-1, 2**60 + 1], ["10", "2"], [2.0, 5.0]])
def test_labels_come_back_as_they_were_given(labels):
    y = np.array(labels)[(X["a"] > 0).astype(int)]
    predicted = fitted(y=y, class_weight={labels[0]: 1e6}, learning_rate=1e-6).predict(X)
    assert (predicted.dtype, set(predicted.tolist())) == (y.dtype, {labels[0]})


@pytest.mark.parametrize(
    ("labels", "dtype"), [([2**60, 2**60 + 1], "Int64"), ([False, True], "boolean")]
)
def test_labels_of_a_nullable_type_keep_their_values(labels, dtype):
    y = pd.Series(np.array(labels)[(Y == "low").astype(int)], dtype=dtype)
    assert_array_equal(fitted(y=y).classes_, np.array(labels), strict=True)


def test_labels_given_apart_are_encoded_too():
    apart = GBJitClassifier(n_estimators=3).fit(X, Y, eval_X=VALID[0], eval_y=VALID[1])
    paired = GBJitClassifier(n_estimators=3).fit(X, Y, eval_set=VALID)
    assert len(apart.evals_result_["valid_0"]["multi_logloss"]) == 3
    assert apart.evals_result_ == paired.evals_result_


def test_a_gain_of_ones_own():
    counts = fitted(gain=gain_without, gain_params=[0], reg_lambda=1).feature_importances_
    assert counts[0] == 0 < counts[1]


def test_an_objective_keeps_its_own_settings():
    def scaled(y_true, scores, weight=None, factor=2.0):
        return (scores - y_true) * weight, factor * weight

    model = GBJitRegressor(objective=scaled, n_estimators=1, learning_rate=1)
    X, y = np.arange(80.0)[:, None], np.repeat([2.0, 6.0], 40)
    assert_allclose(model.fit(X, y, 3).predict([[0], [79]]), [1, 3])


@pytest.mark.parametrize("n_jobs", [1, 2, -1, -2, -99])
def test_threads_change_nothing(n_jobs, eager_threads):
    assert_array_equal(fitted(n_jobs=n_jobs).predict_proba(X), fitted().predict_proba(X))


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"num_leafs": 3}, {}, "did you mean 'num_leaves'"),
        ({"reg_lambda": 1, "lambda_l2": 2}, {}, "are one parameter"),
        ({"boosting_type": "dirt"}, {}, "cannot be 'dirt'"),
        ({"importance_type": "cover"}, {}, "importance_type cannot be"),
        ({"objective": "binary"}, {}, "y has 3 classes"),
        ({"objective": "regression"}, {}, "objective cannot be"),
        ({"objective": lambda y: y}, {}, r"must take \(y_true, y_pred\)"),
        ({"num_class": 4}, {}, "must be 3"),
        ({"class_weight": {"hihg": 2}}, {}, "class_weight has labels .*hihg"),
        ({"subsample": 0.5}, {}, r"without bagging_freq \(subsample_freq\)"),
        ({"objective": log_loss, "class_weight": "balanced"}, {}, r"take \(y_true, y_pred, weight"),
        ({"objective": log_loss}, {"sample_weight": np.arange(len(Y))}, "unless the objective"),
        ({"categorical_feature": [3]}, {"categorical_feature": []}, "different categorical"),
        (
            {"early_stopping_min_delta": 1},
            {"callbacks": [lgb.early_stopping(3, min_delta=0.5)]},
            "but the callback has 0.5",
        ),
        ({}, {"y": np.array([None, *Y[1:]])}, "null"),
        ({"gain": gain_without, "min_child_weight": 1}, {}, "do not apply with a gain"),
        ({"early_stopping_rounds": 2}, {}, "early stopping needs"),
        ({}, {"y": ["low"] * len(Y)}, "only one class"),
        ({}, {"y": np.ma.masked_equal(Y, "low")}, "masked"),
        ({}, {"y": pd.Series([None, *Y[1:]], dtype="string")}, "null"),
        ({}, {"eval_set": X}, "must be a pair"),
        ({}, {"eval_set": [(X, ["odd"] * len(Y))]}, "(?s)odd.*validation set 0"),
        ({}, {"eval_set": (X[["b", "a", "c", "town"]], Y)}, "same order"),
        ({}, {"eval_set": VALID, "eval_X": X}, "not both"),
        ({}, {"eval_X": X}, "together"),
        ({}, {"eval_X": (X, X), "eval_y": Y}, "tuple of 2"),
        ({}, {"eval_set": VALID, "eval_sample_weight": np.ones(len(Y))}, "for each validation"),
        ({}, {"eval_set": (X, Y), "eval_class_weight": ["balanced"]}, "is the training set"),
        ({}, {"eval_set": VALID, "eval_metric": 3}, "eval_metric must be"),
    ],
)
def test_a_mistake_is_named(params, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GBJitClassifier(**params).fit(**{"X": X, "y": Y} | options)


def test_set_params_refuses_an_unknown_name():
    with pytest.raises(ValueError, match="did you mean 'num_leaves'"):
        GBJitRegressor().set_params(num_leafs=3)


def test_an_assigned_parameter_takes_effect_or_raises():
    model = GBJitClassifier(n_estimators=3)
    model.max_bin = 3
    assert_array_equal(clone(model).fit(X, Y).predict_proba(X), fitted(max_bin=3).predict_proba(X))
    with pytest.raises(AttributeError, match="did you mean 'num_leaves'"):
        model.num_leafs = 3


def test_a_stopping_callback_keeps_the_estimators_own_settings():
    model = GBJitClassifier(early_stopping_min_delta=9)
    assert model.fit(X, Y, eval_set=VALID, callbacks=[lgb.early_stopping(2)]).best_iteration_ == 1


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    weights, rows = {"top": 9, "low": 1, "high": 4}, Y != "top"
    expected = GBJitClassifier(n_estimators=3).fit(X[rows], Y[rows], 1 + 3 * (Y[rows] == "high"))
    found = fitted(X[rows], Y[rows], class_weight=weights)
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


def test_column_names_of_mixed_types():
    mixed = X.set_axis([7, "b", 2.5, "town"], axis=1)
    model = fitted(mixed)
    assert model.feature_name_ == model.feature_names_in_.tolist() == ["7", "b", "2.5", "town"]
    assert_array_equal(model.predict_proba(mixed), fitted().predict_proba(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(mixed[["b", 7, 2.5, "town"]])


def test_columns_named_by_numbers_are_matched_by_name():
    numbered = X.set_axis(range(4), axis=1)
    moved = numbered[[2, 3, 0, 1]]
    model = GBJitClassifier(n_estimators=3).fit(numbered, Y, eval_set=[(numbered, Y), (moved, Y)])
    assert model.evals_result_["valid_1"] == model.evals_result_["training"]
    assert_array_equal(model.predict_proba(moved), fitted().predict_proba(X))


@pytest.mark.parametrize("null", [None, pd.NA, np.nan])
@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_numbers_booleans_and_nulls_held_as_objects(null, kind):
    values, y = np.column_stack([X["a"], X["b"], X["c"] > 0]), Y == "low"
    objects = np.where(np.isnan(values), null, values.astype(object))
    objects[:, 2] = (X["c"] > 0).tolist()
    found = fitted(kind(objects), y.astype(object))
    assert found.classes_.tolist() == [False, True]
    assert_array_equal(found.predict_proba(kind(objects)), fitted(values, y).predict_proba(values))


def test_parameters_as_text():
    texts = fitted(num_leaves="4", n_jobs="1", max_bin="9", categorical_feature="name:town")
    assert_array_equal(texts.predict_proba(X), fitted(num_leaves=4, max_bin=9).predict_proba(X))


def test_a_failed_fit_changes_nothing():
    model = fitted()
    expected = model.predict(X)
    with pytest.raises(ValueError, match="num_leaves"):
        model.set_params(num_leaves=1).fit(X[["a"]], X["a"] > 0)
    assert_array_equal(model.predict(X), expected)


def test_a_pickle_keeps_a_users_functions():
    model = fitted(objective=log_loss, gain=gain_without, gain_params=[1])
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert_array_equal(copy.fit(X, Y).predict_proba(X), model.predict_proba(X))


def test_a_version_1_regressor_opens():
    """The files in data/pickles must stay readable, so they are never made again."""
    model = load("regressor")
    assert model.get_params() == GBJitRegressor(n_estimators=1, learning_rate=1).get_params()
    assert model.predict([[0], [1]]).tolist() == [2, 6]
    assert (model.n_features_in_, model.objective_) == (1, "regression")


def test_a_version_1_classifier_opens():
    model = load("classifier")
    assert model.get_params() == GBJitClassifier(n_estimators=2, max_bin=7).get_params()
    assert model.predict(pl.DataFrame({"town": ["Oslo", "Bern"]})).tolist() == ["north", "south"]
    assert model.feature_names_in_.tolist() == ["town"]
    assert model.fit(X, Y).n_classes_ == 3


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="upgrade gbjit"):
        GBJitRegressor().__setstate__(GBJitRegressor().__getstate__() | {"version": 4})


def test_weights_reach_their_own_argument_of_an_objective():
    seen = []

    def after_a_setting(y, scores, gamma=2, weight=None):
        seen.append((gamma, weight[0]))
        return scores - y, np.ones(len(y))

    def by_keyword(y, scores, gamma=3, *, weight=None):
        return after_a_setting(y, scores, gamma, weight)

    X = np.random.default_rng(0).normal(size=(50, 1))
    for objective in after_a_setting, by_keyword:
        GBJitRegressor(objective=objective, n_estimators=1).fit(X, X[:, 0], np.full(50, 5.0))
    assert seen == [(2, 5), (3, 5)]
