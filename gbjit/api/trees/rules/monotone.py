"""`monotone_constraints_method`: tighter bounds than the basic method's (Auguste et al., 2020).

The basic method parts the sides of a constrained split for good, midway between their outputs. Here
a leaf is bounded only by its neighbours: the leaves that a row could reach by changing nothing but
one constrained feature. "intermediate" gives a leaf one pair of bounds. "advanced" gives each of
its bins a pair, so a side of a split is free of the neighbours that lie beside the other side.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice
from gbjit.api.dataset.dataset import state_of
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.rules.node_sampling import NodeSampling
from gbjit.api.trees.rules.rule import Rule, Setting
from gbjit.kernels.search.gain import EPSILON, leaf_output
from gbjit.kernels.search.offers import LOWER, UPPER
from gbjit.kernels.tree.nodes import NO_SPLIT

Box = dict[int, int]  # for each numerical feature on a node's path, a bit for each bin it can have
ALL_BINS = -1
_TIGHTEST = {LOWER: np.maximum, UPPER: np.minimum}
_FIELDS = {LOWER: "lower", UPPER: "upper"}


class Neighbours(Rule):
    options = ("monotone_constraints_method",)
    excludes = (NodeSampling,)  # a leaf that is searched again would draw again
    needs_newton = True

    def __init__(self, setting: Setting, monotone_constraints_method: Any) -> None:
        name, methods = self.options[0], ("basic", "intermediate", "advanced")
        if (method := as_choice(name, monotone_constraints_method, methods)) == "basic":
            return
        if setting.monotone is None:
            raise ValueError(f"{name} has no effect without monotone_constraints")
        self.name, self._is_by_bin = f'{name}="{method}"', method == "advanced"
        self._monotone, self._features = setting.monotone, state_of(setting.ds).table.features

    def start(self, growth: Growth, features: Array) -> None:
        self.growth, self._parents = growth, dict[int, int]()
        self._boxes: dict[int, Box] = {0: {}}
        self._searched = np.empty((2, growth.backend.n_bins * self._is_by_bin, 2))
        self._by_bin = {0: np.full_like(self._searched[0], [-np.inf, np.inf])}  # of each leaf
        if self._is_by_bin:
            growth.backend.search.ask(bounds=self._searched)

    def prepare(self, wave: Array) -> None:
        for k, node in enumerate(wave.tolist()):
            self._searched[k] = self._by_bin[node]

    def after_split(self, node: int) -> Iterator[int]:
        nodes = self.growth.nodes
        children, split = nodes.children(node), nodes.splits[node]
        self._divide(node, children)
        outputs, direction = split["outputs"].tolist(), self._monotone[split["feature"]]
        for side in range(2 if direction else 0):
            end = LOWER if (direction > 0) == side else UPPER
            self._tighten(children[side], end, outputs[1 - side])
        for leaf, end, feature in list(self._neighbours(node)):
            is_changed = self._is_by_bin
            for child, output in zip(children, outputs, strict=True):
                if _overlap(self._boxes[child], self._boxes[leaf], feature):
                    is_changed |= self._tighten(leaf, 1 - end, output)
            if self._is_by_bin:
                self._by_bin[leaf][:, 1 - end] = self._bounds_by_bin(leaf, 1 - end)
            if is_changed and nodes.splits["feature"][leaf] != NO_SPLIT:
                yield from self._as_from_its_split(leaf)

    def _divide(self, node: int, children: tuple[int, int]) -> None:
        """The children start with their parent's bounds, and each with its part of the box."""
        records, split = self.growth.nodes.records, self.growth.nodes.splits[node]
        j, box, by_bin = int(split["feature"]), self._boxes[node], self._by_bin.pop(node)
        left = (2 << int(split["threshold"])) - 1
        if (missing := self._features["missing_bin"].item(j)) >= 0:
            left = left | 1 << missing if split["default_left"] else left & ~(1 << missing)
        for child, bins in zip(children, (left, ~left), strict=True):
            part = {} if split["is_categorical"] else {j: box.get(j, ALL_BINS) & bins}
            self._boxes[child], self._parents[child] = box | part, node
            self._by_bin[child] = by_bin.copy()
            for field in _FIELDS.values():
                records[field][child] = records[field][node]

    def _tighten(self, leaf: int, end: int, output: float) -> bool:
        """Returns whether that has changed the leaf's one bound."""
        bounds, by_bin = self.growth.nodes.records[_FIELDS[end]], self._by_bin[leaf][:, end]
        before, bounds[leaf] = bounds[leaf], _TIGHTEST[end](bounds[leaf], output)
        _TIGHTEST[end](by_bin, output, out=by_bin)
        return bool(bounds[leaf] != before)

    def _neighbours(self, node: int) -> Iterator[tuple[int, int, int]]:
        """Each leaf that bounds the node, at which end, and by which feature."""
        nodes, box, passed = self.growth.nodes, self._boxes[node], set()
        while node:
            parent = self._parents[node]
            j, side = nodes.splits["feature"].item(parent), node - nodes.children(parent)[0]
            # Past the nearest split in one direction, the leaves between keep the order.
            waiting = [node + 1 - 2 * side] if self._monotone[j] and (j, side) not in passed else []
            passed.add((j, side))
            while waiting:
                if not _overlap(box, self._boxes[other := waiting.pop()], j):
                    continue
                if nodes.records["left"][other]:
                    waiting += nodes.children(other)[::-1]
                else:
                    yield other, LOWER if (self._monotone[j] > 0) == side else UPPER, j
            node = parent

    def _bounds_by_bin(self, leaf: int, end: int) -> Array:
        bounds = np.full(self._searched.shape[1], -np.inf if end == LOWER else np.inf)
        own, outputs = self._boxes[leaf], self.growth.nodes.records["output"]
        for other, its_end, feature in self._neighbours(leaf):
            if its_end == end:
                is_beside = np.ones(len(bounds), bool)
                for j, bins in self._boxes[other].items():
                    first, n_bins = self._features[["first_bin", "n_bins"]][j].tolist()
                    if j != feature:
                        is_beside[first : first + n_bins] = _mask(bins & own.get(j, bins), n_bins)
                _TIGHTEST[end](bounds, outputs[other], out=bounds, where=is_beside)
        return bounds

    def _as_from_its_split(self, leaf: int) -> Iterable[int]:
        """LightGBM searches a leaf again with the sums of its split, and an unsmoothed output."""
        nodes, params = self.growth.nodes, self.growth.backend.search.criterion.rules
        nodes.sums[leaf, :2] = grad, hess = nodes.table.splits.sides[leaf, :, :2].sum(axis=0)
        output = nodes.records["output"][leaf]
        if params.path_smooth > EPSILON:
            nodes.records["output"][leaf] = leaf_output(grad, hess, params)
        yield leaf
        nodes.records["output"][leaf] = output


def _overlap(a: Box, b: Box, but_for: int) -> bool:
    return all(bins & b.get(j, ALL_BINS) for j, bins in a.items() if j != but_for)


def _mask(bins: int, n_bins: int) -> Array:
    packed = (bins & (1 << n_bins) - 1).to_bytes(n_bins // 8 + 1, "little")
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=n_bins, bitorder="little")
