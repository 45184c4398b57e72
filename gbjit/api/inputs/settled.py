"""Objects whose arguments take effect once, when they are made."""

import inspect
from typing import Any

from gbjit.api.inputs.meta_info import FIELDS

_ARGUMENT_FIELDS = {
    "init_score": "base_margin",
    "feature_name": "feature_names",
    "group": "group_ptr",
}


class Settled:
    """Refuses `ds.label = y` or `ds.max_bin = 15`, which nothing reads. Other names are free."""

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self)
        if not name.startswith("_") and not hasattr(kind, name):
            field = _ARGUMENT_FIELDS.get(name, name)
            if field in FIELDS and hasattr(kind, "info"):
                raise AttributeError(
                    f"a {kind.__name__} has no {name} to set; set its info.{field}"
                )
            if name in inspect.signature(kind).parameters:
                raise AttributeError(f"{name} takes effect only when a {kind.__name__} is made")
        super().__setattr__(name, value)
