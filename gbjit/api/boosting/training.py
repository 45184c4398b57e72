"""`train`: rounds of boosting, with validation, callbacks and a progress bar around them."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import (
    EarlyStopping,
    Function,
    Result,
    ValidSet,
    as_functions,
    named_sets,
)
from gbjit.api.boosting.parameters import Parameters, read_parameters
from gbjit.api.boosting.rounds import Rounds
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.inputs.arrays import Array
from gbjit.api.inputs.scalars import check_threads, resolve_threads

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


def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    *,
    valid_sets: Dataset | Sequence[Dataset] = (),
    valid_names: Sequence[str] | None = None,
    feval: Function | Sequence[Function] | None = None,
    callbacks: Sequence[Callable[[Progress], Any]] = (),
    gain: Callable[..., float] | None = None,
    gain_params: Sequence[float] | Array = (),
    n_threads: int | None = None,
) -> Booster:
    """Boost trees as LightGBM does.

    Parameters
    ----------
    params : dict
        LightGBM's parameters, with its aliases and defaults. One that gbjit lacks is an error.
        `objective` is "regression", "binary", "multiclass", "lambdarank", or a function of
        (raw scores, dataset) that returns gradients and Hessians of the scores' shape.
    train_set : Dataset
    num_boost_round : int
    valid_sets : Dataset or sequence of Dataset
        Built with `reference=train_set`, and measured after each round. With the parameter
        `early_stopping_round`, the booster keeps only the rounds up to the best one.
    valid_names : sequence of str, optional
    feval : function or sequence of functions, optional
        Further metrics: `feval(predictions, dataset)` returns (name, value, higher_is_better).
    callbacks : sequence of functions
        Each is called after each round, and ends training by returning True. Its argument has
        `model`, `params`, `iteration` (from 0), `begin_iteration`, `end_iteration` and
        `evaluation_result_list`, of (set's name, metric's name, value, higher_is_better).
    gain : function, optional
        `gain(left, right, parent, feature, params)` rates splits, as in `find_best_split`, from
        sums of (gradient, Hessian). Leaves are still Newton steps, and `lambda_l1`, `lambda_l2`
        and `max_delta_step` act on those alone. `min_data_in_leaf` and `min_gain_to_split` still
        apply. LightGBM's other rules for splits do not, and giving one is an error.
    gain_params : sequence of float
        Passed to `gain` as `params`.
    n_threads : int, optional
        By default the parameter `num_threads`, or else the dataset's. `predict` inherits it.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> booster = train({"objective": "binary"}, Dataset(X, X[:, 0] > 0.5), 20)
    >>> booster.predict([[0.0], [0.9]]).round(1)
    array([0. , 0.9])
    """
    from tqdm.auto import tqdm  # slow to import

    ds = check_dataset(train_set, "train_set")
    sets, functions = named_sets(valid_sets, valid_names, ds), as_functions("feval", feval)
    p = read_parameters(params, ds, num_boost_round, bool(sets))
    if functions and not sets:
        warnings.warn("feval has no effect without valid_sets", stacklevel=2)
    callbacks = _checked_callbacks(callbacks)
    stopping = _early_stopping(p, sets, ds, functions)
    wanted_threads = check_threads(n_threads) or max(p.num_threads, 0) or ds._n_threads
    n_threads = resolve_threads(wanted_threads)

    rounds = Rounds(ds, p, gain, gain_params, n_threads)
    booster, sizes, best = rounds.booster, [], None  # sizes: the trees after each round
    booster._n_threads = wanted_threads
    followed = [
        ValidSet(name, valid, rounds.state.scores if valid is ds else None, booster, p)
        for name, valid in sets.items()
    ]
    # With disable=None, the bar shows only in a terminal or a notebook.
    with tqdm(total=p.num_iterations, unit="round", disable=p.verbosity < 1 or None) as bar:
        for iteration in range(p.num_iterations):
            trees, results = rounds.run(), []
            sizes.append(booster.n_trees)
            for valid in followed:
                for output, tree in enumerate(trees):
                    valid.add(tree, output, n_threads)
                results += valid.evaluate(functions)
            for set_name, name, value, _ in results:
                booster.evals_result.setdefault(set_name, {}).setdefault(name, []).append(value)
            if results and not bar.disable:
                bar.set_postfix_str("{} {} {:.5g}".format(*results[-1]), refresh=False)
            bar.update()

            progress = Progress(booster, params, iteration, 0, p.num_iterations, results)
            # Only a real True counts, not whatever else a lambda happens to return.
            answers = [callback(progress) for callback in callbacks]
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
