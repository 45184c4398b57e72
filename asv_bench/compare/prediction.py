"""Prediction, explanation and loading. LightGBM and XGBoost get our very trees, as exports."""

import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import lightgbm as lgb
import numpy as np
import scipy.sparse
import xgboost as xgb

import gbjit as gb
from asv_bench.benchmarks import jobs, models, workloads
from asv_bench.compare import peers
from asv_bench.compare.timing import Contest

XGBOOST = f"XGBoost {xgb.__version__}"


def _agreed(name, ours, others, target, tolerance=1e-12):
    expected = ours()
    for call in others.values():
        found = np.reshape(call(), np.shape(expected))
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    return Contest(name, ours, others, target)


def _in_turn(predict, parts):
    """Other rows in each call, or the processor would learn a peer's branches."""
    return lambda: [predict(part) for part in parts]


def _lightgbm(booster, n_threads):
    return partial(booster.to_lightgbm().predict, num_threads=n_threads)


def _xgboost(booster, n_threads):
    model = booster.to_xgboost()
    model.set_param("nthread", n_threads)
    return model


def predict(n_threads):
    booster, X = models.dense(n_threads), models.rows(1_000_000)
    flights, frame = models.flights(n_threads), workloads.flights()[0]
    sparse = scipy.sparse.csr_matrix(X[:100])
    for name, model, parts, target in [
        ("100 calls of 1 row", booster, [X[i : i + 1] for i in range(100)], 3),
        ("100 calls of 1 sparse row", booster, [sparse[i : i + 1] for i in range(100)], None),
        ("10 calls of 1 flight", flights, [frame[i : i + 1] for i in range(0, 1000, 100)], 3),
        ("10 calls of 100 rows", booster, np.split(X[:1000], 10), 5),
        ("10k rows", booster, [X[:10_000]], 10),
        ("300k flights", flights, [frame[:300_000]], 5),
    ]:
        theirs = {"LightGBM": _in_turn(_lightgbm(model, n_threads), parts)}
        yield _agreed(f"predict, {name}", _in_turn(model.predict, parts), theirs, target)

    ours, theirs = (
        partial(booster.predict, X),
        partial(_xgboost(booster, n_threads).inplace_predict, X),
    )
    yield _agreed("predict, 1M x 28", ours, {"XGBoost": theirs}, 10, 1e-5)


def predict_others(n_threads):
    """Beside the libraries of the bench extra."""
    booster, X = models.dense(n_threads), models.rows(1_000_000)
    ours = partial(booster.predict, X)
    if not peers.is_missing("oneDAL"):
        ours()  # starts our pool, which would otherwise take to oneDAL's TBB
        module = import_module("daal4py")
        module.daalinit(n_threads)
        model = module.mb.convert_model(_xgboost(booster, n_threads))
        theirs = {"oneDAL": lambda: model.predict_proba(X)[:, 1]}
        yield _agreed("predict, 1M x 28, beside oneDAL", ours, theirs, 4, 1e-5)
    if not peers.is_missing("CatBoost"):  # its own trees, of the same shape
        data, params = jobs.normal(100_000), jobs.DEFAULTS | jobs.OBLIVIOUS
        oblivious = workloads.trained(data.X, data.y, jobs.N_ROUNDS, n_threads, params)
        theirs = peers.catboost(import_module("catboost"), params, data, n_threads)
        calls = partial(oblivious.predict, X), {"CatBoost": partial(theirs, X)}
        yield Contest("predict, 1M x 28, oblivious", *calls, 1.2)


def explain(n_threads):
    booster, X = (
        models.dense(n_threads),
        models.rows(2_000)[: 2_000 if workloads.SCALE >= 1 else 50],
    )
    model = _xgboost(booster, n_threads)
    # Before 3.3 XGBoost has a slower method, which the targets are not about.
    is_recent = tuple(map(int, xgb.__version__.split(".")[:2])) >= (3, 3)

    ours = partial(booster.predict, X, pred_contrib=True)
    theirs = {"LightGBM": partial(_lightgbm(booster, n_threads), X, pred_contrib=True)}
    yield _agreed("SHAP values, 2,000 rows", ours, theirs, 12, 1e-9)
    theirs = {XGBOOST: lambda: model.predict(xgb.DMatrix(X), pred_contribs=True)}
    yield _agreed("SHAP values, 2,000 rows, XGBoost", ours, theirs, 3 if is_recent else None, 1e-5)

    few = X[: len(X) // 10]
    ours = partial(booster.predict, few, pred_interactions=True)
    theirs = {XGBOOST: lambda: model.predict(xgb.DMatrix(few), pred_interactions=True)}
    yield _agreed("SHAP interactions, 200 rows", ours, theirs, 2 if is_recent else None, 1e-4)


def load(n_threads):
    booster = models.long(n_threads)
    with tempfile.TemporaryDirectory() as folder:
        own, text = Path(folder, "model.json"), Path(folder, "model.txt")
        booster.save(own)
        booster.to_lightgbm().save_model(text)  # with the sizes that let it read trees in parallel
        theirs = {"LightGBM": partial(lgb.Booster, model_file=text)}
        row = models.rows(2_000)[:1]
        assert gb.Booster.load(own).predict(row) == booster.predict(row)
        yield Contest("load, 2,000 trees", partial(gb.Booster.load, own), theirs, 1)
        yield Contest("import, 2,000 trees", partial(gb.Booster.from_lightgbm, text), theirs, None)


FAMILIES = predict, predict_others, explain, load
