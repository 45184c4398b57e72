"""Parameters that cannot go together."""

import numpy as np

from gbjit.api.boosting.parameters import Parameters


def check_parameters(p: Parameters) -> None:
    _check_objective(p)
    _check_metrics(p)
    _check_sampling(p)
    if p.linear_tree and _is_monotone(p):
        raise ValueError(
            "linear_tree cannot be combined with monotone_constraints: slopes break them"
        )
    if p.linear_tree and p.objective == "regression_l1":
        raise ValueError("linear_tree cannot be combined with the objective regression_l1")
    if p.device_type != "cpu":
        refuse_cpu_parts(p, "training on CUDA")


def refuse_cpu_parts(p: Parameters, place: str) -> None:
    """Those that need the bins, the scores and the trees in one process's memory."""
    for part, is_used in {
        "linear_tree": p.linear_tree,
        f'boosting="{p.boosting}"': p.boosting in ("dart", "rf"),
        "bagging_by_query": p.bagging_by_query,
        "pos_bagging_fraction or neg_bagging_fraction": p.bags_by_class,
    }.items():
        if is_used:
            raise ValueError(f"{part} cannot be combined with {place}")


def _is_monotone(p: Parameters) -> bool:
    given = p.grower.get("monotone_constraints", ())
    return bool(np.any(list(given.values()) if isinstance(given, dict) else given))


def _check_objective(p: Parameters) -> None:
    has_classes = p.objective in ("multiclass", "multiclassova")
    if has_classes and p.num_class < 2:
        raise ValueError(f"the {p.objective} objective needs num_class, of 2 or more")
    if p.num_class > 1 and not (has_classes or callable(p.objective)):
        raise ValueError(f"num_class must be 1 for the {p.objective} objective")
    if p.alpha >= 1 and "quantile" in (p.objective, *p.metric):
        raise ValueError(f"alpha must be below 1 for a quantile, not {p.alpha:g}")
    if p.tweedie_variance_power == 2:
        raise ValueError("tweedie_variance_power must be below 2; at 2, the objective is gamma")
    if (np.diff(p.label_gain) < 0).any():
        raise ValueError(
            "label_gain must not fall, as a greater label ranks first; relabel the rows"
        )
    if p.is_unbalance and p.scale_pos_weight != 1:
        raise ValueError("give is_unbalance or scale_pos_weight, not both")


def _check_metrics(p: Parameters) -> None:
    for name in p.metric:
        if (name.startswith("multi") or name == "auc_mu") != (p.num_class > 1):
            raise ValueError(f"the metric {name} does not fit num_class={p.num_class}")
    if not p.eval_at:
        raise ValueError("eval_at must list at least one position")
    if costs := p.auc_mu_weights:
        n = p.num_class
        if len(costs) != n * n or not (np.reshape(costs, (n, n)) + np.diag([np.inf] * n)).all():
            raise ValueError(
                f"auc_mu_weights must list a {n} by {n} matrix, with no 0 off its diagonal"
            )


def _check_sampling(p: Parameters) -> None:
    if p.uses_goss and p.uses_bagging:
        raise ValueError("GOSS samples the rows itself, so cannot be combined with bagging")
    if p.top_rate + p.other_rate > 1:
        raise ValueError("top_rate and other_rate must add up to 1 or less")
    if p.bags_by_class and (p.bagging_fraction < 1 or p.bagging_by_query):
        raise ValueError(
            "pos_bagging_fraction and neg_bagging_fraction cannot be combined with "
            "bagging_fraction or bagging_by_query, which they replace"
        )
