"""An estimator's parameters, and its pickled form."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from gbjit.api.boosting.parameters import by_main_name
from gbjit.api.common.versions import check_version, stamped

# A pickle holds the attributes as they are. To add or change one, raise this and migrate.
PICKLE_VERSION = 3  # 1 lacks _LATER_HOOKS, and 2 _n_earlier

_LATER_HOOKS = "stats", "sample", "leaf_values", "category_key", "on_histogram", "choose"
HOOKS = "gain", "gain_params", *_LATER_HOOKS
_NOT_FOR_TRAIN = "class_weight", "importance_type", *HOOKS


class Settings(BaseEstimator):  # type: ignore[misc]
    _n_earlier = 0  # the rounds of `init_model`

    def __init__(
        self,
        *,
        boosting_type: str = "gbdt",
        num_leaves: int = 31,
        max_depth: int = -1,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample_for_bin: int = 200_000,
        objective: str | Callable[..., Any] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        min_split_gain: float = 0.0,
        min_child_weight: float = 1e-3,
        min_child_samples: int = 20,
        subsample: float = 1.0,
        subsample_freq: int = 0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        importance_type: str = "split",
        gain: Callable[..., float] | None = None,
        gain_params: Sequence[float] = (),
        stats: Callable[..., Any] | None = None,
        sample: Callable[..., Any] | None = None,
        leaf_values: Callable[..., Any] | None = None,
        category_key: Callable[..., Any] | None = None,
        on_histogram: Callable[..., Any] | None = None,
        choose: Callable[..., Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.boosting_type = boosting_type
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample_for_bin = subsample_for_bin
        self.objective = objective
        self.class_weight = class_weight
        self.min_split_gain = min_split_gain
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.subsample = subsample
        self.subsample_freq = subsample_freq
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.importance_type = importance_type
        self.gain = gain
        self.gain_params = gain_params
        self.stats = stats
        self.sample = sample
        self.leaf_values = leaf_values
        self.category_key = category_key
        self.on_histogram = on_histogram
        self.choose = choose
        self._further_names = tuple(kwargs)
        self.__dict__.update(kwargs)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, with any further ones of LightGBM's that were given."""
        # A subclass's signature may hide ours behind **kwargs.
        names = *_DEFAULTS, *self._further_names
        return super().get_params(deep) | {name: getattr(self, name) for name in names}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, which may be any that `gbjit.train` knows. Returns the estimator."""
        known = self.get_params()
        further = [name for name in params if name not in known and "__" not in name]
        for name in further:
            self._check_name(name)
        self._further_names += tuple(further)
        self.__dict__.update(dict.fromkeys(further))
        return super().set_params(**params)

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning any parameter of `gbjit.train` is as good as `set_params`."""
        is_plain = not name.startswith("_") and not name.endswith("_")
        is_new = is_plain and "_further_names" in vars(self) and not hasattr(self, name)
        # A subclass may keep attributes of its own.
        if is_new and type(self).__module__.startswith("gbjit."):
            try:
                self._check_name(name)
            except ValueError as error:
                raise AttributeError(str(error)) from None
            self._further_names += (name,)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return stamped(PICKLE_VERSION, attributes=dict(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        self.__dict__.update(dict.fromkeys(_LATER_HOOKS) | state["attributes"])

    def _check_name(self, name: str) -> None:
        by_main_name({name: None})

    def _chosen(self) -> dict[str, Any]:
        """Those for `train`. Defaults are left out, or they would clash with their aliases."""
        return {
            name: getattr(self, name)
            for name in (*_DEFAULTS, *self._further_names)
            if name not in _NOT_FOR_TRAIN and not _is_default(name, getattr(self, name))
        }


_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(Settings).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}


def _is_default(name: str, value: Any) -> bool:
    return isinstance(value, str | Real) and value == _DEFAULTS.get(name)
