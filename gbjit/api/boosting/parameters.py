"""LightGBM's training parameters: their names, aliases, defaults and checks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.bins.options import BinningOptions, as_forced_bins
from gbjit.api.boosting.names import (
    ALIASES,
    BOOSTINGS,
    HARMLESS,
    METRICS,
    NOISES,
    OBJECTIVES,
    REFUSED,
)
from gbjit.api.boosting.scores import MAX_OUTPUTS
from gbjit.api.boosting.text_values import parsed
from gbjit.api.common.scalars import (
    as_choice,
    as_flag,
    as_integer,
    as_positive,
    as_real,
    nearest_name,
)
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import MAX_QUANT_BINS
from gbjit.api.inputs.devices import Device, as_device
from gbjit.api.inputs.selection import feature_mask
from gbjit.api.trees.options import OPTIONS
from gbjit.api.trees.rules import RULE_OPTIONS
from gbjit.kernels.objectives.sampling import advance

Check = Callable[[str, Any], Any]

GROWER = (
    *OPTIONS, *RULE_OPTIONS, "num_leaves", "max_depth", "grow_policy", "histogram_pool_size",
    "force_col_wise", "force_row_wise",
)  # fmt: skip
BINNING = (
    *(f.name for f in fields(BinningOptions) if f.name not in ("min_data_in_leaf", "forced_bins")),
    "forcedbins_filename",
    "categorical_feature",
)
# The order in which LightGBM draws them from `seed`.
SEEDS = (
    "data_random_seed", "bagging_seed", "drop_seed", "feature_fraction_seed", "objective_seed",
    "extra_seed",
)  # fmt: skip


def _main_name(names: Mapping[str, str], name: str, value: Any) -> str:
    return names[as_choice(name, value, names)]


def _between(name: str, value: Any, low: float = 0, high: float = 1) -> float:
    if not low <= (number := as_real(name, value)) <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value}")
    return number


def _objective(name: str, value: Any) -> Any:
    return value if callable(value) else _main_name(OBJECTIVES, name, value)


def _listed(check: Check, name: str, value: Any) -> tuple[Any, ...]:
    items = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
    if isinstance(value, set | frozenset):
        items = sorted(value)
    return tuple(check(name, item) for item in items)


def _metrics(name: str, value: Any) -> tuple[str, ...]:
    """Main names, in order and without repeats."""
    items = _listed(
        lambda _, item: item.split(",") if isinstance(item, str) else [item], name, value
    )
    return tuple(dict.fromkeys(_main_name(METRICS, name, m) for item in items for m in item))


def _option(default: Any, check: Check) -> Any:
    return field(default=default, metadata={"check": check})


_fraction = partial(as_positive, high=1.0)
_count = partial(as_integer, low=1)
_seed = partial(as_integer, low=-(2**31), high=2**32 - 1)


@dataclass
class Parameters:
    """Those of `train` itself. `grower` holds those that it passes on to the TreeGrower."""

    given: dict[str, Any]  # as the user gave them, by their main names
    grower: dict[str, Any]
    objective: Any = _option("regression", _objective)
    num_class: int = _option(1, partial(as_integer, low=1, high=MAX_OUTPUTS))
    num_iterations: int = _option(100, _count)
    learning_rate: float = _option(0.1, as_positive)
    boost_from_average: bool = _option(True, as_flag)
    sigmoid: float = _option(1.0, as_positive)
    is_unbalance: bool = _option(False, as_flag)
    scale_pos_weight: float = _option(1.0, as_positive)
    lambdarank_truncation_level: int = _option(30, _count)
    lambdarank_norm: bool = _option(True, as_flag)
    label_gain: tuple[float, ...] = _option((), partial(_listed, as_real))
    lambdarank_position_bias_regularization: float = _option(0.0, partial(as_real, low=0))
    objective_seed: int = _option(5, _seed)
    reg_sqrt: bool = _option(False, as_flag)
    alpha: float = _option(0.9, as_positive)
    fair_c: float = _option(1.0, as_positive)
    poisson_max_delta_step: float = _option(0.7, partial(as_positive, high=80))
    tweedie_variance_power: float = _option(1.5, partial(_between, low=1, high=2))
    aft_loss_distribution: str = _option("normal", partial(as_choice, choices=NOISES))
    aft_loss_distribution_scale: float = _option(1.0, as_positive)

    boosting: str = _option("gbdt", partial(_main_name, BOOSTINGS))
    drop_rate: float = _option(0.1, _between)
    skip_drop: float = _option(0.5, _between)
    max_drop: int = _option(50, as_integer)
    uniform_drop: bool = _option(False, as_flag)
    xgboost_dart_mode: bool = _option(False, as_flag)
    drop_seed: int = _option(4, _seed)
    linear_tree: bool = _option(False, as_flag)
    linear_lambda: float = _option(0.0, partial(as_real, low=0))

    data_sample_strategy: str = _option("bagging", partial(as_choice, choices=("bagging", "goss")))
    bagging_fraction: float = _option(1.0, _fraction)
    pos_bagging_fraction: float = _option(1.0, _fraction)
    neg_bagging_fraction: float = _option(1.0, _fraction)
    bagging_by_query: bool = _option(False, as_flag)
    bagging_freq: int = _option(0, as_integer)
    top_rate: float = _option(0.2, _fraction)
    other_rate: float = _option(0.1, _fraction)
    feature_fraction: float = _option(1.0, _fraction)
    seed: int = _option(0, _seed)
    bagging_seed: int = _option(3, _seed)
    feature_fraction_seed: int = _option(2, _seed)

    use_quantized_grad: bool = _option(False, as_flag)
    num_grad_quant_bins: int = _option(4, partial(as_integer, low=2, high=MAX_QUANT_BINS))
    stochastic_rounding: bool = _option(True, as_flag)
    quant_train_renew_leaf: bool = _option(False, as_flag)

    metric: tuple[str, ...] = _option((), _metrics)
    eval_at: tuple[int, ...] = _option((1, 2, 3, 4, 5), partial(_listed, _count))
    multi_error_top_k: int = _option(1, _count)
    auc_mu_weights: tuple[float, ...] = _option((), partial(_listed, as_real))
    early_stopping_round: int = _option(0, as_integer)
    early_stopping_min_delta: float = _option(0.0, partial(as_real, low=0))
    first_metric_only: bool = _option(False, as_flag)
    device_type: Device = _option("cpu", as_device)
    num_threads: int = _option(0, as_integer)
    verbosity: int = _option(1, as_integer)

    @property
    def uses_goss(self) -> bool:
        return "goss" in (self.boosting, self.data_sample_strategy)

    @property
    def uses_bagging(self) -> bool:
        return self.bagging_freq > 0 and (self.bagging_fraction < 1 or self.bags_by_class)

    @property
    def bags_by_class(self) -> bool:
        return min(self.pos_bagging_fraction, self.neg_bagging_fraction) < 1

    @property
    def ranks(self) -> bool:
        return self.objective in ("lambdarank", "rank_xendcg")

    @property
    def is_sampled(self) -> bool:
        return self.uses_bagging or self.uses_goss or self.feature_fraction < 1

    @property
    def is_random(self) -> bool:
        """Whether a round that found no split can be followed by one that does."""
        is_noisy = callable(self.objective) or self.objective == "rank_xendcg"
        return self.is_sampled or is_noisy or self.boosting == "dart"


_CHECKS: dict[str, Check] = {f.name: f.metadata["check"] for f in fields(Parameters) if f.metadata}
_KNOWN = {*_CHECKS, *GROWER, *BINNING, *HARMLESS, *REFUSED}


def read_parameters(
    given: dict[str, Any], ds: Dataset | None, num_boost_round: int | None
) -> Parameters:
    """From parameters by their main names."""
    if ds is not None:
        check_binning(given, ds)
    own = {name: check(name, given[name]) for name, check in _CHECKS.items() if name in given}
    if num_boost_round is not None:
        rounds = _count("num_boost_round", num_boost_round)
        if own.setdefault("num_iterations", rounds) != rounds:
            raise ValueError(
                f"num_boost_round is {rounds}, but params has {own['num_iterations']}; give one"
            )
    own.setdefault("device_type", "cpu" if ds is None else ds.device)
    grower = {name: given[name] for name in GROWER if name in given}
    if "seed" in own:
        for name in _CHECKS.keys() & SEEDS:
            own.setdefault(name, derived_seed(own["seed"], name))
        if "extra_trees" in grower:
            grower.setdefault("extra_seed", derived_seed(own["seed"], "extra_seed"))
    parameters = Parameters(given, grower, **own)
    if not parameters.metric and not callable(parameters.objective):
        parameters.metric = (METRICS[parameters.objective],)
    parameters.metric = tuple(name for name in parameters.metric if name != "none")
    return parameters


def dataset_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Among parameters by their main names, those that `Dataset` takes."""
    names: tuple[str, ...] = (*BINNING, "enable_bundle", "is_enable_sparse")
    names += ("min_data_in_leaf",) if "feature_pre_filter" in given else ()
    return {name: given[name] for name in names if name in given}


def derived_seed(seed: Any, name: str) -> int:
    n_draws = SEEDS.index(name) + 1
    return (advance(_seed("seed", seed), n_draws) >> 16 & 0x7FFF) % 0x7FFF


def same(first: Any, second: Any) -> bool:
    return first is second or np.array_equal(np.asarray(first, object), np.asarray(second, object))


def by_main_name(params: Any) -> dict[str, Any]:
    if not isinstance(params, Mapping):
        raise TypeError(f"params must be a dict, not {type(params).__name__}")
    given: dict[str, Any] = {}
    spelling: dict[str, str] = {}
    for key, value in params.items():
        name = ALIASES.get(key, key)
        if name not in _KNOWN:
            hint = nearest_name(str(key), [*_KNOWN, *ALIASES], ALIASES)
            raise ValueError(f"the parameter {key!r} is unknown{hint}")
        if value is None:  # as in LightGBM, this asks for the default
            continue
        value = parsed(name, value)
        if name in REFUSED:
            if same(value, REFUSED[name][0]):
                continue
            raise ValueError(f"the parameter {key!r} cannot be {value!r}: {REFUSED[name][1]}")
        if name in given and not same(given[name], value):
            raise ValueError(f"{spelling[name]} and {key} are one parameter, with different values")
        given[name], spelling[name] = value, key
    return given


def check_binning(given: dict[str, Any], ds: Dataset) -> None:
    """The bins exist already, so these can only repeat what the dataset was told."""
    for name in given.keys() & BINNING:
        value = given[name]
        if name == "categorical_feature":
            theirs: Any = np.flatnonzero(ds._table.features["is_categorical"]).tolist()
            if not same(value, "auto"):
                value = np.flatnonzero(feature_mask(value, ds.n_features, ds.feature_names))
            value = theirs if isinstance(value, str) else value.tolist()
        elif name == "forcedbins_filename":
            theirs = ds._options.forced_bins
            value = as_forced_bins(None, value, ds.n_features, ds.feature_names)
        else:
            theirs = getattr(ds._options, name)
        if not same(value, theirs):
            raise ValueError(
                f"{name} is {value!r}, but the dataset was binned with {theirs!r}; "
                "give it to Dataset"
            )
    least = as_integer("min_data_in_leaf", given.get("min_data_in_leaf", 20), 0)
    if ds._options.feature_pre_filter and least < ds._options.min_data_in_leaf:
        raise ValueError(
            f"min_data_in_leaf is {least}, but the dataset's feature_pre_filter dropped features "
            f"with {ds._options.min_data_in_leaf}; give it to Dataset too"
        )
