"""Each example asserts the floor that the manual states for it."""

import importlib

import numpy as np
import pytest
import xgboost as xgb

import gbjit as gb
from examples import approx, exact_greedy
from tests.api.matrix.tables import label_of, mixed

EXAMPLES = [
    "own_booster", "variance_gain", "multi_output", "uplift_forest", "noisy_histograms",
    "trees_in_prange", "exact_greedy", "approx", "prune_and_explain",
]  # fmt: skip


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_reaches_its_floor_and_reports_it(name, capsys):
    importlib.import_module(f"examples.{name}").main()
    assert capsys.readouterr().out


def exact_scores(dm):
    [tree], [columns] = exact_greedy.boost(dm, 1, max_depth=3), dm.get_column_batches()
    return exact_greedy.predict(tree, columns)


def approx_scores(dm):
    return approx.boost(dm, 1, max_depth=3).predict(dm, raw_score=True)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("method", "ours"), [("exact", exact_scores), ("approx", approx_scores)])
def test_the_first_tree_is_xgboosts(method, ours, seed):
    X = mixed(3000, seed).round()
    y = label_of(X, seed)
    params = {"objective": "binary:logistic", "base_score": 0.5, "max_depth": 3, "max_bin": 16}
    theirs = xgb.train(params | {"tree_method": method}, xgb.DMatrix(X, y), 1)
    expected = theirs.predict(xgb.DMatrix(X), output_margin=True)
    np.testing.assert_allclose(ours(gb.DMatrix(X, y)), expected, atol=1e-6)
    assert len(np.unique(expected)) > 4  # so it has a third level
