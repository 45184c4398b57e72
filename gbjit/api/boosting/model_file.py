"""A booster's file: one JSON object. Raise VERSION, and migrate, when a stored field changes."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from gbjit.api.common.files import blaming, check_file_version, replacing
from gbjit.api.inputs import levels

FORMAT = "gbjit booster"
VERSION = 4  # 1 lacks missing_value, 2 label_idx, and 3 origin and fitting; all have defaults
EXPORTED = {b"tree\n": "LightGBM", b'{"learner":': "XGBoost"}  # how their files begin

Model = TypeVar("Model")


def write(path: str | os.PathLike[str], record: dict[str, Any]) -> None:
    for binning in record["binnings"]:
        for j, mapper in _with_levels(binning):
            mapper["levels"] = levels.to_json(
                mapper["levels"], j, binning["feature_names"],
                "convert them before training, or pickle the booster",
            )  # fmt: skip
    content = json.dumps({"format": FORMAT, "version": VERSION, **record}, separators=(",", ":"))
    with replacing(path) as file:
        file.write(content.encode())


def read(path: str | os.PathLike[str], build: Callable[[dict[str, Any]], Model]) -> Model:
    content = Path(path).read_bytes()
    for opening, library in EXPORTED.items():
        if content.startswith(opening):
            raise ValueError(f"{path} is {library}'s model, not gbjit's own file from Booster.save")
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
        return build(record)


def _with_levels(binning: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    return [(j, own) for j, own in enumerate(binning["mappers"]) if own["levels"] is not None]
