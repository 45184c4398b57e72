"""What goes on around the rounds: their checks, callbacks, early stopping and a progress bar."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import EarlyStopping, Function, Result, as_functions
from gbjit.api.boosting.parameters import Parameters, read_parameters
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.notices import notify
from gbjit.api.trees.tree import Tree

logger = logging.getLogger("gbjit")


@dataclass(frozen=True)
class Progress:
    """What a callback is told. The names are LightGBM's, so that callbacks carry over."""

    model: Booster
    params: Mapping[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[Result]


class Schedule:
    """The arguments of `train`, checked. It needs the datasets' bins, but none of their rows."""

    def __init__(
        self, params: Any, ds: Dataset, num_boost_round: int, sets: dict[str, Dataset],
        feval: Any, callbacks: Any,
    ) -> None:  # fmt: skip
        self._params, self.functions = params, as_functions("feval", feval)
        self.parameters = read_parameters(params, ds, num_boost_round, bool(sets))
        if self.functions and not sets:
            notify("feval has no effect without valid_sets")
        self._callbacks = _checked_callbacks(callbacks)
        self._stopping = _early_stopping(self.parameters, sets, ds, self.functions)

    def run(
        self, booster: Booster, run_round: Callable[[], tuple[list[Tree], list[Result]]]
    ) -> Booster:
        """`run_round` adds its trees to the booster."""
        from tqdm.auto import tqdm  # slow to import

        p, stopping = self.parameters, self._stopping
        sizes, best = [], None  # sizes: the trees after each round
        # With disable=None, the bar shows only in a terminal or a notebook.
        with tqdm(total=p.num_iterations, unit="round", disable=p.verbosity < 1 or None) as bar:
            for iteration in range(p.num_iterations):
                trees, results = run_round()
                sizes.append(booster.n_trees)
                for set_name, name, value, _ in results:
                    booster.evals_result.setdefault(set_name, {}).setdefault(name, []).append(value)
                if results and not bar.disable:
                    bar.set_postfix_str("{} {} {:.5g}".format(*results[-1]), refresh=False)
                bar.update()

                progress = Progress(booster, self._params, iteration, 0, p.num_iterations, results)
                # Only a real True counts, not whatever else a lambda happens to return.
                answers = [callback(progress) for callback in self._callbacks]
                is_told = any(answer is True or answer is np.True_ for answer in answers)
                is_stuck = not trees and not _may_change(p)
                is_last = is_stuck or iteration == p.num_iterations - 1 or is_told
                best = stopping.best_round(results, iteration, is_last) if stopping else None
                if is_last or best is not None:
                    break
        if is_stuck and p.verbosity >= 0:
            logger.warning("training ended after %d rounds: no leaf can be split", iteration)
        if best is not None:
            booster._keep(sizes[best])
            booster.best_iteration = best + 1
        return booster


def _may_change(p: Parameters) -> bool:
    """Whether a round that found no split can be followed by one that does."""
    return p.uses_bagging or p.uses_goss or p.feature_fraction < 1 or callable(p.objective)


def _checked_callbacks(given: Any) -> list[Callable[[Progress], Any]]:
    callbacks = as_functions("callbacks", given)
    for callback in callbacks:
        # LightGBM's own callbacks for these two jobs need its Booster.
        if hasattr(callback, "stopping_rounds"):
            raise ValueError('to stop early, put "early_stopping_round" in params')
        if getattr(callback, "before_iteration", False):
            raise ValueError("callbacks run after each round, and cannot change parameters")
    return callbacks


def _early_stopping(
    p: Parameters, sets: dict[str, Dataset], train_set: Dataset, functions: list[Function]
) -> EarlyStopping | None:
    if p.early_stopping_round <= 0:
        return None
    watched = {name for name, ds in sets.items() if ds is not train_set}
    if not (watched and (p.metric or functions)):
        raise ValueError("early stopping needs a metric, and a validation set other than train_set")
    return EarlyStopping(p, watched)
