"""A booster's file: one JSON object. Raise VERSION, and migrate, when a stored field changes."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from gbjit.api.inputs.files import replacing

FORMAT = "gbjit booster"
VERSION = 1

Model = TypeVar("Model")


def write(path: str | os.PathLike[str], record: dict[str, Any]) -> None:
    for binning in record["binnings"]:
        for j, mapper in enumerate(binning["mappers"]):
            for level in mapper["levels"] or ():
                if not isinstance(level, str | int | float):
                    name = repr(binning["feature_names"][j]) if binning["feature_names"] else j
                    raise TypeError(
                        f"feature {name} has categories such as {level!r}, but a file holds only "
                        "text and numbers; convert them before training, or pickle the booster"
                    )
    content = json.dumps({"format": FORMAT, "version": VERSION, **record}, separators=(",", ":"))
    with replacing(path) as file:
        file.write(content.encode())


def read(path: str | os.PathLike[str], build: Callable[[dict[str, Any]], Model]) -> Model:
    content = Path(path).read_bytes()
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a whole file from Booster.save: {error}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f"{path} is JSON, but not a file from Booster.save")
    version = record.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is corrupt: its version is not a whole number above 0")
    if version > VERSION:
        raise ValueError(
            f"{path} has format {version}, and this gbjit reads up to {VERSION}; upgrade gbjit"
        )
    try:
        return build(record)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is corrupt: {cause}") from None
