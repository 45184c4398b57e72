"""What goes on around the rounds of `train` and `cv`: checks, a progress bar, and the ending."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

from gbjit.api.boosting import settings
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.callbacks import log_evaluation, record, reset_parameter
from gbjit.api.boosting.evaluation import Result, as_functions
from gbjit.api.boosting.guard import Guard, read_only_copy
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.names import ALIASES
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.rounds import Step, ordered_callbacks, run_rounds
from gbjit.api.common.notices import notify
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.tree import Tree

logger = logging.getLogger("gbjit")

Round = Callable[[], tuple[list[Tree], list[Result]]]


class TrainingLoop:
    """The arguments of `train`, checked. It needs the datasets' bins, but none of their rows."""

    def __init__(
        self, params: Any, ds: Dataset, num_boost_round: int | None, sets: dict[str, Dataset],
        feval: Any, callbacks: Any, hooks: Hooks,
    ) -> None:  # fmt: skip
        self.functions = as_functions("feval", feval)
        self.parameters = p = settings.checked(params, ds, num_boost_round, hooks, bool(sets))
        if self.functions and not sets:
            notify("feval has no effect without valid_sets")
        self._params, self._ds, self._sets, self._hooks = params, ds, sets, hooks
        self._trained = frozenset(name for name, valid in sets.items() if valid is ds)
        can_stop = len(sets) > len(self._trained) and bool(p.metric or self.functions)
        self.callbacks = ordered_callbacks(callbacks, p, can_stop)
        self.has_schedule = any(isinstance(c, reset_parameter) for c in self.callbacks)
        # Then a round that found no split can be followed by one that does.
        self._may_change = p.is_random or self.has_schedule or hooks.is_random or bool(hooks.stats)
        self._may_change |= bool(callbacks) and not isinstance(hooks.gain_params, tuple)

    def train(
        self, booster: Booster, run_round: Round, reset: Callable[[Parameters], Any],
        is_random: bool = False,
    ) -> Booster:  # fmt: skip
        """`run_round` adds its trees to the booster."""
        n_run = 0

        def step() -> tuple[list[Result], bool]:
            nonlocal n_run
            trees, results = run_round()
            record(results, booster.evals_result)
            is_stuck = not (trees or self._may_change or is_random)
            if is_stuck and self.parameters.verbosity >= 0:
                logger.warning("training ended after %d rounds: no leaf can be split", n_run)
            n_run += 1
            return results, is_stuck

        self.run(booster, [booster], step, reset)
        return booster

    def run(
        self,
        model: Any,
        boosters: Sequence[Booster],
        step: Step,
        reset: Callable[[Parameters], Any],
    ) -> int | None:
        """Callbacks see the `model`. With early stopping, returns how many rounds were kept."""
        from tqdm.auto import tqdm  # slow to import

        p, first = self.parameters, boosters[0].n_rounds
        guard, sizes = Guard(boosters, p, self._ds, self._sets), []  # the trees after each round
        is_quiet = p.verbosity < 1 or any(isinstance(c, log_evaluation) for c in self.callbacks)
        # With disable=None, the bar shows only in a terminal or a notebook.
        bar = tqdm(total=p.num_iterations, unit="round", disable=is_quiet or None)

        def shown_step() -> tuple[list[Any], bool]:
            results, is_last = step()
            sizes.append([booster.n_trees for booster in boosters])
            if self.callbacks:
                guard.fix_trees()
            if results and not bar.disable:
                bar.set_postfix_str("{} {} {:.5g}".format(*results[-1]), refresh=False)
            bar.update()
            return results, is_last

        def change(changes: dict[str, Any]) -> Mapping[str, Any]:
            self.parameters = settings.changed(self.parameters, changes, self._ds, self._hooks)
            reset(self.parameters)
            self._params = replaced(self._params, changes)
            return read_only_copy(self._params)

        with bar, closing(guard):
            guard.fix_trees()
            stop = run_rounds(
                model, read_only_copy(self._params), range(first, first + p.num_iterations),
                self.callbacks, shown_step, change, self._trained, guard.call,
            )  # fmt: skip
        if stop is None:
            return None
        for booster, size in zip(boosters, sizes[stop.best_iteration - first], strict=True):
            booster._ensemble.hold(booster._members[:size])
            booster.best_iteration = stop.best_iteration + 1
        return stop.best_iteration + 1 - first


def replaced(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """With the changes, and without the other names of what they change."""
    names = {ALIASES.get(name, name) for name in changes}
    return {k: v for k, v in params.items() if ALIASES.get(k, k) not in names} | dict(changes)
