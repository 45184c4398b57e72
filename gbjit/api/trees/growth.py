"""What a growth policy works with: a tree's nodes, and which of them have histograms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gbjit.api.backends.interface import Backend
from gbjit.api.backends.nodes import ROOT
from gbjit.api.common.arrays import Array
from gbjit.kernels.tree import slots, waves
from gbjit.kernels.tree.nodes import N_FREE, N_SLOTS, NO_SLOT, ZERO_SLOT

Hook = Callable[[Array, int], Any]

_choose_wave = waves.choose_wave.specialize()
_hand_down = slots.hand_down.specialize()


class Growth:
    """For a back end that has been started. `options` are `GrowthOptions`."""

    def __init__(self, backend: Backend, options: Any, wave_size: int) -> None:
        self.backend = backend
        self.nodes = backend.nodes
        self.num_leaves: int = options.num_leaves
        self.limits: slots.Limits = options.limits
        self._hook: Hook | None = options.hook
        slot_bytes = max(1, 8 * backend.n_bins * self.nodes.sums.shape[1])
        self._capacity = max(2, np.floor(options.pool_megabytes * 2**20 / slot_bytes).item())
        # The most nodes to split at once. A hook or an eviction would show the order of the work.
        self.wave_size = wave_size if not options.asks_python and self._capacity == np.inf else 1

    def split_best(self, searched: Array, by_depth: bool) -> Array:
        """As `Nodes.split`, for the wave that `kernels/tree/waves.py` chooses. It is returned."""
        self.nodes.reserve_children(most := self.wave_size)
        table, share = self.nodes.table, self.backend.wave_share
        size = _choose_wave.run(table, searched, self.num_leaves, by_depth, most, share)
        return table.wave[:size]

    def build_root(self) -> None:
        self._build(ROOT)
        if self._hook is not None:  # all that is known of the rows comes from what it leaves
            nodes, feature = self.nodes, self.backend.stats.feature_mask.argmax()
            nodes.sums[0] = self.backend.matrix.feature_totals(nodes.pool[1])[feature]
            nodes.records["n_rows"][0] = nodes.sums[0, -1]

    def build_children(self, wave: Array) -> Array:
        """Return those that are to be searched next, which also completes their histograms.

        Left out are children at `max_depth`, and pairs that both have too few rows to be split.
        The next call reuses the result.
        """
        table = self.nodes.table
        if self._hook is not None:
            children = table.nodes["left"][wave] + np.array([[0], [1]])
            table.nodes["n_rows"][children] = table.sums[children, -1]
        if self._capacity < np.inf:
            parents = table.nodes[wave[table.nodes["depth"][wave] + 1 < self.limits.max_depth]]
            self._make_room(wave, len(parents) + int((parents["slot"] == NO_SLOT).sum()))
        n_searched, n_summed = _hand_down.run(table, wave, self.limits)
        if n_summed:
            self._build(table.summed[:n_summed])
        return table.searched[:n_searched]

    def counts(self, some: Array) -> Array:
        """The rows of some nodes. With a hook they are its counts, which may have noise."""
        self.backend.settle()
        nodes = self.nodes
        return nodes.records["n_rows"][some] if self._hook is None else nodes.sums[some, -1].clip(0)

    def restore(self, wave: Array) -> None:
        """Sum again the histograms that had to make way for others."""
        if len(dropped := wave[self.nodes.records["slot"][wave] == NO_SLOT]):
            self._make_room(wave, len(dropped))
            for node in dropped:
                slots.take_slot(self.nodes.table, node)
            self._build(dropped)

    def _make_room(self, kept: Array, n_needed: int) -> None:
        """The least promising nodes make way."""
        nodes, counts = self.nodes, self.nodes.table.counts
        if (n_over := counts[N_SLOTS] - 1 - counts[N_FREE] + n_needed - self._capacity) > 0:
            held = np.setdiff1d(np.flatnonzero(nodes.in_use["slot"] > ZERO_SLOT), kept)
            for node in held[nodes.splits["net_gain"][held].argsort(kind="stable")][: int(n_over)]:
                slots.release_slot(nodes.table, node)

    def _build(self, wave: Array) -> None:
        self.nodes.reserve_slots(min(self._capacity, self.num_leaves))
        self.backend.build_histograms(wave)
        if self._hook is None:
            return
        is_wanted = self.backend.stats.feature_mask.repeat(self.backend.matrix.features["n_bins"])
        for leaf, slot in self.nodes.records[["leaf", "slot"]][wave].tolist():
            hist = self.nodes.pool[slot]
            hist[~is_wanted] = 0
            result = self._hook(hist[:], leaf)
            if isinstance(result, np.ndarray) and not np.may_share_memory(result, hist):
                raise TypeError("on_histogram returned a new array; it must change hist in place")
            if not np.isfinite(hist).all():
                raise ValueError(f"on_histogram left NaN or infinity in the bins of leaf {leaf}")
