import warnings

import numpy as np
import pytest

import gbjit as gb


@pytest.fixture
def ranked():
    x = np.arange(60)
    return gb.Dataset(x[:, None], x // 20, group=[30, 30], position=x % 30)


@pytest.mark.parametrize("objective", ["lambdarank", "regression"])
def test_train_warns_that_positions_have_no_effect(ranked, objective):
    with pytest.warns(UserWarning, match="position has no effect") as caught:
        gb.train({"objective": objective, "verbosity": -1}, ranked, 1)
    assert caught[0].filename == __file__


def test_a_custom_objective_may_use_positions(ranked):
    def objective(scores, ds):
        return scores - ds.info.position, np.ones(60)

    with warnings.catch_warnings(action="error"):
        assert gb.train({"objective": objective, "verbosity": -1}, ranked, 1).n_trees == 1
