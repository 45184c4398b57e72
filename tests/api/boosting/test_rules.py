"""What each rule promises, and the combinations that cannot work."""

import json

import numpy as np
import pytest

import gbjit as gb
from tests.api.boosting.problems import small_set
from tests.api.trees.problems import PLAIN, newton_gain

MONOTONE = {"monotone_constraints": [1, -1, 0, 0]}
BAGGING = {"bagging_fraction": 0.7, "bagging_freq": 1}


def paths(tree):
    used = [set()]
    for leaf, split in tree.splits:
        used[leaf] = used[leaf] | {split.feature}
        used.append(used[leaf])
    return used


@pytest.mark.parametrize(
    "more",
    [
        {"mc_method": "intermediate"},
        {"mc_method": "advanced"},
        {"mc_method": "advanced", "path_smooth": 20, "monotone_penalty": 1},
        {"mc_method": "intermediate", "extra_trees": True, "grow_policy": "depthwise"},
        {"objective": "quantile"},
        {"boosting": "dart"},
    ],
    ids=str,
)
def test_constraints_hold_with_missing_values_too(table, more):
    X, y = table
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    booster = gb.train(MONOTONE | more | {"min_data_in_leaf": 3}, gb.Dataset(X, y), 30)
    for model in booster, booster.refit(X, -y, decay_rate=0.5):
        for j, direction in (0, 1), (1, -1):
            grid = X.repeat(40, axis=0)
            grid[:, j] = np.tile(np.linspace(-3, 3, 40), len(X))
            steps = direction * np.diff(model.predict(grid).reshape(-1, 40))
            assert steps.min() >= -1e-12 and (model is not booster or steps.max() > 0)


@pytest.mark.parametrize("own", [{}, {"gain": newton_gain, "gain_params": PLAIN}])
def test_a_path_stays_in_one_group_in_a_grower_too(table, own):
    X, y = table
    ds = gb.Dataset(X, y, feature_name=list("abcd"))
    grower = gb.TreeGrower(ds, interaction_constraints=[["a", "b"], [1, 2]], **own)
    used = paths(tree := grower.grow((X[:, 1] * (X[:, 0] + X[:, 2]) + X[:, 1], np.ones(400))))
    assert tree.n_leaves > 8 and all(path <= {0, 1} or path <= {1, 2} for path in used)
    assert {0, 1} in used or {1, 2} in used


def test_steps_grow_the_same_tree_under_rules(ds, table):
    stats, rules = (table[1], np.ones(400)), {"extra_trees": True, "feature_fraction_bynode": 0.5}
    *_, stepped = gb.TreeGrower(ds, **rules).steps(stats)
    assert str(stepped) == str(gb.TreeGrower(ds, **rules).grow(stats))


def test_forced_splits_begin_every_tree_whatever_was_sampled(ds, tmp_path):
    splits = {"feature": 3, "threshold": 0.5, "left": {"feature": 0, "threshold": 0}}
    (path := tmp_path / "splits.json").write_text(json.dumps(splits))
    booster = gb.train({"forced_splits": path, "feature_fraction": 0.3}, ds, 5)
    assert {(t.splits[0][1].feature, t.splits[1][1].feature) for t in booster.trees} == {(3, 0)}
    assert booster.trees[0].nodes.threshold[0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "Expecting"),
        ("[]", "must be an object"),
        ('{"feature": 9, "threshold": 0}', "out of range"),
        ('{"feature": 0, "threshold": "a"}', "must be a number"),
        ('{"feature": 0, "threshold": 0, "Left": {}}', "has 'Left'"),
        ('{"feature": 0, "threshold": 0, "left": {"feature": 1, "threshold": 0}}', "num_leaves"),
    ],
)
def test_a_bad_file_of_forced_splits_is_named(ds, tmp_path, text, message):
    (path := tmp_path / "splits.json").write_text(text)
    with pytest.raises(ValueError, match=f"splits.json: .*{message}"):
        gb.train({"forced_splits": path, "num_leaves": 2}, ds, 1)


@pytest.mark.parametrize("name", ["feature_fraction", "feature_fraction_bynode"])
def test_features_are_drawn_by_their_weights(ds, name):
    ds.info.feature_weights = [6, 3, 1, 0]
    params = {name: 0.25, "num_leaves": 2, "learning_rate": 1e-6}
    shares = gb.train(params, ds, 600).feature_importance() / 600
    np.testing.assert_allclose(shares, [0.6, 0.3, 0.1, 0], atol=0.05)
    assert shares[3] == 0


def test_the_scores_outside_a_bag_of_queries_follow_the_model():
    """LightGBM's do not, if the bag has over half of the rows."""
    ds = gb.Dataset(**small_set("lambdarank"))
    booster = gb.train(BAGGING | {"bagging_by_query": True}, ds, 5, valid_sets=ds)
    error = np.mean((booster.predict(ds) - ds.info.label) ** 2)
    assert booster.evals_result["training"]["l2"][-1] == pytest.approx(error)
    assert all(tree.leaf_counts.sum() % 20 == 0 for tree in booster.trees)


def test_darts_scores_follow_the_model_through_rounds_without_a_split(ds):
    params = {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5, "min_gain_to_split": 60}
    booster = gb.train(params | BAGGING | {"eta": 0.5}, ds, 40, valid_sets=ds)
    error = np.mean((booster.predict(ds) - ds.info.label) ** 2)
    assert 1 < booster.n_trees < 40
    assert booster.evals_result["training"]["l2"][-1] == pytest.approx(error)


def test_a_forest_of_stumps_predicts_the_mean(ds):
    """LightGBM's predicts 0."""
    booster = gb.train(BAGGING | {"boosting": "rf", "min_gain_to_split": 1e9}, ds, 3)
    assert booster.predict([[0.0] * 4]) == pytest.approx(ds.info.label.mean())


@pytest.mark.parametrize(
    ("params", "hooks", "first", "second"),
    [
        (
            {"extra_trees": True},
            {"gain": newton_gain, "gain_params": PLAIN},
            "extra_trees",
            "gain",
        ),
        ({"feature_contri": [1, 2, 1, 1]}, {"choose": max}, "feature_contri", "choose"),
        ({"extra_trees": True, "grow_policy": "oblivious"}, {}, "extra_trees", "oblivious"),
        (MONOTONE | {"mc_method": "advanced", "colsample_bynode": 0.5}, {}, "method", "bynode"),
        (MONOTONE | {"linear_tree": True}, {}, "linear_tree", "monotone_constraints"),
        ({"linear_tree": True, "objective": "l1"}, {}, "linear_tree", "regression_l1"),
        ({"linear_tree": True}, {"leaf_values": max}, "leaf_values", "linear_tree"),
        ({"linear_tree": True, "device": "cuda"}, {}, "linear_tree", "CUDA"),
        ({"boosting": "dart", "device": "cuda"}, {}, "dart", "CUDA"),
        ({"boosting": "dart", "early_stopping": 3}, {}, "dart", "early stopping"),
        (BAGGING | {"boosting": "rf"}, {"init_model": gb.Booster()}, "rf", "init_model"),
        (
            BAGGING | {"objective": "binary", "pos_bagging": 0.5},
            {},
            "pos_bagging",
            "bagging_fraction",
        ),
    ],
)
def test_a_combination_that_cannot_work_names_both_parts(ds, params, hooks, first, second):
    with pytest.raises(ValueError, match=f"{first}.* cannot be combined with .*{second}"):
        gb.train(params, ds, 1, **hooks)


def test_a_forest_needs_something_random(ds):
    with pytest.raises(ValueError, match="one tree over and over"):
        gb.train({"boosting": "rf"}, ds, 2)
    assert gb.train({"boosting": "rf", "extra_trees": True}, ds, 2).average_output
