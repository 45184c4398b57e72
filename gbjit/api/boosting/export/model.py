"""What both formats ask for: one list of features, and rounds of a tree for each output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from gbjit.api.bins.mapper import BinMapper
from gbjit.api.boosting.export.conditions import Dialect
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.export.nodes import ONE_LEAF, Nodes, TooManyCopiesError, nodes_of
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.binning import Binning
from gbjit.api.inputs.schema import Levels
from gbjit.api.trees.tree import Tree, data_of
from gbjit.api.trees.tree_data import check_finite

MAX_COPIES = 500_000  # leaves that copying may add to a model
MAX_FLOAT32_CATEGORY = 2**24 - 1


class Scored(NamedTuple):
    nodes: Nodes
    values: Array  # one for each leaf
    shrinkage: float = 1.0
    models: tuple[tuple[float, dict[int, float]], ...] | None = None  # as `Tree.leaf_models`

    def rescaled(self, start: float, scale: float) -> "Scored":
        """As in LightGBM, a tree that takes in a base score has no shrinkage."""
        models = self.models and tuple(
            ((start + intercept) * scale, {j: c * scale for j, c in terms.items()})
            for intercept, terms in self.models
        )
        values = (start + self.values) * scale
        return Scored(self.nodes, values, 1.0 if start else self.shrinkage, models)


@dataclass(frozen=True)
class Model:
    members: Sequence[tuple[Tree, int | None]]
    base_score: Array  # one for each output
    link: str
    link_scale: float
    exact: bool
    label_idx: int = 0
    fitting: Fitting | None = None  # if the booster comes from `train` or from LightGBM
    n_averaged: int = 0  # the rounds by which its sums are divided, if they are
    num_parallel_tree: int = 1

    def __post_init__(self) -> None:
        if not self.members or not self.n_features:
            raise ValueError("a booster with no trees or no features cannot be exported")
        if self.link == "softmax" and self.n_outputs == 1:
            raise ValueError("the softmax link needs several outputs; give a base_score for each")

    @property
    def n_outputs(self) -> int:
        return len(self.base_score)

    @property
    def n_features(self) -> int:
        return self.binnings[0].n_features

    @cached_property
    def is_linear(self) -> bool:
        return any(data_of(tree).linear for tree, _ in self.members)

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        return next((b.feature_names for b in self.binnings if b.feature_names), None)

    @cached_property
    def levels(self) -> dict[int, Levels]:
        first = self.binnings[0].mappers.levels
        for binning in self.binnings[1:]:
            own = binning.mappers.levels
            for j in sorted(first.keys() | own.keys()):
                if first.get(j) != own.get(j):
                    raise ValueError(
                        f"the trees number the categories of {self.describe(j)} differently, but "
                        "an exported model has one list; build their datasets with reference="
                    )
        return {j: own for j, own in sorted(first.items()) if own}  # an ignored column has none

    @cached_property
    def used(self) -> list[tuple[int, BinMapper]]:
        """The features that trees split on. One may recur, with another dataset's mapper."""
        found = {
            (rule.feature, id(data_of(tree).binning)): data_of(tree).binning.mappers[rule.feature]
            for tree, _ in self.members
            for _, rule in tree.splits
        }
        return [(j, mapper) for (j, _), mapper in found.items()]

    @cached_property
    def thresholds(self) -> list[tuple[int, BinMapper, set[int]]]:
        """As `used`, for numerical features, with the bins after which splits divide values."""
        found: dict[tuple[int, int], tuple[int, BinMapper, set[int]]] = {}
        for tree, _ in self.members:
            for _, split in tree.splits:
                j, bin = split.feature, split.threshold
                mapper = data_of(tree).binning.mappers[j]
                if isinstance(bin, int) and mapper._values[bin] < np.inf:
                    found.setdefault((j, id(data_of(tree).binning)), (j, mapper, set()))[2].add(bin)
        return list(found.values())

    def describe(self, feature: int) -> str:
        return f"feature {self.names[feature]!r}" if self.names else f"feature {feature}"

    def trees(self, scale: float, limit: float, dialect: Dialect) -> list[Scored]:
        """By round and then by output, with values times `scale`, which must stay within `limit`.

        The first round takes in the base score: XGBoost's own would have to pass through the link
        and back in float32, and LightGBM has none.
        """
        by_output: list[list[Scored]] = [[] for _ in self.base_score]
        for output, tree in self._scalar_trees(dialect):
            by_output[output].append(tree)
        trees: list[Scored] = []
        for trees_of_round in zip_longest(*by_output, fillvalue=Scored(ONE_LEAF, np.zeros(1))):
            starts = np.zeros(self.n_outputs) if trees else self.base_score
            for start, tree in zip(starts.tolist(), trees_of_round, strict=True):
                with np.errstate(over="ignore", invalid="ignore"):
                    trees.append(tree.rescaled(start, scale))
                if not (largest := abs(trees[-1].values).max()) <= limit:
                    raise ValueError(
                        f"a leaf would hold a value of size {largest:g}, but the format's "
                        f"numbers end at {limit:g}; scale the target down"
                    )
        return trees

    def check_categories(self, nodes: Nodes, features: set[int] | None = None) -> None:
        """Refuse codes that float32 confuses with their neighbours, in `features` or in all."""
        for feature, _, categories, *_ in nodes.questions:
            is_wide = categories and categories[-1] > MAX_FLOAT32_CATEGORY
            if is_wide and (features is None or feature in features):
                raise ValueError(
                    f"{self.describe(feature)} splits on the category {categories[-1]:,}, but as "
                    f"float32, categories end at {MAX_FLOAT32_CATEGORY:,}; renumber them"
                )

    @cached_property
    def binnings(self) -> list[Binning]:
        return list(
            {id(data_of(tree).binning): data_of(tree).binning for tree, _ in self.members}.values()
        )

    def _scalar_trees(self, dialect: Dialect) -> Iterator[tuple[int, Scored]]:
        """Each tree with its output. One with vector leaves becomes a tree for each output."""
        room = MAX_COPIES
        for tree, output in self.members:
            values = check_finite(data_of(tree).values).reshape(tree.n_leaves, -1)
            width = values.shape[1]
            try:
                nodes = nodes_of(tree, dialect, self.exact, max(room, 0) // width)
            except TooManyCopiesError as error:
                raise self._too_many_copies(tree, *error.args) from None
            room -= (len(nodes.leaves) - tree.n_leaves) * width
            nodes = nodes._replace(gains=nodes.gains / width)
            own = tree.leaf_models
            models = own and tuple(own[leaf] for leaf in nodes.leaves.tolist())
            for k, column in enumerate(values.T, output or 0):
                yield k, Scored(nodes, column[nodes.leaves], data_of(tree).shrinkage or 1.0, models)

    def _too_many_copies(self, tree: Tree, feature: int) -> ValueError:
        mapper = data_of(tree).binning.mappers[feature]
        if mapper.missing_type != "zero" and mapper.missing_value is None:
            return ValueError(
                f"{self.describe(feature)} holds -inf, which the format can part from NaN only by "
                f"copying subtrees, here more than {MAX_COPIES:,} leaves; clip it before training"
            )
        what = "the bin of 0" if mapper.missing_type == "zero" else f"{mapper.missing_value:g}"
        return ValueError(
            f"{self.describe(feature)} counts {what} as missing, which the format can say only "
            f"by copying subtrees, here more than {MAX_COPIES:,} leaves; export with exact=False, "
            "and give the exported model NaN in place of such values"
        )
