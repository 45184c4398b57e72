"""A booster's file: one JSON object. Raise VERSION, and migrate, when a stored field changes."""

import binascii
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from gbjit.api.boosting.members import Member
from gbjit.api.boosting.scores import MAX_OUTPUTS
from gbjit.api.common.files import blaming, check_file_version, opened, replacing
from gbjit.api.common.scalars import as_integer
from gbjit.api.dataset.binning import Binning
from gbjit.api.inputs import levels
from gbjit.api.trees import stored_trees
from gbjit.api.trees.split_list import joined_records
from gbjit.api.trees.tree import tree_of

FORMAT = "gbjit booster"
# Up to 4, each tree is an object without row counts. 1 also lacks missing_value, 2 label_idx, and
# 3 origin and fitting, which all have defaults.
# 5 lacks the trees' shrinkage and linear leaves.
VERSION = 6
EXPORTED = {b"tree\n": "LightGBM", b'{"learner":': "XGBoost"}  # how their files begin

Model = TypeVar("Model")


def write(path: str | os.PathLike[str], record: dict[str, Any]) -> None:
    for binning in record["binnings"]:
        for j, mapper in _with_levels(binning):
            mapper["levels"] = levels.to_json(
                mapper["levels"], binning["columns"][j] if binning["columns"] else j,
                binning["feature_names"], "convert them before training, or pickle the booster",
            )  # fmt: skip
    arrays = {k: binascii.b2a_base64(v, newline=False).decode() for k, v in record["trees"].items()}
    whole = {"format": FORMAT, "version": VERSION, **record, "trees": arrays}
    content = json.dumps(whole, separators=(",", ":"))
    with replacing(path) as file:
        file.write(content.encode())


def read(path: str | os.PathLike[str], build: Callable[[dict[str, Any], int], Model]) -> Model:
    """`build` takes the record and its version."""
    with opened(path) as file:
        content = file.read()
    for opening, library in EXPORTED.items():
        if content.startswith(opening):
            raise ValueError(
                f"{path} is {library}'s model, not gbjit's own file from Booster.save; "
                f"use Booster.from_{library.lower()}"
            )
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a whole file from Booster.save: {error}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f"{path} is JSON, but not a file from Booster.save")
    check_file_version(path, record.get("version"), VERSION)
    with blaming(f"{path} is corrupt"):
        for binning in record["binnings"]:
            for _, mapper in _with_levels(binning):
                mapper["levels"] = levels.from_json(mapper["levels"])
        if record["version"] >= 5:
            texts = record["trees"].items()
            record["trees"] = {k: binascii.a2b_base64(v, strict_mode=True) for k, v in texts}
        return build(record, record["version"])


def _with_levels(binning: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    return [(j, own) for j, own in enumerate(binning["mappers"]) if own["levels"] is not None]


def record_of(members: Sequence[Member]) -> dict[str, Any]:
    """The fields that hold the trees and their bins."""
    binnings: list[Binning] = []
    numbers = []
    for member in members:
        if member.data.binning not in binnings:
            binnings.append(member.data.binning)
        numbers.append(binnings.index(member.data.binning))
    stored = []
    for number, binning in enumerate(binnings):
        own = (m.data.splits.table() for m, n in zip(members, numbers, strict=True) if n == number)
        stored.append(binning.for_storing(np.unique(joined_records(own)["feature"])).to_record())
    return {
        "binnings": stored,
        "tree_binnings": numbers,
        "tree_outputs": [member.output for member in members],
        "trees": stored_trees.to_bytes([member.data for member in members]),
    }


def members_of(record: Mapping[str, Any], version: int, label_idx: int) -> list[Member]:
    """Invert `record_of`. Whether the trees fit together is not checked."""
    binnings = {i: Binning.from_record(own, label_idx) for i, own in enumerate(record["binnings"])}
    if version >= 5:
        own, arrays = [binnings[i] for i in record["tree_binnings"]], record["trees"]
        arrays = stored_trees.upgraded(arrays, len(own)) if version == 5 else arrays
        trees = stored_trees.from_bytes(arrays, own)
        outputs = record["tree_outputs"]
    else:
        trees = [stored_trees.from_listed(own, binnings[own["binning"]]) for own in record["trees"]]
        outputs = [own["output"] for own in record["trees"]]
    for output in set(outputs) - {None}:
        as_integer("output", output, 0, MAX_OUTPUTS)
    pairs = zip(trees, outputs, strict=True)
    return [Member(tree_of(data), data, output and int(output)) for data, output in pairs]
