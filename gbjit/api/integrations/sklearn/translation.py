"""From an estimator's parameters and functions to those of `train` and `Dataset`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from gbjit.api.boosting.callbacks import early_stopping
from gbjit.api.boosting.evaluation import Function, as_functions
from gbjit.api.boosting.parameters import by_main_name, derived_seed
from gbjit.api.boosting.rounds import as_ours
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import MAX_SIZE, as_integer
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.selection import is_auto
from gbjit.kernels.jit.threads import default_threads

Params = dict[str, Any]

_OF_STOPPING = {"early_stopping_min_delta": "min_delta", "first_metric_only": "first_metric_only"}


def training_params(given: Params) -> Params:
    """By their main names. A grid search would fill the screen with bars, so there are none."""
    params = {"verbosity": 0} | by_main_name(given)
    seed = params.get("seed")
    if isinstance(seed, np.random.RandomState):
        params["seed"] = int(seed.randint(MAX_SIZE))
    elif isinstance(seed, np.random.Generator):
        params["seed"] = int(seed.integers(MAX_SIZE))
    if seed is not None:
        params.setdefault("data_random_seed", derived_seed(params["seed"], "data_random_seed"))
    params["num_threads"] = thread_count(params.get("num_threads"))
    return params


def thread_count(n_jobs: Any) -> int | None:
    """As in joblib, -1 is every core and -2 all but one. None leaves it to gbjit."""
    count = 0 if n_jobs is None else as_integer("n_jobs", n_jobs)
    if count in (0, -1):
        return None
    return count if count > 0 else max(default_threads() + 1 + count, 1)


def add_categoricals(params: Params, listed: Any) -> None:
    """Those given to `fit`."""
    listed = by_main_name({"categorical_feature": listed}).get("categorical_feature")
    own = params.get("categorical_feature", "auto")
    if not is_auto(own) and not np.array_equal(own, listed):
        raise ValueError("the estimator and fit have different categorical_feature; give one")
    params["categorical_feature"] = listed


def check_takes_weights(objective: Callable[..., Any], weight: Array | None) -> None:
    if weight is not None and (weight != 1).any() and len(_takers("objective", objective)) < 3:
        raise ValueError(
            "sample_weight and class_weight have no effect unless the objective applies them; "
            "have it take (y_true, y_pred, weight)"
        )


def _takers(name: str, function: Callable[..., Any]) -> list[inspect.Parameter]:
    """So `weight=None` gets the weights, but a setting such as `gamma=2` keeps its value."""
    signature = inspect.signature(function)
    takers = [
        p
        for p in signature.parameters.values()
        if (p.default is p.empty or p.default is None)
        and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        and (p.kind is not p.KEYWORD_ONLY or p.name in ("weight", "sample_weight"))
    ]
    if not 2 <= len(takers) <= 4:
        raise TypeError(
            f"{name} must take (y_true, y_pred) or (y_true, y_pred, weight), not {signature}"
        )
    return takers


def on_dataset(name: str, function: Callable[..., Any]) -> Function:
    """A function of (y_true, y_pred, weight, group), or of the first two or three, for `train`."""
    signature = inspect.signature(function)
    takers = _takers(name, function)

    def call(scores: Array, ds: Dataset) -> Any:
        bound = signature.bind_partial()
        bound.apply_defaults()
        sizes = None if ds.info.group_ptr is None else np.diff(ds.info.group_ptr)
        given = zip(takers, (ds.info.label, scores, ds.info.weight, sizes), strict=False)
        bound.arguments.update({p.name: value for p, value in given})
        return function(*bound.args, **bound.kwargs)

    return call


def metrics_of(eval_metric: Any) -> tuple[list[str], list[Function]]:
    """The built-in metrics, and the user's own."""
    items = [item for item in as_list(eval_metric) if item is not None]
    if not all(isinstance(item, str) or callable(item) for item in items):
        raise TypeError("eval_metric must be a metric's name, a function, or a list of those")
    functions = [on_dataset("eval_metric", item) for item in items if callable(item)]
    return [item for item in items if isinstance(item, str)], functions


def as_list(given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        return sorted(given)
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def with_stopping_settings(callbacks: Any, params: Params) -> list[Any]:
    """Without `early_stopping_round`, its two settings go from `params` to a stopping callback."""
    callbacks = list(map(as_ours, as_functions("callbacks", callbacks or ())))
    places = [i for i, callback in enumerate(callbacks) if isinstance(callback, early_stopping)]
    if params.get("early_stopping_round") or not places or params.keys().isdisjoint(_OF_STOPPING):
        return callbacks
    old, settings = callbacks[places[0]], {}
    for name, own_name in _OF_STOPPING.items():
        ours, theirs = params.pop(name, 0), getattr(old, own_name)
        if ours and theirs and ours != theirs:
            raise ValueError(f"{name} is {ours}, but the callback has {theirs}")
        settings[own_name] = ours or theirs
    callbacks[places[0]] = new = early_stopping(
        old.stopping_rounds, verbose=old.verbose, **settings
    )
    new.say = old.say
    return callbacks
