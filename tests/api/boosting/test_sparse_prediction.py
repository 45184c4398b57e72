"""Sparse rows, and datasets read in chunks, reach the leaves that dense rows reach."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.trees import forest


@pytest.fixture(scope="module", params=[False, True], ids=["nan", "zero_as_missing"])
def trained(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 7)) * (rng.random((900, 7)) < [0, 0.3, 1, 0.6, 0.2, 0.9, 0.5])
    X[:, 3], X[:, 5] = abs(4 * X[:, 3]).round(), X[:, 5] != 0
    label = np.digitize(X[:, [1, 2, 4, 5]].sum(axis=1) + X[:, 3] % 2, [0.8, 1.8])
    X[rng.random(X.shape) < 0.05] = np.nan
    options = {"max_bin": 400, "min_data_in_bin": 1, "zero_as_missing": request.param}
    ds = gb.Dataset(X, label, categorical_feature=[3], **options)
    booster = gb.train({"objective": "multiclass", "num_class": 3}, ds, 3)
    assert booster.feature_importance()[1:6].all()
    return X, ds, booster


@pytest.fixture(autouse=True, params=[1, 1 << 23], ids=["chunks", "whole"])
def chunk_cells(request, monkeypatch):
    monkeypatch.setattr(forest, "CHUNK_CELLS", request.param)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dataset"])
def test_predictions_equal_those_for_the_dense_array(trained, form, n_threads):
    X, ds, booster = trained
    other, tree = ds if form == "dataset" else sp.csr_array(X).asformat(form), booster.trees[0]
    for call in booster.predict, tree.predict, tree.apply:
        assert_array_equal(call(other, n_threads=n_threads), call(X), strict=True)
    assert_array_equal(booster.predict(other, pred_leaf=True), booster.predict(X, pred_leaf=True))


@pytest.mark.parametrize("n_rows", [0, 1, 100])
def test_no_entries_no_splits_and_no_trees(trained, n_rows):
    _, ds, booster = trained
    X = sp.csr_array((n_rows, 7))
    for model in booster, gb.Tree(ds), gb.Booster(base_score=2):
        assert_array_equal(model.predict(X), model.predict(X.toarray()), strict=True)


def test_faults_are_named(trained):
    X, _, booster = trained
    with pytest.raises(ValueError, match="6 columns, but the reference has 7"):
        booster.predict(sp.csr_array(X[:, :6]))
    X = X.copy()
    X[700, 3] = 0.5
    with pytest.raises(ValueError, match=r"row 700, column 3 holds 0\.5"):
        booster.predict(sp.csr_array(X))


@pytest.mark.debug_modes
def test_a_few_rows_are_read_as_many_are(trained):
    X, _, booster = trained
    few, expected = sp.csr_array(X[:9]), booster.predict(X)[:9]
    assert_array_equal(booster.predict(few), expected)
    halves = np.repeat(few.data / 2, 2), few.indices.repeat(2), 2 * few.indptr
    assert_array_equal(booster.predict(sp.csr_array(halves, few.shape)), expected)
    for name, value in ("indices", 7), ("indices", -1), ("indptr", 999):
        corrupt = few.copy()
        getattr(corrupt, name)[1] = value
        with pytest.raises(ValueError, match="X is corrupt"):
            booster.predict(corrupt)
    X = X[:9].copy()
    X[4, 3] = 0.5
    for rows in X, sp.csr_array(X):
        with pytest.raises(ValueError, match=r"row 4, column 3 holds 0\.5"):
            booster.predict(rows)
