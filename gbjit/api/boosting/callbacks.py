"""A user's callbacks. They may look at anything, but not change what training has used up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Result, as_functions
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.tree import Tree, data_of
from gbjit.api.trees.tree_data import IN_TRAINING

_OF_LOSSES = "label", "weight", "group_ptr", "group_weight", "position"


@dataclass(frozen=True)
class Progress:
    """What a callback is told. The names are LightGBM's, so that callbacks carry over."""

    model: Booster
    params: Mapping[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[Result]


class Callbacks:
    def __init__(
        self, given: Any, params: Any, p: Parameters, ds: Dataset, sets: Mapping[str, Dataset]
    ) -> None:
        self._functions: list[Callable[[Progress], Any]] = as_functions("callbacks", given)
        for function in self._functions:
            # LightGBM's own callbacks for these two jobs need its Booster.
            if hasattr(function, "stopping_rounds"):
                raise ValueError('to stop early, put "early_stopping_round" in params')
            if getattr(function, "before_iteration", False):
                raise ValueError("callbacks run after each round, and cannot change parameters")
        self._params = _read_only(params)
        self._n_rounds = p.num_iterations
        self._fixed: list[Tree] = []
        # A user's objective or metric reads the fields anew; ours have read them once.
        readers = [(ds, not callable(p.objective)), *((v, bool(p.metric)) for v in sets.values())]
        self._fields = [
            (read.info, name, getattr(read.info, name))
            for read, is_built_in in readers
            for name in ("base_margin", "feature_weights", *_OF_LOSSES * is_built_in)
        ]

    def ask_to_stop(
        self, booster: Booster, trees: Sequence[Tree], iteration: int, results: list[Result]
    ) -> bool:
        """Call each, after the round that added these trees."""
        if not self._functions:
            return False
        for tree in trees:
            data_of(tree).is_in_training = True
        self._fixed += trees
        progress = Progress(booster, self._params, iteration, 0, self._n_rounds, results)
        try:
            answers = [function(progress) for function in self._functions]
        except ValueError as error:
            if "read-only" in str(error):  # NumPy's words, for a change in place
                raise ValueError(f"a callback wrote to a read-only array. {IN_TRAINING}") from error
            raise
        self._check_unchanged(booster)
        # Only a real True counts, not whatever else a lambda happens to return.
        return any(answer is True or answer is np.True_ for answer in answers)

    def close(self) -> None:
        """Training is over, so its trees are the user's to change."""
        for tree in self._fixed:
            data_of(tree).is_in_training = False

    def _check_unchanged(self, booster: Booster) -> None:
        if booster.n_trees != len(self._fixed):
            raise ValueError(f"a callback added a tree to the model. {IN_TRAINING}")
        for info, name, first in self._fields:
            if (now := getattr(info, name)) is not first and not np.array_equal(now, first):
                raise ValueError(
                    f"a dataset's {name} was changed during training, which has read it already; "
                    "apply such changes in an objective or a metric of your own"
                )


class _ReadOnlyDict(dict[Any, Any]):
    """A dict, so that a callback can still log it as JSON."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "parameters cannot be changed during training; write your own loop with TreeGrower"
        )

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def _read_only(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _ReadOnlyDict({key: _read_only(item) for key, item in value.items()})
    if isinstance(value, list | np.ndarray):
        return tuple(value.tolist() if isinstance(value, np.ndarray) else value)
    return frozenset(value) if isinstance(value, set) else value
