import numpy as np

import gbjit as gb
from gbjit import plot
from tests.api.integrations.plot.drawn import words


def test_curves_are_the_metric_after_each_round(table, ax):
    X, y = table[0][["size"]], table[1]
    train = gb.Dataset(X[:300], y[:300])
    sets = [train, gb.Dataset(X[300:], y[300:], reference=train)]
    params = {"metric": ["l2", "l1"], "early_stopping_round": 3, "learning_rate": 0.3}
    booster = gb.train(params, train, valid_sets=sets)
    assert plot.learning_curves(booster, "l1", ax=ax) is ax
    best = booster.best_iteration
    errors = [abs(booster.predict(X, num_iteration=i + 1) - y)[300:].mean() for i in range(best)]
    np.testing.assert_allclose(ax.lines[1].get_ydata()[:best], errors, rtol=1e-6)
    assert ax.lines[1].get_xdata().tolist() == list(range(1, best + 4))
    assert list(ax.lines[2].get_xdata()) == [best, best]
    assert words(ax.get_legend().texts) == ["training", "valid_1", f"best round: {best}"]
    assert plot.learning_curves(booster).get_ylabel() == "l2"


def test_sets_without_the_metric_are_skipped_and_many_are_cut(ax):
    results = {"other": {"auc": [1]}} | {f"fold {i}": {"loss": [i]} for i in range(12)}
    plot.learning_curves(results, "loss", ax=ax)
    assert [line.get_ydata()[0] for line in ax.lines] == list(range(10))
    assert ax.get_title("left") == "the first 10 of 12 sets"
