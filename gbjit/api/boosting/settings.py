"""From the `params` of a call to checked parameters, at the start and between rounds."""

from collections.abc import Mapping
from typing import Any

from gbjit.api.boosting import conflicts, idle
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.names import HARMLESS
from gbjit.api.boosting.parameters import GROWER, Parameters, by_main_name, read_parameters, same
from gbjit.api.common.notices import notify
from gbjit.api.dataset.dataset import Dataset

# The model, or the scores, would not follow a change of any other.
CHANGEABLE = frozenset([
    *GROWER, *HARMLESS, "learning_rate", "linear_lambda", "feature_fraction", "bagging_fraction",
    "bagging_freq", "pos_bagging_fraction", "neg_bagging_fraction", "top_rate", "other_rate",
    "drop_rate", "skip_drop", "max_drop", "uniform_drop", "verbosity", "num_threads",
]) - {"monotone_constraints"}  # fmt: skip


def checked(
    params: Any, ds: Dataset, num_boost_round: int | None, hooks: Hooks, has_valid_sets: bool
) -> Parameters:
    given = hooks.with_defaults(by_main_name(params))
    p = read_parameters(given, ds, num_boost_round)
    conflicts.check_parameters(p)
    hooks.check(p)
    idle.check_parameters(p, given, has_valid_sets)
    draws_by_node = p.grower.get("feature_fraction_bynode", 1) != 1
    if ds.info.feature_weights is not None and not (p.feature_fraction < 1 or draws_by_node):
        notify("feature_weights have no effect without feature_fraction or feature_fraction_bynode")
    draws = p.is_sampled or draws_by_node or p.grower.get("extra_trees")
    if p.boosting == "rf" and not (draws or hooks.sample or hooks.is_random):
        raise ValueError(
            'boosting="rf" would grow one tree over and over; give it bagging_fraction and '
            "bagging_freq, or feature_fraction"
        )
    return p


def changed(p: Parameters, changes: Mapping[str, Any], ds: Dataset, hooks: Hooks) -> Parameters:
    given = by_main_name(changes)
    new = read_parameters(p.given | given, ds, None)
    new.num_iterations = p.num_iterations
    for name in given.keys() - CHANGEABLE:
        before, after = (getattr(own, name, own.given.get(name)) for own in (p, new))
        if not same(before, after):
            raise ValueError(f"{name} cannot change during training")
    conflicts.check_parameters(new)
    hooks.check(new)
    idle.check_parameters(new, given, True)
    return new
