"""Imported models predict and explain as XGBoost does, within its float32 rounding."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_allclose

import gbjit as gb
from tests.api.boosting.imports import models
from tests.api.boosting.imports.test_lightgbm import stored


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def assert_agree(theirs, X, tmp_path, has_categories=True):
    rows = models.probes(X, models.xgboost_thresholds(theirs), np.float32, has_categories)
    matrix = models.matrix(rows, has_categories)
    ours, expected = gb.Booster.from_xgboost(theirs), theirs.predict(matrix)
    margins = theirs.predict(matrix, output_margin=True)
    assert_close(ours.predict(rows, raw_score=True), margins)
    # A step or an argmax can turn on the last bit.
    ordered = np.sort(np.column_stack([margins, np.zeros(len(rows))]))
    is_clear = (np.diff(ordered).min(axis=1) > 1e-5) | (ours.link not in ("step", "argmax"))
    assert is_clear.mean() > 0.5
    theirs.save_model(tmp_path / "theirs.json")
    for model in ours, gb.Booster.from_xgboost(tmp_path / "theirs.json"), stored(ours, tmp_path):
        assert_close(model.predict(rows)[is_clear], expected[is_clear])
    if ours.link == "sort":  # from XGBoost 3.4 on
        with pytest.raises(ValueError, match="no objective with the sort link"):
            ours.to_xgboost()
    else:
        again = ours.to_xgboost()
        for found in again.predict(matrix), gb.Booster.from_xgboost(again).predict(rows):
            assert_close(found[is_clear], expected[is_clear])
    some = ours.predict(rows, raw_score=True, num_iteration=2)
    assert_close(some, theirs.predict(matrix, output_margin=True, iteration_range=(0, 2)))
    return ours, rows


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("objective", models.XGBOOST_OBJECTIVES)
def test_random_settings_on_each_side_of_every_threshold(objective, seed, tmp_path):
    theirs, X = models.xgboost_model(objective, seed)
    ours, rows = assert_agree(theirs, X, tmp_path)
    rows = rows[:: len(rows) // 40]
    expected = theirs.predict(models.matrix(rows), pred_contribs=True)
    assert_close(ours.predict(rows, pred_contrib=True), expected.reshape(len(rows), -1))
    expected = theirs.predict(models.matrix(rows), pred_interactions=True)
    assert_close(ours.predict(rows, pred_interactions=True), expected)


@pytest.mark.parametrize(
    ("objective", "changes"),
    [
        ("reg:squarederror", {"multi_strategy": "multi_output_tree", "tree_method": "hist"}),
        ("multi:softprob", {"multi_strategy": "multi_output_tree", "tree_method": "hist"}),
        ("reg:squarederror", {"multi_strategy": "one_output_per_tree"}),
        ("reg:squarederror", {"tree_method": "exact", "gamma": 3, "max_depth": 8}),  # deletes nodes
        (
            "binary:logistic",
            {
                "tree_method": "hist",
                "grow_policy": "lossguide",
                "max_depth": 0,
                "min_child_weight": 0,
            },
        ),
    ],
)
def test_vector_leaves_and_other_shapes_of_tree(objective, changes, tmp_path):
    theirs, X = models.xgboost_model(objective, 0, **changes)
    ours, rows = assert_agree(theirs, X, tmp_path, "c" in theirs.feature_types)
    sums = ours.predict(rows, pred_contrib=True).reshape(len(rows), ours.n_outputs, -1).sum(axis=2)
    assert_allclose(sums.squeeze(), ours.predict(rows, raw_score=True), atol=1e-12)


def test_vector_leaves_as_releases_before_3_2_store_them():
    changes = {"multi_strategy": "multi_output_tree", "tree_method": "hist"}
    theirs, X = models.xgboost_model("reg:squarederror", 0, **changes)
    record = json.loads(theirs.save_raw("json"))
    for tree in record["learner"]["gradient_booster"]["model"]["trees"]:
        del tree["leaf_weights"], tree["sum_hessian"], tree["loss_changes"]
    ours = gb.Booster.from_xgboost(json.dumps(record).encode())
    assert_close(ours.predict(X), theirs.predict(models.matrix(X, False)))
    with pytest.raises(ValueError, match="leaf_counts"):
        ours.predict(X, pred_contrib=True)


def test_real_flights(flights, tmp_path):
    X, late = (part[::20].copy() for part in flights)
    X.loc[X.index[::7], "dest"] = None
    theirs = xgb.XGBClassifier(n_estimators=15, enable_categorical=True, n_jobs=1).fit(X, late)
    theirs.save_model(tmp_path / "model.ubj")
    ours, later = gb.Booster.from_xgboost(tmp_path / "model.ubj"), X[3::5].copy()
    later["dest"] = later["dest"].cat.reorder_categories(later["dest"].cat.categories[::-1])
    expected = theirs.predict_proba(later)[:, 1]
    for model in ours, stored(ours, tmp_path), pickle.loads(pickle.dumps(ours)), ours.to_lightgbm():
        assert_close(model.predict(later), expected)
    assert_close(ours.predict(gb.Dataset(later, reference=ours)), expected)
    matrix = xgb.DMatrix(later[:100], enable_categorical=True)
    assert_close(ours.to_xgboost().predict(matrix), expected[:100])
    contributions = theirs.get_booster().predict(matrix, pred_contribs=True)
    assert_close(ours.predict(later[:100], pred_contrib=True), contributions)


def test_an_absent_entry_is_missing():
    theirs, X = models.xgboost_model("reg:squarederror", 0, max_depth=5)
    X = sp.csr_array(np.nan_to_num(X))
    assert_close(gb.Booster.from_xgboost(theirs).predict(X), theirs.predict(models.matrix(X)))


def test_an_estimator_gives_its_missing_value_and_its_best_rounds():
    X, y = models.table(np.random.default_rng(0))
    X = np.nan_to_num(X, nan=-999)
    theirs = xgb.XGBRegressor(missing=-999, learning_rate=0.9, early_stopping_rounds=3, n_jobs=1)
    theirs.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    ours = gb.Booster.from_xgboost(theirs)
    assert ours.n_trees == theirs.best_iteration + 1 < theirs.get_booster().num_boosted_rounds()
    assert_close(ours.predict(X), theirs.predict(X))


def test_training_goes_on_in_the_models_own_bins():
    theirs, X = models.xgboost_model("reg:squarederror", 0, max_depth=5, gamma=0)
    ours, y = gb.Booster.from_xgboost(theirs), np.isnan(X[:, models.CATEGORICAL]) * 1.0
    ds = gb.Dataset(X, y, reference=ours)
    same = gb.Dataset(X, y, bin_mappers=ds.bin_mappers)
    more = gb.train({"min_data_per_group": 5, "learning_rate": 1}, same, 3)
    assert_allclose(more.predict(X), y, atol=0.05)
    for tree in ours.trees:
        assert (tree.partition(ds).leaf_index() == tree.apply(X)).all()


def test_later_releases_sort_their_quantiles():
    theirs, X = models.xgboost_model("reg:quantileerror", 0, quantile_alpha=[0.5, 0.51])
    record = json.loads(theirs.save_raw("json")) | {"version": [3, 4, 0]}
    crossing = theirs.predict(models.matrix(X), output_margin=True)
    assert (crossing[:, 0] > crossing[:, 1]).any()
    assert_close(gb.Booster.from_xgboost(json.dumps(record)).predict(X), np.sort(crossing))


def test_what_cannot_be_held_is_refused_by_name():
    X, y = models.table(np.random.default_rng(0))
    with pytest.raises(ValueError, match="its booster is gblinear"):
        gb.Booster.from_xgboost(xgb.train({"booster": "gblinear"}, xgb.DMatrix(X, y), 1))
    theirs, _ = models.xgboost_model("reg:squarederror", 0, max_depth=6)
    text = theirs.save_raw("json").replace(b"reg:squarederror", b"reg:expectileerror")
    with pytest.raises(ValueError, match="reg:expectileerror has a link that gbjit lacks"):
        gb.Booster.from_xgboost(text)
    with pytest.raises(ValueError, match="parts missing values from unseen categories"):
        gb.Booster.from_xgboost(theirs).to_lightgbm()
    with pytest.raises(ValueError, match="older binary format"):
        gb.Booster.from_xgboost(b"binf" + bytes(200))


@pytest.mark.parametrize("base_score", [None, 1e-9, 5e-7, 1e-6, 1 - 1e-5, 1 - 1e-7])
def test_a_base_score_near_0_or_1(base_score):
    X, y = models.table(np.random.default_rng(0))
    labels = np.column_stack([y > 0, 0 * y, 0 * y + 1])
    params = {"objective": "binary:logistic", "base_score": base_score}
    theirs = xgb.train(params, xgb.DMatrix(X, labels), 3)
    margins = theirs.predict(xgb.DMatrix(X), output_margin=True)
    assert_close(gb.Booster.from_xgboost(theirs).predict(X, raw_score=True), margins)


def test_levels_beyond_ascii_are_read_or_named_as_the_cause():
    frame = pd.DataFrame({"town": pd.Categorical(["Zürich", "Bern", "Basel"] * 30)})
    theirs = xgb.XGBRegressor(n_estimators=3, enable_categorical=True)
    theirs.fit(frame, frame["town"] == "Bern")
    ours = gb.Booster.from_xgboost(theirs)
    if tuple(map(int, xgb.__version__.split(".")[:2])) >= (3, 4):
        assert_close(ours.predict(frame), theirs.predict(frame))
    else:
        with pytest.raises(TypeError, match="damage those beyond ASCII"):
            ours.predict(frame)
    assert_close(ours.predict(frame["town"].cat.codes.to_numpy()[:, None]), theirs.predict(frame))
