"""What a matrix or a file hands on to the objects that are made from it."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.sparse import csr_array

import gbjit as gb
from tests.api.dataset.tables import assert_same

X, Y = np.array([[0.0], [1], [2], [-999]] * 50), np.array([0, 0, 3, 3.0] * 50)


@pytest.mark.parametrize("door", [gb.DMatrix, gb.QuantileDMatrix])
@pytest.mark.parametrize(
    "make", [lambda: xgb.DMatrix(X, Y, missing=-999), lambda: [gb.DMatrix(X, Y, missing=-999)] * 2]
)
def test_missing_comes_with_a_matrix(door, make):
    booster = gb.train({"learning_rate": 1}, gb.Dataset(door(make())), 1)
    np.testing.assert_allclose(booster.predict(X), Y, atol=1e-9)
    with pytest.raises(ValueError, match=r"missing is 0\.0, but it is -999"):
        door(make(), missing=0)


@pytest.mark.parametrize("door", [gb.DMatrix, gb.QuantileDMatrix])
def test_batches_must_agree_on_missing(door):
    batches = [gb.DMatrix(X, missing=-999), X]
    with pytest.raises(ValueError, match="in only some batches"):
        door(batches)
    assert door(batches, missing=-999).nnz == 300


def test_a_batch_with_all_the_labels_is_refused():
    with pytest.raises(ValueError, match="in batch 0, label has 200 lines, but there are 100 rows"):
        gb.DMatrix([(X[:100], Y), (X[100:], Y)])


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_a_second_pass_with_other_values_is_refused(form):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(900, 2))
    with pytest.raises(ValueError, match="other values than before"):
        gb.QuantileDMatrix(lambda: [form(rng.permutation(table))])


def test_a_builder_takes_the_fields_of_a_matrix():
    whole = gb.DMatrix(X, Y, group=[60, 40, 100], group_weight=[1, 2, 3], base_margin=Y)
    expected = gb.Dataset(whole, weight=whole.info.row_weights)
    expected.info.group_weight = None
    builder = gb.DatasetBuilder(expected, 200)
    for start in 100, 0:
        builder.push_rows(whole.slice(np.arange(start, start + 100)), start)
    assert_same(builder.finish_load(), expected)


def test_row_weights_beside_groups_do_not_suit_xgboost(tmp_path):
    with pytest.warns(UserWarning, match="one weight for each group"):
        gb.DMatrix(X[:4], group=[2, 2], weight=[1, 2, 3, 4]).to_xgboost()
    with pytest.raises(ValueError, match="would be read as group_weight"):
        gb.DMatrix(X[:4], group=[0, 2, 2, 0], weight=[1, 2, 3, 4]).save_binary(tmp_path / "a")


def test_an_unusable_categorical_feature_aligns_after_lightgbms_formats():
    ds = gb.Dataset(np.c_[X, X * np.nan], categorical_feature=[1])
    builder = gb.DatasetBuilder(ds.serialize_reference(), 200)
    builder.push_rows(np.c_[X, X * np.nan], 0)
    streamed = builder.finish_load()
    assert streamed.check_align(ds) and streamed.bin_mappers[1] == ds.bin_mappers[1]


def test_values_that_meet_codes_from_a_file_are_refused(tmp_path, recwarn):
    frame = pd.DataFrame({"c": pd.Categorical([1, 2, 3] * 50)})
    lgb.Dataset(frame, Y[:150], params={"verbose": -1}).save_binary(tmp_path / "a")
    gb.Dataset(frame, reference=gb.Dataset(frame.to_numpy(), categorical_feature=[0]))
    assert not recwarn
    with pytest.raises(ValueError, match=r"column 'c' is categorical.*its values or its codes"):
        gb.Dataset(frame, reference=gb.Dataset(tmp_path / "a"))


def test_habits_get_advice():
    with pytest.raises(TypeError, match="categories always work"):
        gb.DMatrix(X, enable_categorical=True)
    with pytest.raises(TypeError, match="give one path"):
        gb.DMatrix(["a.csv", "b.csv"])
