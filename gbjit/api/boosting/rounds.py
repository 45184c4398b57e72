"""The loop over rounds, with callbacks before and after each."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.boosting.callbacks import (
    NOTHING_TO_FOLLOW,
    EarlyStop,
    Progress,
    early_stopping,
    reset_parameter,
)
from gbjit.api.boosting.evaluation import as_functions
from gbjit.api.boosting.parameters import Parameters

Step = Callable[[], tuple[list[Any], bool]]  # runs a round: its results, and whether it is the last
Reset = Callable[[dict[str, Any]], Mapping[str, Any]]  # makes changes, and returns all the params


def ordered_callbacks(
    given: Any, p: Parameters, can_stop: bool, verbose: bool = False
) -> list[Any]:
    """The user's, and the one that `early_stopping_round` stands for."""
    callbacks = list(map(as_ours, as_functions("callbacks", given)))
    if p.early_stopping_round > 0:
        settings = p.first_metric_only, verbose, p.early_stopping_min_delta
        callbacks.append(early_stopping(p.early_stopping_round, *settings))
    if any(isinstance(c, early_stopping) and c.stopping_rounds > 0 for c in callbacks):
        if p.boosting == "dart":
            raise ValueError(
                'boosting="dart" cannot be combined with early stopping, as later rounds rescale '
                "the earlier ones"
            )
        if not can_stop:
            raise ValueError(NOTHING_TO_FOLLOW)
    return sorted(callbacks, key=lambda callback: getattr(callback, "order", 0))


def as_ours(callback: Any) -> Any:
    """LightGBM's own callbacks for these two jobs need its Booster."""
    if type(callback).__module__ == "lightgbm.callback" and hasattr(callback, "stopping_rounds"):
        settings = callback.first_metric_only, callback.verbose, callback.min_delta
        return early_stopping(callback.stopping_rounds, *settings)
    if type(callback).__module__ == "lightgbm.callback" and hasattr(callback, "kwargs"):
        return reset_parameter(**callback.kwargs)
    return callback


def run_rounds(
    model: Any, params: Mapping[str, Any], rounds: range, callbacks: Sequence[Any], step: Step,
    reset: Reset, training_sets: frozenset[str], call: Callable[..., Any] = operator.call,
) -> EarlyStop | None:  # fmt: skip
    """Returns the round to go back to, if a callback has chosen one."""
    before = [c for c in callbacks if getattr(c, "before_iteration", False)]
    after = [c for c in callbacks if not getattr(c, "before_iteration", False)]
    span = rounds.start, rounds.stop
    try:
        for i in rounds:
            for callback in before:
                changes = call(callback, Progress(model, params, i, *span, None, training_sets))
                if isinstance(callback, reset_parameter) and changes:
                    params = reset(changes)
            results, is_last = step()
            if after:
                progress = Progress(model, params, i, *span, results, training_sets)
                answers = [call(callback, progress) for callback in after]
                # Only a real True counts, not whatever else a lambda happens to return.
                is_last |= any(answer is True or answer is np.True_ for answer in answers)
            if is_last:
                break
    except EarlyStop as stop:
        return stop
    except Exception as error:
        if type(error).__name__ != "EarlyStopException":  # LightGBM's, which we cannot import
            raise
        return EarlyStop(**vars(error))
    return next((c.best for c in after if isinstance(c, early_stopping) and c.best), None)
