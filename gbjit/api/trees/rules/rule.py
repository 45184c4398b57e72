"""What a rule may do while a tree grows. Nodes are numbers in `growth.nodes`."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.feature_sampler import FeatureSampler
from gbjit.api.trees.growth import Growth


class Setting(NamedTuple):
    """What a rule is told of its grower."""

    ds: Dataset
    monotone: Array | None
    num_leaves: int
    max_depth: float
    sampler: FeatureSampler
    memory: dict[str, Any]  # for what must outlast a change of parameters


class Rule:
    """Its constructor takes a `Setting`, and those of its `options` that were given."""

    options: ClassVar[tuple[str, ...]] = ()
    excludes: ClassVar[tuple[type["Rule"], ...]] = ()
    needs_newton = False  # whether it works only with LightGBM's gain
    is_random = False
    name = ""  # the option that has turned it on, if any has

    def __init__(self, setting: Setting, **options: Any) -> None:
        self.setting = setting

    def widen(self, features: Array) -> Array:
        """From the mask of a tree's features, that of those which need histograms."""
        return features

    def start(self, growth: Growth, features: Array) -> None:
        """A new tree, with these features."""
        self.growth = growth

    def prepare(self, wave: Array) -> None:
        """One node or two are about to be searched."""

    def weigh(self, wave: Array, gains: Array) -> None:
        """Change the (nodes, n_features) net gains of their offers. NaN is no offer."""

    def allowed(self, node: int, features: Array) -> Array:
        """Narrow the mask of the features whose offers the node may take."""
        return features

    def next_node(self) -> int | None:
        """To have a leaf split out of turn, give it a split and return it."""
        return None

    def after_split(self, node: int) -> Iterable[int]:
        """Returns other leaves that must be searched again."""
        return ()
