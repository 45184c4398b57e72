"""The files, and the users' text that goes into them."""

import json
import sys
from datetime import date

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgboost
from hypothesis import given
from hypothesis import strategies as st

import gbjit as gb
from tests.api.boosting.export.agreement import (
    assert_close,
    assert_lightgbm_agrees,
    assert_xgboost_agrees,
)
from tests.api.boosting.problems import shop

FORMATS = ["lightgbm", "xgboost"]


def constant(X, **options):
    booster = gb.Booster(base_score=3)
    booster.append(gb.Tree(gb.Dataset(X, **options)))
    return booster


def named(*names):
    return constant(np.eye(len(names)), feature_name=list(names))


def test_files_load_and_need_neither_library(tmp_path, monkeypatch):
    frame, y = shop()
    frame["city"] = frame["city"].cat.rename_categories({"Köln": "Aachen"})
    booster = gb.train({"min_data_per_group": 5}, gb.Dataset(frame, y), 5)
    with monkeypatch.context() as patch:
        for name in FORMATS:
            patch.setitem(sys.modules, name, None)
            booster.save(tmp_path / f"{name}.json", format=name)
            with pytest.raises(ImportError, match=f"to_{name} needs the package {name}"):
                getattr(booster, f"to_{name}")()
    assert_lightgbm_agrees(booster, frame, lightgbm.Booster(model_file=tmp_path / "lightgbm.json"))
    assert_xgboost_agrees(booster, frame, xgboost.Booster(model_file=tmp_path / "xgboost.json"))
    for name in FORMATS:
        with pytest.raises(ValueError, match=f"(?i)is {name}'s model"):
            gb.Booster.load(tmp_path / f"{name}.json")


@pytest.mark.parametrize("format", FORMATS)
def test_a_refusal_leaves_the_earlier_file(tmp_path, format):
    path = tmp_path / "model"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="feature name"):
        named("a\0").save(path, format=format)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_bad_requests(tmp_path):
    booster = named("a")
    with pytest.raises(ValueError, match="format cannot be 'lgbm'"):
        booster.save(tmp_path / "a", format="lgbm")
    with pytest.raises(ValueError, match="UBJSON"):
        booster.save(tmp_path / "a.ubj", format="xgboost")
    with pytest.raises(ValueError, match="exact=False is for"):
        booster.save(tmp_path / "a", exact=False)
    with pytest.raises(TypeError, match="exact"):
        booster.to_xgboost(exact="no")
    assert not list(tmp_path.iterdir())


def test_usual_names_are_kept():
    names = ["sepal length (cm)", "a,b", "größe", "東京", "1", "nan", "x=1", "Tree=0", "a:{b}"]
    assert named(*names).to_xgboost().feature_names == names
    assert named(*names).to_lightgbm().feature_name() == ["sepal_length_(cm)", *names[1:]]
    odd = ["two\r\nlines", 'say "a"', "a\\u0041\\", "\t"]
    assert named(*odd).to_xgboost().feature_names == odd
    with pytest.raises(ValueError, match=r"_ for a space.*'a_b' occurs 2 times"):
        named("a b", "a_b").to_lightgbm()


@pytest.mark.parametrize(
    "levels",
    [
        [["price", "it's"], ["mean", ""]],
        [np.array([2020, -1]), [0.5, np.nan], [True, False]],
        [["sales"], pd.to_datetime(["2024-01-31", "2024-02-29"])],
        [pd.period_range("2024-01", periods=2, freq="M")],
    ],
)
def test_a_multiindex_has_the_names_that_xgboost_gives_it(levels):
    columns = pd.MultiIndex.from_product(levels)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(99, len(columns))), columns=columns)
    booster = gb.train({}, gb.Dataset(frame, frame.iloc[:, 1]), 3)
    for matrix in xgboost.DMatrix(frame), gb.DMatrix(frame).to_xgboost():
        assert_close(booster.to_xgboost().predict(matrix), booster.predict(frame), 1e-5)


@pytest.mark.parametrize("names", [["('a', 'b')", "c"], ["(0,1)"], ["(a"], ["(1, 2)", "('1 2',)"]])
def test_names_that_only_resemble_a_multiindex_are_kept(names):
    assert named(*names).to_xgboost().feature_names == names


TEXT = st.text(st.sampled_from(' ,:=\n\r\t\b\0\x7f\x85"\\u[<é\u2028\ud800😀a'), max_size=3)


@pytest.mark.parametrize("format", FORMATS)
@given(name=TEXT, is_last=st.booleans())
def test_a_name_is_kept_or_refused(tmp_path, format, name, is_last):
    names = ["other", name] if is_last else [name, "other"]
    path = tmp_path / "model.json"
    try:
        named(*names).save(path, format=format)
    except ValueError as error:
        assert f"feature name {name!r}" in str(error)
        return
    if format == "xgboost":
        assert xgboost.Booster(model_file=path).feature_names == names
        assert json.loads(path.read_bytes())["learner"]["feature_names"] == names
    else:
        theirs, names = lightgbm.Booster(model_file=path), [n.replace(" ", "_") for n in names]
        assert theirs.feature_name() == theirs.dump_model()["feature_names"] == names


def test_levels_that_do_not_fit():
    def frame(*levels):
        return pd.DataFrame({"c": pd.Categorical(levels)})

    assert constant(frame(0.5, 1.5)).to_lightgbm().pandas_categorical == [[0.5, 1.5]]
    with pytest.raises(TypeError, match=r"feature 'c' has categories such as 0\.5"):
        constant(frame(0.5, 1.5)).to_xgboost()
    with pytest.raises(TypeError, match="feature 'c' has categories such as datetime"):
        constant(frame(date(2020, 1, 1))).to_lightgbm()
    booster = constant(frame("a", "b"))
    booster.append(gb.Tree(gb.Dataset(frame("b", "c"))))
    for export in booster.to_lightgbm, booster.to_xgboost:
        with pytest.raises(ValueError, match="categories of feature 'c' differently"):
            export()


def test_a_foreign_data_file_does_not_hide_that_the_rows_were_sparse(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 6))
    X[::2, 0], X[1::4, 0] = 0, np.nan
    rows, y, path = sp.csr_array(X), X[:, 0] == 0, tmp_path / "rows"
    gb.Dataset(rows, y).save_binary(path)
    with pytest.raises(ValueError, match="from LightGBM's file, which may hold such"):
        gb.train({}, gb.Dataset(path), 3).to_xgboost()
    gb.DMatrix(rows, X[:, 0] > -0.5).save_binary(path)
    with pytest.raises(ValueError, match="from XGBoost's, which may have been one"):
        gb.train({}, gb.Dataset(gb.DMatrix(path)), 3).to_lightgbm()
