"""Models from `train` and from growers, in the hands of LightGBM and XGBoost."""

import json
import pickle

import lightgbm
import numba
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse

import gbjit as gb
from tests.api.boosting.export.agreement import (
    assert_both_agree,
    assert_close,
    assert_lightgbm_agrees,
    assert_xgboost_agrees,
    awkward_rows,
)
from tests.api.boosting.problems import OBJECTIVES, params_for, shop, small_set

PARAMS = {"num_leaves": 12, "min_data_in_leaf": 5, "min_data_per_group": 5, "num_threads": 1}
TYPES = ["q"] * 4 + ["c"]


def gappy(objective="regression", gap=np.nan):
    """Columns with gaps that matter, without gaps, without negatives, and of categories."""
    fields = small_set(objective)
    X, rng = fields["X"], np.random.default_rng(1)
    X[:, 2] = abs(X[:, 2])
    X[fields["label"] > 0.5, 4] //= 2
    for j in 0, 2, 4:
        X[rng.random(len(X)) < 0.1 + 0.3 * (fields["label"] > 0.5), j] = gap
    return fields


def booster_of(*trees):
    booster = gb.Booster(base_score=0.25)
    for tree in trees:
        booster.append(tree)
    return booster


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_objectives(objective):
    ds = gb.Dataset(**gappy(objective), categorical_feature=[4], max_bin=31)
    booster = gb.train(params_for(objective) | PARAMS, ds, 10)
    assert booster.feature_importance().all()
    assert_both_agree(booster, ds)


@pytest.mark.parametrize("options", [{"zero_as_missing": True}, {"use_missing": False}])
@pytest.mark.parametrize("gap", [0, np.nan])
def test_missing_types(options, gap):
    ds = gb.Dataset(**gappy(gap=gap), categorical_feature=[4], max_bin=31, **options)
    assert_both_agree(gb.train(PARAMS, ds, 10), ds)


@pytest.mark.parametrize("kind", [gb.DMatrix, gb.QuantileDMatrix])
@pytest.mark.parametrize("missing", [np.nan, -999, 0, 2])
def test_matrices(kind, missing):
    fields = gappy(gap=missing)
    ds = gb.Dataset(kind(fields["X"], fields["label"], missing=missing, feature_types=TYPES))
    assert_both_agree(gb.train(PARAMS, ds, 10), ds, 10_000)


def test_sparse_input():
    fields = small_set("regression")
    X = sparse.csr_matrix(np.where(abs(fields["X"]) > 0.7, fields["X"], 0), dtype=np.float32)
    booster = gb.train(PARAMS, gb.Dataset(X, fields["label"]), 5)
    assert_close(booster.to_lightgbm().predict(X), booster.predict(X), 1e-12)
    assert_xgboost_agrees(booster, X)

    booster = gb.train(PARAMS, gb.Dataset(gb.DMatrix(X, fields["label"])), 5)
    assert_xgboost_agrees(booster, X)
    with pytest.raises(ValueError, match=r"absent entry is missing.*exact=False"):
        booster.to_lightgbm()
    theirs = booster.to_lightgbm(exact=False)
    dense = np.where(X.toarray() == 0, np.nan, X.toarray())
    assert_close(theirs.predict(dense), booster.predict(X), 1e-12)


def test_frames_are_matched_by_level():
    frame, y = shop()
    frame["city"] = frame["city"].cat.rename_categories({"Köln": "Aachen"})
    booster = gb.train(PARAMS, gb.Dataset(frame, y), 10)
    assert booster.feature_importance().all()
    later = frame.copy()
    for name in "city", "shelf", "size":
        levels = list(later[name].cat.categories)  # XGBoost misreads a reversed view
        later[name] = later[name].cat.reorder_categories(levels[::-1])
        later.loc[::7, name] = np.nan
    assert_lightgbm_agrees(booster, later)
    assert_xgboost_agrees(booster, later)

    later["city"] = later["city"].cat.rename_categories({"Oslo": "Rome"})
    assert_lightgbm_agrees(booster, later)
    with pytest.raises(xgboost.core.XGBoostError, match="Rome"):
        booster.to_xgboost().inplace_predict(later)
    known = pd.Series([c if c != "Rome" else None for c in later["city"]], dtype="category")
    assert_close(
        booster.to_xgboost().inplace_predict(later.assign(city=known)), booster.predict(later), 1e-5
    )


def test_levels_are_any_text():
    import polars as pl

    levels = ["zebra", "Köln", "Kz", "é", 'a "b"\n', "東京", "pandas_categorical:[]"]
    codes = np.arange(280) % 7
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, levels)})
    booster = gb.train(PARAMS, gb.Dataset(frame, codes**2), 5)
    assert_lightgbm_agrees(booster, frame)
    later = pl.DataFrame({"c": frame["c"].tolist()}, schema={"c": pl.Enum(sorted(levels))})
    assert_close(booster.to_xgboost().inplace_predict(later), booster.predict(frame), 1e-5)


def test_leaves_contributions_and_importances_are_lightgbms_own():
    fields, params = gappy(), PARAMS | {"verbosity": -1, "force_col_wise": True}
    X, y = fields.values()
    booster = gb.train(params, gb.Dataset(X, y, categorical_feature=[4]), 5)
    ours = booster.to_lightgbm()
    theirs = lightgbm.train(params, lightgbm.Dataset(X, y, categorical_feature=[4]), 5)
    assert (ours.predict(X, pred_leaf=True) == booster.predict(X, pred_leaf=True)).all()
    expected = theirs.predict(X, pred_contrib=True)
    assert_close(ours.predict(X, pred_contrib=True), expected, 1e-9)
    in_xgboost = booster.to_xgboost().predict(xgboost.DMatrix(X), pred_contribs=True)
    assert_close(in_xgboost, expected, 1e-5)
    for kind in "split", "gain":
        assert_close(ours.feature_importance(kind), booster.feature_importance(kind), 1e-5)


def test_the_libraries_can_describe_copy_and_continue_an_export():
    frame, y = shop()
    frame["city"] = frame["city"].cat.rename_categories({"Köln": "Aachen"})
    booster = gb.train(PARAMS, gb.Dataset(frame, y), 3)
    n_nodes = sum(2 * tree.n_leaves - 1 for tree in booster.trees)
    error = abs(booster.predict(frame) - y).mean()

    theirs = booster.to_lightgbm()
    assert len(theirs.trees_to_dataframe()) == n_nodes
    assert_lightgbm_agrees(booster, frame, pickle.loads(pickle.dumps(theirs)))
    more = lightgbm.train(PARAMS, lightgbm.Dataset(frame, y), 3, init_model=theirs)
    assert abs(more.predict(frame) - y).mean() < 0.8 * error

    theirs = booster.to_xgboost()
    assert len(theirs.trees_to_dataframe()) == n_nodes
    assert len([json.loads(tree) for tree in theirs.get_dump(dump_format="json")]) == 3
    assert_xgboost_agrees(booster, frame, pickle.loads(pickle.dumps(theirs)))
    matrix = xgboost.DMatrix(frame, y, enable_categorical=True)
    more = xgboost.train({"nthread": 1}, matrix, 3, xgb_model=theirs)
    assert abs(more.predict(matrix) - y).mean() < 0.8 * error


@pytest.mark.parametrize(
    ("objective", "extra"),
    [
        ("regression", {"lambda_l1": 2, "lambda_l2": 30, "max_delta_step": 0.8}),
        ("regression", {"boost_from_average": False}),
        ("binary", {"sigmoid": 0.5, "scale_pos_weight": 3}),
        ("binary", {"is_unbalance": True}),
        ("multiclass", {}),
        ("lambdarank", {"label_gain": [0, 2, 9], "lambdarank_truncation_level": 5, "sigmoid": 2}),
    ],
)
def test_refit_is_that_of_lightgbms_own_model(objective, extra):
    params = params_for(objective) | PARAMS | extra | {"learning_rate": 0.3, "verbosity": -1}
    fields, later = small_set(objective), small_set(objective, seed=1)
    booster = pickle.loads(pickle.dumps(gb.train(params, gb.Dataset(**fields), 3)))
    theirs = lightgbm.train(params, lightgbm.Dataset(fields.pop("X"), **fields), 3)
    X = later.pop("X")
    refitted = [own.refit(X, **later, decay_rate=0.5) for own in (booster.to_lightgbm(), theirs)]
    assert_close(refitted[0].predict(X), refitted[1].predict(X), 1e-9)
    in_xgboost = json.loads(booster.to_xgboost().save_config())["learner"]["objective"]
    assert (in_xgboost["name"] == "rank:ndcg") == (objective == "lambdarank")


def test_refit_does_not_guess_a_custom_objective():
    X, y = gappy().values()
    params = PARAMS | {"objective": lambda scores, _: (np.sign(scores - y), np.ones(len(y)))}
    with pytest.raises(lightgbm.basic.LightGBMError, match="No objective"):
        gb.train(params, gb.Dataset(X, y), 2).to_lightgbm().refit(X, y)


def test_rounds_are_kept():
    ds = gb.Dataset(**small_set("multiclass"))
    booster = gb.train(params_for("multiclass") | PARAMS, ds, 4)
    X = awkward_rows(ds, np.float32, 200)
    X[abs(X) < 1e-30] = 0
    for start, stop in (0, 2), (1, 4):
        rounds = {"start_iteration": start, "num_iteration": stop - start}
        expected = booster.predict(X, **rounds)
        assert_close(booster.to_lightgbm().predict(X, **rounds), expected, 1e-12)
        in_xgboost = booster.to_xgboost().inplace_predict(X, iteration_range=(start, stop))
        assert_close(in_xgboost, expected, 1e-5)


@numba.njit
def variance_gain(left, right, parent, feature, params):
    return left[1] ** 2 / left[0] + right[1] ** 2 / right[0] - parent[1] ** 2 / parent[0]


def test_custom_gain_and_vector_leaves():
    X, y = gappy().values()
    ds = gb.Dataset(X, categorical_feature=[4], max_bin=31)
    grower = gb.TreeGrower(ds, gain=variance_gain, min_data_in_leaf=5)
    tree = grower.grow((np.ones(len(y)), y))
    n, total = tree.leaf_stats.T
    tree.leaf_values = total / n
    assert_both_agree(booster_of(tree), ds)
    tree.leaf_values = np.column_stack([total / n, np.log(n)])
    assert_both_agree(booster_of(tree, tree), ds)


def test_empty_leaves():
    X, y = gappy().values()
    ds = gb.Dataset(X, max_bin=31)
    grower = gb.TreeGrower(ds, num_leaves=128, grow_policy="oblivious", min_data_in_leaf=1)
    tree = grower.grow((-y, np.full(len(y), 0.3)))
    assert (tree.leaf_stats[:, 1] < 1e-9).any()
    tree.leaf_values = np.sin(np.arange(tree.n_leaves))
    assert_both_agree(booster_of(tree), ds)


@pytest.mark.parametrize("objective", ["regression", "binary", "multiclass"])
def test_refit_keeps_the_link(objective):
    X, y = gappy(objective).values()
    params = params_for(objective) | PARAMS | ({"sigmoid": 0.4} if objective == "binary" else {})
    booster = gb.train(params, gb.Dataset(X, y), 3)
    assert_close(
        booster.to_lightgbm().refit(X, y, decay_rate=1).predict(X), booster.predict(X), 1e-12
    )
