"""LightGBM's further rules for growing a tree. A grower without them never comes here.

`rule.py` is the interface, and `policy.py` the loop that calls it. Each other file is a rule. To
add one, list it below; its `options` are then known to `TreeGrower` and to `train`.
"""

from collections.abc import Mapping
from typing import Any

from gbjit.api.trees.rules.cegb import CostEfficiency
from gbjit.api.trees.rules.extra_trees import ExtraTrees
from gbjit.api.trees.rules.forced import ForcedSplits
from gbjit.api.trees.rules.interactions import Interactions
from gbjit.api.trees.rules.monotone import Neighbours
from gbjit.api.trees.rules.node_sampling import NodeSampling
from gbjit.api.trees.rules.penalties import Contributions, MonotonePenalty
from gbjit.api.trees.rules.rule import Rule, Setting

# In the order in which they act.
RULES: tuple[type[Rule], ...] = (
    ForcedSplits, ExtraTrees, Neighbours, Interactions, NodeSampling,
    Contributions, CostEfficiency, MonotonePenalty,
)  # fmt: skip
RULE_OPTIONS = tuple(name for kind in RULES for name in kind.options)


def rules_for(setting: Setting, given: Mapping[str, Any]) -> list[Rule]:
    """Those that these options turn on."""
    rules = []
    for kind in RULES:
        own = {name: given[name] for name in kind.options if given.get(name) is not None}
        if own and (rule := kind(setting, **own)).name:
            rules.append(rule)
    for rule in rules:
        for other in rules:
            if isinstance(other, rule.excludes):
                raise ValueError(f"{rule.name} cannot be combined with {other.name}")
    return rules
