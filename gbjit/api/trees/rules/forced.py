"""`forcedsplits_filename`: every tree begins with the splits of a JSON file, breadth first.

Forcing ends at the first split that gains nothing, empties a side or breaks a monotone constraint.
"""

import json
import os
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.files import blaming, opened
from gbjit.api.common.scalars import as_real
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.selection import feature_number
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.rules.rule import Rule, Setting
from gbjit.api.trees.structure import bins_going_left
from gbjit.kernels.search import gain as formulas
from gbjit.kernels.search.gain import EPSILON, Parent, Sums


class Planned(NamedTuple):
    feature: int
    threshold: int | tuple[int]
    sides: tuple["Planned | None", ...]
    features: list[int]  # of it and of all below it
    depth: int


class ForcedSplits(Rule):
    options = ("forcedsplits_filename",)
    needs_newton = True

    def __init__(self, setting: Setting, forcedsplits_filename: Any) -> None:
        if not isinstance(forcedsplits_filename, str | os.PathLike):
            raise TypeError(f"forcedsplits_filename must be a path, not {forcedsplits_filename!r}")
        self.setting, path = setting, os.fspath(forcedsplits_filename)
        if not path:
            return
        with opened(path) as file, blaming(f"cannot use the forced splits in {path}"):
            self._root = root = _planned(json.loads(file.read()), setting.ds)
            if len(root.features) >= setting.num_leaves or root.depth > setting.max_depth:
                raise ValueError(
                    f"its {len(root.features):,} splits, {root.depth:,} deep, exceed num_leaves or "
                    "max_depth"
                )
        self.name = "forcedsplits_filename"

    def widen(self, features: Array) -> Array:
        wider = features.copy()
        wider[self._root.features] = True
        return wider

    def start(self, growth: Growth, features: Array) -> None:
        self.growth, self._of_tree, self._waiting = growth, features, deque([(0, self._root)])

    def prepare(self, wave: Array) -> None:
        masks = self.growth.nodes.table.feature_masks
        if not self._waiting:
            masks[wave] &= self._of_tree
        for node, planned in self._waiting:
            masks[node, planned.features] = True  # so that their histograms are completed

    def next_node(self) -> int | None:
        if self._waiting and self._force(*self._waiting[0]):
            return self._waiting[0][0]
        self._waiting.clear()
        return None

    def after_split(self, node: int) -> Iterable[int]:
        if self._waiting:
            sides = zip(
                self.growth.nodes.children(node), self._waiting.popleft()[1].sides, strict=True
            )
            self._waiting += [(child, planned) for child, planned in sides if planned]
        return ()

    def _force(self, node: int, planned: Planned) -> bool:
        """Give the node this split, with missing numbers on the left, unless it is no good."""
        growth, j, ds = self.growth, planned.feature, self.setting.ds
        growth.restore(np.array([node]))
        nodes, params = growth.nodes, growth.backend.search.criterion.rules
        record, is_numerical = nodes.records[node], isinstance(planned.threshold, int)
        bins = nodes.pool[record["slot"], ds.bin_offsets[j] : ds.bin_offsets[j + 1]]
        goes_left = bins_going_left(ds.bin_mappers[j], planned.threshold, True) > 0
        whole = Sums(nodes.sums[node, 0], nodes.sums[node, 1], record["n_rows"])
        parent, summed = Parent(whole, *record[["output", "lower", "upper"]]), Sums(0, EPSILON, 0)
        with np.errstate(all="ignore"):
            for grad, hess, *_ in bins[goes_left != is_numerical][::-1]:  # in LightGBM's order
                summed = formulas.with_bin(summed, grad, hess, whole)
            sides = (summed, formulas.rest_of(whole, summed))[:: -1 if is_numerical else 1]
            l2 = params.lambda_l2
            left, right = (formulas.child_output(side, l2, parent, params) for side in sides)
            gain = formulas.score_at(left, sides[0], l2, params)
            gain += formulas.score_at(right, sides[1], l2, params)
            gain -= formulas.score_at(parent.output, whole, l2, params)
        direction = 0 if self.setting.monotone is None else self.setting.monotone[j]
        is_sound = all(side.n_rows >= 1 and side.hess > 1e-9 * whole.hess for side in sides)
        is_in_order = direction * (right - left) >= 0 and parent.lower <= parent.upper
        if not (is_sound and is_in_order and (gain > params.min_gain_to_split or not node)):
            return False
        nodes.set_split(node, j, planned.threshold, is_numerical)
        split, sums = nodes.splits[node], nodes.table.splits.sides[node]
        split["gain"], split["outputs"] = gain, (left, right)
        sums[:] = bins[goes_left].sum(axis=0), bins[~goes_left].sum(axis=0)
        sums[:, :2] = [(side.grad, side.hess - EPSILON) for side in sides]
        return True


def _planned(item: Any, ds: Dataset) -> Planned:
    if not isinstance(item, dict) or not {"feature", "threshold"} <= item.keys():
        raise ValueError('a split must be an object with "feature" and "threshold"')
    for key in item.keys() - {"feature", "threshold", "left", "right"}:
        raise ValueError(f'a split has {key!r}, but can have only "left" and "right" besides')
    j = feature_number(item["feature"], ds.n_features, ds.feature_names)
    mapper, value = ds.bin_mappers[j], item["threshold"]
    b = int(ds.bin_threshold(j, value if mapper.levels else as_real("threshold", value)))
    if mapper.is_categorical and not b:
        raise ValueError(f"the category {value!r} of feature {j} has no bin of its own")
    sides = tuple(_planned(item[key], ds) if item.get(key) else None for key in ("left", "right"))
    below = [side for side in sides if side]
    features = [j, *(k for side in below for k in side.features)]
    depth = 1 + max((side.depth for side in below), default=0)
    return Planned(j, (b,) if mapper.is_categorical else b, sides, features, depth)
