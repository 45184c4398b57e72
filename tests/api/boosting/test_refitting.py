"""`refit` and `init_model`, where following LightGBM would give a wrong model."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4))
Y = X[:, 0] * X[:, 3] + X[:, 3] + np.sin(3 * X[:, 1]) + RNG.normal(size=400)
X[::7, 2] = X[::9, 3] = np.nan
RISING = {"monotone_constraints": [0, 0, 0, 1], "min_data_in_leaf": 3}


def trained(params, y=Y, n_rounds=10, **options):
    return gb.train(params, gb.Dataset(X, y, free_raw_data=False), n_rounds, **options)


def steps_along_the_last(booster):
    rows = X.repeat(40, 0)
    rows[:, 3] = np.tile(np.linspace(-3, 3, 40), len(X))
    return np.diff(booster.predict(rows).reshape(-1, 40))


@pytest.mark.parametrize("method", ["basic", "intermediate", "advanced"])
def test_leaves_that_keep_the_constraints_stay_and_others_are_put_in_order(method):
    params = RISING | {"monotone_constraints_method": method}
    booster = trained(params)
    assert_allclose(booster.refit(X, Y, decay_rate=1).predict(X), booster.predict(X), atol=1e-12)
    same = trained(params, leaf_values=lambda tree, *_: tree.leaf_values)
    assert_allclose(same.predict(X), booster.predict(X), atol=1e-9)
    assert steps_along_the_last(booster.refit(X, -Y, decay_rate=0)).min() >= -1e-12
    noisy = trained(params, leaf_values=lambda tree, *_: np.sin(np.arange(tree.n_leaves)))
    assert steps_along_the_last(noisy).min() >= -1e-12


def test_an_earlier_models_free_trees_are_clipped_only_on_request():
    booster = trained(RISING, init_model=trained({}, -Y))
    assert_allclose(booster.refit(X, Y, decay_rate=1).predict(X), booster.predict(X), atol=1e-12)
    clipped = booster.refit(X, Y, monotone_constraints=[0, 0, 0, 1])
    assert steps_along_the_last(clipped).min() >= -1e-12


def test_a_learning_rate_leaves_the_base_score_whole():
    imported = gb.Booster.from_lightgbm(lgb.train({"verbose": -1}, lgb.Dataset(X, Y + 100), 10))
    refitted = imported.refit(X, Y + 100, decay_rate=0, learning_rate=0.1)
    assert_allclose(refitted.predict(X).mean(), Y.mean() + 100, rtol=1e-6)
    with pytest.raises(ValueError, match="random forest"):
        trained({"boosting": "rf", "feature_fraction": 0.5}).refit(X, Y, learning_rate=0.1)


@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie"])
def test_large_counts_keep_their_size(objective):
    y = abs(Y) * 1000 + 1
    refitted = trained({"objective": objective}, y, 30).refit(X, y)
    assert_allclose(refitted.predict(X).mean(), y.mean(), rtol=0.1)


def test_the_penalty_is_the_last_of_a_schedule():
    scheduled = trained({}, callbacks=[gb.reset_parameter(lambda_l2=[100] * 10)])
    assert_array_equal(
        *(b.refit(X, Y).predict(X) for b in (scheduled, trained({"lambda_l2": 100})))
    )


def test_another_link_is_refused():
    binary = trained({"objective": "binary"}, Y > 0)
    with pytest.raises(ValueError, match="sigmoid link with sigmoid=3, and the booster the"):
        binary.refit(X, Y > 0, sigmoid=3)
    with pytest.raises(ValueError, match="the identity link, and init_model the sigmoid link"):
        trained({}, init_model=binary)
    own = trained({"objective": lambda scores, _: (scores - Y, np.ones(400))})
    assert trained({"objective": "binary"}, Y > 0, init_model=own).n_rounds == 20


@pytest.mark.parametrize("name", ["feature_fraction", "feature_fraction_bynode"])
def test_a_feature_without_weight_is_never_drawn(name):
    ds = gb.Dataset(X, Y)
    ds.info.feature_weights = [1, 1, 1, 0]
    assert gb.train({name: 0.9}, ds, 5).feature_importance()[3] == 0
    with pytest.warns(UserWarning, match="feature_weights have no effect"):
        gb.train({}, ds, 1)
    ds.info.feature_weights = [0, 0, 0, 0]
    with pytest.raises(ValueError, match="all 0"):
        gb.train({name: 0.9}, ds)


@pytest.mark.parametrize(
    "hook",
    [
        {"leaf_values": lambda tree, partition, scores: np.sign(tree.leaf_values)},
        {"stats": lambda scores, ds: (np.sign(scores - ds.info.label), np.ones(len(scores)))},
    ],
)
def test_refit_does_not_undo_a_hook_unasked(hook):
    decay = gb.reset_parameter(learning_rate=lambda i: 0.1 / (1 + i))
    for callbacks in [], [decay]:
        booster = trained({"objective": "regression"}, callbacks=callbacks, **hook)
        for model in booster, gb.Booster.from_lightgbm(booster.to_lightgbm()):
            with pytest.raises(ValueError, match="a hook set its leaves"):
                model.refit(X, Y)
        assert booster.refit(X, Y, objective="regression").n_trees == 10


@pytest.mark.parametrize("way", ["imported", "stored"])
def test_no_tree_grows_in_bins_that_a_model_has_cut_down(way, tmp_path):
    wide = np.random.default_rng(1).normal(size=(1000, 50))
    model = gb.train({"num_leaves": 2}, gb.Dataset(wide, wide[:, 0]), 3)
    imported, stored = gb.Booster.from_lightgbm(model.to_lightgbm()), pickle.dumps(model)
    earlier, y = imported if way == "imported" else pickle.loads(stored), wide[:, 0] + wide[:, 7]
    ds = gb.Dataset(wide, y, reference=earlier)
    assert_array_equal(earlier.predict(ds), earlier.predict(wide))
    ds.save(tmp_path / "ds")
    for each in (
        ds, ds.subset(range(500)), gb.Dataset(wide, y, reference=ds), gb.Dataset(tmp_path / "ds"),
        pickle.loads(pickle.dumps(ds)), gb.Dataset(wide, y, reference=gb.Tree(ds)),
        gb.Dataset(wide, y).add_features_from(ds),
    ):  # fmt: skip
        with pytest.raises(ValueError, match="only the bins that it splits on"):
            gb.TreeGrower(each)
    for call in gb.train, gb.cv:
        with pytest.raises(ValueError, match="free_raw_data=False"):
            call({}, ds, init_model=earlier)
    booster = gb.train({}, gb.Dataset(wide, y, free_raw_data=False), 50, init_model=earlier)
    assert np.mean((booster.predict(wide) - y) ** 2) < 0.05


def test_a_hook_for_leaves_leaves_the_objective_known():
    hook = {"leaf_values": lambda tree, partition, scores: tree.leaf_values / 2}
    booster = pickle.loads(pickle.dumps(trained({"objective": "huber"}, **hook)))
    assert "\nobjective=huber\n" in booster.to_lightgbm().model_to_string()
    with pytest.raises(ValueError, match="link"):
        trained({"objective": "binary"}, Y > 0, init_model=booster)
    with pytest.raises(ValueError, match="a hook set its leaves"):
        booster.refit(X, Y)
