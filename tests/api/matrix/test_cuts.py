"""The three guarantees of the sketch, and cuts that the user gives."""

import numpy as np
import pytest
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from gbjit.api.matrix import survey
from tests.api.matrix.tables import CATEGORICAL, TYPES, mixed
from tests.oracles.quantiles import (
    as_sparse,
    assert_guarantees,
    feature_cuts,
    local_bins,
    stored_bins,
)

N_ROWS = 150_000  # more than two chunks
WEIGHTS = {
    "none": lambda rng, n: None,
    "whole": lambda rng, n: rng.integers(0, 4, n),
    "skewed": lambda rng, n: rng.lognormal(0, 3, n),
    "growing": lambda rng, n: np.geomspace(1e-8, 1e8, n),
    "shrinking": lambda rng, n: np.geomspace(1e8, 1e-8, n),
}


def shapes(rng, n):
    normal = rng.normal(size=n)
    ordered = np.sort(normal)
    return np.column_stack(
        [
            normal, ordered, ordered[::-1], normal.round(1), np.where(normal > 1, normal, 0),
            np.where(normal > 0.5, normal, np.nan), rng.standard_cauchy(n),
            np.arange(n) * (-1) ** np.arange(n), np.arange(n) % 1000, np.arange(n) // 700,
        ]
    ).astype(np.float32)  # fmt: skip


def in_batches(X, weights, n_batches, form):
    spans = np.array_split(np.arange(len(X)), n_batches)
    return [{"data": form(X[s]), "weight": None if weights is None else weights[s]} for s in spans]


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize(
    ("n_batches", "form", "max_bin"),
    [(1, np.asarray, 256), (1, as_sparse, 16), (300, np.asarray, 16), (7, as_sparse, 256)],
)
def test_the_guarantees_hold_on_large_data(weighting, n_batches, form, max_bin):
    rng = np.random.default_rng(0)
    X, weights = shapes(rng, N_ROWS), WEIGHTS[weighting](rng, N_ROWS)
    matrix = gb.QuantileDMatrix(in_batches(X, weights, n_batches, form), max_bin=max_bin)
    for j, column in enumerate(X.T):
        assert_guarantees(feature_cuts(matrix, j), column, weights, max_bin)
    assert len(feature_cuts(matrix, 0)) == max_bin


@pytest.mark.debug_modes
@given(
    st.integers(0, 2**32), st.integers(1, 120), st.integers(2, 9), st.integers(1, 4),
    st.sampled_from(["none", "whole"]), st.sampled_from([np.asarray, as_sparse]),
)  # fmt: skip
def test_the_guarantees_hold_on_small_data(
    monkeypatch, seed, n_rows, max_bin, n_batches, weighting, form
):
    monkeypatch.setattr(survey, "CHUNK_ROWS", 25)
    rng = np.random.default_rng(seed)
    sizes = max_bin, max_bin + 1, 2 * max_bin + 1, 2 * max_bin + 2, 100
    X, weights = (
        np.float32(rng.integers(0, sizes, (n_rows, 5)) - 3),
        WEIGHTS[weighting](rng, n_rows),
    )
    X[rng.random(X.shape) < 0.1] = -np.nan
    matrix = gb.QuantileDMatrix(in_batches(X, weights, n_batches, form), max_bin=max_bin)
    for j, column in enumerate(X.T):
        assert_guarantees(feature_cuts(matrix, j), column, weights, max_bin)
    assert_array_equal(stored_bins(matrix), local_bins(X, matrix))


def test_the_summary_stays_small_however_many_batches_come():
    seen, rng = survey.SketchBuilder(10, 16, 1), np.random.default_rng(0)
    for table in np.split(shapes(rng, 100_000), 1000):
        seen.add(gb.api.inputs.batches.read_table(table), np.float32("nan"), None)
    assert np.diff(seen.sketch.indptr).max() < 16 * 16


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float64, as_sparse])
def test_cuts_do_not_depend_on_the_threads(form, eager_threads):
    rng = np.random.default_rng(0)
    X, weights = form(shapes(rng, 70_000)), rng.random(70_000)
    one, three = (gb.QuantileDMatrix(X, weight=weights, n_threads=n) for n in (1, 3))
    assert_array_equal(one.get_quantile_cut()[1], three.get_quantile_cut()[1])


@pytest.mark.parametrize("weighting", ["none", "whole"])
def test_few_distinct_values_get_xgboosts_cuts(weighting):
    X = mixed().round(1)
    options = {"feature_types": TYPES, "weight": WEIGHTS[weighting](np.random.default_rng(0), 400)}
    ours = gb.QuantileDMatrix(X, **options)
    theirs = xgb.QuantileDMatrix(X, **options, enable_categorical=True)
    assert_array_equal(ours.get_quantile_cut()[0], theirs.get_quantile_cut()[0])
    for j in {*range(8)} - {4}:  # releases differ on a blank column
        own, expected = (feature_cuts(matrix, j, j in CATEGORICAL) for matrix in (ours, theirs))
        assert_array_equal(own[:-1], expected[:-1])
        assert_allclose(own[-1], expected[-1], rtol=2e-7, atol=2e-7)
    assert feature_cuts(ours, 4).tolist() == [np.float32(1e-5)]


@pytest.mark.parametrize("max_bin", [2, 16, 256, 1000])
@pytest.mark.parametrize("form", [np.asarray, as_sparse])
def test_xgboosts_cuts_give_its_bins(form, max_bin, n_threads):
    X = np.hstack([mixed(20_000), shapes(np.random.default_rng(0), 20_000)])
    options = {"feature_types": TYPES + ["q"] * 10, "max_bin": max_bin}
    theirs = xgb.QuantileDMatrix(X, **options, enable_categorical=True)
    cuts = theirs.get_quantile_cut()
    ours = gb.QuantileDMatrix(form(X), **options, cuts=cuts, n_threads=n_threads)
    assert_array_equal(stored_bins(ours, CATEGORICAL), stored_bins(theirs, CATEGORICAL))
    assert ours.nnz == theirs.num_nonmissing()


def test_hessians_and_group_weights_weight_the_cuts():
    X, rng = np.arange(90.0)[:, None], np.random.default_rng(0)
    hess, sizes, of_groups = rng.random(90), [10, 50, 30], np.array([9, 1, 2])
    dm, halves = gb.DMatrix(X, weight=np.arange(90)), np.split(np.arange(90), 2)
    for source, options, weights in (
        (dm, {}, np.arange(90)),
        (dm, {"hess": hess}, hess),
        ([X[h] for h in halves], {"hess": hess}, hess),
        (lambda: (X[h] for h in halves), {"weight": hess}, hess),
        ([{"data": X[h], "hess": hess[h]} for h in halves], {"weight": np.ones(90)}, hess),
        (X, {"group": sizes, "group_weight": of_groups}, of_groups.repeat(sizes)),
    ):
        matrix = gb.QuantileDMatrix(source, max_bin=50, **options)
        assert_guarantees(feature_cuts(matrix, 0), X[:, 0], weights, 50)
    dm.info.weight = hess  # nothing is cached
    assert_guarantees(feature_cuts(gb.QuantileDMatrix(dm, max_bin=50), 0), X[:, 0], hess, 50)


def test_a_row_without_weight_makes_no_cut_but_keeps_its_bin_and_category():
    X = [[1, 0], [2, 1], [9, 3]]
    matrix = gb.QuantileDMatrix(X, weight=[1, 1, 0], feature_types=["q", "c"])
    assert matrix.get_quantile_cut()[1].round(3).tolist() == [-np.inf, 2, 4, 0, 1, 2, 3]
    assert stored_bins(matrix, [1]).tolist() == [[0, 0], [1, 1], [1, 3]]


def test_extreme_values_are_cut_and_binned():
    most = np.finfo(np.float32).max
    X = np.array([-most, -1e-45, -0.0, 0.0, 1e-45, most], np.float32)[:, None]
    matrix = gb.QuantileDMatrix(X)
    assert feature_cuts(matrix, 0).tolist() == [*X[[1, 3, 4, 5], 0], np.inf]
    assert gb.Dataset(matrix).feature_bins(0).tolist() == [0, 1, 2, 2, 3, 4]
    again = gb.QuantileDMatrix(X, cuts=matrix.get_quantile_cut())
    assert_array_equal(stored_bins(again), stored_bins(matrix))


def test_thresholds_replace_some_features_cuts():
    X = [[17, 1, 5], [18, 2, 6], [40, 3, 7]]
    matrix = gb.QuantileDMatrix(X, feature_names=["age", "b", "c"], cuts={"age": [18, 99], 2: []})
    assert [feature_cuts(matrix, j).round(3).tolist() for j in range(3)] == [
        [18, 99, 198], [2, 3, 6], [14]
    ]  # fmt: skip
    assert stored_bins(matrix).tolist() == [[0, 0, 0], [1, 1, 0], [1, 2, 0]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_bin": 1}, ValueError, "max_bin must be between 2 and 65,534"),
        ({"hess": [1, -1]}, ValueError, "hess must not be negative, but row 1"),
        ({"hess": [1]}, ValueError, r"hess has shape \(1,\)"),
        ({"cuts": {0: [2, 1]}}, ValueError, "column 0 must increase as float32"),
        ({"cuts": {0: [1, 1 + 1e-12]}}, ValueError, "must increase as float32"),
        ({"cuts": {0: [np.nan]}}, ValueError, "finite cuts"),
        ({"cuts": {0: 1}}, ValueError, "must have 1 dimension"),
        ({"cuts": {1: [1]}}, ValueError, "column 1 is categorical"),
        ({"cuts": {2: [1]}}, IndexError, "feature 2 is out of range"),
        ({"cuts": 5}, TypeError, "cuts must be a dict"),
        ({"cuts": ([0, 2], [0, 1])}, ValueError, "must have 3 offsets"),
        ({"cuts": ([0, 1, 2], [0, 0])}, ValueError, "column 0 needs a lower bound and 1 to"),
        ({"cuts": ([0, 9, 3], [0, 1, 0])}, ValueError, "column 1 needs 1 to"),
        ({"cuts": ([0, 2, 4], [0, 1, 0, 2])}, ValueError, "column 1 must be its codes"),
        ({"cuts": ([0, 2, 3], [0, np.nan, 0])}, ValueError, "column 0 must increase"),
        ({"cuts": ([0, 2, 3], [0, 1, 0]), "hess": [1, 1]}, TypeError, "hess weights the search"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        gb.QuantileDMatrix([[1, 0], [2, 1]], feature_types=["q", "c"], **options)


def test_hess_must_come_with_every_batch_or_none():
    with pytest.raises(ValueError, match="in batch 1, only some of the batches have hess"):
        gb.QuantileDMatrix([{"data": np.eye(1), "hess": [1]}, np.eye(1)])
