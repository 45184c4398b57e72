"""The version that every pickle carries.

A class whose stored fields change passes a higher number of its own, and migrates older states.
"""

from collections.abc import Mapping
from typing import Any

PICKLE_VERSION = 1  # of the classes whose fields never changed


def stamped(version: int | None = None, /, **fields: Any) -> dict[str, Any]:
    return {"version": version or PICKLE_VERSION, **fields}


def check_version(state: Mapping[str, Any], newest: int | None = None) -> None:
    newest = newest or PICKLE_VERSION
    if state["version"] not in range(1, newest + 1):
        raise ValueError(
            f"this pickle has format {state['version']}, and this gbjit reads up to "
            f"{newest}; upgrade gbjit"
        )
