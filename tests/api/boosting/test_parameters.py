"""No parameter of LightGBM's is ignored: each takes effect, warns or raises."""

import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pytest
from lightgbm.basic import _ConfigAliases

import gbjit as gb
from gbjit.api.boosting.names import ALIASES, HARMLESS, REFUSED
from gbjit.api.boosting.parameters import BINNING
from tests.api.boosting.problems import small_set

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

THEIRS = _ConfigAliases._get_all_param_aliases()
BINARY, RANK = {"objective": "binary"}, {"objective": "lambdarank"}
BAG, GOSS = {"bagging_fraction": 0.5, "bagging_freq": 1}, {"boosting": "goss", "eta": 0.6}
STOP = {"early_stopping_round": 1, "eta": 0.6}
GROUPS, QUANTIZED = {"min_data_per_group": 5}, {"use_quantized_grad": True}
CLASSES, MONOTONE = {"objective": "multiclass", "num_class": 3}, {"mc": [1, 0, 0, 0, 0]}
DART = {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5}

# A value, and the other parameters that let it matter.
EFFECTS = {
    "objective": ("lambdarank", {}),
    "num_class": (4, {"objective": "multiclass", "num_class": 3}),
    "num_iterations": (2, {}),
    "learning_rate": (0.5, {}),
    "boost_from_average": (False, {}),
    "sigmoid": (2, BINARY),
    "is_unbalance": (True, BINARY),
    "scale_pos_weight": (2, BINARY),
    "label_gain": ([0, 1, 50], RANK),
    "lambdarank_truncation_level": (2, RANK),
    "lambdarank_norm": (False, RANK),
    "boosting": ("goss", {"eta": 0.6}),
    "data_sample_strategy": ("goss", {"eta": 0.6}),
    "top_rate": (0.5, GOSS),
    "other_rate": (0.5, GOSS),
    "bagging_fraction": (0.8, BAG),
    "bagging_freq": (2, BAG),
    "bagging_seed": (9, GOSS),
    "seed": (-9, BAG),
    "feature_fraction": (0.4, {}),
    "feature_fraction_seed": (9, {"feature_fraction": 0.4}),
    "use_quantized_grad": (True, {}),
    "num_grad_quant_bins": (16, QUANTIZED),
    "stochastic_rounding": (False, QUANTIZED),
    "quant_train_renew_leaf": (True, QUANTIZED),
    "metric": ("l1", {}),
    "eval_at": (7, RANK),
    "early_stopping_round": (1, {}),
    "early_stopping_min_delta": (9, STOP),
    "first_metric_only": (True, STOP | {"metric": ["l2", "ndcg"]}),
    "num_leaves": (3, {}),
    "max_depth": (2, {}),
    "min_data_in_leaf": (90, {}),
    "min_sum_hessian_in_leaf": (90, {}),
    "min_gain_to_split": (5, {}),
    "lambda_l1": (1, {}),
    "lambda_l2": (1, {}),
    "max_delta_step": (0.1, {}),
    "path_smooth": (9, {}),
    "monotone_constraints": ([-1, 0, 0, 0, 0], {}),
    "max_cat_to_onehot": (99, {}),
    "max_cat_threshold": (1, GROUPS),
    "min_data_per_group": (5, {}),
    "cat_smooth": (1, GROUPS),
    "cat_l2": (1, GROUPS),
    "reg_sqrt": (True, {}),
    "alpha": (0.2, {"objective": "huber"}),
    "fair_c": (3, {"objective": "fair"}),
    "poisson_max_delta_step": (0.2, {"objective": "poisson"}),
    "tweedie_variance_power": (1.1, {"objective": "tweedie"}),
    "objective_seed": (9, {"objective": "rank_xendcg"}),
    "lambdarank_position_bias_regularization": (9, RANK),
    "multi_error_top_k": (2, CLASSES | {"metric": "multi_error"}),
    "auc_mu_weights": ([0, 1, 9, 1, 0, 1, 1, 1, 0], CLASSES | {"metric": "auc_mu"}),
    "drop_rate": (0.9, DART),
    "skip_drop": (1, DART),
    "max_drop": (1, DART),
    "uniform_drop": (True, DART | {"max_drop": 1}),
    "xgboost_dart_mode": (True, DART),
    "drop_seed": (9, DART),
    "linear_tree": (True, {}),
    "linear_lambda": (9, {"linear_tree": True}),
    "pos_bagging_fraction": (0.5, BINARY | {"bagging_freq": 1}),
    "neg_bagging_fraction": (0.5, BINARY | {"bagging_freq": 1}),
    "bagging_by_query": (True, BAG),
    "extra_trees": (True, {}),
    "extra_seed": (9, {"extra_trees": True}),
    "feature_fraction_bynode": (0.5, {}),
    "interaction_constraints": ([[0, 1], [2]], {}),
    "monotone_constraints_method": ("advanced", MONOTONE),
    "monotone_penalty": (2, MONOTONE),
    "feature_contri": ([0.1, 1, 1, 1, 1], {}),
    "cegb_penalty_split": (0.1, {}),
    "cegb_tradeoff": (9, {"cegb_penalty_split": 0.01}),
    "cegb_penalty_feature_coupled": ([999, 0, 0, 0, 0], {}),
    "cegb_penalty_feature_lazy": ([9, 0, 0, 0, 0], {}),
    "forcedsplits_filename": (str(Path(__file__).parents[2] / "data/forced_splits.json"), {}),
}
# These change how training runs, and not what it gives.
RUNNING = {
    "device_type",
    "num_threads",
    "verbosity",
    "histogram_pool_size",
    "force_col_wise",
    "force_row_wise",
}


KEPT = {"free_raw_data": False}


def outcome(params):
    kind = "binary" if params.get("objective") == "binary" else "lambdarank"
    position = np.arange(600) % 20 if params.get("objective") == "lambdarank" else None
    ds = gb.Dataset(**small_set(kind), position=position, categorical_feature=[4], **KEPT)
    valid = gb.Dataset(**small_set(kind, 1), reference=ds, **KEPT)
    booster = gb.train(params, ds, None if "num_iterations" in params else 5, valid_sets=valid)
    return booster.predict(valid).tolist(), booster.best_iteration, booster.evals_result


@pytest.mark.parametrize("name", EFFECTS)
def test_a_parameter_takes_effect(name):
    value, others = EFFECTS[name]
    assert outcome(others | {name: value}) != outcome(others)


def test_aliases_are_exactly_lightgbms():
    assert {a: name for name in THEIRS for a in THEIRS[name] if a != name} == ALIASES


def test_each_of_lightgbms_parameters_is_of_one_kind():
    assert sorted([*EFFECTS, *BINNING, *RUNNING, *HARMLESS, *REFUSED]) == sorted(THEIRS)


def test_an_alias_acts_as_its_main_name_and_none_as_the_default():
    given = {"eta": 0.5, "shrinkage_rate": 0.5, "max_leaves": np.int8(4), "reg_alpha": None}
    assert outcome(given) == outcome({"learning_rate": 0.5, "num_leaves": 4})


@pytest.mark.parametrize("name", REFUSED)
def test_a_parameter_for_something_else_is_refused_by_name_unless_at_its_default(ds, name):
    for alias in THEIRS[name]:
        with pytest.raises(ValueError, match=f"the parameter '{alias}' cannot be 7: "):
            gb.train({alias: 7}, ds)
    assert gb.train({name: REFUSED[name][0]}, ds, 1).n_trees == 1


@pytest.mark.parametrize("name", sorted(HARMLESS))
def test_a_harmless_parameter_changes_neither_our_model_nor_lightgbms(name):
    fields, models = small_set("regression"), set()
    for value in (
        (3, 7) if name in ("local_listen_port", "metric_freq", "time_out", "top_k") else (0, 1)
    ):
        params = {name: value if value > 1 else bool(value), "verbose": -1, "num_threads": 1}
        assert outcome(params) == outcome({})
        theirs = lgb.train(params, lgb.Dataset(fields["X"], fields["label"]), 3)
        models.add(theirs.predict(fields["X"]).round(12).tobytes())
    assert len(models) == 1


def test_all_the_parameters_that_lightgbm_saves_are_accepted(table):
    trained = lgb.train({"verbose": -1}, lgb.Dataset(*table), 2)
    params = lgb.Booster(model_str=trained.model_to_string()).params
    assert len(params) > 90
    ds = gb.Dataset(*table, feature_pre_filter=True)
    ours = gb.train(params, ds, valid_sets=ds)
    np.testing.assert_allclose(ours.predict(table[0]), trained.predict(table[0]), atol=1e-12)


@pytest.mark.parametrize(
    "params",
    [
        {"bagging_fraction": 0.5},
        {"top_rate": 0.5},
        {"other_rate": 0.5},
        {"is_unbalance": True},
        {"scale_pos_weight": 2},
        {"sigmoid": 2},
        {"lambdarank_truncation_level": 2},
        {"lambdarank_norm": False},
        {"label_gain": [0, 1]},
        {"num_grad_quant_bins": 8},
        {"stochastic_rounding": False},
        {"quant_train_renew_leaf": True},
        {"early_stopping_min_delta": 1},
        {"first_metric_only": True},
        {"alpha": 0.5},
        {"fair_c": 2},
        {"poisson_max_delta_step": 1},
        {"tweedie_variance_power": 1.2},
        {"reg_sqrt": True, "objective": "huber"},
        {"drop_rate": 0.5},
        {"linear_lambda": 1},
        {"bagging_by_query": True},
        {"pos_bagging_fraction": 0.5, "bagging_freq": 1},
        {"aft_loss_distribution": "extreme"},
    ],
    ids=lambda params: next(iter(params)),
)
def test_a_parameter_that_cannot_take_effect_is_refused(ds, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} has no effect without .*; set"):
        gb.train(params, ds, 1)


@pytest.mark.parametrize(
    "params",
    [{"bagging_seed": 1}, {"feature_fraction_seed": 1}, {"eval_at": [3]}, {"metric": "l1"}],
)
def test_one_that_cannot_bear_on_the_model_warns_at_the_callers_line(ds, params):
    with pytest.warns(UserWarning, match=f"{next(iter(params))} has no effect without") as caught:
        gb.train(params, ds, 1)
    assert [warning.filename for warning in caught] == [__file__]


def test_feval_without_a_validation_set_warns(ds):
    with pytest.warns(UserWarning, match="feval has no effect without valid_sets"):
        gb.train({}, ds, 1, feval=max)


def test_defaults_and_a_general_seed_do_not_warn(ds):
    params = {"seed": 7, "bagging_freq": 0, "top_rate": 0.2, "metric": "none", "sigmoid": 1}
    assert gb.train(params, ds, 1).n_trees == 1
    assert gb.train({"bagging_freq": 5, "bagging_fraction": 1.0}, ds, 1).n_trees == 1


def test_rounds_that_equal_the_default_are_not_overruled(ds):
    with pytest.raises(ValueError, match="num_boost_round is 100, but params has 3"):
        gb.train({"num_trees": 3}, ds, 100)
    assert gb.train({"num_trees": 3}, ds, 3).n_trees == gb.train({"num_trees": 3}, ds).n_trees == 3
    assert gb.train({"num_leaves": 2}, ds).n_trees == 100


@pytest.mark.parametrize("name", EFFECTS)
def test_a_value_may_be_text_as_in_lightgbm(name):
    value, others = EFFECTS[name]
    params = others | {name: value}
    texts = {k: ",".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in params.items()}
    assert outcome(texts) == outcome(params)


def test_other_values_as_text():
    texts = {
        "eval_at": "1, 3",
        "mc": "(1,0,0,0,0)",
        "cat_feature": "4",
        "label_gain": ["0", "1", "9"],
    }
    texts |= {"max_bin": "255", "deterministic": "true", "lambdarank_norm": "-", "eta": "5e-1"}
    values = {"eval_at": [1, 3], "mc": [1, 0, 0, 0, 0], "label_gain": [0, 1, 9]}
    assert outcome(RANK | texts) == outcome(RANK | values | {"lambdarank_norm": False, "eta": 0.5})


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"num_leafs": 3}, ValueError, "'num_leafs' is unknown; did you mean 'num_leaves'"),
        ({"reg_lamda": 3}, ValueError, "did you mean 'lambda_l2'"),
        ({"metric": "auc_mu"}, ValueError, "does not fit num_class=1"),
        ({"drop_rate": 2}, ValueError, "must be from 0 to 1"),
        ({"monotone_penalty": 1}, ValueError, "no effect without monotone_constraints"),
        ({"cegb_tradeoff": 2}, ValueError, "no effect without cegb_penalty_split"),
        ({"feature_contri": [1]}, ValueError, "for each of the 4 features"),
        (GOSS | {"data_sample_strategy": "bagging"}, ValueError, "disagree"),
        ({"objective": max, "boost_from_average": True}, ValueError, "an objective of your own"),
        (RANK | {"label_gain": [0, 3, 1]}, ValueError, "label_gain must not fall"),
        ({"eval_at": "1,x"}, TypeError, "must be an integer, not 'x'"),
        ({"is_unbalance": "yes"}, TypeError, "must be True or False"),
        ({3: 3}, ValueError, "3 is unknown"),
        ({"eta": 0.1, "learning_rate": 0.2}, ValueError, "eta and learning_rate are one"),
        ({"objective": "binery"}, ValueError, "did you mean 'binary'"),
        ({"objective": 3}, TypeError, "objective must be a string"),
        ({"objective": "multiclass"}, ValueError, "needs num_class"),
        ({"objective": max, "num_class": 2**30}, ValueError, "num_class must be between"),
        ({"num_class": 3}, ValueError, "num_class must be 1"),
        ({"metric": "aucc"}, ValueError, "did you mean 'auc'"),
        ({"metric": [max]}, TypeError, "metric must be a string"),
        ({"metric": "multi_error"}, ValueError, "does not fit num_class=1"),
        ({"eval_at": []}, ValueError, "at least one position"),
        ({"eval_at": [0]}, ValueError, "eval_at must be between"),
        ({"boosting": "darts"}, ValueError, "did you mean 'dart'"),
        ({"learning_rate": 0}, ValueError, "must be above 0"),
        ({"learning_rate": np.nan}, ValueError, "must be finite"),
        ({"feature_fraction": 1.5}, ValueError, "at most 1"),
        ({"num_leaves": 1}, ValueError, "num_leaves must be between"),
        ({"num_leaves": "31.5"}, TypeError, "must be an integer"),
        ({"histogram_pool_size": "big"}, TypeError, "must be a number"),
        ({"n_estimators": 9}, ValueError, "num_boost_round is 2, but params has 9"),
        (GOSS | BAG, ValueError, "cannot be combined with bagging"),
        (GOSS | {"top_rate": 0.95}, ValueError, "add up to 1 or less"),
        (BINARY | {"is_unbalance": True, "scale_pos_weight": 2}, ValueError, "not both"),
        ([("eta", 1)], TypeError, "params must be a dict"),
    ],
)
def test_a_bad_parameter_is_refused(ds, params, error, message):
    with pytest.raises(error, match=message):
        gb.train(params, ds, 2)


@pytest.mark.parametrize("name", BINNING)
def test_a_binning_option_may_only_repeat_the_datasets(name, tmp_path):
    (tmp_path / "f.json").write_text(json.dumps([{"feature": 0, "bin_upper_bound": [0.5]}]))
    option = {
        name: {
            "max_bin_by_feature": [9] * 5,
            "use_missing": False,
            "zero_as_missing": True,
            "feature_pre_filter": True,
            "forcedbins_filename": tmp_path / "f.json",
            "categorical_feature": ["e"],
        }.get(name, 99)
    }
    fields = small_set("regression") | {"feature_name": list("abcde")}
    assert gb.train(option, gb.Dataset(**fields, **option), 1).n_trees == 1
    with pytest.raises(ValueError, match=f"{name} is .*give it to Dataset"):
        gb.train(option, gb.Dataset(**fields), 1)


def test_leaves_cannot_be_smaller_than_the_pre_filter_assumed(table):
    with pytest.raises(ValueError, match="feature_pre_filter dropped features with 20"):
        gb.train({"min_data_in_leaf": 5}, gb.Dataset(*table, feature_pre_filter=True))
