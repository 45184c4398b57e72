"""What goes on around the rounds: their checks, callbacks, early stopping and a progress bar."""

import logging
from collections.abc import Callable
from contextlib import closing
from typing import Any

from gbjit.api.boosting import idle
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.callbacks import Callbacks
from gbjit.api.boosting.evaluation import EarlyStopping, Result, as_functions
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.parameters import by_main_name, read_parameters
from gbjit.api.common.notices import notify
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.tree import Tree

logger = logging.getLogger("gbjit")

NO_HOOKS = Hooks(None, None, None, None)

Round = Callable[[], tuple[list[Tree], list[Result]]]


class TrainingLoop:
    """The arguments of `train`, checked. It needs the datasets' bins, but none of their rows."""

    def __init__(
        self, params: Any, ds: Dataset, num_boost_round: int | None, sets: dict[str, Dataset],
        feval: Any, callbacks: Any, gain_params: Any, hooks: Hooks = NO_HOOKS,
        is_random: bool = False,
    ) -> None:  # fmt: skip
        """`is_random` says that the grower has a hook which may answer otherwise next time."""
        self.functions = as_functions("feval", feval)
        given = hooks.with_defaults(by_main_name(params))
        self.parameters = p = read_parameters(given, ds, num_boost_round)
        hooks.check(p)
        idle.check_parameters(p, given, bool(sets))
        if self.functions and not sets:
            notify("feval has no effect without valid_sets")
        self._callbacks = Callbacks(callbacks, params, p, ds, sets)
        # Then a round that found no split can be followed by one that does.
        is_random |= p.uses_bagging or p.uses_goss or p.feature_fraction < 1
        is_random |= callable(p.objective) or bool(hooks.stats or hooks.sample)
        self._may_change = is_random or (bool(callbacks) and not isinstance(gain_params, tuple))
        watched = {name for name, valid in sets.items() if valid is not ds}
        self._stopping = EarlyStopping(p, watched) if p.early_stopping_round > 0 else None
        if self._stopping and not (watched and (p.metric or self.functions)):
            raise ValueError("early stopping needs a metric, and a validation set not trained on")

    def run(self, booster: Booster, run_round: Round) -> Booster:
        """`run_round` adds its trees to the booster."""
        from tqdm.auto import tqdm  # slow to import

        p, stopping = self.parameters, self._stopping
        sizes, best = [], None  # sizes: the trees after each round
        # With disable=None, the bar shows only in a terminal or a notebook.
        bar = tqdm(total=p.num_iterations, unit="round", disable=p.verbosity < 1 or None)
        with bar, closing(self._callbacks):
            for iteration in range(p.num_iterations):
                trees, results = run_round()
                sizes.append(booster.n_trees)
                for set_name, name, value, _ in results:
                    booster.evals_result.setdefault(set_name, {}).setdefault(name, []).append(value)
                if results and not bar.disable:
                    bar.set_postfix_str("{} {} {:.5g}".format(*results[-1]), refresh=False)
                bar.update()

                is_told = self._callbacks.ask_to_stop(booster, trees, iteration, results)
                is_stuck = not trees and not self._may_change
                is_last = is_stuck or iteration == p.num_iterations - 1 or is_told
                best = stopping.best_round(results, iteration, is_last) if stopping else None
                if is_last or best is not None:
                    break
        if is_stuck and p.verbosity >= 0:
            logger.warning("training ended after %d rounds: no leaf can be split", iteration)
        if best is not None:
            booster._ensemble.hold(booster._members[: sizes[best]])
            booster.best_iteration = best + 1
        return booster
