"""Datasets from XGBoost's side: its meaning of missing, and with a QuantileDMatrix its bins."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.matrix.tables import (
    CATEGORICAL,
    TYPES,
    all_fields,
    assert_same_info,
    label_of,
    mixed,
    towns,
)
from tests.oracles import naive
from tests.oracles.quantiles import as_sparse, local_bins

BOTH = pytest.mark.parametrize("make", [gb.DMatrix, gb.QuantileDMatrix])
PARAMS = {"objective": "binary", "min_data_in_leaf": 3, "min_data_per_group": 3}
X = mixed()


def all_bins(ds):
    return np.column_stack([ds.feature_bins(j) for j in range(ds.n_features)])


def later_rows():
    """With values and gaps where training had none, and a hair to each side of training values."""
    rows = np.vstack([mixed(100, seed=1) * 2, X[:100] * np.float64(1 + 1e-9), X[:100] - 1e-9])
    rows[:, 6] = np.arange(300) % 8
    rows[::3, [0, 3, 7]], rows[::5, 4] = np.nan, 1
    return rows


@pytest.mark.parametrize("table", [X, np.nan_to_num(X)], ids=["gaps", "full"])
@pytest.mark.parametrize("options", [{}, {"use_missing": False}, {"zero_as_missing": True}])
def test_a_dmatrix_gets_the_bins_of_its_table_with_nan(table, options, n_threads):
    options = options | {"n_threads": n_threads, "bin_construct_sample_cnt": 300}
    ds = gb.Dataset(gb.DMatrix(as_sparse(table), feature_types=TYPES), **options)
    expected = gb.Dataset(table, categorical_feature=CATEGORICAL, **options)
    assert_array_equal(all_bins(ds), all_bins(expected))
    for ours, theirs in zip(ds.bin_mappers, expected.bin_mappers, strict=True):
        assert_array_equal(ours.upper_bounds, theirs.upper_bounds)
        assert (ours.missing_bin, ours.most_freq_bin) == (theirs.missing_bin, theirs.most_freq_bin)


@pytest.mark.parametrize("form", [np.asarray, as_sparse])
def test_histograms_and_split_run_on_the_quantile_bins(form, n_threads):
    matrix = gb.QuantileDMatrix(form(X), feature_types=TYPES, max_bin=16)
    ds, bins = gb.Dataset(matrix, n_threads=n_threads), local_bins(X, matrix, CATEGORICAL)
    assert [m.n_bins for m in ds.bin_mappers] == [16, 8, 17, 0, 0, 2, 7, 4]
    for j in 0, 1, 2, 5, 6, 7:
        mapper = ds.bin_mappers[j]
        expected = np.where(bins[:, j] < 0, mapper.missing_bin, bins[:, j] + mapper.is_categorical)
        assert_array_equal(ds.feature_bins(j), expected)
    stats = np.random.default_rng(0).normal(size=(400, 2))
    assert_array_equal(ds.construct_histograms(stats), naive.histograms(ds, stats))
    left, _ = ds.split(2, 5, default_left=True)
    assert_array_equal(left, np.flatnonzero(bins[:, 2] <= 5))


@BOTH
@pytest.mark.parametrize("missing", [np.nan, 0, -2])
def test_raw_and_binned_data_reach_the_same_leaf(make, missing, tmp_path):
    matrix = make(X, label_of(X), feature_types=TYPES, missing=missing)
    ds, rows = gb.Dataset(matrix), later_rows()
    booster = gb.train(PARAMS, ds, 5)
    for same in X, ds, matrix:
        assert_array_equal(booster.predict(same), booster.predict(ds))
    read = np.where(np.float32(rows) == missing, np.nan, np.float32(rows))
    expected = booster.predict(read, pred_leaf=True)
    later = [rows, as_sparse(rows), as_sparse(rows, sp.csc_array), gb.DMatrix(rows)]
    later += [gb.Dataset(same, reference=ds) for same in later]
    if make is gb.QuantileDMatrix:
        binned = gb.QuantileDMatrix(rows, ref=matrix)
        later += [binned, gb.Dataset(binned, reference=ds)]
    booster.save(tmp_path / "model")
    for model in booster, gb.Booster.load(tmp_path / "model"), pickle.loads(pickle.dumps(booster)):
        for same in later:
            assert_array_equal(model.predict(same, pred_leaf=True), expected)


@BOTH
def test_neighbouring_dates_reach_the_same_leaf(make):
    dates = np.array([20180130, 20180131, 20180132, 20180133] * 10)[:, None]
    ds = gb.Dataset(make(dates, dates[:, 0] % 10))
    booster = gb.train({"min_data_in_leaf": 1}, ds, 1)
    assert_array_equal(booster.predict(dates), booster.predict(ds))
    assert len(np.unique(booster.predict(dates))) == len(np.unique(np.float32(dates))) == 2


def test_trees_on_the_quantile_bins_are_xgboosts_on_new_rows_too():
    table, rows = X.round(1), later_rows()
    y = np.sin(table[:, 0]) + np.isnan(table[:, 5]) + 0.1 * table[:, 7]
    ours = gb.train(
        {"num_leaves": 4, "lambda_l2": 1, "min_data_in_leaf": 0, "boost_from_average": False},
        gb.Dataset(gb.QuantileDMatrix(table[:, [0, 5, 7]], y)),
        1,
    )
    params = {"eta": 0.1, "max_leaves": 4, "grow_policy": "lossguide", "base_score": 0}
    theirs = xgb.train(params, xgb.QuantileDMatrix(table[:, [0, 5, 7]], y), 1)
    assert np.isnan(rows[:, 0]).any() and 0 in [split.feature for _, split in ours.trees[0].splits]
    rows = rows[:, [0, 5, 7]]
    assert_allclose(ours.predict(rows), theirs.inplace_predict(rows), atol=1e-6)


def test_a_matrix_with_a_ref_is_aligned_unless_it_has_new_gaps():
    train = gb.QuantileDMatrix(X, label_of(X))
    ds = gb.Dataset(train)
    full = gb.Dataset(gb.QuantileDMatrix(np.nan_to_num(X), label_of(X), ref=train))
    assert full.check_align(ds)
    assert gb.train(PARAMS, ds, 2, valid_sets=[full]).n_trees == 2
    gaps = gb.QuantileDMatrix(later_rows(), ref=train)
    assert not gb.Dataset(gaps).check_align(ds)
    assert gb.Dataset(gaps, reference=ds).check_align(ds)
    for other in gb.QuantileDMatrix(later_rows()), gb.QuantileDMatrix(X[:, :2]):
        with pytest.raises(ValueError, match=r"has other cuts, .* build it with ref="):
            gb.Dataset(other, reference=ds)


@BOTH
def test_fields_are_copied_and_may_be_replaced(make):
    matrix = make(np.arange(12).reshape(6, 2), **all_fields())
    assert_same_info(gb.Dataset(matrix).info, matrix.info)
    ds = gb.Dataset(matrix, np.ones(6), feature_name=["a", "b"])
    assert (ds.info.label.shape, ds.feature_names) == ((6,), ("a", "b"))
    assert (matrix.info.label.shape, matrix.feature_names[0]) == ((6, 2), "größe, 0")


def test_group_weights_weight_their_rows_in_training():
    sizes, weights = [100, 300], np.array([3, 0.5])
    grouped = gb.DMatrix(X, label_of(X), group=sizes, group_weight=weights)
    spread = gb.DMatrix(X, label_of(X), weight=weights.repeat(sizes))
    assert_array_equal(
        *(gb.train(PARAMS, gb.Dataset(dm), 3).predict(X) for dm in (grouped, spread))
    )


@BOTH
def test_frames_and_matrices_are_matched_by_name_and_category(make):
    frame = towns(*"abc" * 20, ages=[1, 2] * 30)
    y = np.arange(60) % 3 + frame["age"] * 10
    ds = gb.Dataset(make(frame, y))
    booster = gb.train({"min_data_in_leaf": 1}, ds, 2)
    later = towns("c", "b", "d", ages=[1, 2, 2])[["town", "age"]]
    expected = booster.predict([[1, 2], [2, 1], [2, np.nan]])
    assert len({*expected[:2]}) == 2
    dm = gb.DMatrix(later, feature_weights=[1, 2])
    for same in later, dm, gb.Dataset(dm, reference=ds):
        assert_array_equal(booster.predict(same), expected)
    assert gb.Dataset(dm, reference=ds).info.feature_weights.tolist() == [2, 1]


def test_a_model_of_exact_values_takes_a_dmatrixs_absent_entries_for_missing():
    booster = gb.train(PARAMS, gb.Dataset(X, label_of(X)), 5)
    assert_array_equal(booster.predict(gb.DMatrix(X)), booster.predict(X))
    assert_array_equal(booster.predict(as_sparse(X)), booster.predict(np.nan_to_num(X)))


def test_categorical_feature_overrules_the_types():
    ds = gb.Dataset(gb.DMatrix(towns("a", "b")), categorical_feature=["age"])
    assert ds.info.feature_types == ("c", "q")
    assert [mapper.is_categorical for mapper in ds.bin_mappers] == [True, False]


def test_your_own_mappers_read_a_dmatrix_as_it_does():
    ds = gb.Dataset(gb.DMatrix([[0.1], [-9]], missing=-9), bin_mappers=[gb.BinMapper([0.1])])
    assert ds.feature_bins(0).tolist() == ds.bin_threshold(0, [0.1, -9]).tolist() == [1, 2]


@BOTH
def test_derived_and_stored_datasets_keep_the_way_of_reading(make, tmp_path):
    ds, rows = gb.Dataset(make(X, label_of(X), missing=0)), later_rows()
    ds.save(tmp_path / "ds")
    builder = gb.DatasetBuilder(ds, 400)
    builder.push_rows(as_sparse(X[:100]), 0)
    builder.push_rows(gb.DMatrix(X[100:]), 100)
    expected = all_bins(gb.Dataset(rows, reference=ds))
    for same in (
        gb.Dataset(tmp_path / "ds"), pickle.loads(pickle.dumps(ds)), ds.subset(np.arange(400)),
        builder.finish_load(),
    ):  # fmt: skip
        assert_array_equal(all_bins(same), all_bins(ds))
        assert_array_equal(all_bins(gb.Dataset(rows, reference=same)), expected)
    with pytest.raises(ValueError, match="LightGBM cannot record that these bins"):
        ds.save_binary(tmp_path / "lightgbm")


def test_joined_raw_values_keep_their_zeros():
    full, gaps = (gb.DMatrix(table) for table in ([[0], [1]], [[np.nan], [0]]))
    left, right = (gb.Dataset(dm, free_raw_data=False) for dm in (full, gaps))
    assert left.add_features_from(right).get_data().data.tolist() == [0, 1, 0]


def test_a_tree_prints_xgboosts_cuts():
    tree = gb.Tree(gb.Dataset(gb.QuantileDMatrix([[-1], [0], [0.1]])))
    tree.split(tree.split(0, gb.Split(0, 0)), gb.Split(0, 1))
    assert [line.strip() for line in str(tree).split("\n") if "if" in line] == [
        "if x[0] < 0.0:", "if x[0] < 0.1:"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_bin": 7}, ValueError, "max_bin is 7, but the QuantileDMatrix was binned with 256"),
        ({"zero_as_missing": True}, ValueError, "zero_as_missing is True"),
        ({"categorical_feature": [0]}, ValueError, r"categorical_feature is \[0\]"),
        ({"bin_mappers": {}}, TypeError, "has its bins already"),
        ({"free_raw_data": False}, ValueError, "keeps no raw values"),
    ],
)
def test_a_quantile_matrix_is_not_binned_again(options, error, message):
    with pytest.raises(error, match=message):
        gb.Dataset(gb.QuantileDMatrix(X), **options)


@BOTH
def test_a_matrix_where_a_dataset_belongs_gets_advice(make):
    with pytest.raises(TypeError, match=rf"not {make.__name__}; pass Dataset\(matrix\)"):
        gb.train({}, make(X, label_of(X)))
