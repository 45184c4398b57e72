"""Objectives for a mean: of any numbers, or through the exponential, of counts and amounts."""

import math

import numpy as np

from gbjit.api.boosting import labels
from gbjit.api.boosting.objectives.base import Objective, Pointwise
from gbjit.api.common.arrays import Array
from gbjit.kernels.objectives import gradients, pointwise


def read_target(objective: Objective) -> None:
    """With `reg_sqrt`, scores are fitted to the labels' square roots."""
    objective.label = label = labels.one_target(objective._info)
    if objective.parameters.reg_sqrt:
        objective.label, objective.link = np.sign(label) * np.sqrt(abs(label)), "signed_square"


class Regression(Objective):
    def _prepare(self) -> None:
        read_target(self)
        self.start[0] = self._mean(self.label)
        self._loss = gradients.squared_error.specialize(self._n_threads)

    def gradients(self, scores: Array, stats: Array) -> None:
        self._loss.run(scores, self.label, self.weight, stats)


class Huber(Pointwise):
    def _prepare(self) -> None:
        read_target(self)
        self.start[0] = self._mean(self.label)
        self._use(pointwise.huber, self.parameters.alpha)


class Fair(Pointwise):
    def _prepare(self) -> None:
        read_target(self)
        self.start[0] = self._mean(self.label)
        self._use(pointwise.fair, self.parameters.fair_c)


class _OfAmounts(Pointwise):
    link = "exp"

    def _read_amounts(self) -> None:
        user = f"the {self.parameters.objective} objective"
        self.label = labels.within(self._info, 0, np.inf, user)
        if not (mean := self._mean(self.label)):
            raise ValueError(f"{user} needs a label above 0, in a row with some weight")
        self.start[0] = math.log(mean)


class Poisson(_OfAmounts):
    def _prepare(self) -> None:
        self._read_amounts()
        self._use(pointwise.poisson, math.exp(self.parameters.poisson_max_delta_step))


class Gamma(_OfAmounts):
    def _prepare(self) -> None:
        self._read_amounts()
        self._use(pointwise.gamma)


class Tweedie(_OfAmounts):
    def _prepare(self) -> None:
        self._read_amounts()
        self._use(pointwise.tweedie, self.parameters.tweedie_variance_power)
