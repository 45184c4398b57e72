"""A user's own objective."""

from functools import partial
from typing import Any

import numpy as np

from gbjit.api.boosting.labels import Rows
from gbjit.api.boosting.objectives.base import Objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.scores import by_row
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.arrays import as_numbers, copy_as_floats


class LinkedFunction(partial[Any]):
    """A user's objective, with the link that turns its scores into predictions."""

    link: str


class Custom(Objective):
    """A user's function of (scores, dataset). As in LightGBM, it must apply weights itself."""

    def __init__(self, ds: Dataset, parameters: Parameters, n_threads: int, rows: Rows) -> None:
        self._ds = ds
        super().__init__(ds.info, parameters, n_threads, rows)

    def _prepare(self) -> None:
        if not self._rows.total(self._ds.n_rows):
            raise ValueError("the dataset has no rows")
        if isinstance(self.parameters.objective, LinkedFunction):
            self.link = self.parameters.objective.link

    def gradients(self, scores: Array, stats: Array) -> None:
        given = by_row(scores).copy()
        result = self.parameters.objective(given, self._ds)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("the objective must return a pair: (grad, hess)")
        for k, name in enumerate(["the objective's gradient", "the objective's Hessian"]):
            values = as_numbers(name, result[k])
            if values.shape != given.shape:
                raise ValueError(f"{name} has shape {values.shape}, but scores have {given.shape}")
            if not (is_finite := np.isfinite(copy_as_floats(values, by_row(stats[..., k])))).all():
                row, value = np.argwhere(~is_finite)[0, 0], values[~is_finite][0]
                raise ValueError(f"{name} must be finite as float32, but row {row} is {value}")
