"""Imported models predict and explain as LightGBM does."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.boosting.imports import models
from tests.api.boosting.problems import shop

QUIET = {"verbose": -1, "num_threads": 1}


def assert_close(ours, theirs, tolerance=1e-12):
    assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


def stored(booster, tmp_path):
    booster.save(tmp_path / "model.json")
    return gb.Booster.load(tmp_path / "model.json")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("objective", models.LIGHTGBM_OBJECTIVES)
def test_random_settings_on_each_side_of_every_threshold(objective, seed, tmp_path):
    theirs, X = models.lightgbm_model(objective, seed)
    rows = models.probes(X, models.lightgbm_thresholds(theirs), np.float64)
    ours = gb.Booster.from_lightgbm(theirs)
    expected = theirs.predict(rows)
    again = gb.Booster.from_lightgbm(ours.to_lightgbm())
    for model in ours, stored(ours, tmp_path), pickle.loads(pickle.dumps(ours)), again:
        assert_close(model.predict(rows), expected)
    assert_close(ours.to_lightgbm().predict(rows), expected)
    for options in {"raw_score": True}, {"start_iteration": 2, "num_iteration": 3}:
        assert_close(ours.predict(rows, **options), theirs.predict(rows, **options))
    assert_close(ours[2:5].predict(rows), theirs.predict(rows, 2, 3))
    assert_array_equal(ours.predict(rows, pred_leaf=True), theirs.predict(rows, pred_leaf=True))
    assert_array_equal(ours.feature_importance(), theirs.feature_importance())
    contributions = theirs.predict(rows[::9], pred_contrib=True)
    assert_close(ours.predict(rows[::9], pred_contrib=True), contributions, 1e-9)
    assert_close(ours.to_lightgbm().predict(rows[::9], pred_contrib=True), contributions, 1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_an_import_goes_on_to_xgboost(seed):
    theirs, X = models.lightgbm_model("binary", seed)
    ours = gb.Booster.from_lightgbm(theirs)
    if theirs.params.get("zero_as_missing"):
        X[X == 0] = np.nan  # as exact=False asks
        X[:, models.CATEGORICAL] = np.nan_to_num(X[:, models.CATEGORICAL])
    assert_allclose(
        ours.to_xgboost(exact=False).predict(xgb.DMatrix(X)), theirs.predict(X), atol=1e-5
    )


def test_real_flights(flights, tmp_path):
    X, late = (part[::20] for part in flights)
    params = QUIET | {"objective": "binary", "num_leaves": 40}
    theirs = lgb.train(params, lgb.Dataset(X, late), 15)
    theirs.save_model(tmp_path / "model.txt")
    ours, later = gb.Booster.from_lightgbm(tmp_path / "model.txt"), flights[0][7::100]
    for model in ours, stored(ours, tmp_path), ours.to_lightgbm():
        assert_close(model.predict(later), theirs.predict(later))
        assert_close(
            model.predict(later[:300], pred_contrib=True),
            theirs.predict(later[:300], pred_contrib=True),
            1e-9,
        )
    assert_close(ours.predict(gb.Dataset(later, reference=ours)), theirs.predict(later))
    assert_close(ours.predict(later[later.columns[::-1]]), theirs.predict(later))


@pytest.mark.parametrize("columns", [["price", "city"], ["price", "city", "shelf", "size"]])
def test_a_frames_categories_are_matched_by_value(columns, tmp_path):
    frame, y = shop()
    frame = frame[columns].rename(columns={"price": "net price"})
    theirs = lgb.train(QUIET | {"min_data_per_group": 5}, lgb.Dataset(frame, y), 9)
    ours = gb.Booster.from_lightgbm(theirs)
    later = frame[frame["city"] != "Bern"].copy()
    later["city"] = later["city"].cat.set_categories(["Zug", "Oslo", "Köln"])
    later.iloc[0, 1] = "Zug"
    for model in ours, stored(ours, tmp_path), ours.to_lightgbm():
        assert_close(model.predict(later), theirs.predict(later))
    assert_close(ours.predict(gb.Dataset(later, reference=ours)), theirs.predict(later))
    texts = pl.from_pandas(later[later.columns[:2]])
    if len(columns) == 2:
        assert_close(ours.predict(texts), theirs.predict(later))
        assert "'Köln'" in str(ours.trees[0])
    else:
        with pytest.raises(ValueError, match="2 categorical columns, but LightGBM's model was"):
            ours.predict(later.astype({"shelf": int}))


def test_levels_do_not_go_to_a_categorical_feature_of_plain_integers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "code": rng.integers(0, 3, 400),
            "rank": pd.Categorical(rng.choice([2, 1, 0], 400), [2, 1, 0]),
        }
    )
    y = (frame["code"] == 0) + 2 * (frame["rank"] == 0)
    theirs = lgb.train(QUIET, lgb.Dataset(frame, y, categorical_feature=["code"]), 5)
    assert_close(gb.Booster.from_lightgbm(theirs).predict(frame), theirs.predict(frame))


def test_an_ordered_columns_texts_do_not_go_to_plain_integers():
    rng = np.random.default_rng(0)
    size = pd.Categorical(rng.choice(list("SML"), 400), list("SML"), ordered=True)
    frame = pd.DataFrame({"size": size, "shop": rng.integers(0, 3, 400)})
    y = size.codes + 3.0 * (frame["shop"] == 1)
    theirs = lgb.train(QUIET, lgb.Dataset(frame, y, categorical_feature=["shop"]), 3)
    ours = gb.Booster.from_lightgbm(theirs)
    assert_close(ours.predict(frame), theirs.predict(frame))
    assert "'M'" not in str(ours.trees[0])


@pytest.mark.parametrize("is_clear", [False, True])
def test_a_files_numbers_are_never_taken_for_codes(is_clear, tmp_path):
    rng = np.random.default_rng(0)
    other = rng.normal(size=400) if is_clear else rng.integers(0, 2, 400)
    frame = pd.DataFrame({"a b": pd.Categorical(rng.integers(1, 6, 400)), "other": other})
    theirs = lgb.train(QUIET, lgb.Dataset(frame, frame["a b"].astype(int) % 2), 5)
    ours = gb.Booster.from_lightgbm(theirs)
    assert ours.feature_names == ("a_b", "other")
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for rows in tmp_path / "rows.parquet", tmp_path / "rows.csv", gb.DMatrix(frame):
        if is_clear:
            assert_close(ours.predict(rows), theirs.predict(frame))
        else:
            with pytest.raises(ValueError, match=r"pass a data frame|its values or its codes"):
                ours.predict(rows)
    with pytest.raises(ValueError, match="either those or their codes"):
        ours.predict(frame.to_numpy(float))


def test_the_folds_of_cv_are_imported_one_by_one():
    X, y = models.table(np.random.default_rng(0))
    folds = lgb.cv(QUIET, lgb.Dataset(X, y), 2, nfold=2, stratified=False, return_cvbooster=True)
    with pytest.raises(TypeError, match="import one of its `boosters`"):
        gb.Booster.from_lightgbm(folds["cvbooster"])


def test_sparse_rows_get_sparse_shap_values():
    theirs, X = models.lightgbm_model("multiclass", 0)
    ours, X = gb.Booster.from_lightgbm(theirs), sp.csr_matrix(X)
    assert_close(ours.predict(X), theirs.predict(X))
    pairs = zip(
        ours.predict(X, pred_contrib=True), theirs.predict(X, pred_contrib=True), strict=True
    )
    for found, expected in pairs:
        assert type(found) is sp.csr_matrix
        assert_close(found.toarray(), expected.toarray(), 1e-9)


def test_an_estimator_gives_its_best_rounds():
    X, y = models.table(np.random.default_rng(0))
    theirs = lgb.LGBMRegressor(learning_rate=0.9, verbose=-1, n_jobs=1)
    theirs.fit(
        X[:400],
        y[:400],
        eval_X=X[400:],
        eval_y=y[400:],
        callbacks=[lgb.early_stopping(3, verbose=False)],
    )
    ours = gb.Booster.from_lightgbm(theirs)
    assert ours.n_trees == theirs.best_iteration_ < 50
    assert_close(ours.predict(X), theirs.booster_.predict(X))


def test_trees_of_one_leaf_and_a_custom_objective():
    X, y = models.table(np.random.default_rng(0))
    for params in {"min_data_in_leaf": 400}, {"objective": lambda s, _: (s - y, s * 0 + 1)}:
        theirs = lgb.train(QUIET | params | {"feature_pre_filter": False}, lgb.Dataset(X, y), 3)
        ours = gb.Booster.from_lightgbm(theirs)
        for options in {}, {"pred_contrib": True}:
            assert_close(ours.predict(X, **options), theirs.predict(X, **options), 1e-9)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n")])
@pytest.mark.parametrize("padding", ["", "  "])
def test_a_file_that_an_editor_saved_again(tmp_path, encoding, newline, padding):
    theirs, X = models.lightgbm_model("binary", 0)
    text = "\n" + theirs.model_to_string().replace("\n", padding + "\n")
    (tmp_path / "m").write_text(text, encoding, newline=newline)
    assert_close(gb.Booster.from_lightgbm(str(tmp_path / "m")).predict(X), theirs.predict(X))


def test_what_cannot_be_held_is_refused_by_name():
    x = np.tile([np.nan, -2, -1, 0, 1, 2], 50)[:, None]
    params = QUIET | {"num_leaves": 2, "learning_rate": 1}
    first = lgb.train(params, lgb.Dataset(x, np.isnan(x[:, 0]) | (x[:, 0] > 1)), 1)
    y = 99.0 * (~(abs(x[:, 0]) > 0) | (x[:, 0] > 1))
    both = lgb.train(params | {"zero_as_missing": True}, lgb.Dataset(x, y), 1, init_model=first)
    with pytest.raises(ValueError, match="take 0 for missing and others only NaN"):
        gb.Booster.from_lightgbm(both)
    with pytest.raises(TypeError, match=r"lightgbm\.Booster, an estimator or a path, not dict"):
        gb.Booster.from_lightgbm(first.dump_model())
