"""Compiling ahead of time, by doing on made-up data what most programs do."""

from typing import Any

import numpy as np

from gbjit.api.boosting.training import train
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset

# Small and large tables take different kernels, and so do the small and large leaves of these.
_SIZES = 20_000, 150_000
_N_FEATURES = 28  # enough bins for the search to use threads
_QUERY_ROWS = 10
_SETTINGS: list[dict[str, Any]] = [
    {"objective": "regression"},
    {"objective": "multiclass", "num_class": 2},
    {"objective": "lambdarank"},
    {"objective": "binary"},
    {"objective": "binary", "bagging_fraction": 0.8, "bagging_freq": 1},
]


def warm_up(*, n_threads: int | None = None) -> None:
    """Compile the kernels that training and prediction on dense tables use, or load them.

    Call it when building an image, or on each worker of a cluster, so that no job waits for the
    compiler. It covers float32 and float64 features, missing values, categories, weights,
    bagging and the built-in objectives. Anything else still compiles on first use.

    Parameters
    ----------
    n_threads : int, optional
        With 1, the parallel kernels are left out.
    """
    rng = np.random.default_rng(0)
    for threads in {1, resolve_threads(n_threads)}:
        for n_rows in _SIZES:
            X = rng.random((n_rows, _N_FEATURES))
            _train_and_predict(X, threads)
            X[:, 0], X[:, 1], X[::9, 2] = np.floor(5 * X[:, 0]), np.floor(50 * X[:, 1]), np.nan
            _train_and_predict(
                X.astype(np.float32), threads, categorical_feature=[1], weight=X[:, 3]
            )


def _train_and_predict(X: Array, n_threads: int, **options: Any) -> None:
    label, group = X[:, 3:].mean(axis=1) > 0.5, np.full(len(X) // _QUERY_ROWS, _QUERY_ROWS)
    ds = Dataset(X, label, group=group, n_threads=n_threads, **options)
    for params in _SETTINGS:
        booster = train({"num_leaves": 127, "verbose": -1} | params, ds, 1, valid_sets=[ds])
        booster.predict(X)
    by_column = np.asfortranarray(X)  # as frames often come
    booster.predict(by_column)
    Dataset(by_column, n_threads=n_threads, **options)
