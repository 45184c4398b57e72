"""A user's callbacks may look at anything, but not change what training has used up."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.callbacks import Progress
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.tree_data import IN_TRAINING

_OF_LOSSES = (
    "label", "weight", "group_ptr", "group_weight", "position", "label_lower_bound",
    "label_upper_bound",
)  # fmt: skip


class Guard:
    def __init__(
        self, boosters: Sequence[Booster], p: Parameters, ds: Dataset, sets: Mapping[str, Dataset]
    ) -> None:
        self._boosters = boosters
        self._n_fixed = [0] * len(boosters)
        # A user's objective or metric reads the fields anew; ours have read them once.
        readers = [(ds, not callable(p.objective)), *((v, bool(p.metric)) for v in sets.values())]
        self._fields = [
            (read.info, name, getattr(read.info, name))
            for read, is_built_in in readers
            for name in ("base_margin", "feature_weights", *_OF_LOSSES * is_built_in)
        ]

    def fix_trees(self) -> None:
        """Those that training has added since the last call."""
        for i, booster in enumerate(self._boosters):
            for member in booster._members[self._n_fixed[i] :]:
                member.data.is_in_training = True
            self._n_fixed[i] = booster.n_trees

    def call(self, callback: Callable[[Progress], Any], progress: Progress) -> Any:
        try:
            answer = callback(progress)
        except ValueError as error:
            if "read-only" in str(error):  # NumPy's words, for a change in place
                raise ValueError(f"a callback wrote to a read-only array. {IN_TRAINING}") from error
            raise
        self._check_unchanged()
        return answer

    def close(self) -> None:
        """Training is over, so its trees are the user's to change."""
        for booster in self._boosters:
            for member in booster._members:
                member.data.is_in_training = False

    def _check_unchanged(self) -> None:
        if [booster.n_trees for booster in self._boosters] != self._n_fixed:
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
        raise TypeError("parameters cannot be changed here; use the callback reset_parameter")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def read_only_copy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _ReadOnlyDict({key: read_only_copy(item) for key, item in value.items()})
    if isinstance(value, list | np.ndarray):
        return tuple(value.tolist() if isinstance(value, np.ndarray) else value)
    return frozenset(value) if isinstance(value, set) else value
