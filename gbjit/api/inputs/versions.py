"""The version that every pickle carries. Raise it, and migrate, when a stored field changes."""

from typing import Any

PICKLE_VERSION = 1


def stamped(**fields: Any) -> dict[str, Any]:
    return {"version": PICKLE_VERSION, **fields}


def check_version(state: dict[str, Any]) -> None:
    if state["version"] != PICKLE_VERSION:
        raise ValueError(
            f"this pickle has format {state['version']}, and this gbjit reads up to "
            f"{PICKLE_VERSION}; upgrade gbjit"
        )
