"""Trees that equal LightGBM's, leaf for leaf."""

import numpy as np
import pytest
from sklearn import datasets

import gbjit as gb
from tests.api.boosting.problems import OBJECTIVES, flight_sets, params_for, small_set
from tests.oracles.lightgbm_training import assert_same_model, random_problem, train_both


def check(X, label, params, n_rounds=10, held_out=None, **fields):
    ours, theirs = train_both(X, label, params, n_rounds, **fields)
    assert_same_model(ours, theirs, X)
    if held_out is not None:
        assert_same_model(ours, theirs, held_out)
    return ours


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_fifty_rounds_on_flights(flights, objective):
    train, test = flight_sets(flights, objective, 25)
    booster = check(**train, params=params_for(objective), n_rounds=50, held_out=test["X"])
    assert booster.n_trees == 50 * booster.n_outputs
    assert booster.feature_importance()[train["X"].columns.get_loc("dest")] > 0


@pytest.mark.parametrize(
    ("load", "params"),
    [
        (datasets.load_diabetes, {}),
        (datasets.load_breast_cancer, {"objective": "binary"}),
        (datasets.load_wine, {"objective": "multiclass", "num_class": 3}),
        (datasets.load_digits, {"objective": "multiclass", "num_class": 10, "num_leaves": 6}),
    ],
)
def test_fifty_rounds_on_bundled_data(load, params):
    X, y = load(return_X_y=True)
    check(X[::2], y[::2], params, 50, held_out=X[1::2])


@pytest.mark.parametrize("seed", range(120))
def test_random_settings(seed):
    X, y, params, binning, fields = random_problem(seed)
    check(X, y, params, 8, held_out=random_problem(seed + 1)[0], binning=binning, **fields)


@pytest.mark.debug_modes
# With the JIT off, NumPy warns of the divisions by zero whose results the split search discards.
@pytest.mark.filterwarnings("ignore:.*encountered in scalar divide:RuntimeWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_with_bagging(objective, weighted):
    bagging = {"bagging_fraction": 0.7, "bagging_freq": 1, "num_leaves": 3, "min_data_in_leaf": 5}
    fields = small_set(objective, n_rows=60, weighted=weighted)
    booster = check(**fields, params=params_for(objective) | bagging, n_rounds=2)
    assert booster.trees[-1].n_leaves > 1


def huber(scores, ds):
    label = ds.info.label if isinstance(ds, gb.Dataset) else ds.get_label()
    return np.clip(scores - label, -1, 1), np.ones_like(scores)


def cauchy(scores, ds):
    """Its Hessian is negative wherever the error is above 2."""
    error = scores - (ds.info.label if isinstance(ds, gb.Dataset) else ds.get_label())
    return error / (4 + error**2), (4 - error**2) / (4 + error**2) ** 2


@pytest.mark.parametrize("objective", [huber, cauchy])
@pytest.mark.parametrize("more", [{}, {"bagging_fraction": 0.6, "bagging_freq": 2}])
def test_a_callable_objective(objective, more):
    fields = small_set("regression", n_rows=2000)
    assert (abs(fields["label"]) > 2).mean() > 0.1
    booster = check(**fields, params={"objective": objective} | more, categorical_feature=[4])
    assert (booster.n_trees, booster.base_score) == (10, 0)


def test_a_callable_objective_with_several_outputs():
    fields = small_set("multiclass")

    def one_hot_error(scores, ds):
        return scores - np.eye(3)[fields["label"]], np.ones_like(scores)

    assert check(**fields, params={"objective": one_hot_error, "num_class": 3}).n_trees == 30


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_init_score_replaces_the_average_and_stays_out_of_predictions(objective):
    margin = np.random.default_rng(1).normal(size=(600, 3) if objective == "multiclass" else 600)
    booster = check(**small_set(objective), params=params_for(objective), init_score=margin)
    assert not np.any(booster.base_score)


@pytest.mark.parametrize("from_average", [True, False])
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("case", ["all 0", "all 1", "no usable feature", "no split", "one row"])
def test_with_nothing_to_learn_the_model_is_a_constant(objective, from_average, case):
    fields = small_set(objective, n_rows=100)
    params = params_for(objective) | {"boost_from_average": from_average}
    if case.startswith("all"):
        fields["label"] = np.full(100, int(case[-1]))
    elif case == "no usable feature":
        fields["X"] = np.zeros((100, 2))
    elif case == "no split":
        params["min_data_in_leaf"] = 60
    else:
        fields = {name: [1] if name == "group" else value[:1] for name, value in fields.items()}
    assert not np.ptp(check(**fields, params=params).predict(fields["X"]), axis=0).round(9).any()


@pytest.mark.parametrize(
    "sampling", [{}, {"feature_fraction": 0.2}, {"bagging_fraction": 0.5, "bagging_freq": 1}]
)
def test_rounds_without_a_split_add_no_tree(sampling):
    params = {"min_gain_to_split": 25, "learning_rate": 0.3} | sampling
    assert 1 < check(**small_set("regression"), params=params, n_rounds=40).n_trees < 40


def test_label_gain_and_queries_of_one_row_or_one_grade():
    fields = small_set("lambdarank") | {"group": [1, 1, 8, 10, 400, 180]}
    fields["label"][2:10], fields["label"][10:20] = 0, 2
    check(**fields, params={"objective": "lambdarank", "label_gain": [0, 0.5, 9]})


@pytest.mark.parametrize("min_gain", [0, 3])
def test_importances(min_gain):
    fields, params = small_set("multiclass"), params_for("multiclass")
    ours, theirs = train_both(*fields.values(), params | {"min_gain_to_split": min_gain}, 10)
    np.testing.assert_array_equal(ours.feature_importance(), theirs.feature_importance())
    np.testing.assert_allclose(*(m.feature_importance("gain") for m in (ours, theirs)), rtol=1e-5)


@pytest.mark.parametrize(("start", "count"), [(0, 3), (2, 3), (4, None), (3, -1), (0, 99)])
def test_a_range_of_rounds(start, count):
    X, y = small_set("multiclass").values()
    ours, theirs = train_both(X, y, params_for("multiclass"), 6)
    for kind in {}, {"raw_score": True}, {"pred_leaf": True}:
        options = {"start_iteration": start, "num_iteration": count} | kind
        expected = theirs.predict(X, **options, num_threads=1)
        np.testing.assert_allclose(ours.predict(X, **options), expected, rtol=0, atol=1e-12)
