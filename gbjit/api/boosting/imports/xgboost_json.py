"""XGBoost's model, as JSON or UBJSON. Its parameters are strings, and its floats are float32."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import NAN_MISSING
from gbjit.api.boosting.imports.assembly import Features, Imported, RawNodes, assemble
from gbjit.api.boosting.scores import MAX_OUTPUTS
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.cursor import Cursor
from gbjit.api.common.scalars import as_integer
from gbjit.api.inputs.arrays import as_floats
from gbjit.api.inputs.origin import Origin
from gbjit.api.matrix.files import categories, ubjson

CATEGORY_LIMIT = 2**24
BASE_RANGE = np.float32(1e-6), 1 - np.float32(1e-6)  # that XGBoost keeps a probability within
SORTS_QUANTILES = 3, 4  # the first release that does
_PLAIN = (
    "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror binary:logitraw rank:ndcg rank:map rank:pairwise"
)
_POSITIVE = "count:poisson reg:gamma reg:tweedie survival:cox survival:aft"
LINKS = {
    **dict.fromkeys(_PLAIN.split(), "identity"),
    **dict.fromkeys(_POSITIVE.split(), "exp"),
    "binary:logistic": "sigmoid",
    "reg:logistic": "sigmoid",
    "binary:hinge": "step",
    "multi:softprob": "softmax",
    "multi:softmax": "argmax",
}

Record = Mapping[str, Any]


def read(content: bytes, missing: float) -> Imported:
    record = _parse(content)
    record = record.get("Model", record)  # a pickle or a checkpoint also has the configuration
    if "learner" not in record:
        raise ValueError('it has no "learner", as the file of XGBoost\'s save_model does')
    learner, release = record["learner"], tuple(np.array(record["version"], np.int64).tolist())
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise ValueError(f"its booster is {booster['name']!s:.40}, which has no trees")
    model = booster.get("gbtree", booster)["model"]
    n_outputs = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
    n_outputs = as_integer("its number of outputs", n_outputs, 1, MAX_OUTPUTS)
    trees, parameters = model["trees"], model["gbtree_model_param"]
    outputs = np.array(model["tree_info"], np.int64)
    if not outputs.shape == (len(trees),) == (int(parameters["num_trees"]),):
        raise ValueError("some of its trees are missing")
    widths = {max(1, int(tree["tree_param"]["size_leaf_vector"])) for tree in trees} or {1}
    if widths not in ({1}, {n_outputs}) or ((outputs < 0) | (outputs >= n_outputs)).any():
        raise ValueError(f"its trees do not agree with its {n_outputs:,} outputs")

    drops = booster.get("weight_drop", model.get("weight_drop", ()))  # DART's weights
    weights = _floats(drops) if len(drops) else np.ones(len(trees))
    raw = _nodes(trees, width := widths.pop(), weights)
    features = _features(learner, model, release, missing)
    settings = _link(learner, n_outputs, release)
    settings["num_parallel_tree"] = as_integer(
        "num_parallel_tree", int(parameters.get("num_parallel_tree", 1)), 1
    )
    return Imported(
        settings, assemble(raw, features)[0], [None] * len(trees) if width > 1 else outputs.tolist()
    )


def _parse(content: bytes) -> Record:
    if content[:1] == b"{" and content[1:2] in ubjson.DTYPES:
        cursor = Cursor(memoryview(content), "it")
        record = ubjson.load(cursor)
        cursor.finish()
        return record
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"it is neither UBJSON nor a whole JSON object ({error}); in place of a pickle, a dump "
            'or the older binary format, give the file of XGBoost\'s save_model("model.json")'
        ) from None


def _floats(numbers: Any) -> Array:
    """JSON has the shortest digits that give the float32."""
    return as_floats(np.asarray(numbers, np.float64), np.float32).astype(np.float64)


def _link(learner: Record, n_outputs: int, release: tuple[int, ...]) -> dict[str, Any]:
    if (name := learner["objective"]["name"]) not in LINKS:
        raise ValueError(f"its objective {name!s:.40} has a link that gbjit lacks")
    link = LINKS[name]
    base = _floats(learner["learner_model_param"]["base_score"].strip("[]").split(","))
    with np.errstate(all="ignore"):  # it is stored as a prediction
        if link == "sigmoid":  # in float32, whose rounding shows near 1
            base = -np.log(1 / base.astype(np.float32).clip(*BASE_RANGE) - 1, dtype=float)
        elif link == "exp":
            base = np.log(base)
    if len(base) not in (1, n_outputs) or not np.isfinite(base).all():
        raise ValueError("its base_score does not give a finite raw score for each output")
    if name == "reg:quantileerror" and n_outputs > 1 and release >= SORTS_QUANTILES:
        link = "sort"
    return {"link": link, "base_score": np.zeros(n_outputs) + base if n_outputs > 1 else base[0]}


def _nodes(trees: Sequence[Record], width: int, weights: Array) -> RawNodes:
    sizes = np.array([len(tree["left_children"]) for tree in trees], np.int64)
    if not sizes.all() or weights.shape != sizes.shape:
        raise ValueError("a tree has no nodes, or no weight")

    def joined(key: str, dtype: Any, is_optional: bool = False) -> Array:
        parts = [np.zeros(0, dtype)]
        for t, (tree, size) in enumerate(zip(trees, sizes.tolist(), strict=True)):
            is_absent = is_optional and not len(tree.get(key, ()))
            parts.append(np.zeros(size, dtype) if is_absent else np.asarray(tree[key], dtype))
            if parts[-1].shape != (size,):
                raise ValueError(f"tree {t} has {size:,} nodes, but not as many {key}")
        return np.concatenate(parts)

    children = np.column_stack([joined(f"{side}_children", np.int64) for side in ("left", "right")])
    conditions, node_ptr = _floats(joined("split_conditions", float)), offsets_of(sizes)
    values = conditions if width == 1 else _vectors(trees, children, node_ptr, width)
    is_categorical = joined("split_type", np.int64, True) != 0
    starts, counts, listed = _categories(trees, node_ptr)
    # Listed categories go right there, and left here.
    is_swapped = is_categorical & (children[:, 0] != -1)
    children[is_swapped] = children[is_swapped, ::-1]
    below = np.nextafter(
        conditions.astype(np.float32), np.float32(-np.inf)
    )  # it asks x < condition
    return RawNodes(
        node_ptr=node_ptr, children=children, feature=joined("split_indices", np.int64),
        bound=below.astype(np.float64), is_categorical=is_categorical,
        missing_left=(joined("default_left", np.int64) != 0) != is_categorical,
        category_starts=starts, category_counts=counts, categories=listed,
        gain=_floats(joined("loss_changes", float, True)),
        values=(values.T * weights.repeat(sizes)).T.copy(),
        counts=_floats(joined("sum_hessian", float, True)),
    )  # fmt: skip


def _vectors(trees: Sequence[Record], children: Array, node_ptr: Array, width: int) -> Array:
    """Since XGBoost 3.2, a leaf's right child is its place in a list of the leaves' vectors."""
    parts = []
    for tree, own in zip(trees, np.split(children, node_ptr[1:-1]), strict=True):
        if len(tree.get("leaf_weights", ())):
            places = np.where(own[:, 0] == -1, own[:, 1], 0)
            vectors = _floats(tree["leaf_weights"]).reshape(-1, width)
            if places.min() < 0 or places.max() >= len(vectors) or len(own) > 2 * len(vectors):
                raise ValueError("a tree has leaves without leaf_weights")
            parts.append(vectors[places])
        else:
            parts.append(_floats(tree["base_weights"]).reshape(len(own), width))
    return np.concatenate(parts)


def _categories(trees: Sequence[Record], node_ptr: Array) -> tuple[Array, Array, Array]:
    """Each node's start and count, in the third."""
    starts, counts = np.zeros((2, node_ptr[-1]), np.int64)
    parts, n_before = [np.zeros(0, np.int64)], 0
    for t, tree in enumerate(trees):
        if not len(tree.get("categories_nodes", ())):
            continue
        nodes, sizes, listed = (
            np.asarray(tree[key], np.int64).reshape(len(tree[key]))
            for key in ("categories_nodes", "categories_sizes", "categories")
        )
        ptr, has_sizes = offsets_of(sizes), ((sizes >= 0) & (sizes <= len(listed))).all()
        is_divided = has_sizes and ptr[-1] == len(listed) and len(nodes) == len(sizes)
        if not (is_divided and np.array_equal(ptr[:-1], tree["categories_segments"])):
            raise ValueError(f"the categories of tree {t} are not divided among its splits")
        if nodes.min() < 0 or nodes.max() >= node_ptr[t + 1] - node_ptr[t]:
            raise ValueError(f"tree {t} has categories for a node that it lacks")
        starts[node_ptr[t] + nodes], counts[node_ptr[t] + nodes] = n_before + ptr[:-1], sizes
        parts.append(listed)
        n_before += len(listed)
    if (listed := np.concatenate(parts)).max(initial=0) >= CATEGORY_LIMIT:
        raise ValueError(f"a split has a category of {CATEGORY_LIMIT:,} or more")
    return starts, counts, listed


def _features(learner: Record, model: Record, release: tuple[int, ...], missing: float) -> Features:
    n_features = as_integer("num_feature", int(learner["learner_model_param"]["num_feature"]), 1)
    levels, _ = categories.from_records(model.get("cats", {}).get("enc", ()), n_features, release)
    # Without levels, XGBoost reads a frame's codes. Types are those of a frame, which is dense.
    origin = Origin(is_sparse=not learner.get("feature_types"), may_hold_codes=True)
    names = learner.get("feature_names") or None
    return Features(n_features, names, levels, origin, float(missing), lambda *_: NAN_MISSING)
