import pickle

import dask.array as da
import dask.dataframe as dd
import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import gbjit as gb
from tests.api.boosting.problems import OBJECTIVES, params_for, small_set
from tests.api.boosting.test_callback_edits import EDITS
from tests.api.integrations.dask.clusters import SPLITS, assert_same_trees, placed, spread
from tests.api.trees.problems import NO_VETO, newton_gain

CATEGORIES = {"categorical_feature": [4]}


def both(client, split, params, fields, n_rounds=4, **options):
    ds = spread(client, fields, **split, **CATEGORIES)
    ours = gb.dask.train(client, params, ds, num_boost_round=n_rounds, **options)
    return ours, gb.train(params, gb.Dataset(**fields, **CATEGORIES), n_rounds, **options)


def assert_alike(ours, theirs, split, X):
    """Sums in another order can break a tie the other way, where no row goes."""
    if split["data_split_mode"] == "col":
        assert_same_trees(ours, theirs)
    assert max(tree.n_leaves for tree in ours.trees) > 2
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), 1e-5, 1e-7)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_with_weights(client, split, objective):
    fields = small_set(objective, weighted=True)
    assert_alike(*both(client, split, params_for(objective), fields), split, fields["X"])


@pytest.mark.parametrize(
    "params",
    [
        {"bagging_fraction": 0.6, "bagging_freq": 1, "seed": 5},
        {"feature_fraction": 0.4},
        {"grow_policy": "depthwise", "max_depth": 3},
        {"grow_policy": "oblivious", "num_leaves": 8, "feature_fraction": 0.4},
        {"histogram_pool_size": 0},
        {"monotone_constraints": [1, 0, 0, -1, 0], "lambda_l1": 1, "path_smooth": 2},
        {"objective": "binary", "is_unbalance": True, "boost_from_average": False},
        {"use_quantized_grad": True, "stochastic_rounding": False, "quant_train_renew_leaf": True},
        {"objective": lambda scores, ds: (scores - ds.info.label, 1 + ds.info.label**2)},
    ],
    ids=lambda params: "-".join(params),
)
def test_parameters(client, split, params):
    fields = small_set("regression", n_rows=2500)
    if params.get("objective") == "binary":
        fields["label"] = fields["label"] > 0
    assert_alike(*both(client, split, params, fields), split, fields["X"])


@pytest.mark.parametrize("params", [{"boosting": "goss"}, {"use_quantized_grad": True}])
def test_random_numbers_differ_only_in_a_row_split(client, split, params):
    fields = small_set("regression", n_rows=3000)
    ours, theirs = both(client, split, params | {"learning_rate": 0.3}, fields, 12)
    if split["data_split_mode"] == "col":
        assert_same_trees(ours, theirs)
    errors = [np.mean((b.predict(fields["X"]) - fields["label"]) ** 2) for b in (ours, theirs)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


def test_own_gain_and_init_score(client, split):
    def gain(left, right, parent, feature, params):
        return (left[0] / left[1] - right[0] / right[1]) ** 2 * left[1] * right[1] * params[feature]

    fields = small_set("regression") | {"init_score": np.linspace(-1, 1, 600)}
    options = {"gain": gain, "gain_params": [1, 2, 3, 0, 5]}
    ours, theirs = both(client, split, {}, fields, **options)
    assert_alike(ours, theirs, split, fields["X"])
    assert ours.feature_importance()[3] == 0


@pytest.mark.parametrize(
    "objective, metrics",
    [
        ("regression", "l1,rmse"),
        ("binary", "auc,binary_logloss,binary_error"),
        ("multiclass", "multi_logloss"),
        ("lambdarank", "ndcg"),
    ],
)
def test_metrics_are_those_of_all_the_rows(client, split, objective, metrics):
    train, valid = (small_set(objective, seed, weighted=True) for seed in range(2))
    params = params_for(objective) | {"metric": metrics, "bagging_freq": 1, "subsample": 0.9}
    ds = spread(client, train, **split)
    sets = [ds, spread(client, valid, reference=ds)]
    ours = gb.dask.train(client, params, ds, num_boost_round=3, valid_sets=sets).evals_result
    local = gb.Dataset(**train)
    sets = [local, gb.Dataset(**valid, reference=local)]
    theirs = gb.train(params, local, 3, valid_sets=sets).evals_result
    assert ours.keys() == theirs.keys() == {"training", "valid_1"}
    for name, results in theirs.items():
        assert ours[name] == {k: pytest.approx(v, rel=1e-3) for k, v in results.items()}


def test_auc_of_workers_that_each_have_one_class(client):
    X, y = small_set("binary").values()
    X, y = X[y.argsort()], np.sort(y)
    blocks = np.split(X, [y.argmax()])
    ds = gb.dask.Dataset(client, placed(client, blocks, [0, 1]), y)
    params = {"objective": "binary", "metric": "auc"}
    booster = gb.dask.train(client, params, ds, num_boost_round=2, valid_sets=ds)
    expected = roc_auc_score(y, booster.predict(X))
    assert 0.6 < booster.evals_result["training"]["auc"][-1] == pytest.approx(expected)


def test_early_stopping_feval_and_callbacks(client, split):
    def bias(predictions, ds):
        return "bias", np.mean(predictions - ds.info.label), False

    (X, y), (X_valid, y_valid) = (small_set("regression", seed).values() for seed in range(2))
    params = {"early_stopping_round": 2, "first_metric_only": True, "eta": 0.7, "max_bin": 15}
    seen = []
    ours = gb.dask.train(
        client, params, da.from_array(X, (200, -1)), da.from_array(y), **split, feval=bias,
        valid_sets=[(da.from_array(X_valid, (77, -1)), y_valid)], valid_names=["held"],
        callbacks=[lambda progress: seen.append(progress.model.n_trees)],
    )  # fmt: skip
    ds = gb.Dataset(X, y, max_bin=15)
    theirs = gb.train(params, ds, valid_sets=gb.Dataset(X_valid, y_valid, reference=ds), feval=bias)
    assert ours.n_trees == ours.best_iteration == theirs.best_iteration < 20
    assert seen == list(range(1, ours.n_trees + 3))
    assert ours.evals_result["held"]["bias"] == pytest.approx(
        theirs.evals_result["valid_0"]["bias"]
    )
    assert_same_trees(pickle.loads(pickle.dumps(ours)), theirs, exactly=False)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    "extra", [{}, {"use_quantized_grad": True, "stochastic_rounding": False}], ids=["", "int8"]
)
def test_a_worker_without_rows(client, objective, extra):
    fields = small_set(objective)
    X, y, params = fields["X"], fields["label"], params_for(objective) | extra
    qid = np.arange(600) // 20 if objective == "lambdarank" else None
    reference = spread(client, fields)
    blocks = placed(client, np.split(X, [0, 1, 1, 590]), [0, 2, 0, 1, 2])
    ds = gb.dask.Dataset(client, blocks, y, qid=qid, reference=reference)
    assert not ds._spread.rows_of(0)
    ours = gb.dask.train(client, params, ds, num_boost_round=3, valid_sets=ds)
    theirs = gb.train(params, local := gb.Dataset(**fields), 3, valid_sets=local)
    assert_alike(ours, theirs, SPLITS["row"], X)
    expected = theirs.evals_result["training"]
    assert ours.evals_result["training"] == {k: pytest.approx(v) for k, v in expected.items()}


def test_a_worker_whose_rows_weigh_nothing(client):
    fields = small_set("regression") | {"weight": np.arange(600) // 200}
    assert_alike(*both(client, SPLITS["row"], {}, fields), SPLITS["row"], fields["X"][200:])


def test_a_worker_without_a_usable_column(client, split):
    fields = small_set("regression")
    fields["X"][:, :3] = 7
    assert_alike(*both(client, split, {}, fields), split, fields["X"])


def test_nothing_to_split(client, split):
    y = np.arange(50.0)
    booster = gb.dask.train(client, {"verbose": -1}, da.ones((50, 3)), y, **split)
    assert booster.predict([[1, 1, 1]]) == [24.5]


def test_only_the_first_worker_has_labels(client):
    X, y = small_set("binary").values()
    columns = placed(client, np.hsplit(X, [1, 3]), [0, 1, 0], axis=1)
    ds = gb.dask.Dataset(client, columns, placed(client, [y], [2]), **SPLITS["federated"])
    workers = sorted(client.nthreads())
    assert ds.workers == (workers[2], workers[0], workers[1])

    def holdings(shard):
        return shard.peers.gather((shard.ds.info.label is not None, list(shard.ds._table.usable)))

    assert ds._team.call(holdings, ds._shard) == [(True, []), (False, [0, 3, 4]), (False, [1, 2])]
    booster = gb.dask.train(client, {"objective": "binary"}, ds, num_boost_round=3)
    assert_same_trees(booster, gb.train({"objective": "binary"}, gb.Dataset(X, y), 3))


@pytest.mark.parametrize(
    "params, options, error, message",
    [
        ({"num_leavs": 3}, {}, ValueError, "unknown"),
        ({"num_leaves": 1}, {}, ValueError, "num_leaves"),
        ({"tree_learner": "data"}, {}, ValueError, "data_split_mode"),
        ({"device": "cuda"}, {}, ValueError, "CPUs"),
        ({"objective": "lambdarank"}, {}, ValueError, "whole numbers"),
        ({}, {"data_split_mode": "column"}, ValueError, "data_split_mode"),
        ({}, {"federated": True}, ValueError, 'needs data_split_mode="col"'),
        ({}, {"y": None}, ValueError, "no labels"),
        ({}, {"y": np.zeros(5)}, ValueError, "label has 5 rows, but X has 600"),
        ({}, {"X": np.zeros((600, 2))}, TypeError, "Dask array or data frame"),
        ({}, {"valid_sets": da.ones((2, 5))}, TypeError, "unless a pair"),
        ({}, {"valid_sets": [(np.ones((1, 5)), [1])]}, TypeError, r"valid_sets\[0\]"),
        ({}, {"client": None}, TypeError, "Client"),
        ({}, {"valid_sets": [gb.Dataset([[1.0]])]}, TypeError, "gbjit.dask.Dataset"),
    ],
)
def test_bad_input(client, params, options, error, message):
    X, y = small_set("regression").values()
    with pytest.raises(error, match=message):
        gb.dask.train(params=params, **{"client": client, "X": da.from_array(X), "y": y} | options)


def test_sets_must_belong_together(client):
    fields = small_set("regression")
    ds, other = spread(client, fields), spread(client, fields)
    with pytest.raises(ValueError, match="as its reference"):
        gb.dask.train(client, {}, ds, valid_sets=[other])
    with pytest.raises(ValueError, match="has data_split_mode='row'"):
        gb.dask.train(client, {}, ds, data_split_mode="col")
    with pytest.raises(TypeError, match="its own labels"):
        gb.dask.train(client, {}, ds, 10)


def test_an_argument_that_equals_its_default_is_not_overruled(client):
    ds = spread(client, small_set("regression"), **SPLITS["federated"])
    for options in {"data_split_mode": "row", "federated": False}, {"federated": False}:
        with pytest.raises(ValueError, match="has data_split_mode='col' and federated=True"):
            gb.dask.train(client, {}, ds, **options)
    with pytest.raises(ValueError, match="num_boost_round is 100, but params has 2"):
        gb.dask.train(client, {"n_estimators": 2}, ds, num_boost_round=100)


@pytest.mark.parametrize("objective", ["multiclass", "lambdarank"])
def test_feval_sees_all_the_rows_in_their_order(client, split, objective):
    def by_place(predictions, ds):
        errors = predictions.reshape(ds.n_rows, -1)[:, 0] - ds.info.label
        n_queries = 0 if ds.info.group_ptr is None else len(ds.info.group_ptr)
        return [
            ("trend", errors @ np.arange(600), False),
            ("worst", errors.max() + n_queries, False),
        ]

    fields, params = small_set(objective), params_for(objective)
    ds, local = spread(client, fields, **split), gb.Dataset(**fields)
    ours = gb.dask.train(client, params, ds, num_boost_round=2, valid_sets=ds, feval=by_place)
    theirs = gb.train(params, local, 2, valid_sets=local, feval=by_place)
    for name, values in theirs.evals_result["training"].items():
        assert ours.evals_result["training"][name] == pytest.approx(values, rel=1e-5)


def test_labels_are_checked_across_workers(client):
    X, y = small_set("binary").values()
    blocks = placed(client, np.split(X, 2), [0, 1])
    ds = gb.dask.Dataset(client, blocks, np.append(y[:300], 2 * y[300:] - 1))
    with pytest.raises(ValueError, match="not both -1 and 0"):
        gb.dask.train(client, {"objective": "binary"}, ds)


def test_a_validation_frame_is_matched_by_name(client, split):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (300, 2)), columns=["p", "q"])
    X, y = dd.from_pandas(frame, npartitions=3), frame["p"].to_numpy()
    sets = [(X, y), (X[["q", "p"]], y)]
    found = gb.dask.train(client, {}, X, y, 2, valid_sets=sets, **split).evals_result
    assert found["valid_0"] == found["valid_1"]


def test_a_callback_cannot_change_the_model(client):
    ds = spread(client, small_set("regression"))
    for edit in EDITS:
        with pytest.raises(ValueError, match="cannot be changed while train runs"):
            gb.dask.train(client, {}, ds, callbacks=[lambda p, edit=edit: edit(p.model)])


def test_changed_gain_params_reach_the_workers(client, split):
    def uses_first(tree):
        return any(split.feature == 0 for _, split in tree.splits)

    ds, given = spread(client, small_set("regression"), **split), [0, NO_VETO, -np.inf]
    options = {"gain": newton_gain, "gain_params": given}
    grower, stats = gb.dask.TreeGrower(ds, **options), (ds.label, da.ones_like(ds.label))
    assert uses_first(grower.grow(stats))
    veto = [lambda _: given.__setitem__(1, 0)]
    booster = gb.dask.train(client, {}, ds, num_boost_round=2, callbacks=veto, **options)
    assert list(map(uses_first, booster.trees)) == [True, False]
    assert not uses_first(grower.grow(stats))
    for made in grower, grower.partition:
        with pytest.raises(AttributeError, match="num_leaves"):
            made.num_leaves = 2


def test_workers_get_the_present_globals_of_a_helper(client):
    helper = numba.njit(lambda: price)

    def gain(left, right, parent, feature, params):
        return 1 - helper()

    ds, sizes = spread(client, small_set("regression")), []
    for price in 0.0, 2.0:  # noqa: B007
        booster = gb.dask.train(client, {"num_leaves": 2, "n_iter": 1}, ds, gain=gain)
        sizes.append(booster.trees[0].n_leaves)
    assert sizes == [2, 1]


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "tweedie"},
        {"objective": "huber"},
        {"objective": "ova", "num_class": 3, "sigmoid": 2},
    ],
    ids=str,
)
def test_further_objectives_that_take_a_row_at_a_time(client, split, params):
    fields = small_set("multiclass", weighted=True)
    assert_alike(*both(client, split, params, fields), split, fields["X"])


@pytest.mark.parametrize(
    ("params", "part"),
    [
        ({"objective": "quantile"}, "quantile"),
        ({"boosting": "dart"}, "dart"),
        ({"linear_tree": True}, "linear_tree"),
        ({"extra_trees": True}, "extra_trees"),
    ],
)
def test_a_part_that_needs_one_process_is_refused_by_name(client, split, params, part):
    with pytest.raises(ValueError, match=f"{part}.? cannot be combined with gbjit.dask"):
        both(client, split, params, small_set("regression"))


@pytest.mark.parametrize("objective", ["regression", "multiclass"])
def test_training_goes_on_from_a_model(client, split, objective):
    params, fields = params_for(objective), small_set(objective, 1)
    earlier = gb.train(params, gb.Dataset(**small_set(objective)), 2)
    X, y = da.from_array(fields["X"], chunks=200), fields["label"]
    ours = gb.dask.train(client, params, X, y, 3, init_model=earlier, valid_sets=(X, y), **split)
    ds, valid = (gb.Dataset(**fields, reference=earlier) for _ in range(2))
    theirs = gb.train(params, ds, 3, init_model=earlier, valid_sets=valid)
    assert ours.n_rounds == 5 and earlier.n_rounds == 2
    assert_alike(ours, theirs, split, fields["X"])
    np.testing.assert_allclose(
        *(list(b.evals_result["valid_0"].values()) for b in (ours, theirs)), 1e-6
    )
    with pytest.raises(ValueError, match="reference=init_model"):
        gb.dask.train(client, params, spread(client, fields), init_model=earlier)


def test_a_stored_wide_model_goes_on_with_all_the_features(client, split):
    wide = np.random.default_rng(1).normal(size=(1000, 50))
    model = gb.train({"num_leaves": 2}, gb.Dataset(wide, wide[:, 0]), 3)
    stored, y = pickle.loads(pickle.dumps(model)), wide[:, 0] + wide[:, 7]
    X = da.from_array(wide, chunks=500)
    ours = gb.dask.train(client, {}, X, y, 3, init_model=stored, **split)
    assert_alike(ours, gb.train({}, gb.Dataset(wide, y), 3, init_model=model), split, wide)
    with pytest.raises(ValueError, match="raw scores as init_score"):
        gb.dask.train(client, {}, X + 1, y, 3, init_model=stored, **split)
    ds = gb.dask.Dataset(client, X, y, reference=stored, **split)
    with pytest.raises(ValueError, match="only the bins that it splits on"):
        gb.dask.train(client, {}, ds, init_model=stored)


def test_the_hook_stats_runs_beside_the_labels(client, split):
    def stats(scores, ds):
        return np.tanh(scores - ds.info.label), np.ones(len(scores))

    fields = small_set("regression")
    if split.get("federated"):
        with pytest.raises(ValueError, match="stats= cannot be combined with federated"):
            both(client, split, {}, fields, stats=stats)
    else:
        assert_alike(*both(client, split, {}, fields, stats=stats), split, fields["X"])


@pytest.mark.parametrize("hook", ["sample", "leaf_values", "by", "on_histogram", "choose"])
def test_other_hooks_are_refused_by_name(client, hook):
    with pytest.raises(ValueError, match=rf"{hook}= cannot be combined with gbjit\.dask"):
        gb.dask.train(client, {}, da.ones((9, 1)), np.ones(9), **{hook: print})
