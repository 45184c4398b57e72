"""Workers that are processes of their own, on real flights and beside LightGBM."""

import dask.dataframe as dd
import lightgbm
import numpy as np
import pytest
from sklearn.metrics import log_loss

import gbjit as gb
from tests.api.boosting.problems import flight_sets
from tests.api.integrations.dask.clusters import assert_same_trees, started

pytestmark = pytest.mark.slow

PARAMS, N_ROUNDS = {"objective": "binary", "verbose": -1}, 20


@pytest.fixture(scope="module", params=[2, 3])
def processes(request):
    with started(request.param) as client:
        yield client


@pytest.fixture(scope="module")
def problem(flights):
    """The sets, the first one as Dask's, and one process's model."""
    train, test = flight_sets(flights, "binary", 5)
    frame = dd.from_pandas(train["X"].assign(late=train["label"]), npartitions=5)
    booster = gb.train(PARAMS, gb.Dataset(**train), N_ROUNDS)
    return train, test, (frame.drop(columns="late"), frame["late"]), booster


def test_a_row_split_has_the_loss_of_one_process(processes, problem):
    train, test, collections, alone = problem
    ds = gb.dask.Dataset(processes, *collections)
    assert len(ds.workers) == len(processes.nthreads())
    assert ds.bin_mappers == gb.Dataset(**train).bin_mappers
    booster = gb.dask.train(processes, PARAMS, ds, num_boost_round=N_ROUNDS)
    real = lightgbm.train(PARAMS, lightgbm.Dataset(train["X"], train["label"]), N_ROUNDS)
    for each in train, test:
        ours, *theirs = (
            log_loss(each["label"], model.predict(each["X"])) for model in (booster, alone, real)
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    predicted = gb.dask.predict(processes, booster, collections[0])
    assert np.array_equal(processes.compute(predicted).result(), booster.predict(train["X"]))


@pytest.mark.parametrize("federated", [False, True])
def test_a_column_split_has_the_trees_of_one_process(processes, problem, federated):
    *_, collections, alone = problem
    booster = gb.dask.train(
        processes, PARAMS, *collections, N_ROUNDS, data_split_mode="col", federated=federated
    )
    assert_same_trees(booster, alone)


def test_a_path_counts_from_the_clients_folder(processes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.eye(5), delimiter=",")
    assert gb.dask.Dataset(processes, "rows.csv").n_rows == 5
