"""Settings that could have no effect. LightGBM lets them pass, and trains another model."""

from collections.abc import Collection

import numpy as np

from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.notices import notify
from gbjit.api.inputs.meta_info import MetaInfo


def check_parameters(p: Parameters, given: Collection[str], has_valid_sets: bool) -> None:
    """Refuse those that ask for another model, and warn of those that cannot bear on it."""
    is_binary, ranks = p.objective == "binary", p.objective == "lambdarank"
    has_ndcg = "ndcg" in p.metric
    of_the_model = [
        ("bagging_fraction", p.bagging_freq > 0, "bagging_freq (subsample_freq) of 1 or more"),
        ("top_rate other_rate", p.uses_goss, 'data_sample_strategy="goss"'),
        (
            "num_grad_quant_bins stochastic_rounding quant_train_renew_leaf",
            p.use_quantized_grad,
            "use_quantized_grad=True",
        ),
        ("is_unbalance scale_pos_weight", is_binary, "the binary objective"),
        ("sigmoid", is_binary or ranks, "the binary or the lambdarank objective"),
        ("lambdarank_truncation_level lambdarank_norm", ranks, "the lambdarank objective"),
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
        ("eval_at", has_ndcg and has_valid_sets, "the metric ndcg and valid_sets"),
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


def check_fields(info: MetaInfo, p: Parameters) -> None:
    """Refuse the fields of a training set that LightGBM or XGBoost would use, and we cannot."""
    if p.objective == "lambdarank" and _varies(info.position):
        raise ValueError(
            "lambdarank cannot correct for the bias of position; use it in an objective of your "
            "own, or train without it: ds.info.position = None"
        )
    if p.feature_fraction < 1 and _varies(info.feature_weights):
        raise ValueError(
            "feature_fraction samples features evenly, not by feature_weights; draw your own for "
            "TreeGrower.grow(features=), or train without them: ds.info.feature_weights = None"
        )


def _varies(values: np.ndarray | None) -> bool:
    return values is not None and bool((values != values[:1]).any())
