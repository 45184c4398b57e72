"""LightGBM's other objectives, boosters and rules, leaf for leaf."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.boosting.problems import flight_sets, small_set
from tests.oracles.further_problems import BOOSTERS, OBJECTIVES, RULES, further_problem
from tests.oracles.lightgbm_training import assert_same_model, train_both, validate_both

BAGGING = {"bagging_fraction": 0.7, "bagging_freq": 1}


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("part", OBJECTIVES + BOOSTERS + RULES)
def test_random_settings(part, seed, tmp_path):
    X, y, params, binning, fields = further_problem(part, seed, tmp_path)
    ours, theirs = train_both(X, y, params, 8, binning, **fields)
    assert_same_model(ours, theirs, X, 1e-6 if part == "linear" else 1e-10)


@pytest.mark.parametrize("method", ["basic", "advanced"])
@pytest.mark.parametrize("n_values", [2, 9])
def test_a_constrained_feature_wins_a_tie(method, n_values):
    column = np.arange(180.0) % n_values
    X = np.column_stack([column] * 6)  # more than one vector of features
    params = {"monotone_constraints": [0] * 5 + [1], "monotone_constraints_method": method}
    ours, theirs = train_both(X, column, params, 3)
    assert_array_equal(ours.feature_importance(), theirs.feature_importance())
    assert not ours.feature_importance()[:5].any()


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "regression_l1"},
        {"objective": "quantile", "alpha": 0.2},
        {"objective": "tweedie"},
        {"boosting": "dart"},
        {"boosting": "rf", "objective": "mape"} | BAGGING,
        {"feature_fraction_bynode": 0.5, "interaction_constraints": [[0, 1, 2, 3], [3, 4, 5, 9]]},
    ],
    ids=str,
)
def test_thirty_rounds_on_flights(flights, params):
    train, test = flight_sets(flights, "regression", 25)
    ours, theirs = train_both(train["X"], train["label"], params, 30)
    assert_same_model(ours, theirs, test["X"], 1e-10)


@pytest.mark.parametrize(
    "params",
    [
        {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.4},
        {"boosting": "rf"} | BAGGING,
        {"linear_tree": True},
        {"linear_tree": True, "objective": "quantile"},
        {"linear_tree": True, "boosting": "dart", "skip_drop": 0} | BAGGING,
        {"linear_tree": True, "boosting": "rf"} | BAGGING,
    ],
    ids=str,
)
def test_the_scores_of_each_set_follow_the_model(params):
    train, valid = small_set("regression"), small_set("regression", 1)
    params = params | {"metric": "l2", "num_leaves": 6}
    ours, theirs, history = validate_both(train, [train, valid], params, 10)
    for name, fields in ("training", train), ("valid_1", valid):
        np.testing.assert_allclose(ours.evals_result[name]["l2"], history[name]["l2"], rtol=1e-6)
        error = np.mean((ours.predict(fields["X"]) - fields["label"]) ** 2)
        assert ours.evals_result[name]["l2"][-1] == pytest.approx(error, rel=1e-6)
    assert_same_model(ours, theirs, valid["X"], 1e-6)


@pytest.mark.debug_modes
@pytest.mark.filterwarnings("ignore:.*encountered in scalar divide:RuntimeWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "quantile", "alpha": 0.6},
        {"objective": "rank_xendcg"},
        {"objective": "cross_entropy_lambda"},
        {"linear_tree": True, "linear_lambda": 0.1},
        {"extra_trees": True},
        {"monotone_constraints": [1, 1, -1, 0, 0], "monotone_constraints_method": "advanced"},
    ],
    ids=str,
)
def test_the_kernels_on_a_few_rows(params, weighted):
    fields = small_set("lambdarank", n_rows=60, weighted=weighted)
    X, y = fields.pop("X"), fields.pop("label") / 2
    y = 2 * y if "rank" in params.get("objective", "") else y
    ours, theirs = train_both(X, y, params | {"num_leaves": 4, "min_data": 8}, 2, **fields)
    assert_same_model(ours, theirs, X, 1e-9)
    assert ours.trees[-1].n_leaves > 1


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "regression_l1"},
        {"objective": "mape"},
        {"objective": "rank_xendcg"},
        {"linear_tree": True},
        {"extra_trees": True, "feature_fraction_bynode": 0.6},
        {"boosting": "dart", "skip_drop": 0},
    ],
    ids=str,
)
def test_threads_do_not_change_the_bits(params):
    fields = small_set("lambdarank", n_rows=60_000)
    ds = gb.Dataset(**fields, free_raw_data=False)
    one, two = (gb.train(params, ds, 4, n_threads=n).predict(fields["X"]) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
