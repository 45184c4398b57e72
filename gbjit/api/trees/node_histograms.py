"""Which nodes have histograms: building them, showing them to a hook, and bounding their memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gbjit.api.backends.interface import Backend
from gbjit.api.backends.nodes import ROOT, Nodes
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.kernels.tree import slots
from gbjit.kernels.tree.nodes import NO_SLOT, ZERO_SLOT

Hook = Callable[[Array, int], Any]

_hand_down = slots.hand_down.specialize()
_take_slots = slots.take_slots.specialize()


class NodeHistograms:
    """Holds at most `capacity` histograms, which needs waves of one node if it is finite."""

    def __init__(
        self, nodes: Nodes, backend: Backend, matrix: BinMatrix, hook: Hook | None,
        capacity: float, max_depth: float, min_rows: float,
    ) -> None:  # fmt: skip
        self._nodes = nodes
        self._backend = backend
        self._matrix = matrix
        self._hook = hook
        self.capacity = capacity
        self._limits = slots.Limits(float(max_depth), 2.0 * min_rows, hook is None)
        self._children, self._summed = np.empty((2, 0), np.int64)

    def build_root(self, feature_mask: Array) -> None:
        nodes, self._feature_mask = self._nodes, feature_mask
        _take_slots.run(nodes.table, ROOT)
        self._build(ROOT)
        if self._hook is not None:  # all that is known of the rows comes from what it leaves
            totals = self._matrix.feature_totals(self._backend.histogram(0))
            nodes.sums[0] = totals[(feature_mask & self._matrix.is_usable).argmax()]
            nodes.records["n_rows"][0] = nodes.sums[0, -1]

    def build_children(self, wave: Array, even_if_small: bool = False) -> Array:
        """Return those that are to be searched next, which also completes their histograms.

        Left out are children at `max_depth`, and pairs that both have too few rows to be split.
        The next call reuses the result.
        """
        nodes = self._nodes
        if 2 * len(wave) > len(self._children):
            self._children, self._summed = np.empty((2, 4 * len(wave) + 64), np.int64)
        if self._hook is not None:
            lefts = nodes.records["left"][wave]
            for children in lefts, lefts + 1:
                nodes.records["n_rows"][children] = nodes.sums[children, -1]
        if self.capacity < np.inf:
            self._make_room(wave, len(wave) + int(self._lack_slots(wave).sum()))
        limits = self._limits._replace(min_rows=-np.inf) if even_if_small else self._limits
        n_children, n_summed = _hand_down.run(
            nodes.table, wave, limits, self._children, self._summed
        )
        if n_summed:
            self._build(self._summed[:n_summed])
        return self._children[:n_children]

    def restore(self, wave: Array) -> None:
        """Sum again the histograms that had to make way for others."""
        if len(dropped := wave[self._lack_slots(wave)]):
            self._make_room(wave, len(dropped))
            _take_slots.run(self._nodes.table, dropped)
            self._build(dropped)

    def release(self, wave: Array) -> None:
        slots.release_slots(self._nodes.table, wave)

    def _lack_slots(self, wave: Array) -> Array:
        return self._nodes.records["slot"][wave] == NO_SLOT

    def _make_room(self, kept: Array, n_needed: int) -> None:
        """The least promising nodes make way."""
        nodes = self._nodes
        n_held = nodes.n_slots - 1 - nodes.table.counts["n_free"].item(0)
        if n_held + n_needed > self.capacity:
            held = np.flatnonzero(nodes.records["slot"][: nodes.n_nodes] > ZERO_SLOT)
            held = held[~np.isin(held, kept)]
            worst_first = held[nodes.splits["net_gain"][held].argsort(kind="stable")]
            self.release(worst_first[: int(n_held + n_needed - self.capacity)])

    def _build(self, wave: Array) -> None:
        self._backend.build_histograms(wave)
        if self._hook is not None:
            for node in wave.tolist():
                self._call_hook(self._hook, node)

    def _call_hook(self, hook: Hook, node: int) -> None:
        hist, leaf = self._backend.histogram(node), self._nodes.records["leaf"].item(node)
        hist[~self._feature_mask.repeat(self._matrix.features["n_bins"])] = 0
        result = hook(hist[:], leaf)
        if isinstance(result, np.ndarray) and not np.may_share_memory(result, hist):
            raise TypeError("on_histogram returned a new array; it must change hist in place")
        if not np.isfinite(hist).all():
            raise ValueError(f"on_histogram left NaN or infinity in the histogram of leaf {leaf}")
