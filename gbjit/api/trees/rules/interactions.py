"""`interaction_constraints`: the features on a path to a leaf must all be in one of some groups."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.selection import feature_mask
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.rules.rule import Rule, Setting


class Interactions(Rule):
    options = ("interaction_constraints",)

    def __init__(self, setting: Setting, interaction_constraints: Any) -> None:
        ds, groups = setting.ds, interaction_constraints
        if not _is_list(groups) or not all(map(_is_list, groups := list(groups))):
            raise TypeError("interaction_constraints must be a list of lists of features")
        try:
            masks = [feature_mask(group, ds.n_features, ds.feature_names) for group in groups]
        except (TypeError, ValueError, IndexError) as error:
            raise type(error)(f"in interaction_constraints, {error}") from None
        self._groups = np.array(masks, bool).reshape(len(masks), ds.n_features)
        self.name = "interaction_constraints" * bool(masks)

    def start(self, growth: Growth, features: Array) -> None:
        self.growth, self._paths = growth, {0: list[int]()}

    def allowed(self, node: int, features: Array) -> Array:
        path = self._paths[node]
        is_open: Any = self._groups[self._groups[:, path].all(axis=1)].any(axis=0)
        is_open[path] = True  # a forced split may have left all the groups
        return features & is_open

    def after_split(self, node: int) -> Iterable[int]:
        nodes = self.growth.nodes
        path = [*self._paths.pop(node), nodes.splits["feature"].item(node)]
        self._paths |= dict.fromkeys(nodes.children(node), path)
        return ()


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | dict)
