"""`extra_trees`: each feature offers one threshold, which `kernels/search/extra.py` draws."""

from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag
from gbjit.api.dataset.dataset import state_of
from gbjit.api.trees.growth import Growth
from gbjit.api.trees.node import as_seed
from gbjit.api.trees.rules.rule import Rule, Setting
from gbjit.kernels.objectives.sampling import next_state

DEFAULT_SEED = 6


class ExtraTrees(Rule):
    options = "extra_trees", "extra_seed"
    needs_newton = is_random = True

    def __init__(
        self, setting: Setting, extra_trees: Any = False, extra_seed: Any = DEFAULT_SEED
    ) -> None:
        self.name = "extra_trees" * as_flag("extra_trees", extra_trees)
        seed, data = as_seed(extra_seed, "extra_seed"), state_of(setting.ds)
        if self.name:
            usable, states = data.table.usable, np.zeros(len(data.table.features), np.int64)
            # LightGBM seeds features in the order in which it stores them, as here for dense data.
            states[shuffled(usable, data.n_reference_rows)] = seed + np.arange(len(usable))
            self._states = setting.memory.setdefault(f"extra_seed {seed}", states)

    def start(self, growth: Growth, features: Array) -> None:
        growth.backend.search.ask(states=self._states)


def shuffled(items: Array, state: int) -> list[int]:
    """By LightGBM's random numbers."""
    order = items.tolist()
    for i in range(len(order) - 1):
        state = next_state(state)
        j = i + 1 + (state >> 16 & 0x7FFF) % (len(order) - i - 1)
        order[i], order[j] = order[j], order[i]
    return order
