"""Boosting with the scores and gradients on a GPU."""

import math
from typing import Any

import numpy as np

from gbjit.api.boosting.cuda.objectives import on_device
from gbjit.api.boosting.cuda.sampling import DeviceSampler
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.kernels.cuda import gradients
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer


class DeviceGBDT(GBDT):
    """`scores` and `stats` are lists, with a part of one buffer for each output."""

    can_predict = False

    def __init__(self, *arguments: Any, **hooks: Any) -> None:
        super().__init__(*arguments, **hooks)
        n, outputs = self.ds.n_rows, range(len(self.scores))
        self._scores = Buffer.of(self.scores)
        self._stats = Buffer.empty(self.stats.size, np.float32)
        self.scores = [self._scores[k * n : (k + 1) * n] for k in outputs]
        self.stats = [DeviceArray.over(self._stats[2 * k * n :][: 2 * n], n, 2) for k in outputs]
        self.learner.refuse_rules("training on CUDA")
        self._gradients = on_device(self.objective)
        self._noise: Buffer | None = None

    def start_round(self, iteration: int) -> Any:
        self._gradients(self._scores, self._stats)
        return self.row_sampler.draw(iteration, self._stats)

    def reset(self, p: Parameters) -> None:
        super().reset(p)
        self.learner.refuse_rules("training on CUDA")

    def new_row_sampler(self, p: Parameters) -> DeviceSampler:
        return DeviceSampler(self.ds, p)

    def discretized(self, stats: DeviceArray) -> tuple[DeviceArray, Array]:
        n_rows, both = len(stats), stats.columns()
        factors, scales, is_constant = self.discretizer._scale(both, [c.extremes() for c in both])
        noise, shift = self.discretizer._draw(n_rows)
        if self.parameters.stochastic_rounding and self._noise is None:
            self._noise = Buffer.of(noise)
        out = Buffer.empty(2 * n_rows, np.int8)
        gradients.discretize(
            grid_for(out.size), stats.memory, n_rows, factors[0],
            math.nan if is_constant else factors[1], self._noise, shift, out,
        )  # fmt: skip
        return DeviceArray.over(out, n_rows, 2), scales

    @staticmethod
    def on_host(scores: list[Buffer]) -> Array:
        return np.array([of_output.read() for of_output in scores])
