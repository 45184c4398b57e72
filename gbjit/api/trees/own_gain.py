"""A user's gain from tree to tree: its numbers may change, and its code may not."""

from typing import Any

from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.by_feature import checked_gain_params
from gbjit.kernels.search.snapshots import snapshot


class OwnGain:
    def __init__(self, ds: Dataset, gain: Any, gain_params: Any, category_key: Any = None) -> None:
        self._ds = ds
        self._functions = gain, category_key
        self._compiled = list(map(snapshot, self._functions))
        self.given_params = gain_params
        self.params = checked_gain_params(gain_params, ds)

    def refresh(self) -> bool:
        """Read the user's `gain_params` again, and say whether they have changed."""
        if list(map(snapshot, self._functions)) != self._compiled:
            raise ValueError(
                "a value that the gain or category_key reads has changed since it was compiled; "
                "pass numbers that change in gain_params, or make a new grower"
            )
        if isinstance(self.given_params, tuple):
            return False
        before = self.params
        self.params = checked_gain_params(self.given_params, self._ds)
        return self.params.tobytes() != before.tobytes()
