"""The estimators. Pickles name this module, so it must keep its path."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from gbjit.api.boosting.names import METRICS, OBJECTIVES
from gbjit.api.boosting.objectives.custom import LinkedFunction
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice
from gbjit.api.integrations.sklearn.inputs import checked_target
from gbjit.api.integrations.sklearn.model import Model
from gbjit.api.integrations.sklearn.translation import Params, on_dataset

_FOR_CLASSES = {
    name: main
    for name, main in OBJECTIVES.items()
    if main in ("binary", "cross_entropy", "multiclass", "multiclassova")
}


class OfNumbers(Model):
    _default_objective: str

    def predict(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        pred_interactions: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
    ) -> Array:
        """Each row's prediction. The options are those of `Booster.predict`."""
        return self._predict(
            X, raw_score=raw_score, pred_leaf=pred_leaf, pred_contrib=pred_contrib,
            pred_interactions=pred_interactions, start_iteration=start_iteration,
            num_iteration=num_iteration,
        )  # fmt: skip

    def _labels(self, y: Array, reset: bool) -> Array:
        return check_array(y, ensure_2d=False, input_name="y")

    def _choose_objective(self, params: Params) -> None:
        self.objective_ = objective = params.setdefault("objective", self._default_objective)
        if callable(objective):
            params["objective"] = on_dataset("objective", objective)

    def _metric_name(self, name: str | None, n_outputs: int) -> str:
        return METRICS[self._default_objective or "l2"] if name is None else name


class GBJitRegressor(RegressorMixin, OfNumbers):  # type: ignore[misc]
    """Boosted trees for regression, with the parameters and the results of `LGBMRegressor`.

    Parameters
    ----------
    boosting_type : {"gbdt", "goss", "dart", "rf"}
    num_leaves, max_depth : int
        Limits on each tree. A depth below 1 is no limit.
    learning_rate : float
    n_estimators : int
        The most rounds.
    subsample_for_bin : int
        The rows on which bins are found.
    objective : str or function, optional
        A function takes (y_true, raw scores) or (y_true, raw scores, weight), and returns
        gradients and Hessians. It must apply any weights itself, and its scores start at zero.
    class_weight : dict or "balanced", optional
        A weight for each value of `y`, which multiplies `sample_weight`.
    min_split_gain, min_child_weight, min_child_samples : float, float, int
        The gain that a split must exceed, and the least Hessian and rows in a leaf.
    subsample, subsample_freq : float, int
        The share of rows in a bag, and the rounds between draws. A share below 1 needs both.
    colsample_bytree : float
        The share of features for each tree.
    reg_alpha, reg_lambda : float
        L1 and L2 penalties on leaf values.
    random_state : int, RandomState or Generator, optional
        None means fixed seeds, so results repeat then too.
    n_jobs : int, optional
        Threads; by default all. Results never depend on it.
    importance_type : {"split", "gain"}
    gain, gain_params : function, sequence of float
        Your own measure of a split, as in `train`. `min_child_weight` does not apply then.
    stats, sample, leaf_values, category_key, on_histogram, choose : function, optional
        The other hooks, as in `train`.
    **kwargs
        Any other parameter of `train`, such as `early_stopping_rounds` or `max_bin`.

    Attributes
    ----------
    booster_ : Booster
    objective_ : str or function
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if `X` was a frame with text for its column names.

    Examples
    --------
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> GBJitRegressor().fit(X, 3.0 * (X[:, 0] > 0.5)).predict([[0.2], [0.8]]).round(2)
    array([0., 3.])
    """

    _default_objective = "regression"


class GBJitRanker(OfNumbers):
    """Boosted trees for ranking, with the parameters and the results of `LGBMRanker`.

    `fit` needs `group`, and `eval_group` for each validation set. `predict` gives scores, by which
    to sort a query's rows. The parameters and attributes are those of `GBJitRegressor`, and these.

    Parameters
    ----------
    objective : {"lambdarank", "rank_xendcg"} or function, optional
        A function may take (y_true, raw scores, weight, group).
    eval_at : sequence of int, optional
        The positions at which "ndcg" and "map" are measured.

    Examples
    --------
    >>> X = np.tile(np.arange(4.0), 50)[:, None]
    >>> model = GBJitRanker().fit(X, 3 - X[:, 0], group=[4] * 50)
    >>> model.predict(X[:4]).argsort()
    array([3, 2, 1, 0])
    """

    _default_objective = "lambdarank"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class GBJitClassifier(ClassifierMixin, Model):  # type: ignore[misc]
    """Boosted trees for classes, with the parameters and the results of `LGBMClassifier`.

    Labels may be text, numbers or booleans. The parameters and attributes are those of
    `GBJitRegressor`, and these.

    Parameters
    ----------
    objective : {"binary", "cross_entropy", "multiclass", "multiclassova"} or function, optional
        By default, whichever fits the classes. A function gets each row's position in `classes_`
        as y_true, and scores of shape (n_rows,) for two classes, or else (n_rows, n_classes).
        Its scores become probabilities by the sigmoid or the softmax.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.

    Examples
    --------
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> model = GBJitClassifier().fit(X, np.where(X[:, 0] > 0.5, "late", "early"))
    >>> model.predict([[0.2], [0.8]]).tolist()
    ['early', 'late']
    """

    classes_: Array

    @property
    def n_classes_(self) -> int:
        """The length of `classes_`."""
        self._fitted()
        return len(self.classes_)

    def predict(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        pred_interactions: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
    ) -> Array:
        """Each row's likeliest label, or with any of the flags, as `Booster.predict`."""
        result = self.predict_proba(
            X, raw_score=raw_score, pred_leaf=pred_leaf, pred_contrib=pred_contrib,
            pred_interactions=pred_interactions, start_iteration=start_iteration,
            num_iteration=num_iteration,
        )  # fmt: skip
        is_other = raw_score or pred_leaf or pred_contrib or pred_interactions
        return result if is_other else self.classes_[result.argmax(axis=1)]

    def predict_proba(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        pred_interactions: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
    ) -> Array:
        """(n_rows, n_classes) probabilities. The options are those of `Booster.predict`."""
        result = self._predict(
            X, raw_score=raw_score, pred_leaf=pred_leaf, pred_contrib=pred_contrib,
            pred_interactions=pred_interactions, start_iteration=start_iteration,
            num_iteration=num_iteration,
        )  # fmt: skip
        is_whole = raw_score or pred_contrib or result.ndim > 1
        return result if is_whole else np.column_stack([1 - result, result])

    def decision_function(
        self, X: Any, *, start_iteration: int = 0, num_iteration: int | None = None
    ) -> Array:
        """Raw scores: (n_rows,) in favour of the second of two classes, or (n_rows, n_classes)."""
        scores = self._predict(
            X, raw_score=True, start_iteration=start_iteration, num_iteration=num_iteration
        )
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores

    def _labels(self, y: Array, reset: bool) -> Array:
        check_classification_targets(y)
        present, positions = np.unique(y, return_inverse=True)
        if reset:
            if len(present) < 2:
                raise ValueError(f"y has only one class or none, {present.tolist()}; it needs two")
            self.classes_ = present
        return self._codes(present.tolist())[positions]

    def _earlier(self, init_model: Any, y: Any) -> Any:
        theirs = getattr(init_model, "classes_", None)
        if theirs is not None and not np.array_equal(own := np.unique(checked_target(y)), theirs):
            raise ValueError(f"y has the classes {own.tolist()}, but init_model {theirs.tolist()}")
        return super()._earlier(init_model, y)

    def _codes(self, labels: list[Any]) -> Array:
        codes = {label: code for code, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in labels if label not in codes]:
            raise ValueError(f"y has labels that the training set lacks: {unknown[:10]}")
        return np.array([codes[label] for label in labels], np.intp)

    def _class_weights(self, class_weight: Any, labels: Array) -> Array:
        if not isinstance(class_weight, Mapping):
            return super()._class_weights(class_weight, labels)
        classes = self.classes_.tolist()
        absent = [label for label in class_weight if label not in classes]
        # As in scikit-learn: a fold may lack a class, but a misspelt one leaves another unweighted.
        if absent and (unweighted := [label for label in classes if label not in class_weight]):
            raise ValueError(
                f"class_weight has labels that y lacks, {absent[:10]}, and none for "
                f"{unweighted[:10]}; give each class of y its weight"
            )
        return np.array([class_weight.get(label, 1.0) for label in classes], np.float64)[labels]

    def _choose_objective(self, params: Params) -> None:
        n_classes = len(self.classes_)
        objective = params.setdefault("objective", "binary" if n_classes == 2 else "multiclass")
        if callable(objective):
            is_binary = n_classes == 2
            params["objective"] = LinkedFunction(on_dataset("objective", objective))
            params["objective"].link = "sigmoid" if is_binary else "softmax"
        else:
            is_binary = not _FOR_CLASSES[
                as_choice("objective", objective, _FOR_CLASSES)
            ].startswith("multi")
        if is_binary and n_classes > 2:
            raise ValueError(f"the objective is binary, but y has {n_classes} classes")
        n_outputs = 1 if is_binary else n_classes
        if params.setdefault("num_class", n_outputs) != n_outputs:
            raise ValueError(f"num_class is {params['num_class']}, but must be {n_outputs} here")
        self.objective_ = objective

    def _metric_name(self, name: str | None, n_outputs: int) -> str:
        """Log loss and error take the form that fits the objective, however they were named."""
        name = "logloss" if name is None else name
        kind = name.removeprefix("binary_").removeprefix("multi_")
        form = "binary" if n_outputs == 1 else "multi"
        return f"{form}_{kind}" if kind in ("logloss", "error") else name
