"""Checking the options of a search: LightGBM's rules, or a user's gain."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gbjit.api.backends.search import Criterion, UserGain
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_integer, as_real, nearest_name
from gbjit.api.dataset.dataset import Dataset, state_of
from gbjit.api.trees.by_feature import checked_gain_params, checked_monotone
from gbjit.kernels.search.callbacks import compile_gain, compile_key
from gbjit.kernels.search.gain import EPSILON, SplitParams

OPTIONS = (*SplitParams._fields, "monotone_constraints")
# Other keywords of the calls that take these options, for suggesting the right spelling.
_NEIGHBOURS = (
    "n_rows", "features", "gain", "gain_params", "category_key", "n_threads", "num_leaves",
    "max_depth", "grow_policy", "on_histogram", "histogram_pool_size", "force_col_wise",
    "force_row_wise",
)  # fmt: skip
_LEAST_COUNTS = {
    "min_data_in_leaf": 0,
    "max_cat_to_onehot": 1,
    "max_cat_threshold": 1,
    "min_data_per_group": 1,
}


def checked_criterion(
    ds: Dataset, gain: Any, gain_params: Any, category_key: Any, options: Mapping[str, Any],
    single_categories: bool = False,
) -> Criterion:  # fmt: skip
    """With `single_categories`, a category is only ever tried by itself."""
    for name in options.keys() - OPTIONS:
        raise TypeError(f"unknown option {name!r}{nearest_name(name, OPTIONS + _NEIGHBOURS)}")
    given = {name: value for name, value in options.items() if value is not None}
    params = checked_gain_params(gain_params, ds)
    if gain is not None:
        if single_categories and category_key is not None:
            raise ValueError("oblivious trees try one category at a time; drop category_key")
        return Criterion(_checked_gain(gain, params, category_key, given))
    if len(params) or category_key is not None:
        raise ValueError("gain_params and category_key need a gain of your own")
    monotone = checked_monotone(given.pop("monotone_constraints", ()), ds)
    rules = checked_rules(given)
    if single_categories:
        _refuse_sorted_categories(ds, given.get("max_cat_to_onehot", np.inf))
        rules = rules._replace(max_cat_to_onehot=np.inf)
    return Criterion(rules, monotone)


def _refuse_sorted_categories(ds: Dataset, max_cat_to_onehot: float) -> None:
    features = state_of(ds).table.features
    if (features["n_bins"][features["is_categorical"]] > max_cat_to_onehot).any():
        raise ValueError("oblivious trees try one category at a time; drop max_cat_to_onehot")


def _checked_gain(gain: Any, params: Array, category_key: Any, given: dict[str, Any]) -> UserGain:
    min_gain = as_real("min_gain_to_split", given.pop("min_gain_to_split", 0))
    min_rows = -np.inf
    if "min_data_in_leaf" in given:
        min_rows = float(as_integer("min_data_in_leaf", given.pop("min_data_in_leaf"), 0))
    for name in given:
        raise ValueError(
            f"{name} is one of LightGBM's rules, which do not apply with a gain of your own; "
            "put it in the gain, through gain_params"
        )
    key = None if category_key is None else compile_key(category_key)
    return UserGain(compile_gain(gain), key, params, min_gain, min_rows)


def checked_rules(given: dict[str, Any]) -> SplitParams:
    numbers = {}
    for name, value in given.items():
        if name in _LEAST_COUNTS:
            numbers[name] = float(as_integer(name, value, _LEAST_COUNTS[name]))
        else:  # a max_delta_step below zero means none, as in LightGBM
            numbers[name] = as_real(name, value, -np.inf if name == "max_delta_step" else 0)
    rules = SplitParams(**numbers)
    # LightGBM raises the least size in these two cases, to keep leaves from being empty.
    least = 2 if rules.path_smooth > EPSILON else int(rules.min_sum_hessian_in_leaf <= EPSILON)
    return rules._replace(min_data_in_leaf=max(rules.min_data_in_leaf, float(least)))
