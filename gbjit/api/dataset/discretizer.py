"""LightGBM's gradient discretizer."""

import math
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.backends.statistics import extremes_of, read_stats, refuse_not_finite
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag, as_integer, check_threads, resolve_threads
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.settled import FixedOptions
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.objectives import quantized

MAX_QUANT_BINS = 127


class GradientDiscretizer(FixedOptions):
    """Rounds gradients and Hessians to int8, whose histograms are faster, and exact.

    Parameters
    ----------
    num_grad_quant_bins : int
        From 2 to 127. Hessians reach this in size, and gradients half of it.
    stochastic_rounding : bool
        Round up or down at random, so that the expected value is right; or else to the nearest.
    seed : int
        Equal seeds give equal results for equal sequences of calls.
    n_threads : int, optional

    Examples
    --------
    >>> discretizer = GradientDiscretizer(stochastic_rounding=False)
    >>> stats, scales = discretizer.discretize_gradients([-3.0, 0.5, 1.0], [1.0, 2.0, 0.4])
    >>> stats.T, scales
    (array([[-2,  0,  1],
           [ 2,  4,  1]], dtype=int8), array([1.5, 0.5]))
    """

    __slots__ = ("_is_stochastic", "_n_bins", "_n_threads", "_noise", "_seed", "_shifts")

    def __init__(
        self,
        *,
        num_grad_quant_bins: int = 4,
        stochastic_rounding: bool = True,
        seed: int = 0,
        n_threads: int | None = None,
    ) -> None:
        self._n_bins = as_integer("num_grad_quant_bins", num_grad_quant_bins, 2, MAX_QUANT_BINS)
        self._is_stochastic = as_flag("stochastic_rounding", stochastic_rounding)
        self._seed = as_integer("seed", seed, -(2**31), 2**32 - 1)
        self._n_threads = check_threads(n_threads)
        self._shifts = _twister(self._seed)
        self._noise = np.empty((0, 2), np.float32)

    def discretize_gradients(
        self, grad: Any, hess: Any, *, n_threads: int | None = None
    ) -> tuple[Array, Array]:
        """Return (n_rows, 2) int8 `stats` and two `scales`, whose product is about (grad, hess).

        Pass `stats` to `construct_histograms`, or both to `TreeGrower.grow`. If all the Hessians
        are equal, each becomes 1.
        """
        n_threads = resolve_threads(n_threads, self._n_threads)
        grad, hess = as_numbers("grad", grad), as_numbers("hess", hess)
        if grad.ndim != 1 or grad.shape != hess.shape:
            raise ValueError(f"grad {grad.shape} and hess {hess.shape} must be one number per row")
        n_rows = len(grad)
        grad, hess = read_stats((grad, hess), n_rows, as_float=True).columns
        extremes = [extremes_of(grad, n_threads), extremes_of(hess, n_threads)]
        factors, scales, is_constant = self._scale([grad, hess], extremes)
        noise, shift = self._draw(n_rows)
        stats = np.empty((n_rows, 2), np.int8)
        n_threads = threads_for(n_rows, n_threads)
        quantized.discretize(grad, hess, factors, noise, shift, stats, n_threads=n_threads)
        if is_constant:
            stats[:, 1] = 1
        return stats, scales

    def __repr__(self) -> str:
        rounding = "stochastic" if self._is_stochastic else "nearest"
        return f"<GradientDiscretizer: {self._n_bins} bins, {rounding} rounding>"

    def _scale(self, columns: list[Any], extremes: Any) -> tuple[Array, Array, bool]:
        """Return two factors to round by, two scales, and whether every Hessian is to become 1."""
        factors, scales = np.empty(2), np.empty(2)
        for k, n_steps in enumerate([self._n_bins // 2, self._n_bins]):
            low, high = extremes[k]
            if not (math.isfinite(low) and math.isfinite(high)):
                refuse_not_finite(k, np.asarray(columns[k]), None)
            scales[k] = scale = max(abs(float(low)), abs(float(high))) / n_steps
            factors[k] = 1 / scale if scale > 1e-300 else 0.0  # too small to invert, it gives zeros
        least_hess, most_hess = extremes[1]
        if is_constant := bool(least_hess == most_hess):
            scales[1] = least_hess
        return factors, scales, is_constant

    def _draw(self, n_rows: int) -> tuple[Array, int]:
        """Draw as LightGBM does on one thread: two tables once, and then a shift for each call."""
        if not self._is_stochastic:
            return np.broadcast_to(np.float32(0.5), (n_rows, 2)), 0
        noise = self._noise
        if len(noise) != n_rows:
            # Of each 64-bit draw, only as many leading bits as a float32 below 1 can hold.
            words = [_twister(self._seed + k)(size=2 * n_rows)[1::2] >> 8 for k in range(2)]
            self._noise = noise = np.column_stack(words).astype(np.float32) / np.float32(2**24)
        return noise, int(self._shifts()) * (n_rows + 1) >> 32


def _twister(seed: int) -> Any:
    """A function that draws 32-bit words, seeded as C++ seeds std::mt19937."""
    return partial(np.random.RandomState(seed % 2**32).randint, 2**32, dtype=np.uint32)
