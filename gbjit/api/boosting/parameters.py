"""LightGBM's training parameters: their names, aliases, defaults and checks."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.bins.options import BinningOptions, as_forced_bins
from gbjit.api.boosting.names import ALIASES, METRICS, OBJECTIVES, UNSUPPORTED, UNSUPPORTED_CHOICES
from gbjit.api.boosting.scores import MAX_OUTPUTS
from gbjit.api.boosting.text_values import parsed
from gbjit.api.common.scalars import as_choice, as_flag, as_integer, as_real, nearest_name
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import MAX_QUANT_BINS
from gbjit.api.inputs.devices import Device, as_device
from gbjit.api.inputs.selection import feature_mask
from gbjit.api.trees.options import OPTIONS
from gbjit.kernels.objectives.sampling import advance

Check = Callable[[str, Any], Any]

GROWER = (
    *OPTIONS, "num_leaves", "max_depth", "grow_policy", "histogram_pool_size",
    "force_col_wise", "force_row_wise",
)  # fmt: skip
BINNING = (
    *(f.name for f in fields(BinningOptions) if f.name not in ("min_data_in_leaf", "forced_bins")),
    "forcedbins_filename",
    "categorical_feature",
)
# What gbjit does in any case, or what cannot change its results.
FIXED: dict[str, tuple[Any, ...]] = {
    "deterministic": (True, False),
    "enable_bundle": (True, False),
    "is_enable_sparse": (True, False),
    "tree_learner": ("serial",),
    "task": ("train",),
    "monotone_constraints_method": ("basic",),
}


def _positive(name: str, value: Any, high: float = np.inf) -> float:
    number = as_real(name, value)
    if not 0 < number <= high:
        limit = "" if high == np.inf else f" and at most {high:g}"
        raise ValueError(f"{name} must be above 0{limit}, not {value}")
    return number


def _choice(name: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value.strip().lower() in UNSUPPORTED_CHOICES[name] - {*choices}:
        raise ValueError(
            f"{name} cannot be {value!r}, which LightGBM has and gbjit lacks; "
            f"it can be {', '.join(choices)}"
        )
    return as_choice(name, value, choices)


def _objective(name: str, value: Any) -> Any:
    return value if callable(value) else OBJECTIVES[_choice(name, value, OBJECTIVES)]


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
    return tuple(dict.fromkeys(METRICS[_choice(name, m, METRICS)] for item in items for m in item))


def _option(default: Any, check: Check) -> Any:
    return field(default=default, metadata={"check": check})


_fraction = partial(_positive, high=1.0)
_count = partial(as_integer, low=1)
_seed = partial(as_integer, low=-(2**31), high=2**32 - 1)


@dataclass
class Parameters:
    """Those of `train` itself. `grower` holds those that it passes on to the TreeGrower."""

    grower: dict[str, Any]
    objective: Any = _option("regression", _objective)
    num_class: int = _option(1, partial(as_integer, low=1, high=MAX_OUTPUTS))
    num_iterations: int = _option(100, _count)
    learning_rate: float = _option(0.1, _positive)
    boost_from_average: bool = _option(True, as_flag)
    sigmoid: float = _option(1.0, _positive)
    is_unbalance: bool = _option(False, as_flag)
    scale_pos_weight: float = _option(1.0, _positive)
    lambdarank_truncation_level: int = _option(30, _count)
    lambdarank_norm: bool = _option(True, as_flag)
    label_gain: tuple[float, ...] = _option((), partial(_listed, as_real))

    boosting: str = _option("gbdt", partial(_choice, choices=("gbdt", "gbrt", "goss")))
    data_sample_strategy: str = _option("bagging", partial(as_choice, choices=("bagging", "goss")))
    bagging_fraction: float = _option(1.0, _fraction)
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
        return self.bagging_freq > 0 and self.bagging_fraction < 1


_CHECKS: dict[str, Check] = {f.name: f.metadata["check"] for f in fields(Parameters) if f.metadata}
_KNOWN = {*_CHECKS, *GROWER, *BINNING, *FIXED}


def read_parameters(given: dict[str, Any], ds: Dataset, num_boost_round: int | None) -> Parameters:
    """From parameters by their main names."""
    for name in given.keys() & FIXED:
        if not any(_same(given[name], allowed) for allowed in FIXED[name]):
            allowed = " or ".join(map(repr, FIXED[name]))
            raise ValueError(f"{name}={given[name]!r} is not supported; it can be {allowed}")
    _check_binning(given, ds)
    own = {name: check(name, given[name]) for name, check in _CHECKS.items() if name in given}
    if num_boost_round is not None:
        rounds = _count("num_boost_round", num_boost_round)
        if own.setdefault("num_iterations", rounds) != rounds:
            raise ValueError(
                f"num_boost_round is {rounds}, but params has {own['num_iterations']}; give one"
            )
    own.setdefault("device_type", ds.device)
    if "seed" in own:
        for name in "bagging_seed", "feature_fraction_seed":
            own.setdefault(name, derived_seed(own["seed"], name))
    parameters = Parameters({name: given[name] for name in GROWER if name in given}, **own)
    if not parameters.metric and not callable(parameters.objective):
        parameters.metric = (METRICS[parameters.objective],)
    parameters.metric = tuple(name for name in parameters.metric if name != "none")
    _check_together(parameters)
    return parameters


def dataset_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Among parameters by their main names, those that `Dataset` takes."""
    names: tuple[str, ...] = (*BINNING, "enable_bundle", "is_enable_sparse")
    names += ("min_data_in_leaf",) if "feature_pre_filter" in given else ()
    return {name: given[name] for name in names if name in given}


def derived_seed(seed: Any, name: str) -> int:
    """LightGBM draws six seeds from `seed`, in a fixed order."""
    n_draws = {"data_random_seed": 1, "bagging_seed": 2, "feature_fraction_seed": 4}[name]
    return (advance(_seed("seed", seed), n_draws) >> 16 & 0x7FFF) % 0x7FFF


def _same(first: Any, second: Any) -> bool:
    return first is second or np.array_equal(np.asarray(first, object), np.asarray(second, object))


def by_main_name(params: Any) -> dict[str, Any]:
    if not isinstance(params, Mapping):
        raise TypeError(f"params must be a dict, not {type(params).__name__}")
    given: dict[str, Any] = {}
    spelling: dict[str, str] = {}
    for key, value in params.items():
        name = ALIASES.get(key, key)
        if name in UNSUPPORTED:
            raise ValueError(
                f"the parameter {key!r} is not supported: LightGBM has it, but gbjit lacks it"
            )
        if name not in _KNOWN:
            hint = nearest_name(str(key), [*_KNOWN, *ALIASES], ALIASES)
            raise ValueError(f"the parameter {key!r} is unknown{hint}")
        if value is None:  # as in LightGBM, this asks for the default
            continue
        value = parsed(name, value)
        if name in given and not _same(given[name], value):
            raise ValueError(f"{spelling[name]} and {key} are one parameter, with different values")
        given[name], spelling[name] = value, key
    return given


def _check_binning(given: dict[str, Any], ds: Dataset) -> None:
    """The bins exist already, so these can only repeat what the dataset was told."""
    for name in given.keys() & BINNING:
        value = given[name]
        if name == "categorical_feature":
            theirs: Any = np.flatnonzero(ds._table.features["is_categorical"]).tolist()
            if not _same(value, "auto"):
                value = np.flatnonzero(feature_mask(value, ds.n_features, ds.feature_names))
            value = theirs if isinstance(value, str) else value.tolist()
        elif name == "forcedbins_filename":
            theirs = ds._options.forced_bins
            value = as_forced_bins(None, value, ds.n_features, ds.feature_names)
        else:
            theirs = getattr(ds._options, name)
        if not _same(value, theirs):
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


def _check_together(p: Parameters) -> None:
    if p.objective == "multiclass" and p.num_class < 2:
        raise ValueError("the multiclass objective needs num_class, of 2 or more")
    if p.num_class > 1 and p.objective in ("regression", "binary", "lambdarank"):
        raise ValueError(f"num_class must be 1 for the {p.objective} objective")
    for name in p.metric:
        if name.startswith("multi") != (p.num_class > 1):
            raise ValueError(f"the metric {name} does not fit num_class={p.num_class}")
    if not p.eval_at:
        raise ValueError("eval_at must list at least one position")
    if (np.diff(p.label_gain) < 0).any():
        raise ValueError(
            "label_gain must not fall, as a greater label ranks first; relabel the rows"
        )
    if p.is_unbalance and p.scale_pos_weight != 1:
        raise ValueError("give is_unbalance or scale_pos_weight, not both")
    if p.uses_goss and p.uses_bagging:
        raise ValueError("GOSS samples the rows itself, so cannot be combined with bagging")
    if p.top_rate + p.other_rate > 1:
        raise ValueError("top_rate and other_rate must add up to 1 or less")
