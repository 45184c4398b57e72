"""Settings that could have no effect. LightGBM lets them pass, and trains another model."""

from collections.abc import Collection

from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.notices import notify

_WITH_SQRT = "regression", "regression_l1", "fair", "quantile", "mape"


def check_parameters(p: Parameters, given: Collection[str], has_valid_sets: bool) -> None:
    """Refuse those that ask for another model, and warn of those that cannot bear on it."""
    is_logistic, ranks = p.objective in ("binary", "multiclassova"), p.objective == "lambdarank"
    losses, is_dart = (
        {p.objective if isinstance(p.objective, str) else "", *p.metric},
        p.boosting == "dart",
    )
    has_ndcg, has_freq = "ndcg" in p.metric, p.bagging_freq > 0
    of_the_model = [
        (
            "bagging_fraction pos_bagging_fraction neg_bagging_fraction",
            has_freq,
            "bagging_freq (subsample_freq) of 1 or more",
        ),
        (
            "pos_bagging_fraction neg_bagging_fraction",
            p.objective == "binary",
            "the binary objective",
        ),
        ("bagging_by_query", p.uses_bagging, "bagging_fraction and bagging_freq"),
        ("drop_rate skip_drop max_drop uniform_drop xgboost_dart_mode", is_dart, 'boosting="dart"'),
        ("linear_lambda", p.linear_tree, "linear_tree=True"),
        ("reg_sqrt", p.objective in _WITH_SQRT, f"one of the objectives {', '.join(_WITH_SQRT)}"),
        (
            "alpha",
            bool(losses & {"huber", "quantile"}),
            "the objective or metric huber or quantile",
        ),
        ("fair_c", "fair" in losses, "the objective or metric fair"),
        ("poisson_max_delta_step", p.objective == "poisson", "the poisson objective"),
        ("tweedie_variance_power", "tweedie" in losses, "the objective or metric tweedie"),
        (
            "aft_loss_distribution aft_loss_distribution_scale",
            bool(losses & {"survival:aft", "aft-nloglik"}),
            "the objective survival:aft or its metric",
        ),
        ("top_rate other_rate", p.uses_goss, 'data_sample_strategy="goss"'),
        (
            "num_grad_quant_bins stochastic_rounding quant_train_renew_leaf",
            p.use_quantized_grad,
            "use_quantized_grad=True",
        ),
        ("is_unbalance scale_pos_weight", is_logistic, "the binary objective, or multiclassova"),
        (
            "sigmoid",
            is_logistic or ranks,
            "the binary or the lambdarank objective, or multiclassova",
        ),
        (
            "lambdarank_truncation_level lambdarank_norm lambdarank_position_bias_regularization",
            ranks,
            "the lambdarank objective",
        ),
        ("label_gain", ranks or has_ndcg, "the lambdarank objective or the metric ndcg"),
        (
            "early_stopping_min_delta first_metric_only",
            p.early_stopping_round > 0,
            "early_stopping_round",
        ),
    ]
    for message in _idle(p, given, of_the_model):
        raise ValueError(f"{message}; set that too, or leave it out")
    if "data_sample_strategy" in given and p.uses_goss and p.data_sample_strategy != "goss":
        raise ValueError('boosting="goss" and data_sample_strategy="bagging" disagree; give one')
    if "boost_from_average" in given and p.boost_from_average and callable(p.objective):
        raise ValueError(
            "boost_from_average has no effect with an objective of your own, whose scores start "
            "at zero; give the dataset an init_score, or leave it out"
        )
    others = [
        ("bagging_seed", p.uses_bagging or p.uses_goss, "bagging or GOSS"),
        ("feature_fraction_seed", p.feature_fraction < 1, "feature_fraction below 1"),
        ("drop_seed", is_dart, 'boosting="dart"'),
        ("objective_seed", p.objective == "rank_xendcg", "the rank_xendcg objective"),
        ("learning_rate", p.boosting != "rf" or p.uses_goss, 'boosting="gbdt" or "dart", or GOSS'),
        (
            "eval_at",
            bool(losses & {"ndcg", "map"}) and has_valid_sets,
            "the metric ndcg or map, and valid_sets",
        ),
        ("multi_error_top_k", "multi_error" in losses, "the metric multi_error"),
        ("auc_mu_weights", "auc_mu" in losses, "the metric auc_mu"),
        ("metric", has_valid_sets, "valid_sets"),
    ]
    for message in _idle(p, given, others):
        notify(message)


def _idle(p: Parameters, given: Collection[str], needs: list[tuple[str, bool, str]]) -> list[str]:
    """A parameter at its default asks for nothing."""
    return [
        f"{name} has no effect without {need}"
        for names, is_met, need in needs
        for name in names.split()
        if name in given and not is_met and getattr(p, name) != getattr(Parameters, name)
    ]
