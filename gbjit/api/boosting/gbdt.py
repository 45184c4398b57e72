"""One round of boosting: gradients, a sample, a tree for each output, new scores."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.backends.interface import NewBackend
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.continuing import booster_after, reading_like, scores_of
from gbjit.api.boosting.evaluation import Function, Result, ValidSet
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.leaves import Leaves
from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.objectives.ranking import Listwise
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import ByQuery, RowSampler, row_sampler
from gbjit.api.boosting.schemes import SCHEMES
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_integer
from gbjit.api.dataset.dataset import Dataset, state_of
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.trees.feature_sampler import FeatureSampler
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.options import LEAF_RULES, leaf_rules
from gbjit.api.trees.predictor import Router
from gbjit.api.trees.tree import Tree, add_by_dividing, data_of
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.search.gain import EPSILON, SplitParams

_OF_BAGS = "bagging_fraction", "bagging_freq", "pos_bagging_fraction", "neg_bagging_fraction"


class GBDT:
    """With the scores in this process's memory.

    A GPU replaces the last four methods, Dask's workers the samplers and the discretizer, and
    hooks.py the steps that a user can.
    """

    can_predict = True  # for the training rows, which is faster than dividing them all
    keeps_stumps = False  # whether a tree of one leaf has a value of its own
    keeps_rounds = False  # whether a round without a split adds its trees, as LightGBM's do not
    by: Any = None  # each row's group

    def __init__(
        self, ds: Dataset, new_backend: NewBackend, objective: Objective, p: Parameters,
        n_threads: int, earlier: Booster | None = None, usable: Array | None = None, **hooks: Any,
    ) -> None:  # fmt: skip
        """It goes on from the `earlier` model. Trees draw their features from the `usable` ones."""
        self.ds = ds
        self.objective = objective
        self.parameters = p
        self.n_threads = n_threads
        self._hooks = hooks
        self._usable = state_of(ds).table.usable if usable is None else usable
        self._feature_sampler = FeatureSampler(p.feature_fraction_seed, ds.info.feature_weights)
        self.learner = TreeLearner(ds, new_backend, self._feature_sampler, **self._options(p))
        self._draw_features()  # LightGBM throws one sample away when it starts
        self.is_settled = objective.is_settled  # for each tree of a round
        self.row_sampler = self.new_row_sampler(p)
        self.discretizer: Any = p.use_quantized_grad and GradientDiscretizer(
            num_grad_quant_bins=p.num_grad_quant_bins, seed=p.seed,
            stochastic_rounding=p.stochastic_rounding, n_threads=n_threads,
        )  # fmt: skip
        self.router = Router(ds, n_threads)
        self.leaves = Leaves(self, any(hooks.get(name) for name in ("gain", "choose")))
        self.scheme = scheme = SCHEMES[p.boosting](self)

        start = objective.start * (ds.info.base_margin is None and earlier is None)
        base_score = start * (abs(start) > EPSILON) * p.boost_from_average + 0.0
        # A first tree that cannot split still learns the average, as in LightGBM.
        self._first_constants = start * (not p.boost_from_average)
        self._base_of_trees = base_score * scheme.holds_base
        own = base_score - self._base_of_trees
        self.booster = booster_after(earlier, ds, own, objective, scheme.averages)
        self.booster._fitting = self.fitting()
        self.scores: Any = scores_of(self.booster, ds, n_threads)  # (n_outputs, n_rows)
        self.scores += self._base_of_trees[:, None]
        self.stats: Any = np.empty((*self.scores.shape, 2), np.float32)  # gradients and Hessians
        self._n_grown = 0  # rounds in which some tree split
        self._n_earlier, self._binning = self.booster.n_trees, self.learner.data.binning
        for member in self.booster._members[:1]:
            self._binning = reading_like(self._binning, member.data.binning)
        self.valid_sets: list[ValidSet] = []
        self.functions: Sequence[Function] = ()

    def follow(
        self, sets: Mapping[str, Dataset], functions: Sequence[Function],
        new_set: Callable[..., ValidSet] = ValidSet,
    ) -> None:  # fmt: skip
        """Measure these sets too after each round, by the metrics and by these functions."""
        self.functions = functions
        for name, ds in sets.items():
            is_same = ds is self.ds and not self.scheme.averages
            scores = partial(self.on_host, self.scores) if is_same else None
            self.valid_sets.append(
                new_set(name, ds, scores, self.booster, self.parameters, self.n_threads)
            )

    def run_round(self) -> tuple[list[Tree], list[Result]]:
        trees = self.advance()
        return trees, [each for valid in self.valid_sets for each in valid.evaluate(self.functions)]

    def advance(self) -> list[Tree]:
        """Add a tree for each output to the booster, unless none splits."""
        rate, trees = self.scheme.start_round(), []
        try:
            rows = self.start_round(self._n_grown)
            fitted = [self._fit(output, rows, rate) for output in range(len(self.is_settled))]
            has_grown = self.keeps_stumps or any(tree.n_leaves > 1 for tree in fitted)
            self._n_grown += has_grown
            trees = fitted if has_grown or self.keeps_rounds or self._is_first else []
            for output, tree in enumerate(trees):
                self.booster.append(tree, output=None if data_of(tree).width else output)
            self.add_to_valid_sets(list(map(data_of, trees)), range(len(trees)))
        finally:
            self.scheme.end_round(list(map(data_of, trees)))
        return trees

    def replay(self, trees: Sequence[tuple[Tree, int]]) -> None:
        """A round whose trees, with their outputs, are known. Random numbers move as they did."""
        self.start_round(self._n_grown)
        for output in np.flatnonzero(~self.is_settled):
            if self.discretizer:
                self.discretized(self.stats[output])
            self.features()
            self.learner.skip_tree()
        self._n_grown += self.keeps_stumps or any(tree.n_leaves > 1 for tree, _ in trees)
        self.adopt(trees)

    def adopt(self, trees: Sequence[tuple[Tree, int]]) -> None:
        """One by one, so that the scores have the bits that growing them would give."""
        for tree, output in trees:
            self.booster.append(tree, output=output)
            self.add_to_training([data_of(tree)], [output])
            self.add_to_valid_sets([data_of(tree)], [output])

    def roll_back(self) -> None:
        """Take the last round out, if there is one beyond the earlier model's."""
        members, n_trees = self.booster._members, len(self.is_settled)
        if len(members) == self._n_earlier:
            return
        trees = [member.data.copy() for member in members[-n_trees:]]
        self.booster._ensemble.hold(members[:-n_trees])
        self._n_grown -= self.keeps_stumps or any(tree.n_leaves > 1 for tree in trees)
        self.scheme.forget_round()
        for tree in trees:
            tree.scale(-1.0)
        self.add_to_valid_sets(trees, range(n_trees))
        if not self.scheme.averages:
            self.add_to_training(trees, range(n_trees))
            if self._is_first and self.scheme.holds_base:
                self.scores += self._base_of_trees[:, None]

    def reset(self, p: Parameters) -> None:
        """Go on with parameters that `settings.changed` has checked."""
        self.learner.configure(self.ds, **self._options(p))
        if any(getattr(p, name) != getattr(self.parameters, name) for name in _OF_BAGS):
            self.row_sampler = self.new_row_sampler(p)
        self.parameters = self.row_sampler.parameters = p
        self.booster._fitting = self.fitting()
        self._draw_features()  # as at the start

    @property
    def is_random(self) -> bool:
        return any(rule.is_random for rule in self.learner.rules)

    def add_to_training(self, trees: Sequence[TreeData], outputs: Sequence[int]) -> None:
        if self.can_predict:
            return self.router.add(trees, outputs, self.scores)
        for tree, k in zip(trees, outputs, strict=True):
            new_backend = self.learner.new_backend
            add_by_dividing(tree, tree.values, self.scores[k:], new_backend, self.n_threads)

    def add_to_valid_sets(self, trees: Sequence[TreeData], outputs: Sequence[int]) -> None:
        for valid in self.valid_sets if trees else ():
            valid.add(trees, outputs)

    @property
    def _is_first(self) -> bool:
        """Whether the next round starts from the base score."""
        return self.scheme.averages or not self.booster.n_trees

    def _fit(self, output: int, rows: Any, rate: float) -> Tree:
        tree = Tree(self.ds) if self.is_settled[output] else self._grow(output, rows)
        if (data := data_of(tree)).n_leaves > 1 or self.keeps_stumps:
            data.scale(rate)
        else:
            tree.leaf_values, data.shrinkage = [self._first_constants[output] * self._is_first], 1.0
        if not self.scheme.averages:
            self._move_scores(data, output, rows)
        if self._is_first:
            data.take_in(self._base_of_trees[output])
        data.binning = self._binning
        return tree

    def _move_scores(self, tree: TreeData, output: int, rows: Any) -> None:
        """If the tree was grown on all the rows, the back end still knows their leaves."""
        if tree.n_leaves == 1 or rows is not None or tree.width:
            return self.add_to_training([tree], [output])
        backend, scores = self.learner.backend, self.scores[output]
        backend.add_leaf_values(tree.values, scores)
        if tree.linear is not None:
            leaves = backend.add_leaf_values(np.arange(tree.n_leaves, dtype=np.int32))
            self.router.raw.add(tree.linear, leaves, scores, self.n_threads)

    def _grow(self, output: int, rows: Any) -> Tree:
        learner, stats = self.learner, self.stats[output]
        learner.latest = None  # or the last tree's sample would stay in memory beside this one's
        summed, scales = self.discretized(stats) if self.discretizer else (stats, None)
        tree = learner.grow(summed, rows, self.features(), scales, self.by)
        self.set_leaves(tree, output)
        return tree

    def _options(self, p: Parameters) -> dict[str, Any]:
        """The grower's. Beside a user's rule, it refuses those that cannot apply."""
        options, hooks = {**p.grower, "n_threads": self.n_threads, "seed": p.seed}, self._hooks
        if hooks.get("gain") is not None or hooks.get("choose") is not None:
            leaf_rules(options)  # the grower will not check these
            options = {name: value for name, value in options.items() if name not in LEAF_RULES}
        if hooks.get("gain") is not None and hooks.get("choose") is None:
            # As in LightGBM, a leaf needs a row if no least Hessian keeps it from being empty.
            least = options.get("min_data_in_leaf", int(SplitParams().min_data_in_leaf))
            options["min_data_in_leaf"] = max(as_integer("min_data_in_leaf", least, 0), 1)
        return options | hooks

    def _draw_features(self) -> Any:
        fraction = self.parameters.feature_fraction
        return self._feature_sampler.draw(self._usable, fraction) if fraction < 1 else None

    def fitting(self) -> Fitting:
        return Fitting.of(self.parameters, self.learner.options.criterion.monotone)

    def features(self) -> Any:
        return self._draw_features()

    def set_leaves(self, tree: Tree, output: int) -> None:
        self.leaves.set(tree, output)

    def start_round(self, iteration: int) -> Any:
        """Work out the gradients, and return the rows to grow on, or None for all."""
        self.scheme.gradients(self.scores, self.stats)
        rows = self.row_sampler.draw(iteration, self.stats)
        if isinstance(self.row_sampler, ByQuery) and isinstance(self.objective, Listwise):
            self.objective.give_back(~self.row_sampler.is_drawn)
        return rows

    def new_row_sampler(self, p: Parameters) -> RowSampler:
        return row_sampler(self.ds.info, p, self.n_threads)

    def discretized(self, stats: Any) -> tuple[Any, Array]:
        return self.discretizer.discretize_gradients(*stats.T)

    @staticmethod
    def on_host(scores: Any) -> Array:
        return scores
