"""Labels that an objective or a metric would misread."""

import numpy as np
import pytest

import gbjit as gb
from gbjit.api.boosting import objectives
from gbjit.kernels.objectives import ranking
from tests.api.boosting.problems import small_set

X, Y = small_set("binary").values()
BINARY = {"objective": "binary"}
NOT_BINARY = {
    "3 and 7": 3 + 4 * Y,
    "0 and 2": 2 * Y,
    "smoothed": 0.05 + 0.9 * Y,
    "-1, 0 and 1": np.where(X[:, 3] > 0, Y, 2 * Y - 1),
    "one stray": np.append(Y[:-1], 0.5),
}


@pytest.mark.parametrize("name", NOT_BINARY)
def test_binary_objectives_and_metrics_need_two_plain_classes(name):
    good, bad = gb.Dataset(X, Y), gb.Dataset(X, NOT_BINARY[name])
    with pytest.raises(ValueError, match="binary objective needs labels of 0 and 1, or -1 and 1"):
        gb.train(BINARY, bad)
    for metric in "binary_logloss", "binary_error", "auc":
        with pytest.raises(ValueError, match=f"'valid_0', the metric {metric} needs labels of 0"):
            gb.train(BINARY | {"metric": metric}, good, valid_sets=bad)


def test_signs_and_booleans_give_the_model_of_zeros_and_ones():
    sets = [gb.Dataset(X, label) for label in (Y, 2 * Y - 1, Y > 0)]
    first, *others = (gb.train(BINARY, ds, 3, valid_sets=ds) for ds in sets)
    for other in others:
        assert (other.predict(X) == first.predict(X)).all()
        assert other.evals_result == first.evals_result


@pytest.mark.parametrize("fields", [{"label": 0 * Y}, {"label": Y | 1}, {"label": Y, "weight": Y}])
def test_auc_needs_both_classes(fields):
    with pytest.raises(ValueError, match="auc needs rows of both classes"):
        gb.train(BINARY | {"metric": "auc"}, gb.Dataset(X, Y), valid_sets=gb.Dataset(X, **fields))


def test_ndcg_needs_a_relevant_row():
    ds, valid = (gb.Dataset(X, label, group=[300, 300]) for label in (Y, 0 * Y))
    with pytest.raises(ValueError, match="ndcg needs a relevant row"):
        gb.train({"objective": "lambdarank"}, ds, valid_sets=valid)


@pytest.mark.parametrize(
    "params",
    [
        {"metric": "binary_logloss"},
        {"metric": "binary_error"},
        {"metric": "softmax", "num_class": 2},
    ],
)
def test_raw_scores_are_not_measured_as_probabilities(params):
    ds = gb.Dataset(X, Y)
    with pytest.raises(ValueError, match=r"needs probabilities.*feval"):
        gb.train(params | {"objective": max}, ds, valid_sets=ds)


def test_lambdarank_in_many_short_calls_gives_the_same_model(monkeypatch, n_threads):
    ds = gb.Dataset(**small_set("lambdarank") | {"group": [0, 5, 300, 0, 1, 94, 100, 100, 0]})
    params = {"objective": "lambdarank", "num_threads": n_threads}
    expected, calls = gb.train(params, ds, 2).predict(ds), []
    kernel = ranking.sum_pairs
    monkeypatch.setattr(objectives.ranking, "PAIRS_PER_THREAD", 500)
    monkeypatch.setattr(ranking, "sum_pairs", lambda *args, **kw: calls.append(kernel(*args, **kw)))
    assert (gb.train(params, ds, 2).predict(ds) == expected).all()
    assert len(calls) >= 60  # the query of 300 rows takes one for each of its 30 leading ranks
