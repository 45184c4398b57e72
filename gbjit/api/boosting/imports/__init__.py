"""Reading LightGBM's and XGBoost's models, without either library."""

import os
from typing import Any

import numpy as np

from gbjit.api.boosting.imports import lightgbm_text, xgboost_json
from gbjit.api.boosting.imports.assembly import Imported
from gbjit.api.common.files import blaming, opened

__all__ = ["Imported", "from_lightgbm", "from_xgboost"]


def from_lightgbm(model: Any) -> Imported:
    if hasattr(type(model), "booster_"):  # an estimator, which raises unless it is fitted
        model = model.booster_
    if hasattr(type(model), "__getattr__") and hasattr(model, "boosters"):
        raise TypeError("a CVBooster holds a model for each fold; import one of its `boosters`")
    if hasattr(model, "model_to_string"):
        model = model.model_to_string().encode()
    name, content = _content(model, "lightgbm")
    with blaming(f"cannot import {name}"):
        return lightgbm_text.read(content)


def from_xgboost(model: Any) -> Imported:
    missing = np.nan
    if hasattr(model, "get_booster"):
        missing, model = np.nan if model.missing is None else model.missing, model.get_booster()
        if (best := model.attr("best_iteration")) is not None:
            model = model[: int(best) + 1]
    if hasattr(model, "save_raw"):
        model = model.save_raw("ubj")
    name, content = _content(model, "xgboost")
    with blaming(f"cannot import {name}"):
        return xgboost_json.read(content, missing)


def _content(model: Any, library: str) -> tuple[str, bytes]:
    if isinstance(model, bytes | bytearray | memoryview):
        return "the model", bytes(model)
    if not isinstance(model, str | os.PathLike):
        kind = f"{type(model).__module__}.{type(model).__name__}".removeprefix("builtins.")
        raise TypeError(f"model must be a {library}.Booster, an estimator or a path, not {kind}")
    if isinstance(model, str) and model.startswith(("tree\n", "tree\r", '{"')):
        return "the model", model.encode()
    with opened(model) as file:
        return os.fspath(model), file.read()
