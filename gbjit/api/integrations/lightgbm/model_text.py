"""LightGBM's text model in its parts, so that rounds can be cut out of it, and its nested form."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from gbjit.api.boosting.imports.lightgbm_text import (
    CATEGORICAL,
    DEFAULT_LEFT,
    Fields,
    parameters_in,
    parts_of,
)
from gbjit.api.common.scalars import as_choice

_LARGEST = 1e300  # LightGBM's stand-in for infinity in JSON
_NOT_LIGHTGBMS = "grow_policy", "aft_loss_distribution", "aft_loss_distribution_scale"


class ModelText(NamedTuple):
    header: Fields
    trees: list[Fields]
    parameters: dict[str, Any]
    levels: Any

    @classmethod
    def of(cls, content: bytes) -> Self:
        header, trees, ending = parts_of(content)
        found = re.search(r"^pandas_categorical:(.*)", ending, re.MULTILINE)
        return cls(header, trees, parameters_in(ending), found and json.loads(found[1]))

    def rounds(self, start: int, count: int) -> Self:
        """A count below 1 is all."""
        size, start = int(self.header["num_tree_per_iteration"]), max(start, 0)
        return self._replace(trees=self.trees[start * size :][: max(count, 0) * size or None])

    def text(self, importance_type: str) -> str:
        blocks = [_lines(tree | {"Tree": str(t)}) + "\n\n" for t, tree in enumerate(self.trees)]
        header = self.header | {"tree_sizes": " ".join(str(len(block)) for block in blocks)}
        ranked = self._importances(importance_type).most_common()
        listed = ((name, _as_text(value)) for name, value in self.parameters.items())
        return "".join([
            _lines(header), "\n", *blocks, "end of trees\n\nfeature_importances:\n",
            *(f"{name}={size}\n" for name, size in ranked), "\nparameters:\n",
            *(f"[{k}: {v}]\n" for k, v in listed if v is not None and k not in _NOT_LIGHTGBMS),
            f"\nend of parameters\n\npandas_categorical:{json.dumps(self.levels)}\n",
        ])  # fmt: skip

    def nested(self, importance_type: str, first_tree: int) -> dict[str, Any]:
        """As from `dump_model`."""
        header, names = self.header, self.header["feature_names"].split(" ")
        infos = zip(names, header["feature_infos"].split(" "), strict=True)
        sizes = "num_class", "num_tree_per_iteration", "label_index", "max_feature_idx"
        return {
            "name": "tree",
            "version": header.get("version", "v4"),
            **{key: int(header.get(key, 0)) for key in sizes},
            **({"objective": header["objective"]} if "objective" in header else {}),
            "average_output": "average_output" in header,
            "feature_names": names,
            "monotone_constraints": list(map(int, header.get("monotone_constraints", "").split())),
            "feature_infos": {name: _range_of(info) for name, info in infos if info != "none"},
            "tree_info": [_tree(t, tree) for t, tree in enumerate(self.trees, first_tree)],
            "feature_importances": dict(self._importances(importance_type)),
            "pandas_categorical": self.levels,
        }

    def _importances(self, importance_type: str) -> Counter[str]:
        by_gain = as_choice("importance_type", importance_type, ("split", "gain")) == "gain"
        names, totals = self.header["feature_names"].split(" "), Counter[int]()
        for tree in self.trees:
            pairs = zip(_list(tree, "split_feature", int), _list(tree, "split_gain"), strict=False)
            for j, gain in pairs:
                totals[j] += gain if by_gain else 1
        return Counter({names[j]: int(totals[j]) for j in sorted(totals) if totals[j] >= 1})


def _lines(fields: Mapping[str, str]) -> str:
    is_flag = {"tree", "average_output"}.__contains__
    return "".join(f"{k}\n" if is_flag(k) else f"{k}={v}\n" for k, v in fields.items() if k)


def _as_text(value: Any, is_inner: bool = False) -> str | None:
    """None for what the format cannot hold."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set | range):
        items = [_as_text(item, True) for item in (sorted(value) if type(value) is set else value)]
        joined = ",".join(item or "" for item in items)
        return None if None in items else f"[{joined}]" if is_inner else joined
    if isinstance(value, bool | int | float):
        return str(int(value) if isinstance(value, bool) or value % 1 == 0 else value)
    return value if isinstance(value, str) and value.isprintable() else None


def _list(tree: Fields, key: str, kind: Any = float) -> list[Any]:
    return list(map(kind, tree.get(key, "").split()))


def _finite(number: float) -> float:
    return min(max(number, -_LARGEST), _LARGEST)


def _range_of(info: str) -> dict[str, Any]:
    is_numerical = info.startswith("[")
    ends = [(float if is_numerical else int)(end) for end in info.strip("[]").split(":")]
    low, high = _finite(min(ends)), _finite(max(ends))
    return {"min_value": low, "max_value": high, "values": [] if is_numerical else ends}


def _tree(number: int, tree: Fields) -> dict[str, Any]:
    leaves = _records(tree, leaf_value=float, leaf_weight=float, leaf_count=int, leaf_const=float)
    terms = iter(zip(_list(tree, "leaf_features", int), _list(tree, "leaf_coeff"), strict=True))
    for leaf, n_terms in zip(leaves, _list(tree, "num_features", int), strict=False):
        own = [next(terms) for _ in range(n_terms)]
        leaf |= {"leaf_features": [j for j, _ in own], "leaf_coeff": [c for _, c in own]}
    splits = _records(
        tree, split_feature=int, split_gain=float, threshold=float, decision_type=int,
        internal_value=float, internal_weight=float, internal_count=int, left_child=int,
        right_child=int,
    )  # fmt: skip
    ends, words = _list(tree, "cat_boundaries", int), _list(tree, "cat_threshold", int)
    for s, split in enumerate(splits):
        kind, threshold = split["decision_type"], _finite(split["threshold"])
        split |= {"split_index": s, "decision_type": "<=", "threshold": threshold}
        if kind & CATEGORICAL:
            bits = enumerate(words[ends[int(threshold)] : ends[int(threshold) + 1]])
            listed = (32 * w + b for w, word in bits if word for b in range(32) if word >> b & 1)
            split |= {"decision_type": "==", "threshold": "||".join(map(str, listed))}
        split["default_left"] = bool(kind & DEFAULT_LEFT)
        split["missing_type"] = ("None", "Zero", "NaN")[kind >> 2 & 3]
        for side in "left_child", "right_child":
            k = split.pop(side)
            split[side] = splits[k] if k >= 0 else {"leaf_index": ~k} | leaves[~k]
    if not splits:
        leaves[0].pop("leaf_weight", None)
    return {
        "tree_index": number, "num_leaves": len(leaves), "num_cat": int(tree["num_cat"]),
        "shrinkage": float(tree.get("shrinkage", 1)), "tree_structure": (splits or leaves)[0],
    }  # fmt: skip


def _records(tree: Fields, **kinds: Any) -> list[dict[str, Any]]:
    columns = {key: own for key, kind in kinds.items() if (own := _list(tree, key, kind))}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def node_rows(model: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The columns of `trees_to_dataframe`, from the nested form."""
    rows, names = [], dict(enumerate(model["feature_names"]))
    for tree in model["tree_info"]:
        t, stack = tree["tree_index"], [(tree["tree_structure"], 1, None)]
        while stack:  # not recursive, because a tree can be thousands deep
            node, depth, parent = stack.pop()
            is_split, name = "split_index" in node, _node_name(t, node)
            sides = [node.get("left_child"), node.get("right_child")]
            kind = "internal" if is_split else "leaf"
            rows.append({
                "tree_index": t, "node_depth": depth, "node_index": name,
                "left_child": _node_name(t, sides[0]), "right_child": _node_name(t, sides[1]),
                "parent_index": parent,
                "split_feature": names.get(node.get("split_feature")),
                **{key: node.get(key) for key in ("split_gain", "threshold", "decision_type")},
                "missing_direction": {True: "left", False: "right"}.get(node.get("default_left")),
                "missing_type": node.get("missing_type"), "value": node[f"{kind}_value"],
                **{k: node.get(f"{kind}_{k}") if is_split or parent else None for k in _SIZES},
            })  # fmt: skip
            stack += [(side, depth + 1, name) for side in reversed(sides) if side]
    return {key: [row[key] for row in rows] for key in rows[0]}


_SIZES = "weight", "count"


def _node_name(tree: int, node: Mapping[str, Any] | None) -> Any:
    if node is None:
        return None
    is_split = "split_index" in node
    return f"{tree}-{'S' if is_split else 'L'}{node.get('split_index', node.get('leaf_index', 0))}"
