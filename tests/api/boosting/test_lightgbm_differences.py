"""Where trees may differ from LightGBM's: by under 1% of the loss, or to avoid a bug of its."""

import numpy as np
import pytest

import gbjit as gb
from tests.api.boosting.problems import flight_sets, params_for, small_set
from tests.oracles.lightgbm_training import train_both, validate_both


def assert_close_loss(train, test, params):
    ours, _, history = validate_both(train, [test], params, 50)
    for name, values in history["valid_0"].items():
        losses = ours.evals_result["valid_0"][name][-1], values[-1]
        mine, theirs = (1 - value for value in losses) if "ndcg" in name else losses
        assert mine == pytest.approx(theirs, rel=0.01)


def test_weighted_lambdarank_is_within_one_percent(flights):
    train, test = flight_sets(flights, "lambdarank", 20)
    train["weight"] = train["X"]["distance"].to_numpy() / 1000
    assert_close_loss(train, test, {"objective": "lambdarank", "eval_at": 5})


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass", "lambdarank"])
def test_goss_is_within_one_percent(flights, objective):
    params = params_for(objective) | {"data_sample_strategy": "goss"}
    assert_close_loss(*flight_sets(flights, objective, 8), params)


def test_monotone_constraints_are_within_one_percent(flights):
    params = {"objective": "binary", "monotone_constraints": [0, 0, 1, 1, -1, 1] + [0] * 6}
    assert_close_loss(*flight_sets(flights, "binary", 10), params)


@pytest.mark.parametrize("more", [{}, {"path_smooth": 5, "lambda_l1": 1}, {"boosting": "goss"}])
def test_constrained_predictions_are_monotone_over_a_grid(more):
    fields = small_set("regression", n_rows=2000)
    ds, steps = gb.Dataset(**fields, categorical_feature=[4]), np.linspace(-3, 3, 80)

    def slopes(booster, feature):
        grid = fields["X"][:100].repeat(len(steps), axis=0)
        grid[:, feature] = np.tile(steps, 100)
        return np.diff(booster.predict(grid).reshape(100, -1))

    free = gb.train(more, ds, 20)
    bound = gb.train(more | {"monotone_constraints": [1, -1, 0, 0, 0]}, ds, 20)
    for feature, sign in (0, 1), (1, -1):
        assert (sign * slopes(free, feature)).min() < 0
        assert (sign * slopes(bound, feature)).min() == 0 < (sign * slopes(bound, feature)).max()


def test_with_zero_as_missing_a_frequent_negative_value_can_be_split_from_zero():
    x = np.repeat([-1.0, 0, 1, 2], [750, 80, 80, 90])[:, None]
    y, params = x[:, 0] < 0, {"num_leaves": 2, "learning_rate": 1}
    ours, theirs = train_both(x, y, params, 1, {"zero_as_missing": True})
    np.testing.assert_allclose(ours.predict(x), y, atol=1e-6)
    assert abs(theirs.predict(x) - y).max() > 0.5


def test_bagging_goes_on_after_a_bag_that_held_every_row(table):
    X, y = (part[:100] for part in table)
    ours, theirs = train_both(X, y, {"bagging_fraction": 0.99, "bagging_freq": 1}, 30)
    mine = [tree.leaf_stats[:, 1].sum().round() for tree in ours.trees]
    others = [t["tree_structure"]["internal_count"] for t in theirs.dump_model()["tree_info"]]
    first = mine.index(100)
    assert others == mine[:first] + [100] * (30 - first)
    assert min(mine[first:]) < 100


def test_a_query_without_a_relevant_row_has_its_own_weight_in_ndcg():
    train = small_set("lambdarank")
    valid = train | {"label": np.arange(600) < 300, "weight": np.full(600, 0.5)}
    params = {"objective": "lambdarank", "eval_at": 1}
    ours, _, history = validate_both(train, [valid], params, 1)
    assert (ours.evals_result["valid_0"]["ndcg@1"], history["valid_0"]["ndcg@1"]) == ([1], [1.5])
