"""Parameters' values given as text, as in LightGBM's configuration files."""

import json
from contextlib import suppress
from typing import Any

_LISTS = (
    "monotone_constraints", "eval_at", "label_gain", "max_bin_by_feature", "auc_mu_weights",
    "feature_contri", "cegb_penalty_feature_coupled", "cegb_penalty_feature_lazy",
)  # fmt: skip
_WORDS = (
    "objective", "metric", "boosting", "data_sample_strategy", "device_type", "grow_policy",
    "tree_learner", "task", "monotone_constraints_method", "forcedbins_filename",
    "forcedsplits_filename", "aft_loss_distribution",
)  # fmt: skip
_FLAGS = {"true": True, "+": True, "false": False, "-": False}


def parsed(name: str, value: Any) -> Any:
    """The value that some text stands for. Anything else is left for the parameter's check."""
    if name in _WORDS:
        return value
    if name == "categorical_feature":
        return _features(value) if isinstance(value, str) else value
    if name == "interaction_constraints" and isinstance(value, str):  # as "[0,1],[2]"
        with suppress(ValueError):
            return json.loads(f"[{value}]")
    if name in _LISTS and isinstance(value, str):
        value = value.strip("()[] ").split(",") if value.strip("()[] ") else []
    if name in _LISTS and isinstance(value, list | tuple):
        return list(map(_scalar, value))
    return _scalar(value)


def _scalar(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    for kind in int, float:
        with suppress(ValueError):
            return kind(value)
    return _FLAGS.get(value.strip().lower(), value)


def _features(text: str) -> Any:
    """Numbers come as "0,2", and names as "name:a,b"."""
    if text.startswith("name:"):
        return text.removeprefix("name:").split(",")
    items = [item.strip() for item in text.split(",")]
    return list(map(int, items)) if all(item.isdecimal() for item in items) else text
