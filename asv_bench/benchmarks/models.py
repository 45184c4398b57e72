"""Predicting with trained models, explaining them and loading them."""

import tempfile
from functools import cache, partial
from pathlib import Path

import gbjit as gb

from . import jobs, measured, workloads


@cache
def dense(n_threads=None):
    return workloads.trained(*workloads.labelled(100_000, 28), jobs.N_ROUNDS, n_threads)


def flights(n_threads=None):
    return workloads.trained(*workloads.flights(), jobs.N_ROUNDS, n_threads)


def long(n_threads=None):
    """2,000 trees of 31 leaves."""
    params = {"num_leaves": 31, "learning_rate": 0.01}
    return workloads.trained(*workloads.labelled(10_000, 28), 20 * jobs.N_ROUNDS, n_threads, params)


def rows(n_rows):
    return workloads.labelled(n_rows, 28, seed=1)[0]


class Predict(measured.Measured):
    param_names, params = ("table", "n_rows"), (["array", "flights"], [1, 100, 10_000, 1_000_000])

    def prepare(self, table, n_rows):
        if table == "array":
            return partial(dense().predict, rows(n_rows))
        return partial(flights().predict, workloads.flights()[0][:n_rows])


class Explain(measured.Measured):
    param_names, params = ("option",), (["pred_contrib", "pred_interactions"],)

    def prepare(self, option):
        return partial(
            dense().predict, rows(2_000 if option == "pred_contrib" else 200), **{option: True}
        )


class Load(measured.Measured):
    param_names, params = ("format",), (["gbjit", "lightgbm", "xgboost"],)

    def prepare(self, format):
        self.folder = tempfile.TemporaryDirectory()
        long().save(path := Path(self.folder.name, "model"), format=format)
        read = gb.Booster.load if format == "gbjit" else getattr(gb.Booster, f"from_{format}")
        return partial(read, path)

    def teardown(self, format):
        self.folder.cleanup()
