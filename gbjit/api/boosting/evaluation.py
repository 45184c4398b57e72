"""Following a model on validation sets."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Self

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.continuing import scores_of
from gbjit.api.boosting.labels import LOCAL_ROWS
from gbjit.api.boosting.metrics import BY_RANK, OF_PROBABILITIES, make_metric
from gbjit.api.boosting.metrics.base import Metric, Score
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.scores import by_row, linked
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.inputs.schema import check_unique
from gbjit.api.trees.predictor import Router
from gbjit.api.trees.rows import raw_rows
from gbjit.api.trees.tree_data import TreeData

Function = Callable[[Array, Dataset], Any]


class Result(tuple[Any, ...]):
    """One metric on one set. In `cv` its value is the folds' mean, and their spread follows.

    LightGBM's callbacks read it by these names.
    """

    def __new__(
        cls, dataset_name: str, metric_name: str, metric_value: float, maximize: bool,
        metric_std_dev: float | None = None,
    ) -> Self:  # fmt: skip
        spread = () if metric_std_dev is None else (metric_std_dev,)
        return super().__new__(cls, (dataset_name, metric_name, metric_value, maximize, *spread))

    dataset_name, metric_name, metric_value, maximize = (property(itemgetter(k)) for k in range(4))
    metric_std_dev = property(itemgetter(4))

    def __getitem__(self, index: Any) -> Any:
        return None if index == 4 == len(self) else super().__getitem__(index)

    def is_cv_result(self) -> bool:
        return len(self) > 4

    def __repr__(self) -> str:
        names = "dataset_name", "metric_name", "metric_value", "maximize", "metric_std_dev"
        return f"Result({', '.join(f'{k}={v!r}' for k, v in zip(names, self, strict=False))})"

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)


def over_folds(folds: Sequence[Sequence[Any]]) -> list[Result]:
    values: dict[tuple[str, str, bool], list[float]] = {}
    for results in folds:
        for set_name, name, value, maximize, *_ in results:
            values.setdefault((set_name, name, maximize), []).append(value)
    return [
        Result(set_name, name, float(np.mean(own)), maximize, float(np.std(own)))
        for (set_name, name, maximize), own in values.items()
    ]


class ValidSet:
    _rows = LOCAL_ROWS

    def __init__(
        self, name: str, ds: Dataset, scores: Callable[[], Array] | None, booster: Booster,
        parameters: Parameters, n_threads: int,
    ) -> None:  # fmt: skip
        """`scores` gives the training scores if those are this set's, and otherwise is None."""
        self.name, self.ds, self.is_training, self._booster = name, ds, scores is not None, booster
        self._n_threads, self._router = n_threads, Router(ds, n_threads)
        self._has_own_objective = callable(parameters.objective)
        if self._has_own_objective and booster._chances[0] == "identity":
            for metric in sorted({*parameters.metric} & {*OF_PROBABILITIES}):
                raise ValueError(
                    f"the metric {metric} needs probabilities, but an objective of your own gives "
                    "raw scores; measure them with feval"
                )
        try:
            own = np.empty(0) if self.is_training else scores_of(booster, ds, n_threads)
            self._scores = scores or (lambda: own)
            self._metrics = self._new_metrics(parameters)
            if parameters.linear_tree:
                raw_rows(ds)
        except ValueError as error:
            raise ValueError(f"in the validation set {name!r}, {error}") from None

    def add(self, trees: Sequence[TreeData], outputs: Sequence[int]) -> None:
        if not self.is_training:
            self._add(trees, outputs)

    def evaluate(self, functions: Sequence[Function]) -> list[Result]:
        raw = self._scores()
        if self._booster.average_output:
            raw = raw / (self._booster.n_rounds or 1)
        predicted = by_row(raw)
        if functions or self._metrics.keys() - BY_RANK:  # ranks need no link
            predicted = by_row(linked(raw, self._booster.link, self._booster.link_scale))
        scores = []
        for name, metric in self._metrics.items():
            if self._has_own_objective and name in OF_PROBABILITIES:
                scores += metric(by_row(linked(raw, *self._booster._chances)))
            else:
                scores += metric(by_row(raw) if name in BY_RANK else predicted)
        # As in LightGBM, a user's metric sees the same scores as that user's objective.
        shown = by_row(raw) if self._has_own_objective else predicted
        for function in functions:
            scores += self._ask(function, shown)
        check_unique("metric names", (name for name, _, _ in scores))
        return [Result(self.name, *score) for score in scores]

    # A set that is spread over several processes replaces these three.
    def _new_metrics(self, p: Parameters) -> dict[str, Metric]:
        return {name: make_metric(name, self.ds.info, p, self._rows) for name in p.metric}

    def _add(self, trees: Sequence[TreeData], outputs: Sequence[int]) -> None:
        self._router.add(trees, outputs, self._scores())

    def _ask(self, function: Function, shown: Array) -> list[Score]:
        return as_scores(function(shown.copy(), self.ds))


def as_scores(returned: Any) -> list[Score]:
    return list(map(_as_score, returned if isinstance(returned, list) else [returned]))


def _as_score(returned: Any) -> Score:
    try:
        name, value, higher_is_better = returned
        return str(name), float(value), bool(higher_is_better)
    except (TypeError, ValueError):
        raise TypeError(
            f"feval must return (name, value, higher_is_better), or a list of those: {returned!r}"
        ) from None


def as_functions(name: str, given: Any) -> list[Any]:
    functions = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    if not all(map(callable, functions)):
        raise TypeError(f"{name} must be a function, or a list of functions")
    return functions


def named_sets(valid_sets: Any, valid_names: Any, train_set: Dataset) -> dict[str, Dataset]:
    if not isinstance(valid_sets, list | tuple):
        valid_sets = [] if valid_sets is None else [valid_sets]
    sets = [check_dataset(ds, f"valid_sets[{i}]") for i, ds in enumerate(valid_sets)]
    for i, ds in enumerate(sets):
        train_set._binning.check_aligned(ds._binning, f"valid_sets[{i}]")
    if valid_names is None:
        valid_names = ["training" if ds is train_set else f"valid_{i}" for i, ds in enumerate(sets)]
    names = [valid_names] if isinstance(valid_names, str) else list(map(str, valid_names))
    if len(names) != len(sets):
        raise ValueError(f"{len(names)} valid_names for {len(sets)} valid_sets")
    check_unique("valid_names", names)
    return dict(zip(names, sets, strict=True))
