"""Following a model on validation sets, and stopping when it no longer improves there."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.labels import LOCAL_ROWS
from gbjit.api.boosting.metrics import BY_RANK, OF_PROBABILITIES, Metric, Score, make_metric
from gbjit.api.boosting.objectives import by_row
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.scores import linked, starting_scores
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.inputs.schema import check_unique
from gbjit.api.trees.predictor import add_to_scores
from gbjit.api.trees.tree import Tree, data_of

Function = Callable[[Array, Dataset], Any]


class Result(NamedTuple):
    """One metric on one set. LightGBM's callbacks read it by these names."""

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool

    @property
    def metric_std_dev(self) -> None:
        return None

    def is_cv_result(self) -> bool:
        return False


class ValidSet:
    _rows = LOCAL_ROWS

    def __init__(
        self,
        name: str,
        ds: Dataset,
        scores: Callable[[], Array] | None,
        booster: Booster,
        parameters: Parameters,
    ) -> None:
        """`scores` gives the training scores if `ds` is the training set, and otherwise None."""
        self.name, self.ds, self.is_training, self._booster = name, ds, scores is not None, booster
        self._has_own_objective = callable(parameters.objective)
        if self._has_own_objective and booster.link == "identity":
            for metric in sorted({*parameters.metric} & {*OF_PROBABILITIES}):
                raise ValueError(
                    f"the metric {metric} needs probabilities, but an objective of your own gives "
                    "raw scores; measure them with feval"
                )
        try:
            own = np.empty(0) if self.is_training else starting_scores(ds, booster._ensemble.base)
            self._scores = scores or (lambda: own)
            self._metrics = self._new_metrics(parameters)
        except ValueError as error:
            raise ValueError(f"in the validation set {name!r}, {error}") from None

    def add(self, tree: Tree, output: int, n_threads: int) -> None:
        if not self.is_training:
            self._add(tree, output, n_threads)

    def evaluate(self, functions: Sequence[Function]) -> list[Result]:
        raw = self._scores()
        predicted = by_row(raw)
        if functions or self._metrics.keys() - BY_RANK:  # ranks need no link
            predicted = by_row(linked(raw, self._booster.link, self._booster.link_scale))
        scores = []
        for name, metric in self._metrics.items():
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

    def _add(self, tree: Tree, output: int, n_threads: int) -> None:
        add_to_scores(data_of(tree), output, self.ds, self._scores(), n_threads)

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


class EarlyStopping:
    """As in LightGBM, any metric on any set but the training set can stop training."""

    def __init__(self, parameters: Parameters, watched: set[str]) -> None:
        self._parameters, self._watched = parameters, watched
        self._best: dict[tuple[str, str], tuple[float, int]] = {}  # a loss, and its round

    def best_round(self, results: list[Result], iteration: int, is_last: bool) -> int | None:
        """The round to go back to, if training should end now."""
        p = self._parameters
        for set_name, name, value, higher_is_better in results:
            if set_name not in self._watched or (p.first_metric_only and name != results[0][1]):
                continue
            if value != value:
                raise ValueError(
                    f"early stopping cannot follow {name} on {set_name!r}, which is NaN in round "
                    f"{iteration + 1}; have it return a number, such as infinity for the worst"
                )
            loss, key = -value if higher_is_better else value, (set_name, name)
            if key not in self._best or loss < self._best[key][0] - p.early_stopping_min_delta:
                self._best[key] = loss, iteration
            if is_last or iteration - self._best[key][1] >= p.early_stopping_round:
                return self._best[key][1]
        return None
