"""Fields of a dataset that only some objectives and samples use."""

import warnings

import numpy as np
import pytest

import gbjit as gb


@pytest.fixture
def ranked():
    x = np.arange(60)
    return gb.Dataset(x[:, None], x // 20, group=[30, 30], position=x % 30)


def test_xendcg_refuses_positions_and_names_the_way_out(ranked):
    with pytest.raises(ValueError, match=r"bias of position.*ds\.info\.position = None"):
        gb.train({"objective": "xendcg"}, ranked, 1)
    ranked.info.position = None
    assert gb.train({"objective": "xendcg"}, ranked, 1).n_trees == 1


def test_positions_pass_where_lightgbm_has_no_use_for_them_either(ranked):
    with warnings.catch_warnings(action="error"):
        assert gb.train({"objective": "regression"}, ranked, 1).n_trees == 1
        ranked.info.position = np.full(60, 4)
        assert gb.train({"objective": "lambdarank"}, ranked, 1).n_trees == 1


def test_feature_weights_matter_only_if_they_differ_and_features_are_sampled(ds):
    sampled = {"colsample_bytree": 0.7}
    expected = [gb.train(params, ds, 2).predict(ds).tolist() for params in ({}, sampled)]
    ds.info.feature_weights = [2, 2, 2, 2]
    assert gb.train(sampled, ds, 2).predict(ds).tolist() == expected[1]
    ds.info.feature_weights = [1, 5, 1, 1]
    assert gb.train({}, ds, 2).predict(ds).tolist() == expected[0]
    assert gb.train(sampled, ds, 2).predict(ds).tolist() != expected[1]


def test_a_custom_objective_may_use_positions(ranked):
    def objective(scores, ds):
        return scores - ds.info.position, np.ones(60)

    with warnings.catch_warnings(action="error"):
        assert gb.train({"objective": objective, "verbosity": -1}, ranked, 1).n_trees == 1
