"""Going on from a model, refit, cv and the callbacks, beside LightGBM."""

import inspect
import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import gbjit as gb
from tests.api.boosting.problems import OBJECTIVES, params_for, shop, small_set
from tests.oracles.lightgbm_training import REPEATABLE, assert_same_model, train_both

SMALL = REPEATABLE | {"num_leaves": 6, "num_threads": 1}
BAGGING = {"bagging_fraction": 0.7, "bagging_freq": 2, "feature_fraction": 0.7}


def theirs_of(fields):
    return lgb.Dataset(fields["X"], **{k: v for k, v in fields.items() if k != "X"})


def pair(params, fields, n_rounds=4):
    fields = dict(fields)
    return train_both(fields.pop("X"), fields.pop("label"), params, n_rounds, **fields)


@pytest.mark.parametrize("more", [{}, BAGGING, {"boosting": "dart", "skip_drop": 0}], ids=str)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_training_goes_on_from_a_model_with_other_bins(objective, more):
    params, later = SMALL | params_for(objective), small_set(objective, 1)
    ours, theirs = pair(params, small_set(objective))
    ds = gb.Dataset(**later, free_raw_data=False)
    expected = lgb.train(params | more, theirs_of(later), 5, init_model=theirs)
    for earlier in ours, gb.Booster.from_lightgbm(theirs):
        booster = gb.train(params | more, ds, 5, init_model=earlier)
        assert_same_model(booster, expected, later["X"], 1e-10)
        assert_allclose(booster.to_lightgbm().predict(later["X"]), expected.predict(later["X"]))
        assert earlier.n_rounds == 4


def test_two_halves_are_the_whole_and_rounds_count_on(ds, table):
    valid, seen = gb.Dataset(table[0] + 0.5, table[1], reference=ds), []
    whole = gb.train({"early_stopping": 3}, ds, 200, valid_sets=valid)
    options = {"valid_sets": valid, "callbacks": [seen.append]}
    rest = gb.train({"early_stopping": 3}, ds, 200, init_model=gb.train({}, ds, 2), **options)
    assert (seen[0].iteration, seen[0].begin_iteration, seen[0].end_iteration) == (2, 2, 202)
    assert 2 < rest.best_iteration == whole.best_iteration == rest.n_rounds
    assert_array_equal(rest.predict(table[0]), whole.predict(table[0]))


def test_an_earlier_model_reads_a_frames_categories_by_name():
    frame, y = shop()
    earlier = gb.train({"min_data_per_group": 5}, gb.Dataset(frame, y), 30)
    later = frame.assign(city=frame["city"].cat.reorder_categories(["Oslo", "Bern", "Köln"]))
    ds = gb.Dataset(later, y, free_raw_data=False)
    booster = gb.train({}, ds, 1, init_model=earlier, valid_sets=ds)
    error = np.mean((booster.predict(frame) - y) ** 2)
    assert booster.evals_result["training"]["l2"] == [pytest.approx(error)]
    assert error < np.mean((earlier.predict(frame) - y) ** 2)


def test_an_earlier_model_that_cannot_serve_is_refused(ds, table):
    earlier = gb.train({}, ds, 1)
    with pytest.raises(ValueError, match=r"other bins.*free_raw_data=False"):
        gb.train({}, gb.Dataset(table[0] + 1, table[1]), 1, init_model=earlier)
    with pytest.raises(ValueError, match="other features"):
        gb.train({}, gb.Dataset(table[0][:, :2], table[1]), 1, init_model=earlier)
    with pytest.raises(ValueError, match="has 2 outputs, but num_class is 1"):
        gb.train({}, ds, 1, init_model=gb.Booster(base_score=[0, 0]))
    with pytest.raises(TypeError, match=r"see Booster\.load"):
        gb.train({}, ds, 1, init_model="model.json")


@pytest.mark.parametrize(
    "more",
    [{}, {"lambda_l2": 3, "eta": 0.3}, {"linear_tree": True}, {"boosting": "dart", "skip_drop": 0}],
    ids=str,
)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_refit_moves_the_leaves_as_lightgbms_does(objective, more, tmp_path):
    ours, theirs = pair(SMALL | params_for(objective) | more, small_set(objective))
    later = small_set(objective, 1, weighted=True)
    X, y = later.pop("X"), later.pop("label")
    before, expected = ours.predict(X), theirs.refit(X, y, decay_rate=0.6, **later)
    ours.save(tmp_path / "model.json")
    for booster in ours, gb.Booster.load(tmp_path / "model.json"), gb.Booster.from_lightgbm(theirs):
        assert_same_model(booster.refit(X, y, decay_rate=0.6, **later), expected, X, 1e-6)
    assert_allclose(
        ours.to_lightgbm().refit(X, y, 0.6, **later).predict(X), expected.predict(X), 0, 1e-6
    )
    assert_array_equal(ours.predict(X), before)


def test_refit_on_the_training_rows_keeps_a_model_of_medians(ds, table):
    """LightGBM would take the mean of the signs, and forget the labels' scale."""
    X, y = table[0], 100 + 10 * table[1]
    booster = gb.train({"objective": "l1"}, gb.Dataset(X, y), 60)
    errors = [abs(model.predict(X) - y).mean() for model in (booster, booster.refit(X, y))]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


def test_refit_asks_for_what_a_booster_does_not_know(ds, table):
    booster = gb.Booster()
    booster.append(gb.TreeGrower(ds).grow((-table[1], np.ones(400))))
    with pytest.raises(ValueError, match="give refit objective="):
        booster.refit(*table)
    with pytest.raises(ValueError, match="give refit learning_rate="):
        booster.refit(*table, objective="l2")
    with pytest.raises(ValueError, match="num_leaves has no effect in refit"):
        booster.refit(*table, num_leaves=3)
    halved = booster.refit(ds, objective="l2", learning_rate=0.5, decay_rate=0)
    assert_allclose(halved.predict(ds), booster.predict(ds) / 2, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"nfold": 3}, {"seed": 7}], ids=str)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_cv_has_lightgbms_folds_and_results(objective, options):
    fields, params = small_set(objective), SMALL | params_for(objective)
    if objective == "lambdarank":
        # LightGBM leaves these folds to scikit-learn, whose older releases order ties by chance.
        is_stable = "stable" in inspect.getsource(GroupKFold)
        fields["group"] = np.tile([10, 25, 25], 10) if is_stable else [*range(1, 34), 39]
    options = options | {"eval_train_metric": True}
    ours = gb.cv(params, gb.Dataset(**fields), 4, **options)
    theirs = lgb.cv(params, theirs_of(fields), 4, stratified=objective != "regression", **options)
    assert list(ours) == list(theirs)
    assert_allclose(list(ours.values()), list(theirs.values()), rtol=1e-9)


def test_cv_stops_early_by_the_mean_and_hands_out_its_boosters(ds, table):
    params, folds = SMALL | {"early_stopping_round": 3}, TimeSeriesSplit(3)
    ours = gb.cv(params, ds, 200, folds=folds, return_boosters=True)
    theirs = lgb.cv(params, lgb.Dataset(*table), 200, folds=folds)
    assert_allclose(ours["valid l2-mean"], theirs["valid l2-mean"])
    assert {booster.n_rounds for booster in ours["boosters"]} == {len(ours["valid l2-stdv"])}


def test_cv_takes_hooks_and_gives_a_splitter_the_queries():
    ds, sizes = gb.Dataset(**small_set("lambdarank")), []

    def leaves(tree, partition, scores):
        sizes.append(len(scores))
        return np.zeros(tree.n_leaves)

    result = gb.cv({}, ds, 2, folds=GroupKFold(3), leaf_values=leaves)
    assert sizes == [400] * 6 and len(set(result["valid l2-mean"])) == 1


def test_a_hook_finds_its_folds_labels_in_the_partition():
    def means(tree, partition, scores):
        return partition.sums(partition.info.label - scores)[:, 0] / partition.leaf_sizes

    ds = gb.Dataset(**small_set("regression"))
    hooked, plain = (gb.cv({}, ds, 3, **hooks) for hooks in ({"leaf_values": means}, {}))
    assert_allclose(hooked["valid l2-mean"], plain["valid l2-mean"], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"nfold": 1}, ValueError, "nfold must be between"),
        ({"nfold": 401}, ValueError, "only 400 rows"),
        ({"stratified": True}, ValueError, "labels that are classes"),
        ({"folds": 3}, TypeError, "folds must be pairs"),
        ({"folds": iter([])}, ValueError, "folds is empty"),
        ({"folds": [([0, 1], [400])]}, IndexError, "out of range"),
        ({"folds": [([0, 1], [])]}, ValueError, "in fold 0, .*no rows"),
        ({"gian": max}, TypeError, "did you mean 'gain'"),
    ],
)
def test_bad_folds_are_refused(ds, options, error, message):
    with pytest.raises(error, match=message):
        gb.cv({}, ds, 1, **options)


@pytest.mark.parametrize("library", [gb, lgb])
@pytest.mark.parametrize(
    "schedule",
    [
        {"learning_rate": lambda i: 0.5 * 0.8**i},
        {"bagging_fraction": [0.7, 0.7, 0.5, 0.5, 0.9, 0.6], "num_leaves": [2, 3, 9, 9, 4, 4]},
        {"lambda_l2": [0, 0, 9, 9, 90, 90], "feature_fraction": lambda i: 1 - i / 10},
    ],
    ids=lambda schedule: "-".join(schedule),
)
def test_a_schedule_gives_lightgbms_trees(ds, table, schedule, library):
    ours = gb.train(SMALL | BAGGING, ds, 6, callbacks=[library.reset_parameter(**schedule)])
    theirs = lgb.train(
        SMALL | BAGGING, lgb.Dataset(*table), 6, callbacks=[lgb.reset_parameter(**schedule)]
    )
    assert_same_model(ours, theirs, table[0])


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ({"objective": ["l2", "l1"]}, "objective cannot change"),
        ({"max_bin": [255, 15]}, "max_bin cannot change"),
        ({"eta": [0.1]}, "1 values for 2 rounds"),
        ({"eta": [0.1, -1]}, "must be above 0"),
        ({"bagging_fraction": [1, 0.5]}, "no effect without bagging_freq"),
    ],
)
def test_a_schedule_that_cannot_be_followed_is_refused(ds, schedule, message):
    with pytest.raises(ValueError, match=message):
        gb.train({}, ds, 2, callbacks=[gb.reset_parameter(**schedule)])


@pytest.mark.parametrize(
    "settings", [{}, {"first_metric_only": True}, {"min_delta": 0.02}, {"min_delta": [0.0, 0.03]}]
)
def test_the_callbacks_stop_log_and_record_as_lightgbms_do(settings, capsys):
    train, valid, outcomes = small_set("regression"), small_set("regression", 1), []
    for library, make in (
        (gb, lambda f, **k: gb.Dataset(**f, **k)),
        (lgb, lambda f, **_: theirs_of(f)),
    ):
        ds, history = make(train), {"stale": {}}
        callbacks = [
            library.early_stopping(4, verbose=False, **settings),
            library.record_evaluation(history),
            library.log_evaluation(5),
        ]
        sets, params = [ds, make(valid, reference=ds)], SMALL | {"metric": ["l2", "l1"], "eta": 0.3}
        booster = library.train(params, ds, 100, valid_sets=sets, callbacks=callbacks)
        lengths = {name: len(metrics["l1"]) for name, metrics in history.items()}
        outcomes.append((booster.best_iteration, lengths, capsys.readouterr().out))
    assert outcomes[0] == outcomes[1] and outcomes[0][0] < 90 and "[5]" in outcomes[0][2]


def test_a_round_without_bagging_after_one_with_it_has_all_the_rows(ds):
    """LightGBM keeps its last bag."""
    schedule = gb.reset_parameter(bagging_fraction=[0.5, 1.0])
    first, second = gb.train(BAGGING, ds, 2, callbacks=[schedule]).trees
    assert first.leaf_counts.sum() < 300 and second.leaf_counts.sum() == 400


@pytest.mark.parametrize("named", [0, 1])
def test_old_and_new_trees_find_a_frames_columns_alike(table, named):
    X, y = table
    frame, booster = pd.DataFrame(X, columns=list("abcd")), None
    for i in range(2):
        ds = gb.Dataset(frame if i == named else X, y, free_raw_data=False)
        booster = gb.train({}, ds, 3, init_model=booster)
    for model in booster, pickle.loads(pickle.dumps(booster)):
        assert_array_equal(model.predict(frame[list("dcba")]), booster.predict(X))
