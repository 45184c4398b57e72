"""The options of growth, checked."""

from math import inf
from typing import Any

from gbjit.api.backends.search import Criterion, UserGain
from gbjit.api.common.scalars import as_choice, as_integer, as_real, check_threads
from gbjit.api.dataset.dataset import Dataset, default_threads_of
from gbjit.api.dataset.histograms import is_row_wise
from gbjit.api.trees.criterion import checked_criterion
from gbjit.api.trees.growth import POLICIES
from gbjit.api.trees.node_histograms import Hook
from gbjit.api.trees.own_gain import OwnGain


class GrowthOptions:
    """From the arguments of `TreeGrower`."""

    def __init__(
        self, ds: Dataset, *, num_leaves: int = 31, max_depth: int = -1,
        grow_policy: str = "leafwise", gain: Any = None, gain_params: Any = (),
        category_key: Any = None, on_histogram: Hook | None = None,
        histogram_pool_size: float = -1.0, force_col_wise: bool = False,
        force_row_wise: bool = False, n_threads: int | None = None, **rules: Any,
    ) -> None:  # fmt: skip
        self.num_leaves = as_integer("num_leaves", num_leaves, 2)
        self.max_depth = max_depth if as_integer("max_depth", max_depth) > 0 else inf
        self.policy = as_choice("grow_policy", grow_policy, tuple(POLICIES))
        if on_histogram is not None and not callable(on_histogram):
            raise TypeError("on_histogram must be a function of (hist, leaf)")
        self.hook = on_histogram
        megabytes = as_real("histogram_pool_size", histogram_pool_size)
        self.pool_megabytes = inf if megabytes < 0 else megabytes
        self.row_wise = is_row_wise(force_col_wise, force_row_wise)
        self.tree_threads = default_threads_of(ds)  # for the trees' own `predict`
        self.n_threads = check_threads(n_threads) or self.tree_threads
        criterion = checked_criterion(
            ds, gain, gain_params, category_key, rules, self.policy == "oblivious"
        )
        # A hook may add other workers' rows, which inherited sums would then count twice.
        self.criterion = criterion._replace(inherits=on_histogram is None)
        self.own_gain = None if gain is None else OwnGain(ds, gain, gain_params, category_key)

    def current_criterion(self, last: Criterion) -> Criterion:
        """With the `gain_params` as they are now. It is `last` itself if they have not changed."""
        if self.own_gain is None:
            return last
        self.own_gain.refresh()
        assert isinstance(last.rules, UserGain)
        if last.rules.params.tobytes() == self.own_gain.params.tobytes():
            return last
        return last._replace(rules=last.rules._replace(params=self.own_gain.params))
