"""Each example asserts the floor that the manual states for it."""

import importlib
from pkgutil import iter_modules

import numpy as np
import pytest
import xgboost as xgb
from scipy.stats import norm

import gbjit as gb
from examples import approx, exact_greedy, recipes
from examples.recipes import private
from tests.api.matrix.tables import label_of, mixed

EXAMPLES = [
    "own_booster", "variance_gain", "trees_in_prange", "exact_greedy", "approx",
    "prune_and_explain",
]  # fmt: skip
RECIPES = [f"recipes.{m.name}" for m in iter_modules(recipes.__path__) if m.name != "data"]


@pytest.mark.parametrize("name", EXAMPLES + RECIPES)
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


def test_a_private_models_splits_ignore_the_rows():
    (X, y), valid, _ = recipes.data.lateness(500)
    models = [private.fit(X[:n], y[:n], valid, 1.0, n_rounds=1, rng=0) for n in (3, 500)]
    assert models[0].trees[0].splits == models[1].trees[0].splits
    assert models[0].trees[0].n_leaves == 16


def test_the_privacy_account_bounds_the_exact_one():
    """Gaussian rounds compose to one, whose exact delta is known (Balle and Wang, 2018)."""
    epsilon, n_rounds = 1.0, 100
    mu = private.SENSITIVITY * n_rounds**0.5 / private.noise_for(epsilon, 1e-6, n_rounds)
    delta = norm.cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)
    assert 1e-9 < delta < 1e-6
