"""The number of threads changes no bit."""

import pickle

import pytest

import gbjit as gb
from gbjit.api.trees import forest
from gbjit.kernels.jit.threads import threads_for
from tests.api.boosting.problems import OBJECTIVES, flight_sets, params_for, small_set

SAMPLING = {
    "all rows": {},
    "bagging": {"bagging_fraction": 0.6, "bagging_freq": 1, "feature_fraction": 0.8},
    "goss": {"data_sample_strategy": "goss", "learning_rate": 0.5},
}


def outcome(ds, X, params, n_threads):
    booster = gb.train(params, ds, 4, valid_sets=ds, n_threads=n_threads)
    sums = [tree.leaf_stats.tobytes() for tree in booster.trees]
    return booster.predict(X).tobytes(), sums, booster.evals_result


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_flights_give_the_same_bits_on_any_threads(flights, objective):
    fields = flight_sets(flights, objective, 3)[0]
    ds = gb.Dataset(**fields)
    assert threads_for(ds.n_rows, 3) > 1
    for sampling in SAMPLING.values():
        params = params_for(objective) | sampling | {"num_leaves": 8}
        one, two, three = (outcome(ds, ds, params, n) for n in (1, 2, 3))
        assert one == two == three


@pytest.mark.parametrize("sampling", SAMPLING)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_so_do_weighted_rows_in_tiny_blocks(eager_threads, objective, sampling):
    fields = small_set(objective, n_rows=1100, weighted=True)
    if objective == "lambdarank":
        fields["group"] = [0, 1000, 0, 99, 1, 0]
    ds, params = gb.Dataset(**fields), params_for(objective) | SAMPLING[sampling]
    one, three = (outcome(ds, fields["X"], params | {"num_leaves": 6}, n) for n in (1, 3))
    assert one == three


@pytest.mark.parametrize(
    ("of_dataset", "parameter", "argument"), [(1, 0, None), (1, -1, None), (2, 1, None), (2, 2, 1)]
)
def test_predict_keeps_the_thread_limit_of_training(
    table, monkeypatch, of_dataset, parameter, argument
):
    ds = gb.Dataset(*table, n_threads=of_dataset)
    booster = gb.train({"num_threads": parameter}, ds, 1, n_threads=argument)
    used, original = [], forest.Forest.add
    monkeypatch.setattr(forest.Forest, "add", lambda *a: used.append(a[-1]) or original(*a))
    booster.predict(ds)
    pickle.loads(pickle.dumps(booster)).predict(ds)
    booster.predict(ds, n_threads=2)
    assert used == [1, 1, 2]
