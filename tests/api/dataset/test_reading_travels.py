"""How a table was read goes with its bins, through subsets, files, pickles and models."""

import copy
import datetime as dt
import json
import pickle
from decimal import Decimal

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

import gbjit as gb

ROWS = np.arange(90)
X = np.column_stack([np.where(ROWS % 3, ROWS % 5, np.nan), ROWS // 30])
Y = 3.0 * np.isnan(X[:, 0]) + X[:, 1]
SPELLED = np.nan_to_num(X, nan=77)
FILES = {
    "csv": (
        "".join(f"{a:g},{b:g},{y:g}\n" for (a, b), y in zip(SPELLED, Y, strict=True)),
        {"label_column": 2, "na_values": "77"},
    ),
    "libsvm": (
        "".join(f"{y:g} 1:{a:g} 2:{b:g}\n" for (a, b), y in zip(X, Y, strict=True)),
        {"indexing_mode": 1},
    ),
}


@pytest.fixture(params=FILES)
def file(request, tmp_path):
    text, options = FILES[request.param]
    (path := tmp_path / "rows.txt").write_text(text)
    return path, options


def through_file(ds, folder):
    ds.save(folder / "saved")
    return gb.Dataset(folder / "saved")


def through_builder(ds, _):
    builder = gb.DatasetBuilder(ds, len(X))
    builder.push_rows(X, 0)
    return builder.finish_load()


def unpickled(value, _=None):
    return pickle.loads(pickle.dumps(value))


def through_model_file(booster, folder):
    booster.save(folder / "model.json")
    return gb.Booster.load(folder / "model.json")


@pytest.mark.parametrize(
    "derive",
    [
        lambda ds, _: ds.subset(ROWS[::2]),
        lambda ds, _: copy.deepcopy(ds),
        lambda ds, _: gb.Dataset(X, reference=ds),
        lambda ds, _: gb.Dataset.from_bins([[0, 0]], reference=ds),
        through_file,
        through_builder,
        unpickled,
    ],
)
def test_a_derived_reference_reads_a_file_as_the_original_did(file, derive, tmp_path):
    path, options = file
    later = gb.Dataset(
        path, reference=derive(gb.Dataset(path, **options), tmp_path), free_raw_data=False
    )
    values = later.get_data()
    assert_array_equal(values if isinstance(values, np.ndarray) else values.toarray(), X)
    assert_array_equal(later.info.label, Y)


@pytest.mark.parametrize(
    "read",
    [
        gb.Dataset,
        lambda path, **options: gb.Dataset(unpickled(gb.DMatrix(path, **options).slice(ROWS))),
        lambda path, **options: gb.Dataset(unpickled(gb.QuantileDMatrix(path, **options))),
    ],
    ids=["Dataset", "DMatrix", "QuantileDMatrix"],
)
def test_a_model_predicts_a_file_as_its_training_file_was_read(file, read, tmp_path):
    path, options = file
    booster = gb.train({"min_data_in_leaf": 5}, read(path, **options), 3)
    expected = booster.predict(X)
    assert len(set(expected)) > 3
    for model in booster, unpickled(booster), through_model_file(booster, tmp_path):
        assert_array_equal(model.predict(path), expected)
    assert_array_equal(
        booster.predict(str(path), pred_leaf=True), booster.predict(X, pred_leaf=True)
    )


def test_a_quantile_matrix_reads_a_file_as_its_ref_did(file):
    path, options = file
    first = gb.QuantileDMatrix(path, **options)
    later = gb.QuantileDMatrix(path, ref=unpickled(first))
    assert (later.get_data() != first.get_data()).nnz == 0
    assert_array_equal(later.info.label, Y)


def test_a_model_of_an_array_predicts_files_as_lightgbm_does(tmp_path):
    booster = gb.train({"min_data_in_leaf": 5}, ds := gb.Dataset(X, Y), 3)
    expected = booster.predict(X)
    np.savetxt(path := tmp_path / "rows.csv", X, "%g", ",")
    assert_array_equal(booster.predict(path), expected)
    np.testing.assert_allclose(booster.to_lightgbm().predict(path), expected)
    np.savetxt(path, np.column_stack([X, Y]), "%g", ",")
    with pytest.raises(ValueError, match=r"no names tell which to leave out.*label_column="):
        booster.predict(path)
    assert_array_equal(booster.predict(path, label_column=2), expected)
    np.savetxt(path, SPELLED, "%g", ",")
    assert_array_equal(booster.predict(path, na_values="77"), expected)
    assert gb.Booster(base_score=2).predict(path).tolist() == [2] * 90
    for save in ds.save, ds.save_binary, gb.DMatrix(X).save_binary:
        save(path := tmp_path / "binary")
        assert_array_equal(booster.predict(path), expected)
    with pytest.raises(TypeError, match="na_values is an option for files"):
        booster.predict(X, na_values="77")


@pytest.mark.parametrize(
    "form", [np.array, np.float32, pd.DataFrame, sp.csr_array, sp.csc_array, gb.DMatrix]
)
def test_a_number_among_na_values_is_missing_in_every_form(form, tmp_path):
    text, options = FILES["csv"]
    (path := tmp_path / "rows.csv").write_text(text)
    ds, given = gb.Dataset(path, **options), form(SPELLED)
    booster = through_model_file(gb.train({"min_data_in_leaf": 5}, ds, 3), tmp_path)
    for later in given, gb.Dataset(given, reference=ds), gb.Dataset([given], reference=ds):
        assert_array_equal(booster.predict(later), booster.predict(ds))
    assert (SPELLED == 77).sum() == 30
    for export in booster.to_lightgbm, booster.to_xgboost:
        with pytest.raises(ValueError, match="77 among its na_values"):
            export()


@pytest.mark.parametrize("is_first", [True, False])
def test_in_a_join_each_side_keeps_its_own_na_values(is_first, tmp_path):
    frame = pd.DataFrame({"y": Y, "marked": SPELLED[:, 0], "plain": 77.0 * X[:, 1]})
    frame.to_csv(whole := tmp_path / "whole.csv", index=False)
    frame[["y", "marked"]].to_csv(part := tmp_path / "part.csv", index=False)
    sides = [gb.Dataset(part, na_values="77"), gb.Dataset(frame[["plain"]])]
    joined = gb.Dataset.add_features_from(*(sides if is_first else sides[::-1]))
    booster = gb.train({"min_data_in_leaf": 5}, through_file(joined, tmp_path), 3)
    for later in whole, frame[["marked", "plain"]]:
        assert_array_equal(booster.predict(later), booster.predict(joined))


def test_in_a_join_an_ignored_index_moves_with_its_feature(tmp_path):
    dump_svmlight_file(SPELLED, Y, part := str(tmp_path / "part.svm"))
    dump_svmlight_file(np.c_[Y, SPELLED], Y, whole := str(tmp_path / "whole.svm"))
    joined = gb.Dataset(Y[:, None], Y).add_features_from(gb.Dataset(part, ignore_column=0))
    booster = gb.train({"min_data_in_leaf": 5}, joined, 3)
    assert_array_equal(booster.predict(whole), booster.predict(joined))


@pytest.mark.parametrize("from_zero", [True, False])
def test_libsvm_that_counts_from_another_base_is_refused(from_zero, tmp_path):
    dump_svmlight_file(SPELLED, Y, first := str(tmp_path / "a.svm"), zero_based=from_zero)
    dump_svmlight_file(SPELLED, Y, later := str(tmp_path / "b.svm"), zero_based=not from_zero)
    booster = gb.train({"min_data_in_leaf": 5}, gb.Dataset(first), 3)
    with pytest.raises(ValueError, match="than the reference's at both ends"):
        booster.predict(later)
    if from_zero:
        assert_array_equal(booster.predict(later, indexing_mode=1), booster.predict(first))


def test_a_frame_may_lack_the_columns_that_had_a_role_or_hold_text_there(tmp_path):
    frame = pd.DataFrame({"y": Y, "ticket": "t", "a": X[:, 0], "w": 2, "b": X[:, 1]})
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    ds = gb.Dataset(path, ignore_column="ticket", weight_column="w")
    booster = gb.train({"min_data_in_leaf": 5}, ds, 3)
    for later in frame[["b", "a"]], frame.drop(columns="y"), pl.from_pandas(frame[["a", "b"]]):
        assert_array_equal(booster.predict(later), booster.predict(ds))
    assert list(frame) == ["y", "ticket", "a", "w", "b"] and set(frame["ticket"]) == {"t"}


@pytest.mark.parametrize("levels", [[1, "a", 2.5], pd.interval_range(0, 3)], ids=["mixed", "cut"])
def test_levels_that_are_not_all_text_are_found_in_their_frames_csv(levels, tmp_path):
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(ROWS // 30, levels), "x": 0})
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    booster = gb.train({"learning_rate": 1}, gb.Dataset(frame, Y), 1)
    np.testing.assert_allclose(booster.predict(path), 1 + ROWS // 30, atol=1e-6)


def test_damaged_file_options_in_a_model_are_refused(file, tmp_path):
    path, options = file
    gb.train({}, gb.Dataset(path, **options), 1).save(model := tmp_path / "model.json")
    record = json.loads(model.read_text())
    record["binnings"][0]["origin"]["file_options"]["text"]["encoding"] = 5
    model.write_text(json.dumps(record))
    with pytest.raises(ValueError, match=r"is corrupt.*encoding"):
        gb.Booster.load(model)


def from_lightgbms_file(frame, folder):
    lgb.Dataset(frame, Y, params={"verbose": -1}).save_binary(folder / "file")
    return gb.Dataset(folder / "file")


def from_a_serialized_reference(frame, _):
    builder = gb.DatasetBuilder(gb.Dataset(frame).serialize_reference(exact=False), len(frame))
    builder.push_rows(frame["c"].cat.codes.to_frame("c"), 0, label=Y)
    return builder.finish_load()


def from_xgboosts_old_file(frame, folder):
    gb.DMatrix(frame, Y).save_binary(folder / "file", version="3.0", exact=False)
    return gb.Dataset(unpickled(gb.DMatrix(folder / "file")))


def from_xgboosts_codes(frame, _):
    codes = frame["c"].cat.codes.to_numpy()[:, None]
    return gb.Dataset(
        gb.DMatrix(xgb.DMatrix(codes, Y, feature_types=["c"], enable_categorical=True))
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "read",
    [from_lightgbms_file, from_a_serialized_reference, from_xgboosts_old_file, from_xgboosts_codes],
)
def test_categories_are_not_guessed_where_a_file_kept_only_their_codes(read, ordered, tmp_path):
    def framed(levels):
        return pd.DataFrame({"c": pd.Categorical.from_codes(ROWS // 30, levels, ordered)})

    ds = through_file(read(framed([0, 2, 1]), tmp_path).subset(ROWS), tmp_path)
    booster = through_model_file(gb.train({"learning_rate": 1}, ds, 1), tmp_path)
    for levels in [0, 2, 1], [1, 2, 3], [0, 10, 20]:
        with pytest.raises(ValueError, match="either its values or its codes"):
            booster.predict(framed(levels))
    for later in framed([0, 1, 2]), ROWS[:, None] // 30:
        np.testing.assert_allclose(booster.predict(later), 1 + ROWS // 30, atol=1e-6)


SUMMER = pd.date_range("2024-03-30", periods=4, tz="Europe/Oslo")  # the clocks change within it
LEVELS = {
    "cut": pd.cut([0.5, 1.5, 9], [-np.inf, 1, 2, np.inf]).categories,
    "whole intervals": pd.interval_range(0, 3, closed="left"),
    "periods": pd.period_range("2024Q1", periods=3, freq="Q"),
    "nanoseconds": pd.to_datetime([1, 2, 3], unit="ns"),
    "zoned times": SUMMER[:3],
    "zoned intervals": pd.IntervalIndex.from_breaks(SUMMER),
    "durations": pd.to_timedelta([1, 2, 3], "h"),
    "dates": [dt.date(2024, month, 1) for month in (1, 2, 3)],
    "times of day": [dt.time(hour) for hour in (1, 2, 3)],
    "decimals": [Decimal(text) for text in ("0.10", "0.20", "0.30")],
    "bytes": [b"\xff", b"a", b""],
}


@pytest.mark.parametrize("kind", LEVELS)
def test_levels_that_json_lacks_come_back_from_both_files(kind, tmp_path):
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(ROWS // 30, LEVELS[kind])})
    ds = gb.Dataset(frame, Y)
    levels, kept = ds.bin_mappers[0].levels, through_file(ds, tmp_path).bin_mappers[0].levels
    assert kept == levels and list(map(str, kept)) == list(map(str, levels))
    booster = through_model_file(gb.train({"learning_rate": 1}, ds, 1), tmp_path)
    np.testing.assert_allclose(booster.predict(frame[::-1]), 1 + ROWS[::-1] // 30, atol=1e-6)
