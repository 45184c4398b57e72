"""LightGBM has one dict of parameters for everything. Here each part goes where gbjit takes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gbjit.api.bins.options import BinningOptions
from gbjit.api.boosting.loop import replaced
from gbjit.api.boosting.names import ALIASES, REFUSED
from gbjit.api.boosting.parameters import (
    BINNING,
    Parameters,
    by_main_name,
    dataset_options,
    derived_seed,
)
from gbjit.api.boosting.text_values import parsed
from gbjit.api.common.scalars import as_flag, as_integer, as_positive, as_real
from gbjit.api.dataset.binning import Binning

Params = dict[str, Any]

OF_FILES = "header", "label_column", "weight_column", "group_column", "ignore_column"
OF_DATASETS = (
    *BINNING, *OF_FILES, "enable_bundle", "is_enable_sparse", "linear_tree", "pre_partition",
    "precise_float_parser", "two_round",
)  # fmt: skip
_OF_PREDICT = "pred_early_stop", "pred_early_stop_freq", "pred_early_stop_margin"
_FLAGS = {
    "deterministic", "enable_bundle", "extra_trees", "force_col_wise", "force_row_wise",
    "gpu_use_dp", "is_enable_sparse", "pre_partition", "precise_float_parser", "two_round",
}  # fmt: skip
NO_OBJECTIVE = "none", "null", "custom", "na"


def main_name(name: str) -> str:
    return ALIASES.get(name, name)


def for_training(params: Mapping[str, Any] | None) -> Params:
    """By their main names."""
    if not isinstance(params, Mapping):
        return by_main_name({} if params is None else params)
    return by_main_name({k: v for k, v in params.items() if main_name(k) not in OF_FILES})


def for_binning(params: Mapping[str, Any] | None) -> Params:
    """With LightGBM's default filter, which decides what `feature_fraction` draws from."""
    given = for_training(params)
    if "seed" in given:
        given.setdefault("data_random_seed", derived_seed(given["seed"], "data_random_seed"))
    return dataset_options({"feature_pre_filter": True} | given)


def for_files(params: Mapping[str, Any] | None) -> Params:
    given = {main_name(name): value for name, value in (params or {}).items()}
    return {k: parsed(k, given[k]) for k in OF_FILES if given.get(k) not in (None, "")}


def with_categoricals(params: Params, binning: Binning) -> Params:
    """LightGBM notes them in a booster's parameters, under this alias."""
    listed = np.flatnonzero(binning.mappers.is_categorical).tolist()
    return replaced(params, {"categorical_column": listed}) if listed else params


def threads_in(given: Mapping[str, Any]) -> int | None:
    return max(as_integer("num_threads", given.get("num_threads", 0)), 0) or None


def for_predict(params: Mapping[str, Any]) -> tuple[int | None, tuple[int, float] | None]:
    """The threads; and with `pred_early_stop`, its period and margin."""
    is_on, period, margin = (
        parsed(name, params.get(name, default))
        for name, default in zip(_OF_PREDICT, (False, 10, 10.0), strict=True)
    )
    # Rows of another width stay an error, whatever predict_disable_shape_check says.
    own = *_OF_PREDICT, "predict_disable_shape_check"
    others = for_training({k: v for k, v in params.items() if k not in own})
    if not as_flag("pred_early_stop", is_on):
        return threads_in(others), None
    as_positive("pred_early_stop_freq", period := as_integer("pred_early_stop_freq", period))
    return threads_in(others), (period, as_real("pred_early_stop_margin", margin, 0))


def as_loaded(listed: Params) -> Params:
    """A model's text has flags as numbers, and metrics joined by commas."""
    defaults = vars(Parameters) | vars(BinningOptions()) | {k: v for k, (v, _) in REFUSED.items()}
    flags = {name for name, default in defaults.items() if isinstance(default, bool)} | _FLAGS
    loaded = {name: bool(value) if name in flags else value for name, value in listed.items()}
    return loaded | ({"metric": listed["metric"].split(",")} if "metric" in listed else {})
