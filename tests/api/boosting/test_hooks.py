"""Each hook of `train` replaces one step, and the rest goes on around it."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import gbjit as gb
from tests.api.boosting.problems import params_for, small_set

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 5))
Y = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(size=900) / 2
PARAMS = {"num_leaves": 8, "verbose": -1}


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(X, Y)


def squared_error(scores, ds):
    return np.column_stack([scores - ds.info.label, np.ones(len(scores))]).astype(np.float32)


def newton(tree, partition, scores):
    return -tree.leaf_stats[:, 0] / tree.leaf_stats[:, 1]


def variance_gain(left, right, parent, feature, params):
    return left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - parent[0] ** 2 / parent[1]


@pytest.mark.parametrize("bagging", [{}, {"bagging_fraction": 0.6, "bagging_freq": 1}])
def test_hooks_that_do_the_usual_give_lightgbms_model(ds, bagging):
    params = PARAMS | bagging | {"feature_fraction": 0.8}
    theirs = lgb.train(params | {"boost_from_average": False}, lgb.Dataset(X, Y), 10)
    ours = gb.train(params, ds, 10, stats=squared_error, leaf_values=newton)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-10)


def test_vector_leaves_are_validated_stopped_and_saved(tmp_path):
    targets = np.column_stack([Y, 2 * X[:, 3]])
    train = gb.Dataset(X[:300], targets[:300])
    valid = gb.Dataset(X[300:], targets[300:], reference=train)

    def means(tree, partition, scores):
        return partition.sums(train.info.label - scores) / partition.leaf_sizes[:, None]

    booster = gb.train(
        PARAMS | {"num_class": 2, "early_stopping_round": 3, "learning_rate": 0.7},
        train, 100, valid_sets=valid, leaf_values=means,
        stats=lambda scores, ds: ((scores - ds.info.label).sum(axis=1), np.ones(300)),
        feval=lambda scores, ds: ("mse", ((scores - ds.info.label) ** 2).mean(), False),
    )  # fmt: skip
    assert booster.n_trees == booster.best_iteration < 100
    booster.save(tmp_path / "model")
    loss = ((gb.Booster.load(tmp_path / "model").predict(X[300:]) - valid.info.label) ** 2).mean()
    assert loss == pytest.approx(min(booster.evals_result["valid_0"]["mse"]), rel=1e-12)
    assert loss < 0.6 * (targets**2).mean()


def test_a_named_objective_gives_stats_its_link_and_its_metric():
    ds = gb.Dataset(X, Y > 0)
    objective, params = gb.Objective("binary", ds), PARAMS | {"objective": "binary"}
    ours = gb.train(params, ds, 5, valid_sets=ds, stats=lambda scores, _: objective(scores))
    usual = gb.train(params | {"boost_from_average": False}, ds, 5, valid_sets=ds)
    assert_array_equal(ours.predict(X), usual.predict(X))
    assert ours.evals_result == usual.evals_result


def test_a_sample_chooses_rows_and_features_and_may_reweigh(ds):
    seen = []

    def sample(iteration, stats):
        seen.append(iteration)
        stats[::2] *= 2
        return np.arange(500), [iteration % 2]

    booster = gb.train(PARAMS, ds, 4, sample=sample)
    assert seen == [0, 1, 2, 3]
    assert [{s.feature for _, s in tree.splits} for tree in booster.trees] == [{0}, {1}] * 2
    assert [tree.leaf_stats[:, 1].sum().round() for tree in booster.trees] == [750] * 4


def test_a_tree_of_one_leaf_gets_its_value_from_the_hook(ds):
    def rest(tree, partition, scores):
        return [3 - scores[0]]

    params = {"min_data_in_leaf": 900, "learning_rate": 0.5, "boost_from_average": False}
    assert gb.train(params, ds, 3, leaf_values=rest).predict(X[:1]) == 3 * 7 / 8


def test_a_round_without_a_split_keeps_its_place(ds):
    booster = gb.train(
        PARAMS, ds, 5, valid_sets=ds, sample=lambda i, _: range(9 if i == 2 else 900)
    )
    assert [tree.n_leaves for tree in booster.trees] == [8, 8, 1, 8, 8]
    loss = np.mean((booster.predict(X, num_iteration=4) - ds.info.label) ** 2)
    assert loss == pytest.approx(booster.evals_result["training"]["l2"][3])


def test_with_stats_a_tree_of_one_leaf_takes_its_newton_step(ds):
    booster = gb.train({"min_data_in_leaf": 900, "learning_rate": 1}, ds, 1, stats=squared_error)
    assert booster.predict(X[:1]) == pytest.approx(Y.mean(), rel=1e-5)


def test_a_sample_does_not_reweigh_the_users_own_array(ds):
    def double(iteration, stats):
        stats *= 2
        return None, None

    table = np.ones((900, 2))
    gb.train(PARAMS, ds, 2, stats=lambda *_: table, sample=double)
    assert (table == 1).all()


def test_clipping_for_constraints_shows_nothing_of_the_rows(ds):
    def leaves(n_rows):
        booster = gb.train(
            {"monotone_constraints": {0: 1}, "max_depth": 2, "boost_from_average": False},
            ds.subset(np.arange(n_rows)), 1, choose=lambda node, _: gb.Split(node.depth, 100),
            leaf_values=lambda *_: [3.0, 0, 1, 0],
        )  # fmt: skip
        return booster.trees[0].leaf_values.tolist()

    assert leaves(900) == leaves(5) == [0.1] * 4


def test_monotone_constraints_hold_for_any_gain_and_any_leaves(ds):
    params = PARAMS | {"num_leaves": 20, "monotone_constraints": [1, -1, 0, 0, 0]}
    wild = {"leaf_values": lambda tree, *_: np.sin(np.arange(tree.n_leaves) * 7.0)}
    chosen = {"choose": lambda node, hist: gb.find_best_split(ds, hist, node=node)}
    for hooks in wild, {"gain": variance_gain}, wild | {"gain": variance_gain}, chosen:
        booster = gb.train(params, ds, 10, **hooks)
        for j, direction in (0, 1), (1, -1):
            grid = X[:50].repeat(40, axis=0)
            grid[:, j] = np.tile(np.linspace(-3, 3, 40), 50)
            steps = direction * np.diff(booster.predict(grid).reshape(50, 40))
            assert steps.min() > -1e-12 and steps.max() > 0


def test_the_growers_hooks_work_in_train(ds):
    def hide_first(hist, leaf):
        hist[: ds.bin_offsets[1], 0] = 0

    usual = gb.train(PARAMS, ds, 5)
    chosen = gb.train(PARAMS, ds, 5, choose=lambda n, hist: gb.find_best_split(ds, hist, node=n))
    assert_allclose(chosen.predict(X), usual.predict(X), atol=1e-10)
    assert gb.train(PARAMS, ds, 5, on_histogram=hide_first).feature_importance()[0] == 0
    assert usual.feature_importance()[0] > 0


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"stats": lambda s, _: np.ones((5, 2))}, r"hook stats .* shape \(5, 2\)"),
        ({"stats": lambda s, _: (s, s + np.nan)}, "hook stats .* column 1 is nan"),
        ({"stats": lambda s, _: None}, "hook stats"),
        ({"stats": lambda s, _: s, "gain": lambda a, b, c, d, e: 1.0}, "give leaf_values"),
        ({"stats": 3}, "stats must be a function"),
        ({"sample": lambda *_: [900]}, "sample must return .* 900"),
        ({"sample": lambda *_: np.arange(900) % 2}, "sample must return .* make it boolean"),
        ({"sample": lambda _, stats: (stats.fill(np.nan), None)}, "sample left NaN"),
        ({"leaf_values": lambda *_: [[1], [1, 2]]}, "leaf_values must return an array"),
        ({"sample": lambda *_: None}, "sample must return"),
        ({"sample": lambda *_: (None, ["a"])}, "sample must return"),
        ({"leaf_values": lambda *_: [1.0]}, r"leaf_values must return an array of shape \(8,\)"),
        ({"leaf_values": lambda tree, *_: tree}, "leaf_values must return .* not Tree"),
        ({"leaf_values": lambda *_: np.full(8, np.nan)}, "leaf_values must be finite"),
        ({"leaf_values": lambda tree, *_: tree.prune(1)}, "leaf_values must return the values"),
        ({"leaf_values": lambda _, p, s: p.split(0, gb.Split(0, 1)) * np.ones(8)}, "leaf_values"),
        ({"choose": lambda *_: 3}, "choose must return None, or a Split"),
        ({"choose": lambda *_: gb.Split(9, 0)}, "choose must return None, or a Split"),
        ({"choose": lambda *_: gb.Split(0, 0, gain=np.nan)}, "choose must .* its gain"),
        ({"choose": print, "gain": variance_gain}, "gain has no effect beside choose"),
        ({"by": np.zeros(900, int)}, "by= needs gain= or choose="),
    ],
)
def test_an_error_names_the_hook(ds, hooks, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        gb.train(PARAMS, ds, 2, **hooks)


@pytest.mark.parametrize(
    ("params", "hook", "message"),
    [
        ({"objective": print}, "stats", "stats replaces an objective"),
        ({"boosting": "goss"}, "stats", "GOSS cannot be combined with stats"),
        ({"use_quantized_grad": True}, "stats", "use_quantized_grad has no effect beside stats"),
        ({"num_class": 3}, "stats", "stats and leaf_values need each other"),
        ({"bagging_fraction": 0.5, "bagging_freq": 1}, "sample", "sample replaces bagging"),
        ({"min_data_in_leaf": 5}, "choose", "min_data_in_leaf has no effect beside choose"),
        ({"grow_policy": "oblivious"}, "choose", "oblivious growth has no effect beside choose"),
    ],
)
def test_what_cannot_work_together_is_refused(ds, params, hook, message):
    with pytest.raises(ValueError, match=message):
        gb.train(params, ds, 2, **{hook: print})


@pytest.mark.parametrize("name", ["regression", "binary", "multiclass", "lambdarank"])
def test_an_objective_in_a_loop_by_hand_gives_trains_model(name):
    fields, params = small_set(name), params_for(name)
    ds, n_classes = gb.Dataset(**fields), params.get("num_class", 1)
    objective = gb.Objective(name, ds, num_class=n_classes)
    scores, grower = np.zeros((ds.n_rows, n_classes)) + objective.start, gb.TreeGrower(ds)
    for _ in range(3):
        grad, hess = (np.reshape(a, scores.shape) for a in objective(scores.squeeze()))
        for k in range(n_classes):
            scores[:, k] += 0.1 * grower.grow((grad[:, k], hess[:, k])).predict(ds)
    usual = gb.train({"objective": name, "num_class": n_classes}, ds, 3)
    assert_allclose(objective.predictions(scores.squeeze()), usual.predict(ds), atol=1e-12)


def test_metrics_equal_scikit_learns():
    weight, p = RNG.integers(1, 4, 900), RNG.random(900)
    ds = gb.Dataset(X, Y > 0, weight=weight)
    for name, theirs in [
        ("auc", metrics.roc_auc_score),
        ("binary_logloss", metrics.log_loss),
        ("mae", metrics.mean_absolute_error),
    ]:
        metric = gb.Metric(name, ds)
        assert metric(p) == pytest.approx(theirs(Y > 0, p, sample_weight=weight))
        assert metric.higher_is_better == (name == "auc")
    with pytest.raises(ValueError, match=r"predictions has shape \(3,\)"):
        metric(p[:3])
    with pytest.raises(ValueError, match="needs probabilities"):
        gb.Metric("binary_logloss", ds)(Y)
    with pytest.raises(ValueError, match="num_leaves has no effect here"):
        gb.Metric("auc", ds, num_leaves=3)


def test_a_model_without_stats_predicts_alike_and_tells_nothing_more(ds, tmp_path):
    booster = gb.train(PARAMS, ds, 3, valid_sets=ds)
    booster.without_stats().save(tmp_path / "model")
    for bare in (
        gb.Booster.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(booster.without_stats())),
    ):
        assert_array_equal(bare.predict(X), booster.predict(X))
        assert not bare.evals_result
        for tree in bare.trees:
            assert tree.leaf_stats is tree.leaf_counts is None
            assert {(s.gain, s.left, s.right) for _, s in tree.splits} == {(None, None, None)}
    exported = bare.to_lightgbm()
    assert_allclose(exported.predict(X), booster.predict(X), atol=1e-12)
    leaves = exported.trees_to_dataframe().query("split_feature.isna()")
    assert leaves["count"].nunique() == leaves["weight"].nunique() == 1
    assert not exported.feature_importance("gain").std()
    assert booster.trees[0].leaf_stats is not None


def test_the_estimators_take_the_hooks(ds):
    hooks = {"stats": squared_error, "leaf_values": newton}
    model = gb.sklearn.GBJitRegressor(num_leaves=8, n_estimators=4, **hooks).fit(X, Y)
    assert_array_equal(model.predict(X), gb.train(PARAMS, ds, 4, **hooks).predict(X))
    assert pickle.loads(pickle.dumps(model)).get_params()["stats"] is squared_error
