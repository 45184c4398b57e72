"""Checking the options of growth and of a search: LightGBM's rules, or a user's gain."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gbjit.api.backends.search import Criterion, UserGain
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice, as_integer, as_real, check_threads, nearest_name
from gbjit.api.dataset.dataset import Dataset, default_threads_of, state_of
from gbjit.api.dataset.histograms import is_row_wise
from gbjit.api.trees.by_feature import checked_gain_params, checked_monotone
from gbjit.api.trees.feature_sampler import FeatureSampler
from gbjit.api.trees.growth import Hook
from gbjit.api.trees.node import as_seed, asking
from gbjit.api.trees.policies import POLICIES
from gbjit.api.trees.rules import RULE_OPTIONS, rules_for
from gbjit.api.trees.rules.rule import Rule, Setting
from gbjit.kernels.search.callbacks import compile_gain, compile_key
from gbjit.kernels.search.gain import EPSILON, SplitParams
from gbjit.kernels.search.snapshots import snapshot
from gbjit.kernels.tree.slots import Limits

OPTIONS = (*SplitParams._fields, "monotone_constraints")
LEAF_RULES = "lambda_l1", "lambda_l2", "max_delta_step"
_COUNTS = "min_data_in_leaf", "max_cat_to_onehot", "max_cat_threshold", "min_data_per_group"


class GrowthOptions:
    """From the arguments of `TreeGrower`."""

    def __init__(
        self, ds: Dataset, *, num_leaves: int = 31, max_depth: int = -1,
        grow_policy: str = "leafwise", gain: Any = None, gain_params: Any = (),
        category_key: Any = None, on_histogram: Hook | None = None,
        choose: Any = None, seed: int = 0, histogram_pool_size: float = -1.0,
        force_col_wise: bool = False,
        force_row_wise: bool = False, n_threads: int | None = None, **rules: Any,
    ) -> None:  # fmt: skip
        self._of_rules = {name: rules.pop(name) for name in RULE_OPTIONS if name in rules}
        self.num_leaves = as_integer("num_leaves", num_leaves, 2)
        depth = float(max_depth) if as_integer("max_depth", max_depth) > 0 else np.inf
        self.policy = as_choice("grow_policy", grow_policy, tuple(POLICIES))
        if on_histogram is not None and not callable(on_histogram):
            raise TypeError("on_histogram must be a function of (hist, leaf)")
        self.hook = on_histogram
        megabytes = as_real("histogram_pool_size", histogram_pool_size)
        self.pool_megabytes = np.inf if megabytes < 0 else megabytes
        self.row_wise = is_row_wise(force_col_wise, force_row_wise)
        self.tree_threads = default_threads_of(ds)  # for the trees' own `predict`
        self.n_threads = check_threads(n_threads) or self.tree_threads
        is_oblivious = self.policy == "oblivious"
        self.seed = as_seed(seed)
        if choose is None:
            criterion = checked_criterion(ds, gain, gain_params, category_key, rules, is_oblivious)
        else:
            others = {
                "gain": gain,
                "category_key": category_key,
                "oblivious growth": is_oblivious or None,
            }
            others["gain_params"] = len(checked_gain_params(gain_params, ds)) or None
            criterion = _chosen_by(choose, ds, rules | others)
        # A hook may add other workers' rows, which inherited sums would then count twice.
        self.criterion = criterion._replace(inherits=on_histogram is None)
        self.limits = Limits(depth, 2 * criterion.rules.min_data_in_leaf, on_histogram is None)
        self.own_gain = None if gain is None else OwnGain(ds, gain, gain_params, category_key)
        self.asks_python = on_histogram is not None or choose is not None  # for each node

    def further_rules(
        self, ds: Dataset, sampler: FeatureSampler, memory: dict[str, Any]
    ) -> list[Rule]:
        """Those of the folder `rules`. If there are any, the criterion asks for offers."""
        criterion, depth = self.criterion, self.limits.max_depth
        setting = Setting(ds, criterion.monotone, self.num_leaves, depth, sampler, memory)
        rules = rules_for(setting, self._of_rules) if self._of_rules else []
        for rule in rules:
            for other, clashes in {
                "choose": criterion.choose is not None,
                "a gain of your own": rule.needs_newton and self.own_gain is not None,
                f'grow_policy="{self.policy}"': self.policy not in ("leafwise", "depthwise"),
            }.items():
                if clashes:
                    raise ValueError(f"{rule.name} cannot be combined with {other}")
            self.criterion = criterion._replace(by_offers=True)
        return rules

    def current_criterion(self, is_grouped: bool) -> Criterion:
        """With the `gain_params` as they are now. It is the same object until they change."""
        rules, own = self.criterion.rules, self.own_gain
        if own is None or not isinstance(rules, UserGain):
            return self.criterion
        if own.refresh() or is_grouped is not own.is_grouped:
            gain, key = _compiled(*own.functions, is_grouped)
            rules = rules._replace(gain=gain, category_key=key, params=own.params)
            self.criterion, own.is_grouped = self.criterion._replace(rules=rules), is_grouped
        return self.criterion


def _chosen_by(choose: Any, ds: Dataset, options: dict[str, Any]) -> Criterion:
    given = {name: value for name, value in options.items() if value is not None}
    monotone = checked_monotone(given.pop("monotone_constraints", ()), ds)
    for name in given:
        raise ValueError(
            f"{name} has no effect beside choose, which replaces the search; "
            "apply it there, as by find_best_split"
        )
    rules = UserGain(None, None, np.empty(0), 0.0, -np.inf)
    return Criterion(rules, monotone, choose=asking(choose, ds))


class OwnGain:
    """A user's gain from tree to tree: its numbers may change, and its code may not."""

    def __init__(self, ds: Dataset, gain: Any, gain_params: Any, category_key: Any = None) -> None:
        self._ds = ds
        self.functions = gain, category_key
        self._compiled = list(map(snapshot, self.functions))
        self.is_grouped: bool | None = None  # what its criterion was compiled for
        self.given_params = gain_params
        self.params = checked_gain_params(gain_params, ds)

    def refresh(self) -> bool:
        """Read the user's `gain_params` again, and say whether they have changed."""
        if list(map(snapshot, self.functions)) != self._compiled:
            raise ValueError(
                "a value that the gain or category_key reads has changed since it was compiled; "
                "pass numbers that change in gain_params, or make a new grower"
            )
        if isinstance(self.given_params, tuple):
            return False
        before = self.params
        self.params = checked_gain_params(self.given_params, self._ds)
        return self.params.tobytes() != before.tobytes()


def checked_criterion(
    ds: Dataset, gain: Any, gain_params: Any, category_key: Any, options: Mapping[str, Any],
    single_categories: bool = False, is_grouped: bool | None = None,
) -> Criterion:  # fmt: skip
    """With `single_categories`, a category is only ever tried by itself."""
    for name in options.keys() - OPTIONS:
        if name in RULE_OPTIONS:
            raise TypeError(f"{name} is a rule for whole trees; give it to TreeGrower or to train")
        known = (
            *OPTIONS,
            *RULE_OPTIONS,
            *(GrowthOptions.__init__.__kwdefaults__ or ()),
            "n_rows",
            "features",
        )
        raise TypeError(f"unknown option {name!r}{nearest_name(name, known)}")
    given = {name: value for name, value in options.items() if value is not None}
    params = checked_gain_params(gain_params, ds)
    monotone = checked_monotone(given.pop("monotone_constraints", ()), ds)
    if gain is not None:
        if single_categories and category_key is not None:
            raise ValueError("oblivious trees try one category at a time; drop category_key")
        return Criterion(_checked_gain(gain, params, category_key, given, is_grouped), monotone)
    if len(params) or category_key is not None:
        raise ValueError("gain_params and category_key need a gain of your own")
    rules = checked_rules(given)
    if single_categories:
        features = state_of(ds).table.features
        n_categories = features["n_bins"][features["is_categorical"]]
        if (n_categories > given.get("max_cat_to_onehot", np.inf)).any():
            raise ValueError("oblivious trees try one category at a time; drop max_cat_to_onehot")
        rules = rules._replace(max_cat_to_onehot=np.inf)
    return Criterion(rules, monotone)


def _checked_gain(
    gain: Any, params: Array, category_key: Any, given: dict[str, Any], is_grouped: bool | None
) -> UserGain:
    min_gain = as_real("min_gain_to_split", given.pop("min_gain_to_split", 0))
    min_rows = -np.inf
    if "min_data_in_leaf" in given:
        min_rows = float(as_integer("min_data_in_leaf", given.pop("min_data_in_leaf"), 0))
    for name in given:
        raise ValueError(
            f"{name} is one of LightGBM's rules, which do not apply with a gain of your own; "
            "put it in the gain, through gain_params"
        )
    return UserGain(*_compiled(gain, category_key, is_grouped), params, min_gain, min_rows)


def _compiled(gain: Any, category_key: Any, is_grouped: bool | None) -> tuple[Any, Any]:
    """With None, for plain sums if that works, and else for groups."""
    if is_grouped is not None:
        key = None if category_key is None else compile_key(category_key, is_grouped)
        return compile_gain(gain, is_grouped), key
    try:
        return _compiled(gain, category_key, False)
    except TypeError as plain:
        try:
            return _compiled(gain, category_key, True)
        except TypeError as grouped:
            if str(grouped) != str(plain):
                plain.add_note(f"For use with by=, {str(grouped).splitlines()[0]}")
            raise plain from None


def leaf_rules(options: Mapping[str, Any]) -> SplitParams:
    """Of a grower's options, those for Newton steps."""
    return checked_rules({name: options[name] for name in LEAF_RULES if name in options})


def checked_rules(given: dict[str, Any]) -> SplitParams:
    numbers = {}
    for name, value in given.items():
        if name in _COUNTS:
            numbers[name] = float(as_integer(name, value, int(name != "min_data_in_leaf")))
        else:  # a max_delta_step below zero means none, as in LightGBM
            numbers[name] = as_real(name, value, -np.inf if name == "max_delta_step" else 0)
    rules = SplitParams(**numbers)
    # LightGBM raises the least size in these two cases, to keep leaves from being empty.
    least = 2 if rules.path_smooth > EPSILON else int(rules.min_sum_hessian_in_leaf <= EPSILON)
    return rules._replace(min_data_in_leaf=max(rules.min_data_in_leaf, float(least)))
