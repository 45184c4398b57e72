"""Progress bars for loading."""

from typing import Any

PATIENCE = 1.0  # seconds before a bar appears


def progress_bar(what: str, unit: str, total: int | None = None) -> Any:
    """It shows only in a terminal or a notebook, and goes when it is closed."""
    from tqdm.auto import tqdm  # slow to import

    return tqdm(
        desc=what, total=total, unit=unit, unit_scale=True, delay=PATIENCE, leave=False,
        disable=None,
    )  # fmt: skip
