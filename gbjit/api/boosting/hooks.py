"""A round of boosting in which a user's functions replace the gradients, the sample or leaves."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.backends.statistics import as_columns, refuse_not_finite
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.scores import by_row
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import nearest_name
from gbjit.api.inputs.selection import as_indices, feature_mask
from gbjit.api.trees.stored_trees import checked_values
from gbjit.api.trees.tree import Tree, data_of
from gbjit.kernels.search.callbacks import sees_node

_ARGUMENTS = {
    "stats": "scores, ds",
    "sample": "iteration, stats",
    "leaf_values": "tree, partition, scores",
}


class Hooks(NamedTuple):
    """As in `train`."""

    stats: Callable[..., Any] | None = None
    sample: Callable[..., Any] | None = None
    leaf_values: Callable[..., Any] | None = None
    by: Any = None
    # The grower's:
    gain: Callable[..., float] | None = None
    gain_params: Any = ()
    category_key: Callable[..., float] | None = None
    on_histogram: Callable[..., Any] | None = None
    choose: Callable[..., Any] | None = None

    @classmethod
    def of(cls, given: dict[str, Any], caller: str) -> "Hooks":
        for name in given.keys() - cls._fields:
            hint = nearest_name(name, cls._fields)
            raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}{hint}")
        return cls(**given)

    @property
    def given(self) -> list[str]:
        """Of those for the round."""
        return [name for name in self._fields[:4] if getattr(self, name) is not None]

    @property
    def is_random(self) -> bool:
        """Whether one may answer otherwise next time, for the same statistics."""
        others = self.sample, self.on_histogram, self.choose
        return sees_node(self.gain) or any(hook is not None for hook in others)

    def new_gbdt(self, *arguments: Any, plain: type[GBDT] = GBDT) -> GBDT:
        """From the arguments of `GBDT`. `plain` runs the rounds if no hook has a part in them."""
        kind: Callable[..., GBDT] = partial(HookedGBDT, self) if self.given else plain
        gbdt = kind(*arguments, **{name: getattr(self, name) for name in self._fields[4:]})
        gbdt.keeps_rounds = self.is_random
        return gbdt

    def with_defaults(self, params: dict[str, Any]) -> dict[str, Any]:
        """With `stats`, scores start at zero, and an objective gives only its link and metric."""
        for name, arguments in _ARGUMENTS.items():
            if name in self.given and not callable(getattr(self, name)):
                raise TypeError(f"{name} must be a function of ({arguments})")
        if self.stats is None:
            return params
        if callable(params.get("objective")):
            raise ValueError("stats replaces an objective of your own; give only one")
        for name in "boost_from_average", "is_unbalance", "use_quantized_grad":
            if params.get(name):
                raise ValueError(f"{name} has no effect beside stats; leave it out")
        if params.get("scale_pos_weight", 1) != 1:
            raise ValueError("scale_pos_weight has no effect beside stats; leave it out")
        return {"objective": self.stats} | params | {"boost_from_average": False}

    def check(self, p: Parameters) -> None:
        for name in self.given:
            if p.device_type != "cpu":
                raise ValueError(f"{name}= cannot be combined with training on CUDA")
        if self.sample and (p.uses_bagging or p.uses_goss):
            raise ValueError("sample replaces bagging and GOSS; give only one of them")
        if self.stats and p.uses_goss:
            raise ValueError("GOSS cannot be combined with stats; draw its rows in sample")
        if p.num_class > 1 and (self.stats is None) != (self.leaf_values is None):
            raise ValueError(
                f"with num_class={p.num_class}, stats and leaf_values need each other: a round is "
                "then one tree, with a value for each output in a leaf"
            )
        if self.leaf_values and p.linear_tree:
            raise ValueError(
                "leaf_values cannot be combined with linear_tree, which sets leaves too"
            )
        if self.leaf_values and p.quant_train_renew_leaf:
            raise ValueError("leaf_values replaces quant_train_renew_leaf; give only one")


class HookedGBDT(GBDT):
    def __init__(self, hooks: Hooks, *arguments: Any, **options: Any) -> None:
        self.hooks, self.by, self._iteration = hooks, hooks.by, 0
        self._features: Array | None = None  # of this round's sample
        self.keeps_stumps = bool(hooks.stats or hooks.leaf_values)
        super().__init__(*arguments, **options)
        if self.keeps_stumps:
            self.is_settled = np.zeros(1, bool)
        if hooks.stats:
            self.stats, self.leaves.asks_objective = [None], False

    def start_round(self, iteration: int) -> Any:
        hooks = self.hooks
        if hooks.stats is None:
            self.scheme.gradients(self.scores, self.stats)
            shown = self.stats[0] if len(self.stats) == 1 else self.stats.transpose(1, 0, 2)
        else:
            shown = self.stats[0] = self._checked_stats(hooks.stats(self._own_scores(), self.ds))
        self._iteration += 1  # `iteration` leaves out the rounds that found no split
        if hooks.sample is None:
            return self.row_sampler.draw(iteration, self.stats)
        rows = self._checked_sample(hooks.sample(self._iteration - 1, shown))
        if not np.isfinite(shown).all():
            raise ValueError("sample left NaN or infinity in the statistics")
        return rows

    def fitting(self) -> Fitting:
        return super().fitting()._replace(has_own_leaves=self.keeps_stumps)

    def features(self) -> Any:
        drawn, wanted = super().features(), self._features
        return drawn if wanted is None else wanted if drawn is None else drawn[wanted[drawn]]

    def set_leaves(self, tree: Tree, output: int) -> None:
        stats = self.stats[output]
        if self.hooks.leaf_values is None:
            if stats.shape[1] < 2:
                raise ValueError("stats gave one column, so no Newton step; give leaf_values too")
            return super().set_leaves(tree, output)
        data, n_outputs = data_of(tree), len(self.scores)
        if stats.shape[1] > 1:
            super().set_leaves(tree, output)  # for the hook to start from
        partition, n_leaves, splits = self.learner.partition(), data.n_leaves, data.splits
        given = self.hooks.leaf_values(tree, partition, self._own_scores())
        if data.n_leaves != n_leaves or partition.n_leaves != n_leaves or data.splits is not splits:
            raise ValueError("leaf_values must return the values, and not split or prune the tree")
        shape = (data.n_leaves, n_outputs) if n_outputs > 1 else (data.n_leaves,)
        try:
            is_right = np.shape(given) == shape
        except ValueError:  # it is ragged
            is_right = False
        if not is_right:
            found = f"{type(given).__name__}{getattr(given, 'shape', '')}"
            raise ValueError(f"leaf_values must return an array of shape {shape}, not {found}")
        data.set_values(checked_values(given, data.n_leaves))
        self.leaves.keep_monotone(data)

    def _own_scores(self) -> Array:
        return by_row(self.scores).copy()

    def _checked_stats(self, given: Any) -> Array:
        try:
            columns = as_columns(given, self.ds.n_rows)
            if not columns:
                raise ValueError("it has no columns")
            is_table = type(given) is np.ndarray and given.ndim == 2 and given.dtype.kind == "f"
            is_kept = is_table and self.hooks.sample is None  # which may write to it
            stats = given if is_kept else np.column_stack(columns)
            for k in () if np.isfinite(stats).all() else range(len(columns)):
                if not np.isfinite(columns[k]).all():
                    refuse_not_finite(k, columns[k], None)
        except (TypeError, ValueError) as error:
            raise type(error)(f"the hook stats must return (n_rows, K) numbers: {error}") from None
        return stats

    def _checked_sample(self, given: Any) -> Any:
        is_pair = isinstance(given, tuple) and len(given) == 2 and not np.isscalar(given[0])
        rows, features = given if is_pair else (given, None)
        ds = self.ds
        try:
            self._features = None
            if features is not None:
                self._features = feature_mask(features, ds.n_features, ds.feature_names)
            if given is None:
                raise TypeError("it returned None; for all of both, return (None, None)")
            if rows is None:
                return None
            numbers = as_indices("row", rows, ds.n_rows)
            if len(numbers) == ds.n_rows > 2 and numbers.max() < 2:
                raise ValueError("a 0 or 1 for each row would mean rows 0 and 1; make it boolean")
            return numbers
        except (TypeError, ValueError, LookupError) as error:
            advice = "; to weigh rows, change stats in place" * (
                getattr(features, "size", 0) == ds.n_rows
            )
            message = f"sample must return rows, or (rows, features): {error}{advice}"
            raise type(error)(message) from None
