"""Subsets and joins."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, eye_array

import gbjit as gb
from tests.api.dataset.tables import (
    FORMS,
    OPTIONS,
    SEEDS,
    assert_same,
    random_fields,
    random_table,
    raw_of,
    taken,
)

X = np.arange(12.0).reshape(6, 2)


@FORMS
@given(seed=SEEDS, n_taken=st.sampled_from([0, 1, 50, 350, 500]))
def test_a_subset_equals_the_dataset_of_those_rows(form, seed, n_taken):
    rng = np.random.default_rng(seed)
    table, fields, rows = random_table(rng), random_fields(rng), rng.integers(0, 350, n_taken)
    ds = gb.Dataset(form(table), **fields, group=[100, 0, 250], free_raw_data=False, **OPTIONS)
    rows = rows[np.argsort(rows < 100, kind="stable")]  # in any order, but query by query
    sizes = [len(list(run)) for _, run in itertools.groupby(rows < 100)]
    expected = gb.Dataset(table[rows], **taken(fields, rows), group=sizes, reference=ds)
    assert_same(ds.subset(rows), expected)
    assert_array_equal(raw_of(ds.subset(rows)), table[rows])


def test_a_subset_takes_a_mask_and_has_fields_of_its_own():
    ds = gb.Dataset(X, range(6), group=[2, 4], feature_name=["a", "b"], enable_bundle=False)
    part = ds.subset(X[:, 0] > 1)
    assert (part.info.label.tolist(), part.info.group_ptr.tolist()) == ([1, 2, 3, 4, 5], [0, 1, 5])
    assert (part.feature_names, part._table.storage) == (("a", "b"), ds._table.storage)
    part.info.label = part.info.feature_names = None
    assert (len(ds.info.label), ds.feature_names) == (6, ("a", "b"))


@FORMS
@given(seed=SEEDS, cut=st.integers(3, 8))
def test_a_join_equals_the_dataset_of_all_columns(form, seed, cut):
    rng = np.random.default_rng(seed)
    table, fields = random_table(rng), random_fields(rng)
    whole = gb.Dataset(table, **fields, group=[50, 300], **OPTIONS)
    a = gb.Dataset(form(table[:, :cut]), fields["label"], free_raw_data=False, **OPTIONS)
    b = gb.Dataset(
        (form if seed % 2 else np.array)(table[:, cut:]), **fields | {"label": np.zeros(350)},
        group=[50, 300], free_raw_data=False, **OPTIONS | {"categorical_feature": []},
    )  # fmt: skip
    assert_same(a.add_features_from(b), whole)
    assert_array_equal(raw_of(a.add_features_from(b)), table)
    assert (a.n_features, a.info.weight) == (cut, None)


def test_a_join_numbers_the_features_of_an_unnamed_side():
    named, unnamed = gb.Dataset(X, feature_name=["a", "b"]), gb.Dataset(X)
    assert named.add_features_from(unnamed).feature_names == ("a", "b", "Column_2", "Column_3")
    assert unnamed.add_features_from(named).feature_names == ("Column_0", "Column_1", "a", "b")
    assert unnamed.add_features_from(unnamed).feature_names is None


def test_a_join_refuses_a_shared_name_and_other_rows():
    ds = gb.Dataset(X, feature_name=["a", "b"])
    with pytest.raises(ValueError, match=r"both .* named 'b'; set info\.feature_names"):
        ds.add_features_from(gb.Dataset(X, feature_name=["b", "c"]))
    with pytest.raises(ValueError, match="has 6 rows, but the other has 5"):
        ds.add_features_from(gb.Dataset(X[:5]))


def test_a_join_matches_later_frames_by_column_and_by_category():
    frame = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(list("aabbcc"))})
    a = gb.Dataset(frame[["x"]], feature_name=["renamed"], min_data_in_bin=1)
    both = a.add_features_from(gb.Dataset(frame[["c"]], min_data_in_bin=1))
    later = frame[["c", "x"]].assign(c=frame.c.cat.reorder_categories(list("cba")))
    assert_same(gb.Dataset(later, reference=both), both)
    assert_same(gb.Dataset(later, reference=both.subset([0])), both)


def test_two_frames_with_one_column_name_are_later_matched_by_feature_name():
    a, b = (gb.Dataset(pd.DataFrame({"x": X[:, j]}), feature_name=[f"x{j}"]) for j in (0, 1))
    both = a.add_features_from(b)
    assert_same(gb.Dataset(pd.DataFrame({"x1": X[:, 1], "x0": X[:, 0]}), reference=both), both)


def test_the_options_of_single_features_follow_them():
    a = gb.Dataset(X, X[:, 0], max_bin=4, forced_bins={1: [3.0]})
    b = gb.Dataset(X, max_bin_by_feature=[5, 6], forced_bins={0: [7.0]}, feature_pre_filter=True)
    both = a.add_features_from(b)
    options = {"max_bin_by_feature": [4, 4, 5, 6], "forced_bins": {1: [3.0], 2: [7.0]}}
    assert gb.Dataset(np.hstack([X, X]), reference=both, **options).check_align(both)
    with pytest.raises(ValueError, match="feature_pre_filter dropped features with 20"):
        gb.train({"min_data_in_leaf": 1}, both)


def test_a_join_keeps_raw_values_only_if_both_did():
    both = gb.Dataset(X, free_raw_data=False).add_features_from(gb.Dataset(X))
    with pytest.raises(ValueError, match="free_raw_data=False"):
        both.get_data()


def test_a_sparse_dataset_stays_small_in_a_subset_and_a_join():
    n = 20_000
    wide = csr_array(eye_array(n))
    ds = gb.Dataset(wide, min_data_in_bin=1, free_raw_data=False)
    ds.subset([0]).add_features_from(ds.subset([1]))  # compiles
    tracemalloc.start()
    both = ds.add_features_from(ds.subset(np.arange(n)[::-1]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert both.feature_bins(n).nonzero()[0].tolist() == [n - 1]
    assert peak < n * n // 4
