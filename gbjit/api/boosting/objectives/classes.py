"""Objectives for classes, and for labels that are chances."""

import math

import numpy as np

from gbjit.api.boosting import labels
from gbjit.api.boosting.objectives.base import Objective, Pointwise
from gbjit.api.common.arrays import Array
from gbjit.kernels.objectives import gradients, pointwise
from gbjit.kernels.search.gain import EPSILON


def _log_odds(share: float) -> float:
    share = min(max(share, EPSILON), 1 - EPSILON)
    return math.log(share / (1 - share))


class Binary(Objective):
    link = "sigmoid"

    def _prepare(self) -> None:
        p = self.parameters
        self.label, self.link_scale = labels.one_target(self._info), p.sigmoid
        is_positive = labels.binary_labels(self._info, self._rows, "the binary objective")
        self.start[0] = _log_odds(self._mean(is_positive)) / p.sigmoid
        counts = self._rows.total([np.count_nonzero(~is_positive), np.count_nonzero(is_positive)])
        self.is_settled[0] = not counts.all()
        balance = counts.max() / counts if p.is_unbalance and counts.all() else 1.0
        self.class_weights = balance * np.array([1.0, p.scale_pos_weight])
        self._odds = np.empty((self._n_threads, gradients.BATCH))
        self._loss = gradients.logistic_loss.specialize(self._n_threads)

    def gradients(self, scores: Array, stats: Array) -> None:
        sigmoid, by_class = self.parameters.sigmoid, self.class_weights
        self._loss.run(scores, self.label, self.weight, sigmoid, by_class, self._odds, stats)


class Multiclass(Objective):
    link = "softmax"

    def _prepare(self) -> None:
        n_classes = len(self.start)
        classes = labels.whole_labels(self._info, n_classes, "below num_class")
        self.label = self._info.label
        shares = self._shares(np.bincount(classes, self.weight, n_classes))
        self.start[:] = [math.log(max(share, EPSILON)) for share in shares]
        self.is_settled = (shares <= EPSILON) | (shares >= 1 - EPSILON)

    def gradients(self, scores: Array, stats: Array) -> None:
        odds = np.empty((self._n_threads, len(scores) + 8))  # a cache line apart
        gradients.softmax_loss(scores, self.label, self.weight, odds, stats, n_threads=len(odds))


class OneAgainstAll(Objective):
    link = "sigmoid"

    def _prepare(self) -> None:
        p, info = self.parameters, self._info.copy()
        classes = labels.whole_labels(info, p.num_class, "below num_class")
        self.link_scale, self._parts = p.sigmoid, []
        for k in range(p.num_class):
            info.label = classes == k
            self._parts.append(part := Binary(info, p, self._n_threads, self._rows))
            self.start[k], self.is_settled[k] = part.start[0], part.is_settled[0]

    def gradients(self, scores: Array, stats: Array) -> None:
        for k, part in enumerate(self._parts):
            if self.is_settled[k]:
                stats[k] = 0  # or GOSS would go by them
            else:
                part.gradients(scores[k : k + 1], stats[k : k + 1])


class CrossEntropy(Pointwise):
    link = "sigmoid"

    def _prepare(self) -> None:
        self.label = labels.within(self._info, 0, 1, "the cross_entropy objective")
        self.start[0] = _log_odds(self._mean(self.label))
        self._use(pointwise.cross_entropy)


class CrossEntropyOfRate(Pointwise):
    """A row's weight is how long it was exposed to events, whose rate is predicted."""

    link = "softplus"

    def _prepare(self) -> None:
        self.label = labels.exposed(self._info, "the cross_entropy_lambda objective")
        self.start[0] = math.log(math.expm1(max(self._mean(self.label), EPSILON)))
        self._use(pointwise.cross_entropy_of_rate)
