"""Metrics, `feval` and early stopping, beside LightGBM's."""

import numpy as np
import pytest

import gbjit as gb
from gbjit.api.boosting import metrics, names
from tests.api.boosting.problems import OBJECTIVES, params_for, small_set
from tests.oracles.lightgbm_training import assert_same_model, validate_both

SCALAR = ["l2", "rmse", "l1", "binary_logloss", "binary_error", "auc"]


def assert_same_history(ours, history, rtol=1e-12):
    assert ours.evals_result.keys() == history.keys()
    for set_name, of_set in history.items():
        assert list(ours.evals_result[set_name]) == list(of_set)
        for name, values in of_set.items():
            np.testing.assert_allclose(ours.evals_result[set_name][name], values, rtol=rtol)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("objective", "params"),
    [
        *((objective, {}) for objective in OBJECTIVES),
        ("regression", {"metric": SCALAR[:3]}),
        ("binary", {"objective": "regression", "metric": SCALAR}),
        ("binary", {"metric": SCALAR, "sigmoid": 0.6}),
        ("multiclass", {"metric": "multi_error,multi_logloss"}),
        ("multiclass", {"metric": "multi_error", "num_leaves": 2, "boost_from_average": False}),
        ("lambdarank", {"eval_at": [50, 3], "label_gain": [0, 2, 3], "metric": ["ndcg", "auc"]}),
    ],
)
def test_each_metric_in_each_round(objective, params, weighted):
    train, valid = (small_set(objective, seed, weighted=weighted) for seed in (0, 1))
    ours, _, history = validate_both(train, [train, valid], params_for(objective) | params, 6)
    # LightGBM keeps the weights of queries as float32.
    assert_same_history(ours, history, 1e-6 if weighted and "group" in train else 1e-12)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_validation_set_starts_from_its_own_init_score(objective):
    margin = np.random.default_rng(2).normal(size=(600, 3) if objective == "multiclass" else 600)
    valids = [small_set(objective, 1) | {"init_score": margin}, small_set(objective, 2)]
    ours, _, history = validate_both(small_set(objective), valids, params_for(objective), 3)
    assert_same_history(ours, history)


def test_ranking_metrics_tell_apart_scores_whose_probabilities_round_to_one():
    valid = small_set("binary", 1) | {"init_score": np.full(600, 50.0), "group": [300, 300]}
    params = {"objective": "binary", "metric": ["auc", "ndcg"]}
    ours, _, history = validate_both(small_set("binary") | {"group": [600]}, [valid], params, 3)
    assert_same_history(ours, history)
    assert ours.evals_result["valid_0"]["auc"][-1] > 0.7


@pytest.mark.debug_modes
@pytest.mark.parametrize("values", [[1.0], [-np.inf, -0.0, 0.0, 1.0, np.inf], np.arange(300.0)])
def test_auc_is_the_share_of_ordered_pairs_and_half_that_of_ties(values):
    rng = np.random.default_rng(0)
    scores = rng.choice(values, 200)
    is_positive = rng.random(200) < 0.3
    positives = scores[is_positive, None]
    negatives = scores[~is_positive]
    expected = np.mean((positives > negatives) + (positives == negatives) / 2)
    assert metrics.ordering._area(scores, is_positive) == expected


@pytest.mark.parametrize("label", [0, 1])
def test_a_validation_set_of_one_class(label):
    valid = small_set("binary", 1) | {"label": np.full(600, label)}
    params = {"objective": "binary", "metric": SCALAR[:-1]}  # it has no AUC
    ours, _, history = validate_both(small_set("binary"), [valid], params, 2)
    assert_same_history(ours, history)


@pytest.mark.parametrize("name", ["objective", "metric"])
def test_other_names_of_objectives_and_metrics(name):
    for alias, main in (names.OBJECTIVES if name == "objective" else names.METRICS).items():
        if main.startswith(("survival", "aft", "cox", "interval")):  # XGBoost's
            continue
        has_classes = "multi" in main or main == "auc_mu"
        kind = main if name == "objective" else "multiclass" if has_classes else "lambdarank"
        train, params = small_set(kind, n_rows=100), params_for(kind) | {name: alias}
        params |= {"num_class": 3} if has_classes else {}
        if main == "rank_xendcg":
            train["group"] = [20] * 5
        if main.startswith(("binary_", "cross_entropy", "kullback", "average_p")):
            train["label"] = train["label"].clip(0, 1)
        if main.startswith("gamma"):
            train["label"] = train["label"] + 1
        ours, _, history = validate_both(train, [train], params, 1)
        # LightGBM's gamma subtracts log(label) in float32 from the same in float64.
        assert_same_history(ours, history, 1e-7 if main == "gamma" else 1e-12)


@pytest.mark.parametrize("objective", ["binary", "multiclass"])
def test_feval_gets_predictions_and_may_return_several_scores(objective):
    def spread(predicted, ds):
        scores = [("first", predicted[0].max(), True), ("spread", predicted.std(), False)]
        predicted[:] = 0  # a copy, so this must change nothing
        return scores

    def count(predicted, ds):
        return "ndim", predicted.ndim, False

    train, valid = small_set(objective), small_set(objective, 1)
    ours, _, history = validate_both(
        train, [valid], params_for(objective), 3, feval=[spread, count], valid_names=["held"]
    )
    assert_same_history(ours, history)


@pytest.mark.parametrize(
    ("objective", "more", "n_rounds"),
    [
        *((objective, {}, 80) for objective in OBJECTIVES),
        ("binary", {"metric": ["auc", "binary_error"]}, 80),
        ("binary", {"metric": ["auc", "binary_error"], "first_metric_only": True}, 80),
        ("binary", {"metric": "auc", "early_stopping_min_delta": 0.01}, 80),
        ("regression", {"early_stopping_min_delta": 0.05}, 80),
        ("regression", {"early_stopping_round": 100}, 40),
        ("regression", {"min_gain_to_split": 30}, 80),
        ("regression", {"min_gain_to_split": 25, "feature_fraction": 0.4}, 80),
    ],
)
def test_early_stopping_keeps_the_same_rounds(objective, more, n_rounds):
    train, *valids = (small_set(objective, seed) for seed in range(3))
    params = params_for(objective) | {"early_stopping_round": 4, "learning_rate": 0.3} | more
    ours, theirs, _ = validate_both(train, [valids[0], train, valids[1]], params, n_rounds)
    assert ours.best_iteration == theirs.best_iteration < n_rounds
    assert_same_model(ours, theirs, valids[0]["X"])


def test_early_stopping_can_follow_feval_alone(ds, table):
    values = iter([1, 3, 2, 3, 9])
    booster = gb.train(
        {"metric": "None", "early_stopping_round": 2}, ds,
        valid_sets=gb.Dataset(table[0], reference=ds), feval=lambda *_: ("m", next(values), True),
    )  # fmt: skip
    assert (booster.best_iteration, booster.n_trees) == (2, 2)
    assert booster.evals_result == {"valid_0": {"m": [1, 3, 2, 3]}}


def test_early_stopping_cannot_follow_nan(ds, table):
    with pytest.raises(ValueError, match="m on 'valid_0', which is NaN in round 1"):
        gb.train(
            {"early_stopping_round": 2}, ds, valid_sets=gb.Dataset(*table, reference=ds),
            feval=lambda *_: ("m", np.nan, True),
        )  # fmt: skip


def test_binned_sets_are_matched_by_name():
    X = np.random.default_rng(0).integers(0, 3, (300, 2))
    ds, moved = (gb.Dataset(X, X[:, 0], feature_name=list(names)) for names in ("pq", "qp"))
    assert ds.bin_mappers == moved.bin_mappers
    with pytest.raises(ValueError, match=r"valid_sets\[0\] has 'q' as column 0"):
        gb.train({}, ds, valid_sets=moved)
    with pytest.raises(ValueError, match="'q' as column 0"):
        gb.train({}, ds, 1).trees[0].partition(moved)


def test_early_stopping_needs_a_metric_on_other_rows(ds, table):
    valid = gb.Dataset(*table, reference=ds)
    for params, sets in ({}, []), ({}, [ds]), ({"metric": "none"}, [valid]):
        with pytest.raises(ValueError, match="early stopping needs"):
            gb.train(params | {"early_stopping_round": 3}, ds, valid_sets=sets)


def test_a_bad_validation_set_is_named(ds, table):
    X, y = table
    for valid, message in [
        (gb.Dataset(X, reference=ds), "'valid_1', the dataset has no labels"),
        (gb.Dataset(X[:0], y[:0], reference=ds), "'valid_1', the dataset has no rows"),
        (gb.Dataset(X, y, init_score=X, reference=ds), "'valid_1', init_score has shape"),
        (gb.Dataset(X + 1, y), r"valid_sets\[1\] has other bins"),
    ]:
        with pytest.raises(ValueError, match=message):
            gb.train({}, ds, valid_sets=[ds, valid])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"feval": lambda *_: 0.5}, TypeError, "feval must return"),
        ({"feval": lambda *_: ("l2", 0, False)}, ValueError, "'l2' occurs 2 times"),
        ({"feval": "auc"}, TypeError, "feval must be a function"),
        ({"valid_names": ["a", "b"]}, ValueError, "2 valid_names for 1"),
        ({"valid_sets": [np.ones((2, 4))]}, TypeError, "must be a gbjit.Dataset"),
    ],
)
def test_bad_arguments_for_validation(ds, options, error, message):
    with pytest.raises(error, match=message):
        gb.train({}, ds, 1, **{"valid_sets": ds} | options)
