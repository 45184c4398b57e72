"""Raw values, bins and a partition all lead a row to the same leaf."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.trees import forest
from tests.api.trees.problems import MISSING, problem, random_tree


@pytest.fixture(params=["sweep", "walk"])
def route(request, monkeypatch):
    monkeypatch.setattr(forest, "MAX_SWEPT", 255 if request.param == "sweep" else -1)


def assert_routes_agree(tree, partition, X, ds):
    expected = partition.leaf_index()
    tree.leaf_values = np.arange(tree.n_leaves) / 3
    for data in X, ds:
        assert_array_equal(tree.apply(data), expected, strict=True)
        assert_array_equal(tree.predict(data), expected / 3)
    assert_array_equal(tree.predict(X[:3]), expected[:3] / 3)  # few rows are always walked


@pytest.mark.debug_modes
def test_a_small_tree_routes_rows_as_written(small, route):
    tree = gb.Tree(small)
    tree.split(0, gb.Split("x", 1, default_left=True))
    tree.split(1, gb.Split("c", [2]))
    assert tree.apply(small).tolist() == [0, 1, 2, 0, 0]
    assert tree.apply(small.subset([0, 1, 2, 3, 4] * 2)).tolist() == [0, 1, 2, 0, 0] * 2


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("n_leaves", [1, 2, 40, 256, 257])
def test_routes_agree_for_any_number_of_leaves(route, missing, n_leaves):
    X, ds, _ = problem(0, missing, n_rows=4500)
    assert_routes_agree(*random_tree(ds, n_leaves, np.random.default_rng(n_leaves)), X, ds)


@pytest.mark.parametrize("features", [[0], [1], [2], [0, 1, 2]])
def test_routes_agree_on_16_bit_bins(route, features):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(3000, 2)), rng.integers(0, 400, 3000)])
    X[rng.random(X.shape) < 0.1] = np.nan
    ds = gb.Dataset(X, max_bin_by_feature=[256, 700, 700], categorical_feature=[2])
    assert np.diff(ds.bin_offsets)[0] == 256 < np.diff(ds.bin_offsets)[1:].min()
    assert_routes_agree(*random_tree(ds, 30, rng, features), X, ds)


@pytest.mark.parametrize("missing", MISSING)
@given(
    X=arrays(float, (12, 2), elements=st.floats() | st.sampled_from([0, 1e-36, 1, np.nan])),
    seed=st.integers(0, 999),
)
def test_any_values_follow_the_real_thresholds(missing, X, seed):
    seen = np.vstack([X[:6], [[-1, -1], [1, 1], [2, 2]]])
    ds = gb.Dataset(seen, min_data_in_bin=1, **MISSING[missing])
    tree, _ = random_tree(ds, 6, np.random.default_rng(seed))
    expected = np.zeros(len(X), int)
    for new_leaf, (leaf, split) in enumerate(tree.splits, 1):
        mapper, values = ds.bin_mappers[split.feature], X[:, split.feature]
        bound = np.fmin(mapper.upper_bounds[split.threshold], np.inf)  # the NaN bin has none
        goes_left = np.where(np.isnan(values), 0, values) <= bound
        if mapper.missing_bin is not None:
            goes_left[mapper.value_to_bin(values) == mapper.missing_bin] = split.default_left
        expected[(expected == leaf) & ~goes_left] = new_leaf
    assert_array_equal(tree.apply(X), expected)
    assert_array_equal(tree.apply(gb.Dataset(X, reference=ds)), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_neighbouring_dates_are_told_apart(dtype):
    X = np.array([[20180130], [20180131]] * 20, dtype)
    tree = gb.TreeGrower(gb.Dataset(X)).grow((np.tile([1.0, -1], 20), np.ones(40)))
    assert tree.apply(X[:2]).tolist() == [0, 1]
    assert tree.apply([[-np.inf], [np.inf]]).tolist() == [0, 1]


@pytest.fixture(scope="module")
def by_town():
    """Leaf 0 is Oslo, 1 is young elsewhere, and 2 is old elsewhere."""
    towns = pd.Categorical(["Rome", "Oslo", "Lima"] * 10)
    ds = gb.Dataset(pd.DataFrame({"age": np.arange(30.0), "town": towns}), min_data_in_bin=1)
    tree = gb.Tree(ds)
    tree.split(0, gb.Split("town", ds.bin_mappers[1].value_to_bin(["Oslo"])))
    tree.split(1, gb.Split("age", ds.bin_threshold("age", 17)))
    return tree, ds


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_are_matched_by_name_and_category_and_unseen_ones_go_right(by_town, library):
    tree, ds = by_town
    columns = {"town": ["Oslo", "Bern", None, "Rome"], "age": [50.0, 17, 18, 3]}
    if library == "pandas":
        frame = pd.DataFrame(columns).astype({"town": "category"})
    else:
        frame = pl.DataFrame(columns, schema_overrides={"town": pl.Categorical})
    assert tree.apply(frame).tolist() == [0, 1, 2, 1]
    assert tree.apply(gb.Dataset(frame, reference=ds)).tolist() == [0, 1, 2, 1]


def test_unseen_category_numbers_go_with_the_missing_ones(small):
    tree = gb.Tree(small)
    tree.split(0, gb.Split("c", [0, 2]))
    X = np.zeros((6, 3))
    X[:, 2] = 7, 3, 5, 1e6, -4, np.nan
    assert tree.apply(X).tolist() == [1, 0, 0, 0, 0, 0]


def test_rows_that_do_not_fit_the_tree_are_refused(by_town, small):
    tree, _ = by_town
    for X, message in [
        (np.ones((2, 3)), "3"),
        (np.ones(2), "2-D|dimension|shape"),
        (pd.DataFrame({"age": [1.0], "city": [0]}), "town"),
        (small, "other bins"),
    ]:
        for method in tree.predict, tree.apply:
            with pytest.raises(ValueError, match=message):
                method(X)
    with pytest.raises(ValueError, match="other bins"):
        tree.partition(small)
    with pytest.raises(TypeError, match="Dataset"):
        tree.partition(np.ones((2, 2)))


def test_honest_leaves_sum_the_rows_of_another_dataset(ds, stats):
    tree = gb.TreeGrower(ds, num_leaves=8).grow(stats)
    X, _, others = problem(9)
    rows = np.arange(1, len(X), 2)
    expected = np.zeros((8, 2))
    np.add.at(expected, tree.apply(X[rows]), others[rows])
    partition = tree.partition(gb.Dataset(X, reference=ds), rows=rows)
    assert_array_equal(partition.sums(others), expected)


def test_a_long_prediction_is_cut_into_calls_that_give_the_same_bits(monkeypatch):
    """Ctrl-C is noticed only between two kernel calls."""
    X = np.random.default_rng(0).normal(size=(1000, 3))
    booster = gb.train({"objective": "multiclass", "num_class": 3}, gb.Dataset(X, X.argmax(1)), 8)
    expected, sizes, kernel = booster.predict(X), [], forest._kernel

    def counted(*key):
        return SimpleNamespace(run=lambda *a: sizes.append(a[3] - a[2]) or kernel(*key).run(*a))

    monkeypatch.setattr(forest, "_kernel", counted)
    monkeypatch.setattr(forest, "CALL_COST", 2000)
    assert (booster.predict(X, n_threads=1) == expected).all()
    assert sizes == [256, 256, 256, 232]
