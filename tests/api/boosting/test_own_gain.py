"""`train(gain=)`: a user's splits, with Newton steps in the leaves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.boosting.problems import OBJECTIVES, params_for, small_set
from tests.oracles.lightgbm_training import train_both


def newton_gain(left, right, parent, feature, params):
    """LightGBM's own, with params[0] for lambda_l2. Feature params[1] is barred."""
    if feature == params[1]:
        return -np.inf
    l2 = params[0]
    sides = left[0] ** 2 / (left[1] + l2) + right[0] ** 2 / (right[1] + l2)
    return sides - parent[0] ** 2 / (parent[1] + l2)


def train(ds, params, n_rounds=3, barred=-1):
    return gb.train(params, ds, n_rounds, gain=newton_gain, gain_params=[2, barred])


def test_lightgbms_gain_gives_lightgbms_model(table, ds):
    """Without a penalty: LightGBM drops a feature that gains nothing from a leaf's descendants."""
    _, theirs = train_both(*table, {}, 5)
    ours = gb.train({}, ds, 5, gain=newton_gain, gain_params=[0, -1])
    assert_allclose(ours.predict(table[0]), theirs.predict(table[0]), atol=1e-9)


def test_leaves_are_steps_on_the_bag(ds):
    """Only the first tree: tied thresholds may differ for rows outside the bag."""
    params = {"bagging_fraction": 0.7, "bagging_freq": 1}
    [tree] = gb.train(params, ds, 1, gain=newton_gain, gain_params=[0, -1]).trees
    assert_allclose(tree.leaf_values, gb.train(params, ds, 1).trees[0].leaf_values)


def test_a_split_must_exceed_the_least_gain(ds):
    few, many = (train(ds, {"min_gain_to_split": least}, 1).trees[0] for least in (30, 0))
    assert min(s.gain for _, s in few.splits) > 30 > min(s.gain for _, s in many.splits)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_gain_chooses_the_splits(objective):
    ds = gb.Dataset(**small_set(objective))
    assert train(ds, params_for(objective)).feature_importance()[0] > 0
    counts = train(ds, params_for(objective), barred=0).feature_importance()
    assert counts[0] == 0 < counts[1]


def test_penalties_act_on_the_leaves_alone(ds):
    params = {"lambda_l1": 3, "lambda_l2": 5, "max_delta_step": 1, "boost_from_average": False}
    [tree], [plain] = train(ds, params, 1).trees, train(ds, {"boost_from_average": False}, 1).trees
    assert tree.splits == plain.splits
    leaves = tree.apply(ds)
    sums, counts = np.bincount(leaves, ds.info.label), np.bincount(leaves)
    steps = np.clip(np.sign(sums) * np.maximum(abs(sums) - 3, 0) / (counts + 5), -1, 1)
    assert_allclose(tree.leaf_values, 0.1 * steps, atol=1e-12)
    assert counts.min() >= 20


def test_an_empty_oblivious_leaf_is_zero(ds):
    params = {"grow_policy": "oblivious", "num_leaves": 256, "min_data_in_leaf": 0}
    for tree in train(ds, params).trees:
        is_empty = np.bincount(tree.apply(ds), minlength=tree.n_leaves) == 0
        assert is_empty.any()
        assert_array_equal(tree.leaf_values[is_empty], 0)


@pytest.mark.parametrize("renew", [False, True])
def test_quantized_gradients(table, ds, renew):
    params = {"use_quantized_grad": True, "quant_train_renew_leaf": renew, "lambda_l2": 2}
    expected = gb.train(params | {"num_leaves": 3}, ds, 1).predict(table[0])
    assert_allclose(train(ds, params | {"num_leaves": 3}, 1).predict(table[0]), expected)


@pytest.mark.parametrize(
    "params",
    [
        {"min_sum_hessian_in_leaf": 1},
        {"path_smooth": 1},
        {"cat_l2": 1},
    ],
)
def test_a_rule_that_cannot_apply_is_refused(ds, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} .* do not apply with a gain"):
        train(ds, params)


def test_gain_params_need_a_gain(ds):
    with pytest.raises(ValueError, match="need a gain of your own"):
        gb.train({}, ds, gain_params=[1])
