"""What all the estimators do: fit a booster, predict with it, and describe it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Function
from gbjit.api.boosting.parameters import dataset_options
from gbjit.api.boosting.text_values import parsed
from gbjit.api.boosting.training import train
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.selection import is_auto
from gbjit.api.integrations.sklearn import inputs, translation
from gbjit.api.integrations.sklearn.inputs import Rows
from gbjit.api.integrations.sklearn.settings import HOOKS, Settings
from gbjit.api.integrations.sklearn.translation import Params


class Model(Settings, ABC):
    booster_: Booster
    objective_: str | Callable[..., Any]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_X: Any = None,
        eval_y: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: Any = None,
        eval_class_weight: Any = None,
        eval_init_score: Any = None,
        eval_group: Any = None,
        eval_metric: Any = None,
        eval_at: Sequence[int] | None = None,
        feature_name: Sequence[str] | Literal["auto"] = "auto",
        categorical_feature: Sequence[int | str] | Literal["auto"] = "auto",
        callbacks: Sequence[Callable[..., Any]] | None = None,
        init_model: Any = None,
        by: Any = None,
    ) -> Self:
        """Bin the table and boost trees. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : 2-D array, SciPy sparse matrix or data frame
            NaN is missing. A frame's categorical columns need no encoding.
        y : array-like of shape (n_rows,)
        sample_weight, init_score : array-like, optional
            Each row's weight, and the raw score to start from, which `predict` does not add.
        group : sequence of int, optional
            For ranking, the number of rows in each query.
        eval_set : (X, y) or a list of such pairs, optional
            Measured after each round. The parameter `early_stopping_rounds` needs one.
        eval_X, eval_y : optional
            The same, given apart: a table and its targets, or a tuple of each.
        eval_names, eval_sample_weight, eval_class_weight, eval_init_score, eval_group : list
            If given, an entry for each validation set.
        eval_metric : str, function or a list of those, optional
            Metrics besides the objective's own. A function takes (y_true, y_pred) or
            (y_true, y_pred, weight), and returns (name, value, higher_is_better).
        eval_at : sequence of int, optional
            For "ndcg" and "map". As in LightGBM, the estimator's own parameter comes first.
        feature_name, categorical_feature : sequence, default "auto"
            As in `Dataset`.
        callbacks : sequence of functions, optional
            As in `train`.
        init_model : Booster or fitted estimator, optional
            Go on from its trees.
        by : whole numbers from 0, optional
            Each row's group, as in `train`.

        Returns
        -------
        The estimator
        """
        as_choice("importance_type", self.importance_type, ("split", "gain"))
        params = ({} if eval_at is None else {"eval_at": eval_at}) | self._training_params()
        callbacks = translation.with_stopping_settings(callbacks, params)
        if not is_auto(categorical_feature):
            translation.add_categoricals(params, categorical_feature)
        earlier = self._earlier(init_model, y)
        pairs = inputs.validation_pairs(eval_set, eval_X, eval_y)
        held_out = zip(
            pairs,
            inputs.for_each_set("eval_sample_weight", eval_sample_weight, len(pairs)),
            inputs.for_each_set("eval_class_weight", eval_class_weight, len(pairs)),
            inputs.for_each_set("eval_init_score", eval_init_score, len(pairs)),
            inputs.for_each_set("eval_group", eval_group, len(pairs)),
            strict=True,
        )
        with self._unchanged_on_error():
            own = Rows(X, y, sample_weight, self.class_weight, init_score, group)
            frees = earlier is None and not params.get("linear_tree")
            ds = self._dataset(own, params, feature_name=feature_name, free_raw_data=frees)
            valid_sets = [
                self._valid_set(i, Rows(*pair, *fields), own, ds)
                for i, (pair, *fields) in enumerate(held_out)
            ]
            if callable(objective := params.get("objective")):
                translation.check_takes_weights(objective, ds.info.weight)
            self._choose_objective(params)
            feval = self._choose_metrics(params, eval_metric, bool(pairs))
            self.booster_ = self._train(
                params, ds, valid_sets, valid_names=eval_names, feval=feval,
                callbacks=callbacks, init_model=earlier, by=by,
                **{name: getattr(self, name) for name in HOOKS},
            )  # fmt: skip
            self._n_earlier = 0 if earlier is None else earlier.n_rounds
        return self

    @property
    def feature_importances_(self) -> Array:
        """For each feature, its splits or their total gain, as `importance_type` says."""
        kind: Any = self.importance_type
        return self._fitted().feature_importance(kind)

    @property
    def feature_name_(self) -> list[str]:
        """The features' names, or "Column_0" and so on if they have none."""
        names = self._fitted().feature_names
        return list(names or (f"Column_{j}" for j in range(self.n_features_in_)))

    @property
    def n_estimators_(self) -> int:
        """The rounds that were kept."""
        return self._fitted().n_rounds

    @property
    def n_iter_(self) -> int:
        """The same as `n_estimators_`."""
        return self.n_estimators_

    @property
    def best_iteration_(self) -> int:
        """With early stopping, the best round, counted from 1. Otherwise 0."""
        return self._fitted().best_iteration or 0

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """Each round's value, by the set's name and then the metric's."""
        return self._fitted().evals_result

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """The same for the best round alone, or without early stopping, for the last."""
        best = self.best_iteration_ and self.best_iteration_ - self._n_earlier
        return {
            set_name: {name: values[best - 1] for name, values in metrics.items()}
            for set_name, metrics in self.evals_result_.items()
        }

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "booster_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _labels(self, y: Array, reset: bool) -> Array:
        """Targets as numbers. With `reset`, they are the training set's."""

    @abstractmethod
    def _choose_objective(self, params: Params) -> None:
        """Set `objective_`, and put it in `params` in the form that `train` takes."""

    @abstractmethod
    def _metric_name(self, name: str | None, n_outputs: int) -> str:
        """The name that `train` knows; for None, the metric to go with a user's objective."""

    def _training_params(self) -> Params:
        return translation.training_params(self._chosen())

    def _train(self, params: Params, ds: Dataset, valid_sets: Any, **options: Any) -> Booster:
        return train(params, ds, valid_sets=valid_sets, **options)

    def _earlier(self, init_model: Any, y: Any) -> Any:
        return init_model._fitted() if isinstance(init_model, Model) else init_model

    def _class_weights(self, class_weight: Any, labels: Array) -> Array:
        return compute_sample_weight(class_weight, labels)

    def _choose_metrics(self, params: Params, eval_metric: Any, has_sets: bool) -> list[Function]:
        """Put the built-in ones in `params`, with `eval_metric` first, and return the user's."""
        names, functions = translation.metrics_of(eval_metric)
        if has_sets or names:
            named = partial(self._metric_name, n_outputs=params.get("num_class", 1))
            default = named(None) if callable(self.objective_) else self.objective_
            usual = translation.as_list(params.get("metric", default))
            params["metric"] = [name for name in map(named, names) if name not in usual] + usual
        return functions

    def _dataset(self, rows: Rows, params: Params, **options: Any) -> Dataset:
        reset = "reference" not in options
        has_levels = not reset and bool(options["reference"]._binning.mappers.levels)
        X = self._table(rows.X, reset, has_levels)
        labels, weight = self._labels(inputs.checked_target(rows.y), reset), None
        if rows.sample_weight is not None:
            weight = inputs.checked_weights(rows.sample_weight, len(labels))
        if rows.class_weight is not None:
            by_class = self._class_weights(rows.class_weight, labels)
            weight = by_class if weight is None else weight * by_class
        return Dataset(
            X, labels, weight=weight, init_score=rows.init_score, group=rows.group,
            n_threads=params["num_threads"], **dataset_options(params), **options,
        )  # fmt: skip

    def _valid_set(self, number: int, rows: Rows, own: Rows, ds: Dataset) -> Dataset:
        # As in LightGBM, the training set is known by identity, and keeps its weights.
        if rows.X is own.X and rows.y is own.y:
            if not all(map(_repeats, rows[2:], own[2:])):
                raise ValueError(
                    f"validation set {number} is the training set, so has its weights, groups and "
                    "init_score; to measure it with others, pass a copy of y"
                )
            return ds
        try:
            params, frees = {"num_threads": ds._n_threads}, ds._raw is None
            return self._dataset(rows, params, reference=ds, free_raw_data=frees)
        except (ValueError, TypeError) as error:
            error.add_note(f"This is about validation set {number}.")
            raise

    def _predict(self, X: Any, **options: Any) -> Array:
        X = self._checked(X)
        # n_jobs may have changed since the booster inherited it.
        n_threads = translation.thread_count(parsed("num_threads", self.n_jobs))
        return self.booster_.predict(X, n_threads=n_threads, **options)

    def _checked(self, X: Any) -> Any:
        has_levels = any(member.data.binning.levels for member in self._fitted()._members[:1])
        return self._table(X, False, has_levels)

    def _table(self, X: Any, reset: bool, has_levels: bool) -> Any:
        return inputs.checked_table(self, X, reset, has_levels)

    def _fitted(self) -> Booster:
        self._check_fitted()
        return self.booster_

    def _check_fitted(self) -> None:
        check_is_fitted(self)

    @contextmanager
    def _unchanged_on_error(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise


def _repeats(given: Any, own: Any) -> bool:
    return given is None or np.array_equal(given, own)
