"""XGBoost's JSON model. Its parameters are strings, and its floats must not be written as ints."""

import json
import re
from math import inf
from typing import Any

import numpy as np

from gbjit.api.boosting.export import fidelity
from gbjit.api.boosting.export.conditions import Dialect, Question, float32_above
from gbjit.api.boosting.export.model import Model, Scored
from gbjit.api.boosting.export.nodes import MAX_FLOAT32, Nodes
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.schema import Levels
from gbjit.api.matrix.files import categories
from gbjit.api.matrix.files.names import as_in_xgboost

# JSON has no infinity.
DIALECT = Dialect(knows_zero=False, knows_infinity=False, parts_missing_categories=True)
NO_PARENT = 2**31 - 1
# For each link, the objective that applies it, and the base_score that adds nothing.
OBJECTIVES = {
    "identity": ("reg:squarederror", "0"),
    "sigmoid": ("binary:logistic", "0.5"),
    "softmax": ("multi:softprob", "0"),
    "exp": ("reg:gamma", "1"),
    "step": ("binary:hinge", "0"),
    "argmax": ("multi:softmax", "0"),
}
# A DMatrix refuses [, ] and <. XGBoost's parser decodes no escapes for the others.
_BAD_CHARACTER = re.compile(r"[\[\]<\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


def encode(model: Model) -> bytes:
    if model.is_linear:
        raise ValueError("XGBoost's model cannot hold linear leaves (linear_tree)")
    if model.link not in OBJECTIVES:
        raise ValueError(
            f"XGBoost has no objective with the {model.link} link in all its releases; put the "
            'trees in a Booster with link="identity", and apply the link yourself'
        )
    is_multiclass, n_outputs = model.link in ("softmax", "argmax"), str(model.n_outputs)
    learner = {
        "attributes": {},
        "feature_names": _names(model),
        "feature_types": _types(model),
        "learner_model_param": {
            "base_score": OBJECTIVES[model.link][1],
            "boost_from_average": "0",
            "num_class": n_outputs if is_multiclass else "0",
            "num_feature": str(model.n_features),
            "num_target": "1" if is_multiclass else n_outputs,
        },
        "objective": _objective(model),
        "gradient_booster": {"name": "gbtree", "model": _forest(model)},
    }
    if model.exact:
        fidelity.check_for_xgboost(model)
    record = {"learner": learner, "version": [2, 0, 0]}
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=np.ndarray.tolist)
    return text.encode()


def _objective(model: Model) -> dict[str, Any]:
    """The one that applies the link. If XGBoost trains on, it does so for the same task."""
    name, fitting = OBJECTIVES[model.link][0], model.fitting
    if model.link in ("softmax", "argmax"):
        return {"name": name, "softmax_multiclass_param": {"num_class": str(model.n_outputs)}}
    if fitting and fitting.objective in ("lambdarank", "rank_xendcg"):
        return {"name": "rank:ndcg", "lambdarank_param": {}}
    weight = fitting.scale_pos_weight if fitting and fitting.objective == "binary" else 1
    return {"name": name, "reg_loss_param": {"scale_pos_weight": str(weight)}}


def _names(model: Model) -> tuple[str, ...]:
    names = as_in_xgboost(model.names or ())
    for name in filter(_BAD_CHARACTER.search, names):
        raise ValueError(
            f"XGBoost's model cannot keep the feature name {name!r}: a name must not have [, ], < "
            "or a control character other than a tab or a line break; train with other names"
        )
    return names


def _types(model: Model) -> list[str]:
    categorical = {j for j, mapper in model.used if mapper.is_categorical}
    categorical |= model.levels.keys() - {j for j, _ in model.used}
    if not categorical:
        return []
    return ["c" if j in categorical else "float" for j in range(model.n_features)]


def _forest(model: Model) -> dict[str, Any]:
    cats = {"cats": _cats(model)} if model.levels else {}
    trees = model.trees(model.link_scale / (model.n_averaged or 1), MAX_FLOAT32, DIALECT)
    for tree in trees:
        model.check_categories(tree.nodes)
    return {
        **cats,
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": np.arange(0, len(trees) + 1, model.n_outputs),
        "tree_info": np.arange(len(trees)) % model.n_outputs,
        "trees": [{"id": i, **_tree(tree, model.n_features)} for i, tree in enumerate(trees)],
    }


def _cats(model: Model) -> dict[str, Any]:
    """The levels, by which XGBoost, from 3.1 on, gives a frame's categories our codes."""
    for j, levels in model.levels.items():
        if not categories.can_hold(levels):
            raise TypeError(
                f"{model.describe(j)} has categories such as {levels[0]!r}, but XGBoost's must be "
                "all text or all integers; convert them before training"
            )
    columns = [model.levels.get(j, ()) for j in range(model.n_features)]
    return {
        "enc": list(map(categories.as_record, columns)),
        "feature_segments": categories.offsets_for(columns),
        "sorted_idx": [code for levels in columns for code in _search_order(levels)],
    }


def _search_order(levels: Levels) -> list[int]:
    """XGBoost compares text as signed bytes."""
    keys: list[Any] = [
        np.frombuffer(level.encode(), np.int8).tolist() if isinstance(level, str) else level
        for level in levels
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _yes_is_right(question: Question) -> bool:
    """Listed categories go right. So do all values for `x <= inf`, by the least threshold."""
    return bool(question.categories) or question.bound == inf


def _breadth_first(nodes: Nodes) -> Array:
    """Some releases need each right child to follow its sibling."""
    order = [0 if nodes.questions else ~0]
    for node in order:
        if node >= 0:
            order += nodes.children[node][:: -1 if _yes_is_right(nodes.questions[node]) else 1]
    return np.array(order)


def _threshold(question: Question) -> float:
    if question.categories:
        return 0.0
    return (
        -MAX_FLOAT32 if question.bound == inf else min(float32_above(question.bound), MAX_FLOAT32)
    )


def _tree(tree: Scored, n_features: int) -> dict[str, Any]:
    nodes, values = tree.nodes, tree.values
    order = _breadth_first(nodes)
    inner = np.flatnonzero(order >= 0)
    asked = [nodes.questions[node] for node in order[inner]]

    def spread(of_inner: Any, at_leaves: Any) -> Array:
        array = np.full(len(order), at_leaves)
        array[inner] = of_inner
        return array

    left = 1 + 2 * np.arange(len(inner))
    at_leaves = _float32(values[~order.clip(max=-1)])
    listed = [question.categories for question in asked if question.categories]
    split_type = spread([bool(question.categories) for question in asked], 0)
    return {
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(n_features),
            "num_nodes": str(len(order)),
            "size_leaf_vector": "1",
        },
        "left_children": spread(left, -1),
        "right_children": spread(left + 1, -1),
        "parents": np.append(NO_PARENT, inner.repeat(2)),
        "split_indices": spread([question.feature for question in asked], 0),
        "split_conditions": spread(list(map(_threshold, asked)), at_leaves),
        "default_left": spread([q.missing_says_yes != _yes_is_right(q) for q in asked], 0),
        "split_type": split_type,
        "base_weights": _float32(nodes.means(values)[order]),
        "loss_changes": _float32(spread(nodes.gains[order[inner]], 0.0)),
        "sum_hessian": _float32(nodes.totals(nodes.covers)[order]),
        "categories": [category for own in listed for category in own],
        "categories_nodes": np.flatnonzero(split_type),
        "categories_segments": offsets_of(list(map(len, listed)))[:-1],
        "categories_sizes": list(map(len, listed)),
    }


def _float32(values: Array) -> Array:
    return values.astype(np.float32)
