"""LightGBM's text model: a header, `key=value` lines for each tree, parameters and levels."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import BinMapper
from gbjit.api.boosting.export import fidelity
from gbjit.api.boosting.export.conditions import Dialect, Question
from gbjit.api.boosting.export.model import Model, Scored
from gbjit.api.boosting.imports.lightgbm_text import LINKS
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.schema import check_unique

DIALECT = Dialect(knows_zero=True, knows_infinity=True, parts_missing_categories=False)
CATEGORICAL, DEFAULT_LEFT, ZERO_MISSING, NAN_MISSING = 1, 2, 4, 8  # the parts of a decision_type
NOMINAL_ROWS, MAX_ROWS = 10**6, 2**30
_OBJECTIVES = {
    "identity": "regression", "exp": "poisson", "softplus": "cross_entropy_lambda",
    "signed_square": "regression sqrt",
}  # fmt: skip
_NO_OBJECTIVE = (
    'LightGBM has no objective with {}; put the trees in a Booster with link="identity", and '
    "apply the link yourself"
)
# LightGBM escapes nothing, in the file or in `dump_model`, and drops an "=" at the end of a line.
_BAD_NAME = re.compile(r'["\\\x00-\x1f\ud800-\udfff]|\A=|=\Z|\A\Z')


def encode(model: Model) -> bytes:
    objective, scale = _objective(model)
    header = _header(model, objective)
    levels = _levels(model)
    trees = model.trees(scale, sys.float_info.max, DIALECT)
    rounded = {j for j, mapper in model.used if mapper.missing_value is not None}
    for tree in trees:
        model.check_categories(tree.nodes, rounded)
    if model.exact:
        fidelity.check_for_lightgbm(model)
    blocks = [
        _lines({"Tree": i, **_tree(tree), **_models(tree, model.is_linear)})
        for i, tree in enumerate(trees)
    ]
    ending = "end of trees\n", _parameters(model, objective), f"pandas_categorical:{levels}\n"
    opening = "tree\n" + _lines(header) + "average_output\n" * (model.n_averaged > 0)
    return "\n".join([opening, *blocks, *ending]).encode()


def _objective(model: Model) -> tuple[str | None, float]:
    """The objective that applies the link, and what it leaves of the link's scale to the leaves."""
    n_outputs, scale = model.n_outputs, model.link_scale
    if model.n_averaged and model.num_parallel_tree > 1:
        raise ValueError("LightGBM averages over trees, so cannot hold rounds of several")
    if model.link in ("step", "argmax", "sort"):
        raise ValueError(_NO_OBJECTIVE.format(f"the {model.link} link"))
    own = model.fitting.objective if model.fitting else "custom"
    if own in LINKS.keys() - {"custom", "binary"} and n_outputs == 1:
        if LINKS[own] == model.link:
            return own, scale
        if model.link == "signed_square":
            return f"{own} sqrt", scale
    if model.link == "sigmoid":
        name = "binary" if n_outputs == 1 else f"multiclassova num_class:{n_outputs}"
        return (f"{name} sigmoid:{scale!r}", 1.0) if scale > 0 else (f"{name} sigmoid:1", scale)
    if model.link == "softmax":
        return f"multiclass num_class:{n_outputs}", scale
    if n_outputs == 1:
        return _OBJECTIVES[model.link], scale
    if model.link != "identity":
        raise ValueError(_NO_OBJECTIVE.format(f"the {model.link} link and several outputs"))
    return None, scale


def _header(model: Model, objective: str | None) -> dict[str, Any]:
    infos = ["none"] * model.n_features
    for j, mapper in model.used:
        infos[j] = _feature_info(mapper)
    return {
        "version": "v4",
        "num_class": model.n_outputs,
        "num_tree_per_iteration": model.n_outputs,
        "label_index": model.label_idx or _label_place(model),
        "max_feature_idx": model.n_features - 1,
        **({"objective": objective} if objective else {}),
        "feature_names": _names(model),
        "feature_infos": infos,
    }


def _label_place(model: Model) -> int:
    """In the text file of a DMatrix or of a grower's trees, for which `train` recorded none."""
    table = model.binnings[0].origin.file_options.get("table")
    if table is None or table["width"] != model.n_features + 1:
        return 0
    return min(table["places"]["label_column"], default=0)


def _names(model: Model) -> list[str]:
    if model.names is None:
        return [f"Column_{j}" for j in range(model.n_features)]
    for name in filter(_BAD_NAME.search, model.names):
        raise ValueError(
            f"LightGBM's model cannot keep the feature name {name!r}: a name must not be empty, "
            'start or end with =, or have a control character, \\ or "; train with other names'
        )
    names = [name.replace(" ", "_") for name in model.names]  # as LightGBM does
    check_unique("feature names, in which LightGBM writes _ for a space,", names)
    return names


def _feature_info(mapper: BinMapper) -> str:
    if mapper.categories is not None:
        return ":".join(map(str, mapper.categories[: mapper.missing_bin or None].tolist()))
    low, high = (mapper._sample.get(end) for end in ("min_value", "max_value"))
    return "none" if low is None or high is None else f"[{low!r}:{high!r}]"


def _parameters(model: Model, objective: str | None) -> str:
    """`refit` takes its loss from these, and not from the header. It refuses a custom one."""
    name, *settings = (objective or "custom").split()
    parameters: dict[str, Any] = {"objective": name, "num_class": model.n_outputs}
    if model.fitting:
        own = model.fitting.for_refit
        own["objective"] = own["objective"] if own["objective"] in LINKS else "custom"
        for name in "label_gain", "monotone_constraints":
            own[name] = ",".join(str(x).removesuffix(".0") for x in own[name])
        parameters |= {name: value for name, value in own.items() if not name.startswith("aft")}
    parameters |= {"linear_tree": True} if model.is_linear else {}
    parameters |= dict(s.split(":") if ":" in s else ["reg_sqrt", "1"] for s in settings)
    lines = (f"[{k}: {int(v) if isinstance(v, bool) else v}]\n" for k, v in parameters.items())
    return f"parameters:\n{''.join(lines)}\nend of parameters\n"


def _levels(model: Model) -> str:
    """With a list, even an empty one, LightGBM refuses a frame with other categorical columns."""
    for j, levels in model.levels.items():
        for level in levels:
            if not isinstance(level, str | int | float):
                raise TypeError(
                    f"{model.describe(j)} has categories such as {level!r}, but LightGBM's must "
                    "be text or numbers; convert them before training"
                )
    first = model.binnings[0]
    # A frame's column may have no categories, and counts all the same. A file's is an ignored one.
    listed = model.levels if first.origin.file_options else first.mappers.levels
    return json.dumps(list(listed.values()) or first.origin.unplaced_levels)


def _tree(tree: Scored) -> dict[str, Any]:
    nodes, values = tree.nodes, tree.values
    questions, inner = nodes.questions, slice(len(nodes.questions))
    bitsets = [_bitset(question.categories) for question in questions if question.categories]
    places = iter(range(len(bitsets)))
    counts = _counts(nodes.covers)
    fields = {
        "num_leaves": len(values),
        "num_cat": len(bitsets),
        "split_feature": [question.feature for question in questions],
        "split_gain": nodes.gains,
        "threshold": [next(places) if q.categories else q.bound for q in questions],
        "decision_type": list(map(_decision_type, questions)),
        "left_child": [yes for yes, _ in nodes.children],
        "right_child": [no for _, no in nodes.children],
        "leaf_value": values,
        "leaf_weight": nodes.hessians,
        "leaf_count": counts,
        "internal_value": nodes.means(values)[inner],
        "internal_weight": nodes.totals(nodes.hessians)[inner],
        "internal_count": nodes.totals(counts)[inner],
    }
    if bitsets:
        fields["cat_boundaries"] = offsets_of([bitset.count(" ") + 1 for bitset in bitsets])
        fields["cat_threshold"] = bitsets
    return fields


def _models(tree: Scored, is_linear: bool) -> dict[str, Any]:
    """LightGBM's refit needs every tree of a linear model to be linear."""
    fields: dict[str, Any] = {"is_linear": int(is_linear)}
    if is_linear:
        models: Any = tree.models or [(value, {}) for value in tree.values.tolist()]
        fields["leaf_const"] = [intercept for intercept, _ in models]
        fields["num_features"] = [len(terms) for _, terms in models]
        fields["leaf_features"] = [j for _, terms in models for j in terms]
        fields["leaf_coeff"] = [c for _, terms in models for c in terms.values()]
    return fields | {"shrinkage": tree.shrinkage}


def _decision_type(question: Question) -> int:
    if question.categories:
        return CATEGORICAL + NAN_MISSING
    missing = ZERO_MISSING if question.zero_is_missing else NAN_MISSING
    return missing + DEFAULT_LEFT * question.missing_says_yes


def _bitset(categories: Sequence[int]) -> str:
    """32-bit words, for ascending categories. Large codes make long runs of zeros."""
    words: dict[int, int] = defaultdict(int)
    for category in categories:
        words[category // 32] |= 1 << category % 32
    gaps = np.diff([-1, *words]) - 1
    return " ".join("0 " * gap + str(word) for gap, word in zip(gaps, words.values(), strict=True))


def _counts(covers: Array) -> Array:
    """Whole numbers above 0 in the covers' proportions; the covers themselves, if they are such."""
    whole = covers.round()
    if whole.sum() > MAX_ROWS or not np.allclose(whole, covers, rtol=1e-9, atol=0):
        whole = np.ceil(covers / covers.sum() * NOMINAL_ROWS)
    return whole.astype(np.int64)


def _lines(fields: Mapping[str, Any]) -> str:
    lines = []
    for key, value in fields.items():
        items = value.tolist() if isinstance(value, np.ndarray) else value
        lines.append(f"{key}={' '.join(map(str, items)) if isinstance(items, list) else items}\n")
    return "".join(lines)
