"""LightGBM's estimators. Pickles name this module, so it must keep its path."""

from typing import Any, Self

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.common.notices import notify
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset import dataset as core
from gbjit.api.inputs.series import DataFrame, as_frame
from gbjit.api.integrations.lightgbm import engine
from gbjit.api.integrations.lightgbm.dataset import Dataset
from gbjit.api.integrations.lightgbm.parameters import Params, main_name
from gbjit.api.integrations.sklearn import estimators, translation
from gbjit.api.integrations.sklearn.model import Model

# LightGBM's `fit` and `predict` take these by position too.
_OF_PREDICT = "raw_score", "start_iteration", "num_iteration", "pred_leaf", "pred_contrib"


class LGBMDeprecationWarning(FutureWarning):
    """For what LightGBM means to remove."""


class LGBMModel(estimators.OfNumbers):
    """As `lightgbm.LGBMModel`, with the hooks of `gbjit.train` among its parameters."""

    booster_: Any
    _default_objective: Any = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, init_score: Any = None, group: Any = None,
        eval_set: Any = None, eval_names: Any = None, eval_sample_weight: Any = None,
        eval_class_weight: Any = None, eval_init_score: Any = None, eval_group: Any = None,
        eval_metric: Any = None, feature_name: Any = "auto", categorical_feature: Any = "auto",
        callbacks: Any = None, init_model: Any = None, *, eval_X: Any = None, eval_y: Any = None,
        eval_at: Any = None, by: Any = None,
    ) -> Self:  # fmt: skip
        given = {
            name: value for name, value in locals().items() if name not in ("self", "__class__")
        }
        if eval_set is not None:
            notify("LightGBM has replaced eval_set by eval_X and eval_y", LGBMDeprecationWarning)
        return Model.fit(self, **given)

    def predict(
        self, X: Any, raw_score: bool = False, start_iteration: int = 0,
        num_iteration: int | None = None, pred_leaf: bool = False, pred_contrib: bool = False,
        validate_features: bool | None = None, **kwargs: Any,
    ) -> Any:  # fmt: skip
        flags = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        options = dict(zip(_OF_PREDICT, flags, strict=True))
        return self._predict(X, validate_features=validate_features, **options, **kwargs)

    @property
    def n_features_in_(self) -> int:
        if "_n_features" not in vars(self):
            self._check_fitted()
        return self._n_features

    @n_features_in_.setter
    def n_features_in_(self, n_features: int) -> None:
        self._n_features = n_features

    @property
    def n_features_(self) -> int:
        return self.n_features_in_

    @property
    def feature_name_(self) -> list[str]:
        self._fitted()
        return self.booster_.feature_name()

    @property
    def feature_names_in_(self) -> Any:
        """As in LightGBM, they are the booster's. So what scikit-learn assigns is not kept."""
        if self._fitted().feature_names is None:
            raise AttributeError("the training data had no feature names")
        return np.array(self.feature_name_)

    @feature_names_in_.setter
    def feature_names_in_(self, _: Any) -> None:
        pass

    @feature_names_in_.deleter
    def feature_names_in_(self) -> None:
        pass

    @property
    def feature_importances_(self) -> Any:
        self._fitted()
        return self.booster_.feature_importance(self.importance_type)

    def _training_params(self) -> Params:
        own = {k: v for k, v in self._chosen().items() if not k.startswith("pred_early_stop")}
        params = translation.training_params(own)
        if self._default_objective is None and "objective" not in params:
            raise ValueError("LGBMModel needs an objective")
        n_threads = resolve_threads(params["num_threads"])
        return {"feature_pre_filter": True} | params | {"num_threads": n_threads}

    def _check_name(self, name: str) -> None:
        if not name.startswith("pred_early_stop"):
            super()._check_name(name)

    def _earlier(self, init_model: Any, y: Any) -> Any:
        return engine._earlier(super()._earlier(init_model, y))

    def _train(self, params: Params, ds: core.Dataset, valid_sets: Any, **options: Any) -> Any:
        own = Dataset._of(ds)
        sets = [own if valid is ds else Dataset._of(valid) for valid in valid_sets]
        return engine.train(params, own, valid_sets=sets, **options)

    def _table(self, X: Any, reset: bool, has_levels: bool) -> Any:
        """A frame's columns are for the booster to match."""
        if reset:
            self.__dict__.pop("booster_", None)  # whose names would pass for the new ones
        if not isinstance(frame := as_frame("X", X), DataFrame):
            return super()._table(X, reset, has_levels)
        if reset:
            self.n_features_in_ = len(frame.columns)
        return X

    def _fitted(self) -> Booster:
        self._check_fitted()
        return self.booster_._model

    def _predict(self, X: Any, **options: Any) -> Any:
        X = self._checked(X)
        own = {k: v for k, v in self._chosen().items() if k.startswith("pred_early_stop")}
        threads = [
            v for k, v in (self._chosen() | options).items() if main_name(k) == "num_threads"
        ]
        options = {k: v for k, v in options.items() if main_name(k) != "num_threads"}
        n_threads = translation.thread_count(threads[-1] if threads else None)
        return self.booster_.predict(X, **own | options, num_threads=n_threads)


class LGBMRegressor(LGBMModel, estimators.GBJitRegressor):
    """As `lightgbm.LGBMRegressor`."""

    _default_objective = "regression"

    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, init_score: Any = None,
        eval_set: Any = None, **options: Any,
    ) -> Self:  # fmt: skip
        return super().fit(X, y, sample_weight, init_score, eval_set=eval_set, **options)


class LGBMClassifier(estimators.GBJitClassifier, LGBMModel):
    """As `lightgbm.LGBMClassifier`. It gives labels and probabilities with any objective."""

    _default_objective = "binary"

    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, init_score: Any = None,
        eval_set: Any = None, **options: Any,
    ) -> Self:  # fmt: skip
        return super().fit(X, y, sample_weight, init_score, eval_set=eval_set, **options)

    def predict(self, X: Any, *args: Any, **options: Any) -> Any:
        result = self.predict_proba(X, *args, **options)
        return result if _is_raw(args, options) else self.classes_[result.argmax(axis=1)]

    def predict_proba(self, X: Any, *args: Any, **options: Any) -> Any:
        result = LGBMModel.predict(self, X, *args, **options)
        is_whole = _is_raw(args, options) or result.ndim > 1
        return result if is_whole else np.column_stack([1 - result, result])

    def decision_function(self, X: Any, **options: Any) -> Any:
        return LGBMModel.predict(self, X, raw_score=True, **options)


class LGBMRanker(LGBMModel, estimators.GBJitRanker):
    """As `lightgbm.LGBMRanker`."""

    _default_objective = "lambdarank"


def _is_raw(args: tuple[Any, ...], options: Params) -> bool:
    given = dict(zip(_OF_PREDICT, args, strict=False)) | options
    return any(
        given.get(k) for k in ("raw_score", "pred_leaf", "pred_contrib", "pred_interactions")
    )
