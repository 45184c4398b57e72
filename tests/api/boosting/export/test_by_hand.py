"""Trees and boosters that no training would give."""

from unittest.mock import patch

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

import gbjit as gb
from gbjit.api.boosting.export import fidelity, model
from tests.api.boosting.export.agreement import (
    assert_both_agree,
    assert_close,
    assert_lightgbm_agrees,
    assert_xgboost_agrees,
    awkward_rows,
)

EDGES = st.sampled_from([-1e300, -1.0, 0.0, 1e-40, 0.1, 2.0, 3.4028235e38, 1e300])
MAPPERS = st.builds(
    gb.BinMapper,
    st.lists(EDGES | st.floats(-9, 9), min_size=1, max_size=5, unique=True).map(sorted),
    missing_type=st.sampled_from(["nan", "zero", "none", "last"]),
) | st.builds(
    gb.BinMapper, categories=st.lists(st.integers(0, 100), min_size=1, max_size=5, unique=True)
)


@st.composite
def datasets(draw):
    if draw(st.booleans()):
        mappers = draw(st.lists(MAPPERS, min_size=1, max_size=3))
        return gb.Dataset(np.zeros((1, len(mappers))), bin_mappers=mappers)
    missing = draw(st.sampled_from([np.nan, -999.0, 0.0, 2.0]))
    X = np.array([[-1.5, 0, 0], [0, 0.1, 1], [0.1, 1, 2], [2, 2, 3], [3, 7, 40], [missing, 8, 1]])
    matrix = {"missing": missing, "feature_types": ["q", "q", "c"]}
    if draw(st.booleans()):
        return gb.Dataset(gb.QuantileDMatrix(X, **matrix))
    options = {"min_data_in_bin": 1, "zero_as_missing": draw(st.booleans())}
    return gb.Dataset(gb.DMatrix(X, **matrix), **options)


def draw_tree(data, ds):
    tree = gb.Tree(ds)
    for _ in range(data.draw(st.integers(0, 8))):
        feature = data.draw(st.sampled_from([j for j, m in enumerate(ds.bin_mappers) if m.n_bins]))
        mapper = ds.bin_mappers[feature]
        bins = st.integers(0, mapper.n_bins - 1)
        threshold = data.draw(st.sets(bins) if mapper.is_categorical else bins)
        split = gb.Split(feature, threshold, default_left=data.draw(st.booleans()))
        tree.split(data.draw(st.integers(0, tree.n_leaves - 1)), split)
    tree.leaf_values = np.arange(tree.n_leaves) / 3
    return tree


@settings(max_examples=100)
@given(datasets(), st.data())
def test_any_tree_on_any_bins(ds, data):
    booster = gb.Booster()
    booster.append(draw_tree(data, ds))
    # These rows are in each library's own precision, so they agree even where bins would merge.
    with patch.multiple(fidelity, check_for_lightgbm=id, check_for_xgboost=id):
        assert_both_agree(booster, ds, 1000)


@pytest.fixture
def ds():
    return gb.Dataset(np.random.default_rng(0).normal(size=(60, 2)), max_bin=7)


def stump(ds, values, feature=0, threshold=2, **fields):
    tree = gb.Tree(ds)
    tree.split(0, gb.Split(feature, threshold, **fields))
    tree.leaf_values = values
    return tree


@pytest.mark.parametrize("scale", [1, 0.3, -2])
@pytest.mark.parametrize("link", ["identity", "sigmoid", "softmax", "exp"])
@pytest.mark.parametrize("base", [[30.0], [0.5, -1, 2]])
def test_links_and_uneven_rounds(ds, link, scale, base):
    booster = gb.Booster(base_score=base, link=link, link_scale=scale)
    for k in range(3):  # of three outputs, one has no tree
        booster.append(stump(ds, [-k, 1], k % 2), output=k % 2 * (len(base) - 1))
    singles, doubles = (awkward_rows(ds, dtype, 300) for dtype in (np.float32, np.float64))
    if link == "softmax" and len(base) == 1:
        with pytest.raises(ValueError, match="softmax link needs several outputs"):
            booster.to_xgboost()
        return
    assert_xgboost_agrees(booster, singles)
    if link == "exp" and len(base) > 1:
        with pytest.raises(ValueError, match="exp link and several outputs"):
            booster.to_lightgbm()
        return
    keeps_scores = link == "sigmoid" and scale > 0
    assert_lightgbm_agrees(booster, doubles, margin_scale=1 if keeps_scores else scale)


def test_trees_of_different_bins(ds):
    other = gb.Dataset(np.zeros((1, 2)), bin_mappers=[gb.BinMapper([0.5], missing_type="zero")] * 2)
    booster = gb.Booster(base_score=1)
    for tree in gb.Tree(ds), stump(ds, [1, 2]), stump(other, [4, 8], threshold=0):
        booster.append(tree)
    assert_both_agree(booster, ds)
    assert_both_agree(booster, other)


@pytest.mark.parametrize(
    "sums", [[1, 0], [1, -3], [0, np.nan], [0, np.inf], [1, 1e-300], [1, 1e300], [1, 1e12], [5]]
)
@pytest.mark.parametrize("gain", [np.nan, np.inf, -1e300])
def test_any_sums_and_gain(ds, sums, gain):
    booster = gb.Booster()
    booster.append(stump(ds, [1, 2], left=sums, right=sums, gain=gain))
    booster.append(stump(ds, [1, 2], left=sums, right=[1, 1]))
    assert_both_agree(booster, ds, 100)


def test_infinite_input(ds):
    booster = gb.Booster()
    mappers = [gb.BinMapper([-1e300, 1e300])] * 2
    wide = gb.Dataset(np.zeros((1, 2)), bin_mappers=mappers)
    for threshold in range(4):
        booster.append(stump(wide, [0, 2**threshold], threshold=threshold))
    X = np.array([[-np.inf, 0], [np.inf, 0], [np.nan, 0], [0, 0]], np.float32)
    assert_lightgbm_agrees(booster, X)
    assert_close(booster.to_xgboost().inplace_predict(X), booster.predict(X), 1e-5)


def test_a_very_deep_tree():
    X = np.arange(1501.0)[:, None]
    tree = gb.Tree(gb.Dataset(X, bin_mappers=[gb.BinMapper(X[:, 0] + 0.5)]))
    for leaf in range(1500):
        tree.split(leaf, gb.Split(0, leaf))
    tree.leaf_values = X[:, 0]
    booster = gb.Booster()
    booster.append(tree)
    assert (booster.to_lightgbm().predict(X) == X[:, 0]).all()
    assert (booster.to_xgboost().inplace_predict(X) == X[:, 0]).all()


def test_copies_are_limited_and_optional(monkeypatch):
    X = np.random.default_rng(0).choice([-9.0, 1, 2, 3], (200, 8))
    ds = gb.Dataset(gb.DMatrix(X, missing=-9))
    tree = gb.Tree(ds)
    for j in range(8):
        tree.split(j, gb.Split(j, ds.bin_threshold(j, 1)))
    tree.leaf_values = np.arange(9)
    booster = gb.Booster()
    booster.append(tree)
    assert_both_agree(booster, ds)

    monkeypatch.setattr(model, "MAX_COPIES", 100)
    for export in booster.to_lightgbm, booster.to_xgboost:
        with pytest.raises(ValueError, match=r"feature 0 counts -9 as missing.*exact=False"):
            export()
    leaves = booster.to_lightgbm(exact=False).predict(np.where(X < 0, np.nan, X), pred_leaf=True)
    assert (leaves[:, 0] == tree.apply(X)).all()
    theirs = booster.to_xgboost(exact=False)
    assert (theirs.predict(xgboost.DMatrix(X, missing=-9)) == tree.apply(X)).all()


def test_categories_beyond_float32():
    X = np.array([[2.0**24], [2.0**24 + 2], [3]]).repeat(5, axis=0)
    for source in X, gb.DMatrix(X):
        ds = gb.Dataset(source, categorical_feature=[0], min_data_in_bin=1)
        booster = gb.Booster()
        booster.append(stump(ds, [1, 2], threshold=[ds.bin_mappers[0].value_to_bin(2**24)]))
        with pytest.raises(ValueError, match="feature 0 splits on the category 16,777,216"):
            booster.to_xgboost()
        if source is X:
            assert_lightgbm_agrees(booster, np.vstack([X, X + 1]))
    with pytest.raises(ValueError, match="categories end at 16,777,215"):
        booster.to_lightgbm()


def test_values_that_do_not_fit(ds):
    booster = gb.Booster()
    with pytest.raises(ValueError, match="no trees"):
        booster.to_lightgbm()
    booster.append(stump(ds, [1e39, 5e-324]))
    X = np.array([[-9.0, 0], [9, 0]])
    assert booster.to_lightgbm().predict(X).tolist() == [1e39, 5e-324]
    with pytest.raises(ValueError, match=r"size 1e\+39"):
        booster.to_xgboost()
    booster.trees[0].leaf_values[0] = np.nan
    with pytest.raises(ValueError, match="leaf_values must be finite"):
        booster.to_lightgbm()
