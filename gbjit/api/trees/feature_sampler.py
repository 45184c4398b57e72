"""The features that a tree or a node sees, drawn from LightGBM's random numbers."""

import numpy as np

from gbjit.api.bins.samples import pick
from gbjit.api.common.arrays import Array


class FeatureSampler:
    """With `weights` that differ, it samples as XGBoost does, by numbers of its own."""

    def __init__(self, seed: int, weights: Array | None = None) -> None:
        self._state = seed % 2**32
        if weights is not None and len(weights) and not weights.any():
            raise ValueError("feature_weights are all 0, so no feature could be drawn")
        is_even = weights is None or (weights == weights[:1]).all()
        self._weights = None if is_even else weights
        self._rng = None if is_even else np.random.default_rng(self._state)

    def draw(self, features: Array, fraction: float, n_all: int | None = None) -> Array:
        """Some of these feature numbers: that share of them, or of `n_all`."""
        size = min(len(features), max(1, int((n_all or len(features)) * fraction + 0.5)))
        if self._weights is None or self._rng is None:
            picked, self._state = pick(len(features), size, self._state)
            return features[picked]
        # Each waits for a time at the rate of its weight, and the first to come are taken.
        features = features[self._weights[features] > 0]
        waits = self._rng.exponential(size=len(features)) / self._weights[features]
        return np.sort(features[waits.argsort()[:size]])
