import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gbjit as gb
from tests.api.boosting.problems import params_for, shop, small_set
from tests.api.integrations.dask.clusters import spread

OPTIONS = [{}, {"raw_score": True, "start_iteration": 1, "num_iteration": 1}, {"pred_leaf": True}]


def assert_predicts(client, booster, spread_out, X, **options):
    predicted = gb.dask.predict(client, booster, spread_out, **options)
    expected = booster.predict(X, **options)
    assert isinstance(predicted, da.Array)
    assert (predicted.dtype, predicted.shape[1:]) == (expected.dtype, expected.shape[1:])
    assert np.array_equal(client.compute(predicted).result(), expected)


@pytest.mark.parametrize("objective", ["binary", "multiclass"])
def test_arrays_and_datasets(client, split, objective):
    X, y = (fields := small_set(objective)).values()
    booster = gb.train(params_for(objective), gb.Dataset(X, y), 3)
    ds, array = spread(client, fields, **split), da.from_array(X, ((250, 0, 350), (2, 3)))
    for options in OPTIONS:
        assert_predicts(client, booster, ds, X, **options)
        assert_predicts(client, booster, array, X, **options)


@pytest.mark.parametrize("option", ["pred_contrib", "pred_interactions"])
def test_shap_values_need_whole_rows(client, split, option):
    X, y = (fields := small_set("multiclass")).values()
    booster = gb.train(params_for("multiclass"), gb.Dataset(X, y), 2)
    assert_predicts(client, booster, da.from_array(X, (250, 3)), X, **{option: True})
    ds = spread(client, fields, **split)
    if split.get("data_split_mode") == "col":
        with pytest.raises(ValueError, match="split by columns"):
            gb.dask.predict(client, booster, ds, **{option: True})
    else:
        assert_predicts(client, booster, ds, X, **{option: True})


def test_frames_are_matched_by_name_and_category(client):
    frame, y = shop()
    booster = gb.train({}, gb.Dataset(frame, y), 3)
    lazy = dd.from_pandas(frame[frame.columns[::-1]].astype({"city": str}), npartitions=3)
    assert_predicts(client, booster, lazy, frame)
    assert_predicts(client, booster, lazy[lazy.index.to_series() > 150], frame[151:])


def test_partitions_that_dask_joins(client, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 12))).add_prefix("c")
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path, compute_kwargs={"scheduler": "sync"})
    booster = gb.train({}, gb.Dataset(frame[["c0", "c1"]], frame["c2"]), 2)
    lazy = dd.read_parquet(tmp_path)
    expected = frame[frame["c3"] > 0][["c0", "c1"]]
    assert_predicts(client, booster, lazy[lazy["c3"] > 0][["c0", "c1"]], expected)
    with pytest.raises(ValueError, match=r"lacks columns.*c1"):
        gb.dask.predict(client, booster, lazy[["c0", "c2"]])


def test_later_changes_to_the_model_do_not_count(client):
    X, y = small_set("regression").values()
    booster = gb.train({}, gb.Dataset(X, y), 1)
    expected, lazy = booster.predict(X), gb.dask.predict(client, booster, da.from_array(X))
    booster.trees[0].leaf_values[:] = 0
    assert np.array_equal(client.compute(lazy).result(), expected)


def test_bad_input(client):
    X, y = small_set("regression").values()
    booster = gb.train({}, gb.Dataset(X, y), 1)
    for model, data, error, message in [
        (booster, da.ones((4, 2)), ValueError, "X has 2 columns, but the model has 5"),
        (booster, X, TypeError, "Dask array"),
        (booster, spread(client, small_set("regression", 1)), ValueError, "other bins"),
        ("model.json", da.ones((4, 5)), TypeError, "Booster or Tree"),
    ]:
        with pytest.raises(error, match=message):
            gb.dask.predict(client, model, data)
