"""`feature_fraction_bynode`: each node may use only a sample of its tree's features."""

from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_positive
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.rules.rule import Rule, Setting


class NodeSampling(Rule):
    options = ("feature_fraction_bynode",)
    is_random = True

    def __init__(self, setting: Setting, feature_fraction_bynode: Any) -> None:
        self._sampler = setting.sampler
        self._fraction = as_positive("feature_fraction_bynode", feature_fraction_bynode, 1.0)
        self.name = "feature_fraction_bynode" * (self._fraction < 1)

    def start(self, growth: Growth, features: Array) -> None:
        self._of_tree, self._n_of_tree = features, int(np.count_nonzero(features))

    def allowed(self, node: int, features: Array) -> Array:
        candidates, is_drawn = (features & self._of_tree).nonzero()[0], np.zeros_like(features)
        is_drawn[self._sampler.draw(candidates, self._fraction, self._n_of_tree)] = True
        return is_drawn
