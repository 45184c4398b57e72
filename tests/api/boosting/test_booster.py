"""Boosters made by hand, and what `predict` accepts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.boosting.problems import shop

ROWS = [[0.0, 9.0], [9.0, 0.0]]


def stump(values, feature=0, edge=5, names="auto"):
    """Of ROWS, a split of feature 0 sends the first left, and one of feature 1 the second."""
    ds = gb.Dataset(ROWS, bin_mappers=[gb.BinMapper([edge])] * 2, feature_name=names)
    tree = gb.Tree(ds)
    tree.split(0, gb.Split(feature, 0, gain=2.5))
    tree.leaf_values = values
    return tree


def booster_of(*members, **options):
    booster = gb.Booster(**options)
    for tree, output in members:
        booster.append(tree, output=output)
    return booster


def test_scalar_trees_add_up():
    trees = stump([1, 2]), stump([10, 20], 1), stump([0, 0], 1)
    booster = booster_of(*((tree, None) for tree in trees), base_score=100)
    assert booster.predict(ROWS).tolist() == [121, 112]
    assert booster.predict(ROWS, pred_leaf=True).tolist() == [[0, 1, 1], [1, 0, 0]]
    assert booster.feature_importance().tolist() == [1, 2]
    assert booster.feature_importance("gain").tolist() == [2.5, 5]
    assert (booster.trees, repr(booster)) == (trees, "<Booster: 3 trees, identity link>")


@pytest.mark.parametrize("base", [100, [100, 100]])
def test_trees_for_one_output_mix_with_vector_trees(base):
    members = (stump([1, 2]), 1), (stump([3, 4]), 0), (stump([[10, 20], [30, 40]]), None)
    booster = booster_of(*members, base_score=base)
    assert booster.predict(ROWS).tolist() == [[113, 121], [134, 142]]
    assert booster.predict(ROWS, num_iteration=1).tolist() == [[103, 101], [104, 102]]
    assert booster.predict(ROWS, start_iteration=1).tolist() == [[10, 20], [30, 40]]


def test_the_shape_does_not_depend_on_the_rounds_or_the_rows():
    booster = booster_of((stump([[1], [2]]), None))
    assert booster.predict(ROWS).tolist() == [[1], [2]]
    assert booster.predict(ROWS, start_iteration=5).tolist() == [[0], [0]]
    assert booster.predict(np.empty((0, 2))).shape == (0, 1)


def test_each_tree_reads_raw_values_with_its_own_bins():
    booster = booster_of(*((stump([0, edge], edge=edge), None) for edge in (1, 4, 1)))
    assert booster.predict([[0, 0], [2, 0], [5, 0]]).tolist() == [0, 2, 6]
    with pytest.raises(ValueError, match="other bins"):
        booster.predict(gb.Dataset(ROWS, bin_mappers=[gb.BinMapper([1])] * 2))


def test_an_empty_booster_predicts_its_base_score():
    assert gb.Booster(base_score=3).predict(ROWS).tolist() == [3, 3]
    assert gb.Booster(base_score=[1, 2]).predict(gb.Dataset(ROWS)).tolist() == [[1, 2]] * 2
    assert gb.Booster().predict(ROWS, pred_leaf=True).shape == (2, 0)
    assert gb.Booster().feature_importance("gain").shape == (0,)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("identity", [[0, np.log(3)], [-2000, 2000]]),
        ("sigmoid", [[0.5, 0.75], [0, 1]]),
        ("softmax", [[0.25, 0.75], [0, 1]]),
        ("exp", [[1, 3], [0, np.inf]]),
    ],
)
def test_links_follow_the_scale_and_bear_extreme_scores(link, expected):
    raw = [[0, np.log(3) / 2], [-1000, 1000]]
    booster = booster_of((stump(raw), None), link=link, link_scale=2)
    assert_allclose(booster.predict(ROWS), expected)
    assert booster.predict(ROWS, raw_score=True).tolist() == raw


def test_predictions_follow_later_changes_to_a_tree():
    booster = booster_of((tree := stump([1, 2]), None))
    assert booster.predict(ROWS).tolist() == [1, 2]
    tree.split(0, gb.Split(1, 0))
    tree.leaf_values[2] = 7
    assert booster.predict(ROWS).tolist() == [7, 2]
    tree.leaf_values[0] = np.nan
    with pytest.raises(ValueError, match="must be finite"):
        booster.predict(ROWS)


@pytest.mark.parametrize(
    ("outputs", "last", "message"),
    [
        ([None], 1, "say which `output`"),
        ([0, None, 0], 1, "say which `output`"),
        ([0, 2, 0], None, "say which `output`"),
        ([0, 2, 0], "vector", "2 values a leaf, but there are 3"),
        ([0, "vector", 0], 2, "2 values a leaf, but there are 3"),
    ],
)
def test_a_tree_that_clashes_with_any_earlier_one_is_refused(outputs, last, message):
    def member(output):
        return (stump(np.eye(2)), None) if output == "vector" else (stump([1, 2]), output)

    booster, (tree, output) = booster_of(*map(member, outputs)), member(last)
    before = booster.predict(ROWS)
    with pytest.raises(ValueError, match=message):
        booster.append(tree, output=output)
    assert_array_equal(booster.predict(ROWS), before)


def test_trees_must_agree_on_the_features():
    booster = booster_of((stump([1, 2], names=["a", "b"]), None))
    with pytest.raises(ValueError, match="'b' as feature 0, and the others as 1"):
        booster.append(stump([1, 2], names=["b", "a"]))
    with pytest.raises(ValueError, match="1 features, and the others 2"):
        booster.append(gb.Tree(gb.Dataset([[1.0]])))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: gb.Booster(base_score=np.nan), ValueError, "finite"),
        (lambda b: gb.Booster(base_score=[]), ValueError, "one for each output"),
        (lambda b: gb.Booster(link="sigmod"), ValueError, "did you mean 'sigmoid'"),
        (lambda b: gb.Booster(link="softmax").predict(ROWS), ValueError, "several outputs"),
        (lambda b: b.append("tree"), TypeError, "must be a gbjit Tree"),
        (lambda b: b.append(stump([1, 2]), output=2), IndexError, "out of range for 2"),
        (lambda b: b.append(stump([1, 2]), output=-1), ValueError, "output must be between"),
        (lambda b: b.append(stump(np.eye(2)), output=0), ValueError, "leave out `output`"),
        (lambda b: b.predict([[1.0]]), ValueError, "1 columns"),
        (lambda b: b.predict(ROWS, start_iteration=-1), ValueError, "start_iteration"),
        (lambda b: b.predict(ROWS, num_iteration=1.5), TypeError, "num_iteration"),
        (lambda b: b.predict(ROWS, raw_score="no"), TypeError, "raw_score"),
        (lambda b: b.feature_importance("cover"), ValueError, "only split, gain"),
    ],
)
def test_bad_calls_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(booster_of((stump([1, 2]), 0), base_score=[0, 0]))


@pytest.fixture(scope="module")
def trained():
    frame, y = shop()
    booster = gb.train({"learning_rate": 0.5, "min_data_per_group": 2}, gb.Dataset(frame, y), 20)
    assert booster.feature_importance().all()
    return booster, frame


def test_frames_are_matched_by_name_and_by_category(trained):
    booster, frame = trained
    recoded = frame.iloc[:, ::-1].copy()
    recoded["city"] = recoded["city"].cat.set_categories(["Rome", "Oslo", "Köln", "Bern"])
    plain = {name: frame[name].tolist() for name in frame}
    for X in recoded, pd.DataFrame(plain), pl.DataFrame(plain), gb.Dataset(frame):
        assert_array_equal(booster.predict(X), booster.predict(frame))


def test_an_unseen_category_is_treated_as_missing(trained):
    booster, frame = trained
    unseen, missing = (booster.predict(frame.assign(city=city)) for city in ("Rome", None))
    assert_array_equal(unseen, missing)


def test_input_that_cannot_be_matched_is_refused(trained):
    booster, frame = trained
    with pytest.raises(ValueError, match=r"lacks columns.*'city'"):
        booster.predict(frame.drop(columns="city"))
    with pytest.raises(ValueError, match="'shelf' had numbers for categories"):
        booster.predict(np.zeros((1, 4)))
