"""LightGBM's text model: a header, `key=value` lines for each tree, parameters and levels."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import NAN_MISSING, NONE_MISSING, ZERO_MISSING
from gbjit.api.boosting.export.fitting import PARAMETERS, Fitting
from gbjit.api.boosting.imports.assembly import BELOW_ZERO, Features, Imported, RawNodes, assemble
from gbjit.api.boosting.parameters import read_parameters
from gbjit.api.boosting.scores import MAX_OUTPUTS
from gbjit.api.boosting.text_values import parsed
from gbjit.api.common.arrays import Array, offsets_of, spans
from gbjit.api.common.scalars import as_integer, as_real
from gbjit.api.inputs.origin import Origin, as_level_lists
from gbjit.api.inputs.schema import Levels
from gbjit.api.trees.stored_trees import give_models
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.binning.bounds import ZERO

CATEGORICAL, DEFAULT_LEFT = 1, 2  # bits of a decision_type; the next two are its missing type
_PLAIN = "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom"
LINKS = {
    **dict.fromkeys(_PLAIN.split(), "identity"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy", "xentropy"], "sigmoid"),
    **dict.fromkeys(["cross_entropy_lambda", "xentlambda"], "softplus"),
    "multiclass": "softmax",
}

Fields = dict[str, str]


def parts_of(content: bytes) -> tuple[Fields, list[Fields], str]:
    """The header, the trees, and what follows them."""
    if content.lstrip().startswith(b"{"):
        raise ValueError(
            "it is JSON, but LightGBM's model is the text of save_model, not dump_model"
        )
    lines = content.decode("utf-8-sig").lstrip().split("\n")
    text = "\n".join(line.rstrip(" \r") for line in lines)
    if not text.startswith("tree\n"):
        raise ValueError('it does not begin with the line "tree", as LightGBM\'s model does')
    body, is_whole, ending = text.partition("\nend of trees")
    if not is_whole:
        raise ValueError('it is cut short: the line "end of trees" is missing')
    header, *trees = map(_fields, re.split(r"\n(?=Tree=)", body))
    return header, trees, ending


def read(content: bytes) -> Imported:
    header, trees, ending = parts_of(content)
    n_outputs = as_integer(
        "its number of outputs", int(header["num_tree_per_iteration"]), 1, MAX_OUTPUTS
    )
    n_listed = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(trees)
    is_numbered = all(int(tree["Tree"]) == t for t, tree in enumerate(trees))
    if n_listed != len(trees) or len(trees) % n_outputs or not is_numbered:
        raise ValueError("some of its trees are missing, or out of order")

    raw, missing_types = _nodes(trees)
    label_idx = as_integer("label_index", int(header.get("label_index", 0)), 0)
    features = _features(header, ending, label_idx, partial(_missing_type, raw, missing_types))
    settings = _link(header.get("objective", "custom"))
    settings["base_score"] = np.zeros(n_outputs) if n_outputs > 1 else 0.0
    settings["average_output"] = "average_output" in header
    outputs = [t % n_outputs for t in range(len(trees))]
    assembled, leaf_nodes = assemble(raw, features)
    _add_fits(assembled, trees, leaf_nodes, raw.node_ptr)
    fitting = _fitting(header.get("objective", "custom"), parameters_in(ending))
    return Imported(settings, assembled, list(outputs), label_idx, fitting)


def parameters_in(text: str) -> dict[str, Any]:
    """Those that a model lists after its trees, less the empty ones."""
    block = text.partition("\nparameters:\n")[2].partition("end of parameters")[0]
    pairs = re.findall(r"^\[(\w+): (.+)]$", block, re.MULTILINE)
    return {name: parsed(name, value) for name, value in pairs}


def _fitting(objective: str, listed: dict[str, Any]) -> Fitting | None:
    """Only `refit` needs it, so a model whose parameters we would refuse still predicts."""
    name, *options = objective.split() or ["custom"]
    given = {key: listed[key] for key in listed.keys() & PARAMETERS}
    given |= {"objective": name, "reg_sqrt": "sqrt" in options}
    given |= {"sigmoid": _link(objective)["link_scale"]} if LINKS[name] == "sigmoid" else {}
    with suppress(TypeError, ValueError):
        if listed.get("objective") != "custom":
            monotone = np.array(given.get("monotone_constraints", ()), np.int64)
            return Fitting.of(read_parameters(given, None, None), monotone)
    return None


def _add_fits(
    assembled: list[TreeData], trees: Sequence[Fields], leaf_nodes: Array, node_ptr: Array
) -> None:
    """Give the trees their shrinkage and their linear leaves."""
    first = 0
    for t, (tree, fields) in enumerate(zip(assembled, trees, strict=True)):
        tree.shrinkage = as_real("shrinkage", float(fields.get("shrinkage", 0))) or None
        nodes = leaf_nodes[first : (first := first + tree.n_leaves)]
        if fields.get("is_linear", "0") == "0":
            continue
        n_leaves = np.array([int(fields["num_leaves"])])
        order = nodes - (node_ptr[t + 1] - n_leaves)  # the file's number for each of our leaves
        sizes = _numbers([fields], "num_features", n_leaves, np.int32, first_tree=t).clip(0)
        n_terms, terms = sizes.sum(keepdims=True), partial(_numbers, [fields], first_tree=t)
        features, slopes = terms("leaf_features", n_terms, int), terms("leaf_coeff", n_terms, float)
        offsets = terms("leaf_const", n_leaves, float)[order] - tree.values
        places = spans(offsets_of(sizes)[order], sizes[order])
        give_models([tree], sizes[order], features[places], slopes[places], offsets)


def _fields(block: str) -> Fields:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _link(objective: str) -> dict[str, Any]:
    name, *options = objective.split() or ["custom"]
    if name not in LINKS:
        raise ValueError(f"its objective {name[:40]!r} is unknown")
    sigmoid = next((o.removeprefix("sigmoid:") for o in options if o.startswith("sigmoid:")), 1)
    is_squared = "sqrt" in options and LINKS[name] == "identity" and name != "huber"
    link = "signed_square" if is_squared else LINKS[name]
    return {"link": link, "link_scale": as_real("sigmoid", float(sigmoid))}


def _numbers(
    trees: Sequence[Fields], key: str, sizes: Array, dtype: Any, is_optional: bool = False,
    first_tree: int = 0,
) -> Array:  # fmt: skip
    """One field of all the trees, end to end. An optional one is 0 where it is absent."""
    words: list[str] = []
    for t, (tree, size) in enumerate(zip(trees, sizes.tolist(), strict=True), first_tree):
        own = tree.get(key, "").split() if size else []
        own = ["0"] * size if is_optional and not own else own
        if len(own) != size:
            raise ValueError(f"tree {t} has {len(own):,} numbers for {key}, not {size:,}")
        words += own
    return np.array(words, dtype)


def _nodes(trees: Sequence[Fields]) -> tuple[RawNodes, Array]:
    """A tree's splits come first, and then its leaves. Also returns each node's missing type."""
    n_leaves = np.array(
        [as_integer("num_leaves", int(t["num_leaves"]), 1) for t in trees], np.int64
    )
    leaf_values = _numbers(trees, "leaf_value", n_leaves, float)  # first, as it bears out the sizes
    n_splits, node_ptr = n_leaves - 1, offsets_of(2 * n_leaves - 1)
    splits, leaves = spans(node_ptr[:-1], n_splits), spans(node_ptr[:-1] + n_splits, n_leaves)

    def spread(numbers: Array, places: Array = splits, elsewhere: int = 0) -> Array:
        array = np.full((node_ptr[-1], *numbers.shape[1:]), elsewhere, numbers.dtype)
        array[places] = numbers
        return array

    def of_splits(key: str, dtype: Any, is_optional: bool = False) -> Array:
        return _numbers(trees, key, n_splits, dtype, is_optional)

    children = np.column_stack([of_splits(f"{side}_child", np.int32) for side in ("left", "right")])
    first_leaves = n_splits.repeat(n_splits)[:, None]
    if (children >= first_leaves).any():
        raise ValueError("a split has a child that does not exist")
    children = np.where(children < 0, first_leaves + ~children, children)
    thresholds, decisions = of_splits("threshold", float), of_splits("decision_type", np.int8, True)
    is_categorical, missing_types = decisions & CATEGORICAL > 0, decisions >> 2 & 3
    # LightGBM reads values near zero as 0, so no bound can part them.
    bounds = np.where((thresholds >= -ZERO) & (thresholds < 0), BELOW_ZERO, thresholds)
    bounds = np.where((thresholds >= 0) & (thresholds < ZERO), ZERO, bounds)
    has_way = (missing_types == ZERO_MISSING) | (missing_types == NAN_MISSING)
    missing_left = np.where(has_way, decisions & DEFAULT_LEFT > 0, bounds >= 0) & ~is_categorical
    owners = np.arange(len(trees)).repeat(n_splits)[is_categorical]
    starts, counts, categories = _categories(trees, owners, thresholds[is_categorical])
    raw = RawNodes(
        node_ptr=node_ptr, children=spread(children, elsewhere=-1),
        feature=spread(of_splits("split_feature", np.int64)), bound=spread(bounds),
        missing_left=spread(missing_left), is_categorical=spread(is_categorical),
        category_starts=spread(starts, splits[is_categorical]),
        category_counts=spread(counts, splits[is_categorical]), categories=categories,
        gain=spread(of_splits("split_gain", float, True)), values=spread(leaf_values, leaves),
        counts=spread(_numbers(trees, "leaf_count", n_leaves, float, True), leaves),
    )  # fmt: skip
    return raw, spread(np.where(has_way, missing_types, NONE_MISSING))


def _categories(
    trees: Sequence[Fields], owners: Array, numbers: Array
) -> tuple[Array, Array, Array]:
    """For splits that each name one of their tree's bitsets: starts and counts, in the third."""
    n_sets = np.array([as_integer("num_cat", int(tree["num_cat"]), 0) for tree in trees], np.int64)
    ends = _numbers(trees, "cat_boundaries", n_sets + (n_sets > 0), np.int32).astype(np.int64)
    first_ends = offsets_of(n_sets + (n_sets > 0))
    n_words = np.zeros(len(trees), np.int64)
    n_words[n_sets > 0] = ends[first_ends[1:][n_sets > 0] - 1]
    at = spans(first_ends[:-1], n_sets)
    sizes = ends[at + 1] - ends[at]
    if (sizes < 0).any() or ends[first_ends[:-1][n_sets > 0]].any():
        raise ValueError("a tree's cat_boundaries do not rise from 0")
    words = _numbers(trees, "cat_threshold", n_words, "<u4")
    word_ptr, used = offsets_of(sizes), np.flatnonzero(words)
    places, bits = np.unpackbits(words[used, None].view(np.uint8), 1, bitorder="little").nonzero()
    sets = word_ptr.searchsorted(used[places], "right") - 1
    ptr = sets.searchsorted(np.arange(len(sizes) + 1))
    if not ((numbers >= 0) & (numbers < n_sets[owners])).all():
        raise ValueError("a split names a set of categories that its tree lacks")
    named = offsets_of(n_sets)[owners] + numbers.astype(np.int64)
    if len(np.unique(named)) < len(named):  # sharing would let a small file fill the memory
        raise ValueError("two splits name the same set of categories")
    return ptr[named], ptr[named + 1] - ptr[named], 32 * (used[places] - word_ptr[sets]) + bits


def _missing_type(raw: RawNodes, types: Array, feature: int, nodes: Array) -> int:
    """Only a node that sends missing values away from where 0 would go needs its own type."""
    own = types[nodes]
    needed = set(own[raw.missing_left[nodes] != (raw.bound[nodes] >= 0)].tolist())
    if len(needed) > 1:
        raise ValueError(
            f"some splits of feature {feature} take 0 for missing and others only NaN, as after "
            "training on with another zero_as_missing; gbjit has one rule for a feature"
        )
    return needed.pop() if needed else int(own.max())


def _features(header: Fields, ending: str, label_idx: int, missing_type: Any) -> Features:
    names = header["feature_names"].split(" ")
    infos = header["feature_infos"].split(" ")
    if not len(names) == len(infos) == int(header["max_feature_idx"]) + 1:
        raise ValueError("its feature_names and feature_infos do not agree with max_feature_idx")
    found = re.search(r"^pandas_categorical:(.*)", ending, re.MULTILINE)
    lists = as_level_lists(json.loads(found[1]) or () if found else ())
    levels = _placed(lists, infos)
    origin = replace(
        Origin.of_label_place(label_idx, len(names)), is_sparse=not lists, may_hold_codes=True,
        names_lack_spaces=True, unplaced_levels=() if levels else lists,
    )  # fmt: skip
    is_named = any(name != f"Column_{j}" for j, name in enumerate(names))
    return Features(len(names), names if is_named else None, levels, origin, None, missing_type)


def _placed(lists: Sequence[Levels], infos: Sequence[str]) -> dict[int, Levels]:
    """The lists belong to a frame's categorical columns in turn. Returns none if that is unclear.

    An ordered column is a numerical feature, and one of plain integers can be a categorical one.
    """
    columns = [j for j, info in enumerate(infos) if info != "none" and not info.startswith("[")]
    if not lists or len(columns) != len(lists):
        return {}
    if any(
        max(map(int, infos[j].split(":"))) >= len(own)
        for j, own in zip(columns, lists, strict=True)
    ):
        return {}
    # Text in the wrong column would raise, so only a range that is a list's codes casts doubt.
    # Numbers would be misread, so any range within them does.
    sizes = set(map(len, lists))
    is_text, longest = all(isinstance(x, str) for own in lists for x in own), max(sizes)
    for info in infos:
        if ends := re.fullmatch(r"\[(\d+):(\d+)]", info.replace("none", "[0:0]")):
            low, high = int(ends[1]), int(ends[2])
            if (low == 0 and high + 1 in sizes) if is_text else high < longest:
                return {}
    return dict(zip(columns, lists, strict=True))
