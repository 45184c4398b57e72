"""What a callback is told, and the four that gbjit has. The names are LightGBM's."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbjit.api.common.scalars import as_flag, as_integer, as_real


@dataclass(frozen=True)
class Progress:
    model: Any  # the Booster, or in `cv` a tuple of them
    params: Mapping[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: Any  # of Results; None before a round
    training_sets: frozenset[str] = frozenset()  # the names of the sets that are trained on


class EarlyStop(Exception):
    """Ends training. `best_iteration` counts from 0, and `best_score` is that round's results."""

    def __init__(self, best_iteration: int, best_score: Sequence[Any]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration, self.best_score = best_iteration, best_score


class Callback:
    """Callbacks are called by their `order`. One without it has 0."""

    before_iteration = False
    say: Callable[[str], Any] = staticmethod(print)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: a callback>"


def _described(results: Sequence[Any], show_stdv: bool = True) -> str:
    def one(set_name: str, name: str, value: float, _: bool, spread: float | None = None) -> str:
        ending = f" + {spread:g}" if show_stdv and spread is not None else ""
        return f"{set_name}'s {name}: {value:g}{ending}"

    return "\t".join(one(*result) for result in results)


class log_evaluation(Callback):
    """A callback that prints the metrics.

    Parameters
    ----------
    period : int
        The rounds from one line to the next. Below 1, it prints none.
    show_stdv : bool
        In `cv`, add each metric's standard deviation over the folds.
    """

    order = 10

    def __init__(self, period: int = 1, show_stdv: bool = True) -> None:
        self.period, self.show_stdv = as_integer("period", period), as_flag("show_stdv", show_stdv)

    def __call__(self, progress: Progress) -> None:
        number, results = progress.iteration + 1, progress.evaluation_result_list
        if self.period > 0 and results and number % self.period == 0:
            self.say(f"[{number}]\t{_described(results, self.show_stdv)}")


class record_evaluation(Callback):
    """A callback that lists each round's metrics, by the set's name and then the metric's.

    Parameters
    ----------
    eval_result : dict
        It is emptied in the first round. In `cv`, a metric's names end in "-mean" and "-stdv".
    """

    order = 20

    def __init__(self, eval_result: MutableMapping[str, dict[str, list[float]]]) -> None:
        if not isinstance(eval_result, MutableMapping):
            raise TypeError(f"eval_result must be a dict, not {type(eval_result).__name__}")
        self.eval_result = eval_result

    def __call__(self, progress: Progress) -> None:
        if progress.iteration == progress.begin_iteration:
            self.eval_result.clear()
        record(progress.evaluation_result_list, self.eval_result)


def record(results: Sequence[Any], history: MutableMapping[str, dict[str, list[float]]]) -> None:
    for result in results:
        own, name = history.setdefault(result.dataset_name, {}), result.metric_name
        own.setdefault(name + "-mean" * result.is_cv_result(), []).append(result.metric_value)
        if result.is_cv_result():
            own.setdefault(f"{name}-stdv", []).append(result.metric_std_dev)


class reset_parameter(Callback):
    """A callback that changes parameters before each round.

    Parameters
    ----------
    **kwargs
        For each parameter, a list with a value for each round, or a function of the round's number
        from 0. They can be `learning_rate`, and those for trees, samples and DART.

    Examples
    --------
    >>> from gbjit import Dataset, train
    >>> X = np.linspace(0, 1, 100)[:, None]
    >>> booster = train({}, Dataset(X, X[:, 0]), 2, callbacks=[reset_parameter(num_leaves=[2, 3])])
    >>> [tree.n_leaves for tree in booster.trees]
    [2, 3]
    """

    order, before_iteration = 10, True

    def __init__(self, **kwargs: Sequence[Any] | Callable[[int], Any]) -> None:
        for name, values in kwargs.items():
            if not (callable(values) or isinstance(values, list | tuple | range | np.ndarray)):
                raise ValueError(f"{name} needs a list with a value for each round, or a function")
        self.kwargs = kwargs

    def __call__(self, progress: Progress) -> dict[str, Any]:
        """Return the parameters that change."""
        changes, first = {}, progress.begin_iteration
        i, n_rounds = progress.iteration - first, progress.end_iteration - first
        for name, values in self.kwargs.items():
            if not callable(values) and len(values) != n_rounds:
                raise ValueError(f"{name} has {len(values):,} values for {n_rounds:,} rounds")
            value = values(i) if callable(values) else values[i]
            if not np.array_equal(
                np.array(value, object), np.array(progress.params.get(name), object)
            ):
                changes[name] = value
        return changes


class early_stopping(Callback):
    """A callback that ends training when a metric stops improving, and goes back to its best round.

    Any metric on any set but the training set can end it.

    Parameters
    ----------
    stopping_rounds : int
        The rounds to wait for an improvement. Below 1, it does nothing.
    first_metric_only : bool
    verbose : bool
        Print the best round at the end.
    min_delta : float, or a list with one for each metric
        What an improvement must exceed.
    """

    order = 30

    def __init__(
        self, stopping_rounds: int, first_metric_only: bool = False, verbose: bool = True,
        min_delta: float | Sequence[float] = 0.0,
    ) -> None:  # fmt: skip
        self.stopping_rounds = as_integer("stopping_rounds", stopping_rounds)
        self.first_metric_only = as_flag("first_metric_only", first_metric_only)
        self.verbose, self.min_delta = bool(verbose), min_delta
        listed = min_delta if isinstance(min_delta, list | tuple | np.ndarray) else [min_delta]
        self._deltas = [as_real("min_delta", delta, 0) for delta in listed] or [0.0]
        self._best: dict[tuple[str, str], tuple[float, EarlyStop]] = {}  # a loss, and its round

    @property
    def best(self) -> EarlyStop | None:
        """So far, by the first metric that it follows."""
        return next((stop for _, stop in self._best.values()), None)

    def __call__(self, progress: Progress) -> None:
        results, iteration = progress.evaluation_result_list, progress.iteration
        if iteration == progress.begin_iteration:
            self._best = {}
        if self.stopping_rounds < 1:
            return
        for (set_name, name, value, higher_is_better, *_), delta in self._followed(progress):
            if value != value:
                raise ValueError(
                    f"early stopping cannot follow {name} on {set_name!r}, which is NaN in round "
                    f"{iteration + 1}; have it return a number, such as infinity for the worst"
                )
            loss, key = -value if higher_is_better else value, (set_name, name)
            if key not in self._best or loss < self._best[key][0] - delta:
                self._best[key] = loss, EarlyStop(iteration, results)
            best = self._best[key][1]
            has_waited = iteration - best.best_iteration >= self.stopping_rounds
            if has_waited or iteration == progress.end_iteration - 1:
                if self.verbose:
                    number, described = best.best_iteration + 1, _described(best.best_score)
                    self.say(f"The best round is:\n[{number}]\t{described}")
                raise EarlyStop(best.best_iteration, best.best_score)

    def _followed(self, progress: Progress) -> list[tuple[Any, float]]:
        results = progress.evaluation_result_list
        names = list(dict.fromkeys(result[1] for result in results))
        if len(self._deltas) not in (1, len(names)):
            raise ValueError(f"min_delta has {len(self._deltas)} numbers for {len(names)} metrics")
        followed = [
            (result, self._deltas[names.index(result[1]) % len(self._deltas)])
            for result in results
            if result[0] not in progress.training_sets
            and not (self.first_metric_only and result[1] != names[0])
        ]
        if not followed:
            raise ValueError(NOTHING_TO_FOLLOW)
        return followed


NOTHING_TO_FOLLOW = "early stopping needs a metric, and a validation set not trained on"
