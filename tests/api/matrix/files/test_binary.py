import os
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.matrix.files import writing
from tests.api.matrix.files.samples import CASES, NEW_RELEASES, OLD_RELEASES, expected, path_of
from tests.api.matrix.tables import all_fields, assert_same_matrix, label_of, mixed, towns

RELEASE = tuple(map(int, xgb.__version__.split(".")[:2]))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "größe?#.dmatrix"


@pytest.mark.parametrize("release", OLD_RELEASES + NEW_RELEASES)
@pytest.mark.parametrize("case", CASES)
def test_we_read_each_releases_files_and_write_its_bytes(case, release, path):
    assert_same_matrix(gb.DMatrix(path_of(case, release)), expected(case, release))
    expected(case, release).save_binary(path, version=release)
    ours, theirs = path.read_bytes(), path_of(case, release).read_bytes()
    assert ours[:12] + ours[24:] == theirs[:12] + theirs[24:]
    stamp = np.frombuffer(ours[12:24], "<i4").tolist()
    assert stamp == ([1, 6, 2] if release in OLD_RELEASES else [3, 1, 0])


@pytest.mark.parametrize("case", CASES)
def test_the_installed_xgboost_loads_ours(case, tmp_path):
    dm = gb.DMatrix(path_of(case, "2.1.4"))
    dm.save_binary(tmp_path / "converted")
    for theirs in xgb.DMatrix(tmp_path / "converted"), dm.to_xgboost():
        fields = CASES[case]
        assert (theirs.get_data() != dm.get_data()).nnz == 0
        assert (theirs.num_row(), theirs.num_nonmissing()) == (dm.n_rows, dm.nnz)
        assert_array_equal(theirs.get_label(), fields.get("label", []))
        assert_array_equal(
            theirs.get_weight(), fields.get("weight", fields.get("group_weight", []))
        )
        assert_array_equal(theirs.get_group(), fields.get("group", []))
        assert theirs.feature_names == fields.get("feature_names")
        assert_same_matrix(gb.DMatrix(theirs), dm)


@pytest.mark.parametrize("n_rows", [0, 400])
def test_a_larger_matrix_comes_back(n_rows, path, monkeypatch, n_threads):
    monkeypatch.setattr(writing, "ENTRIES_AT_ONCE", 100)
    dm = gb.DMatrix(mixed(n_rows))
    dm.save_binary(path)
    assert_same_matrix(gb.DMatrix(path, n_threads=n_threads), dm)
    assert_same_matrix(gb.QuantileDMatrix(path), gb.QuantileDMatrix(dm))


def test_arguments_apply_to_a_file():
    dm = gb.DMatrix(str(path_of("multi", "3.4.1")), [7, 8, 9], missing=4)
    assert (dm.info.label.tolist(), dm.nnz, dm.info.weight.tolist()) == ([7, 8, 9], 5, [1, 0.5, 2])


def test_xgboost_trains_from_ours_the_model_that_it_trains_from_the_frame():
    X = mixed()
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    frame["g"] = pd.Categorical(frame["g"].map({0: "x", 1: "y", 2: "w", 5: "v"}))
    frame["h"] = pd.Categorical(frame["h"].astype(int))
    theirs = xgb.DMatrix(frame, label_of(X), enable_categorical=True)
    ours = gb.DMatrix(frame, label_of(X)).to_xgboost()
    models = [xgb.train({"base_score": 0.5}, data, 3) for data in (ours, theirs)]
    frame["g"] = frame["g"].cat.reorder_categories(list("yxvw"))  # so that the names matter
    assert_array_equal(*(model.inplace_predict(frame) for model in models))


def test_xgboost_predicts_when_only_some_categorical_columns_have_levels():
    frame, types = towns(*"abab", ages=[0, 0, 1, 2]), ["c", "c"]
    dm = gb.DMatrix(frame, [0, 1, 2, 3], feature_types=types).to_xgboost()
    model = xgb.train({"eta": 1, "lambda": 0, "base_score": 0}, dm, 1)
    assert model.predict(dm).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integer_levels_of_every_type_are_read(dtype):
    most = 2**63 - 1 if RELEASE >= (3, 4) else 2**64  # XGBoost 3.4 refuses larger levels
    levels = np.array([np.iinfo(dtype).min, 7, min(np.iinfo(dtype).max, most)], dtype)
    frame = pd.DataFrame({"a": pd.Categorical(levels)})
    assert gb.DMatrix(xgb.DMatrix(frame, enable_categorical=True)).levels == {
        0: (*levels.tolist(),)
    }


def test_any_text_is_kept_as_a_name_or_a_level(path):
    dm = gb.DMatrix(towns("größe", "", "=1,\n\0"), feature_names=["[a].[b]", "distance, km\0"])
    dm.save_binary(path)
    assert_same_matrix(gb.DMatrix(path), dm)
    with pytest.raises(ValueError, match=r"cannot train with the feature name '\[a\].\[b\]'"):
        dm.to_xgboost()


def test_levels_that_xgboost_cut_short_are_refused():
    theirs = xgb.DMatrix(towns("größe", "klein"), enable_categorical=True)
    if RELEASE >= (3, 4):
        assert gb.DMatrix(theirs).levels == {1: ("größe", "klein")}
    else:
        with pytest.raises(ValueError, match="non-ASCII category names of column 'town'"):
            gb.DMatrix(theirs)
        assert gb.DMatrix(theirs.get_data()).levels == {}


def test_an_error_names_what_the_file_cannot_hold(path, recwarn):
    dm = gb.DMatrix(towns("a", "b")).slice_col(1, 0)
    dm.info.position = [1, 2]
    message = "cannot hold data_split_mode, position, the categories' levels in column 'town'"
    with pytest.raises(ValueError, match=message):
        dm.save_binary(path, version="2.1")
    assert not path.exists()
    dm.save_binary(path, version="2.1", exact=False)
    assert gb.DMatrix(path).nnz == dm.to_xgboost(exact=False).num_nonmissing() == 4
    for levels in [0.5, 1.5], [True, False], ["a", 1], [2**63, 1]:
        column = pd.Categorical(levels, levels)
        with pytest.raises(ValueError, match=r"cannot hold the categories' levels.*exact=False"):
            gb.DMatrix(pd.DataFrame({"c": column})).to_xgboost()
    assert not recwarn


def test_levels_that_equal_their_codes_need_no_field(path):
    frame = pd.DataFrame({"c": pd.Categorical([0, 2, 1] * 40)})
    dm = gb.DMatrix(frame, [5, 1, 3] * 40)
    dm.save_binary(path, version="3.0")
    boosters = [gb.train({}, gb.Dataset(own), 3) for own in (dm, gb.DMatrix(path))]
    assert_array_equal(*(booster.predict(frame) for booster in boosters))


@pytest.mark.parametrize("missing", [0, -1, np.inf])
def test_the_value_of_missing_is_not_dropped(path, missing):
    X = np.array([[missing], [2], [3]] * 40)
    dm = gb.DMatrix(X, [7, 0, 1] * 40, missing=missing)
    with pytest.raises(ValueError, match=f"cannot hold missing={missing}"):
        dm.save_binary(path)
    dm.save_binary(path, exact=False)
    expected = gb.train({}, gb.Dataset(dm), 3).predict(X)
    for again in gb.DMatrix(path, missing=missing), gb.DMatrix(dm.to_xgboost()):
        assert_array_equal(gb.train({}, gb.Dataset(again), 3).predict(X), expected)


def test_options_that_later_text_files_need_are_not_dropped(path):
    (source := path.with_name("rows.csv")).write_text("1,-1,0\n2,4,1\n")
    for options in {"na_values": "-1"}, {"label_column": 2}:
        dm = gb.DMatrix(source, **options)
        with pytest.raises(ValueError, match=rf"to be read \({next(iter(options))}\)"):
            dm.save_binary(path)
        assert dm.to_xgboost().num_nonmissing() == dm.nnz
    gb.DMatrix(source, label_column=0).save_binary(path)
    assert gb.DMatrix(path).info.label.tolist() == [1, 2]


def test_row_weights_stay_row_weights_beside_groups(path):
    dm = gb.DMatrix(np.ones((6, 2)), **all_fields() | {"group_weight": None})
    with pytest.warns(UserWarning, match="one weight for each group"):
        dm.save_binary(path)
    assert_same_matrix(gb.DMatrix(path), dm)


def test_a_refused_or_failed_write_leaves_the_earlier_file(path, monkeypatch):
    dm = gb.DMatrix(np.eye(2))
    path.write_bytes(b"earlier")
    with pytest.raises(ValueError, match="one field for weight and group_weight"):
        gb.DMatrix(np.ones((6, 2)), **all_fields()).save_binary(path)
    with pytest.raises(ValueError, match="base_margin is too large"):
        gb.DMatrix([[1]], base_margin=[1e300]).save_binary(path)
    with pytest.raises(ValueError, match=r'from "1\.6" on'):
        dm.save_binary(path, version="1.5.2")
    with pytest.raises(TypeError, match="version must be a string"):
        dm.save_binary(path, version=3.1)

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space left"):
        dm.save_binary(path)
    assert path.read_bytes() == b"earlier" and [*path.parent.iterdir()] == [path]


def test_xgboosts_duplicates_are_summed_and_its_slices_read():
    X = sp.csr_matrix(([1.0, 2, 5], [1, 1, 0], [0, 2, 3]))
    assert gb.DMatrix(xgb.DMatrix(X).slice([1, 0])).get_data().data.tolist() == [5, 3]


def test_other_things_are_refused_with_advice(path, monkeypatch):
    gb.Dataset([[1.0]]).save(path)
    with pytest.raises(ValueError, match="no binary format that this class reads"):
        gb.DMatrix(path)
    with pytest.raises(ValueError, match="is a folder"):
        gb.DMatrix(path.parent)
    with pytest.raises(ValueError, match=r"pass gbjit\.DMatrix\(path\)"):
        gb.Dataset(path_of("bare", "3.4.1"))
    with pytest.raises(TypeError, match="keeps no raw values; for its bins"):
        gb.DMatrix(xgb.QuantileDMatrix(np.eye(2)))
    with pytest.raises(TypeError, match=r"convert XGBoost's with gbjit.DMatrix\(X\)"):
        gb.Dataset(xgb.DMatrix(np.eye(2)))
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(ImportError, match="needs the package xgboost"):
        gb.DMatrix(np.eye(2)).to_xgboost()
